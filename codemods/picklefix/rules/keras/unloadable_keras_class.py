"""A custom layer, model, loss or the like that a saved model cannot be loaded with."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial

from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.syntax.nodes import decorator_names
from picklefix.analysis.syntax.scopes import inner_scope
from picklefix.frameworks import keras, keras_classes
from picklefix.refactor.context import Check
from picklefix.rules import text_search
from picklefix.rules.keras.classes import building, clashes, state
from picklefix.rules.keras.classes.custom_class import CustomClass, custom_class
from picklefix.rules.keras.classes.evidence import verdict_for
from picklefix.rules.keras.classes.needs import needs_of
from picklefix.rules.keras.classes.planner import Planner
from picklefix.rules.keras.registration import is_registered, registering_call
from picklefix.rules.keras.saving import is_script, saving
from picklefix.rules.keras.screen import uses_keras
from picklefix.rules.rule import Candidate, Rule, Verdict

_SUBCLASS = re.compile(r"class +(\w+) *\(([^)]+)")
_HARMLESS_DECORATORS = {"final", "typechecked"}


def screen(check: Check) -> list[int]:
    project = check.program.project
    if not any(map(project.paths_mentioning, keras.NAMES)) or not check.mentions("class"):
        return []
    if not saving(check).evidence(check.module) or not _may_have_classes(check):
        return []
    return text_search.starts(check, [_SUBCLASS])


def _may_have_classes(check: Check) -> bool:
    return uses_keras(check) or bool(check.mentioned(_inherited_names(check)))


def _inherited_names(check: Check) -> frozenset[str]:
    """The project's classes that seem to derive from Keras. Their heirs need not import it."""

    def compute() -> frozenset[str]:
        project, own = check.program.project, list[str]()
        users = {path for word in keras.NAMES for path in project.paths_mentioning(word)}
        for module in project.modules(sorted(users)):
            headers = _SUBCLASS.findall(module.text)
            own += [name for name, bases in headers if keras_classes.BASE_HINT.search(bases)]
        for base in own:
            heir = re.compile(rf"class +(\w+) *\([^)]*\b{base}\b")
            own += {found[1] for _, found in project.search(base, heir)}.difference(own)
        return frozenset(own)

    return check.program.once("keras classes", compute)


def find(check: Check, units: list[Unit]) -> Iterator[Candidate]:
    if not _may_have_classes(check):
        return
    nodes = [unit.node for unit in units if isinstance(unit.node, ast.ClassDef)]
    nodes += [node for unit in units for node in unit.nodes(ast.ClassDef)]
    for node in dict.fromkeys(nodes):
        cls = custom_class(check, inner_scope(node)) if node.bases else None
        if cls and (candidate := _clashing(cls) or _unloadable(cls)):
            yield candidate


def _clashing(cls: CustomClass) -> Candidate | None:
    check = cls.check
    if not (found := clashes.rival_of(check, cls.node)):
        return None
    key, rival = found
    evidence = saving(check).evidence(check.module)
    verdict = evidence and Verdict(evidence, [(rival, f"registered as `{key}` too")], cls.scope)
    message = f"`{cls.name}` shares the registered name `{key}`, and may load as the other one."
    plan = partial(clashes.plan_own_key, check, cls.node, rival)
    return Candidate(cls.node, message, lambda: verdict, plan)


def _unloadable(cls: CustomClass) -> Candidate | None:
    if saving(cls.check).is_told(cls.name) or _may_register_itself(cls):
        return None
    registers = _needs_registering(cls)
    problems = ["it is not registered"] * registers + [*needs_of(cls).problems()]
    problems += [f"a loader does not build `{name}`" for name in building.unbuilt(cls)[:1]]
    if cls.version.major == 3 and state.foreign_variable(cls):
        problems.append("its `tf.Variable` is not saved")
    if not problems:
        return None
    message = f"On {cls.version}, a model with `{cls.name}` does not save and load"
    return Candidate(
        cls.node,
        f"{message}: {'; '.join(problems)}.",
        partial(verdict_for, cls),
        lambda: Planner(cls).plan(registers=registers),
    )


def _may_register_itself(cls: CustomClass) -> bool:
    """Through a decorator, a metaclass or a base of the project's own making."""
    others = [d for d in cls.node.decorator_list if not registering_call(cls.check, d)]
    if others and not decorator_names(cls.node) <= _HARMLESS_DECORATORS:
        return True
    metaclasses = (k.value for each in (cls, *cls.ancestors) for k in each.node.keywords)
    is_custom = any(not ast.unparse(value).endswith("ABCMeta") for value in metaclasses)
    return is_custom or bool(cls.method("__init_subclass__"))


def _needs_registering(cls: CustomClass) -> bool:
    is_imported = cls.base.kind in keras_classes.IMPORTED_BY_KERAS_2 and not cls.may_be_keras_3
    # Keras 2 writes no module for a class of `__main__`.
    has_a_module = not cls.scope.is_local and not is_script(cls.check.program, cls.scope.module)
    if is_imported and saving(cls.check).uses_only_archives and has_a_module:
        return False
    return not is_registered(cls.check, cls.node)


RULE = Rule(
    "UnloadableKerasClass",
    "A custom Keras layer, model, loss or the like is not registered, or lacks its config.",
    screen,
    find,
    outranks=("UnpicklableLocalClass",),
)
