"""Registers a module-level function or class, so that a loader finds it by its name."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from picklefix.analysis.project.symbols import External
from picklefix.analysis.project.versions import KerasVersion
from picklefix.analysis.syntax.control import is_bound_at
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import Def, last_name, parent, top_statement
from picklefix.analysis.syntax.scopes import module_of, variable_of
from picklefix.frameworks import keras, tensorflow
from picklefix.model.plans import Change, InsertLines
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.imports import imported_name, spelling_of
from picklefix.refactor.placement import placement
from picklefix.rules.keras.saving import saving, trains_on_import
from picklefix.rules.keras.sites import LOSS, METRIC, Use

USE_CUSTOM_OBJECTS = "Define it at module level, and give it to the loader in `custom_objects`."
_PRIVATE_KERAS = re.compile(r"tensorflow\.(?:python|contrib)(?:\.| +import +)keras\b")
_APPLIED = re.compile(rf"{keras.REGISTER}\([^()]*\)\(")


def is_registered(check: Check, definition: Def | ast.ClassDef) -> bool:
    """By a decorator, or as in `register_keras_serializable(...)(definition)`."""
    if any(registering_call(check, decorator) for decorator in definition.decorator_list):
        return True
    if not check.program.project.uses_name(keras.REGISTER):
        return False
    for read in check.program.references.name_reads(definition).seen:
        above = parent(read)
        is_listed = isinstance(above, ast.List | ast.Tuple) and module_of(read).search(_APPLIED)
        if is_listed or (isinstance(above, ast.Call) and registering_call(check, above.func)):
            return True
    return False


def registering_call(check: Check, decorator: ast.expr) -> ast.Call | None:
    """The call of `register_keras_serializable` that makes a decorator."""
    for source in check.program.definitions.sources(decorator).seen:
        if isinstance(source, ast.Call):
            names = [last_name(source.func), *check.program.names(source.func)]
            if any(name.rpartition(".")[2] == keras.REGISTER for name in names):
                return source
    return None


def loader_advice(check: Check) -> str:
    if trains_on_import(check.program, check.module):
        return (
            "A loader needs that definition, and importing this file would run all of it: "
            "move the definition to a module that both import."
        )
    return "Whatever loads the model must import this module."


@dataclass
class KerasNames:
    """Spells the parts of Keras for new code at `before`, and gathers what that takes."""

    check: Check
    spelling: str
    version: KerasVersion
    before: int
    is_loaded: bool = False  # the code at `before` needs Keras already, as a subclass does
    imports: list[Change] = field(default_factory=list)
    risks: list[str] = field(default_factory=list)

    def decorator(self, name: str) -> str:
        return f'{self.utility(keras.REGISTER)}(package="{package_for(self.check, name)}")'

    def utility(self, name: str) -> str:
        """A function of `keras.utils`, by a path that the project's release has."""
        check, release = self.check, self.check.versions.keras_2_release
        is_bare = self.spelling == "keras" and self.version.major == 2
        first = tensorflow.FIRST_WITH_ONE_KERAS if is_bare else tensorflow.FIRST_WITH_KERAS_REGISTRY
        is_old = check.versions.tensorflow.release < first
        if self.version.major == 2 and (is_old or check.module.search(_PRIVATE_KERAS)):
            raise NoFix("this Keras has no registry", USE_CUSTOM_OBJECTS)
        if is_bare and release and release < keras.FIRST_WITH_REGISTER_IN_UTILS:
            # These releases run on TensorFlow alone, whose `tf.keras` is the same package.
            return self._spelled(["tensorflow.keras"], "utils", name, may_import=True)
        if is_bare and not release and not self.version.is_assumed:
            self.risks.append(f"`keras.utils` has `{name}` only from Keras 2.11 on")
        return self.member("utils", name)

    def member(self, module: str, name: str) -> str:
        # Keras 2 comes as several packages, each with a registry of its own.
        others = (s for s in keras.SPELLINGS if self.check.versions.keras(s).major == 3)
        same = [self.spelling, *(others if self.version.major == 3 else ())]
        return self._spelled(same, module, name, may_import=self.is_loaded)

    def _spelled(self, spellings: list[str], module: str, name: str, *, may_import: bool) -> str:
        check, before = self.check, self.before
        path = f"{module}.{name}".lstrip(".")
        top, imported = check.module.tree.body[0], _packages_imported(check, before)
        for spelling in spellings:
            if spelled := spelling_of(check, top, f"{spelling}.{path}", before):
                return spelled
        if root := next(_roots(check, spellings[0], before), None):
            return f"{root}.{path}"
        at_hand = [spelling for spelling in spellings if spelling.partition(".")[0] in imported]
        if not at_hand and not may_import:
            raise NoFix(
                "Keras is not imported at the top of the file, where the definition must stand",
                "Import it there, or register the definition by hand.",
            )
        if not imported.intersection(keras.PACKAGES):
            switches = filter(check.program.project.paths_mentioning, keras.IMPORT_SWITCHES)
            self.risks += [f"the new import of Keras may run before `{s}` is set" for s in switches]
        package = [*at_hand, *spellings][0]
        if module in ("", "utils"):
            source = f"{package}.{module}".rstrip(".")
            spelled, imports = imported_name(check, top, source, name, before)
        else:  # `serialize` alone would not say of what
            spelled, imports = imported_name(check, top, package, module, before)
            spelled += f".{name}"
        self.imports += [each for each in imports if each not in self.imports]
        return spelled


def names_at(check: Check, site: Use, before: int) -> KerasNames:
    """For a function that is to be registered."""
    is_bare = site.is_keras_2 and site.role not in (LOSS, METRIC) and not site.version.is_assumed
    if is_bare and saving(check).uses_hdf5:
        reason = f"Keras 2 does not look up a registered `{site.role}` of an HDF5 file"
        raise NoFix(reason, USE_CUSTOM_OBJECTS)
    return KerasNames(check, site.spelling, site.version, before)


def registration(check: Check, node: Def, site: Use) -> tuple[list[Change], list[str]]:
    """The changes that register a module-level function, and their risks."""
    if is_registered(check, node):
        return [], []
    variable = variable_of(node)
    if node.decorator_list or not variable.is_global or len(variable.bindings) > 1:
        raise NoFix(
            f"`{node.name}` is no plain module-level function", "Make it one, and register it."
        )
    names = names_at(check, site, placement(check, node))
    decorator = InsertLines(check.module.span(node), (f"@{names.decorator(node.name)}",))
    return [decorator, *names.imports], names.risks


def _roots(check: Check, spelling: str, before: int) -> Iterator[str]:
    """The names that are Keras by then, whichever arm of a `try` or an `if` has imported it."""
    module, resolver = check.module, check.program.resolver
    statements: list[ast.Import | ast.ImportFrom] = [
        *module.top_level.nodes(ast.Import),
        *module.top_level.nodes(ast.ImportFrom),
    ]
    aliases = (alias for statement in statements for alias in statement.names if alias.name != "*")
    limit = module.position_of(module.line_start(before))
    following = next(s for s in module.tree.body if module.position(s) >= limit)
    for variable in dict.fromkeys(map(variable_of, aliases)):
        values = resolver.of_variable(variable)
        names = {value.name if isinstance(value, External) else "" for value in values}
        path = ".keras" if names == {"tensorflow"} else ""
        spellings = {name + path for name in names}
        if spelling not in spellings or not spellings <= keras.SPELLINGS.keys():
            continue
        is_above = all(module.position(top_statement(b)) < limit for b in variable.bindings)
        if variable.is_global and is_above and is_bound_at(following, variable):
            yield variable.name + path


def _packages_imported(check: Check, before: int) -> set[str]:
    """Those that the file itself needs by then, so that one more import cannot fail."""
    names: list[str] = []
    body = check.module.tree.body
    imports = (s for s in body if isinstance(s, ast.Import | ast.ImportFrom))
    for statement in check.once("top-level imports", lambda: list(imports)):
        if check.module.position(statement) >= check.module.position_of(before):
            break
        if isinstance(statement, ast.Import):
            names += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and not statement.level:
            names.append(statement.module or "")
    return {name.partition(".")[0] for name in names}


def package_for(check: Check, name: str, avoiding: Collection[str] = ()) -> str:
    """The registry is global and its last entry wins, so no two definitions may share a name."""
    project, module = check.program.project, check.module
    package = project.dotted_name(module)
    if _is_taken(check, package, name) or f"{package}>{name}" in avoiding:
        package = module.path.relative_to(project.root).as_posix()
    return re.sub(r'["\\>]', "_", package)


def _is_taken(check: Check, package: str, name: str) -> bool:
    """By a module of the same name, such as one under `src/`, or by a hand-written decorator."""
    project, stem = check.program.project, package.rpartition(".")[2]
    paths = set(project.paths_named(stem))
    paths.update(project.paths_matching(name))
    for other in project.modules(paths - {str(check.module.path)}):
        if package == project.dotted_name(other) or _registers_under(other, package):
            return True
    return False


def _registers_under(module: Module, package: str) -> bool:
    call = rf"""{keras.REGISTER}\(\s*(?:package *= *)?["']{re.escape(package)}["']"""
    return bool(module.search(re.compile(call)))
