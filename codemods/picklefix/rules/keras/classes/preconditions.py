"""What stands against the fix of a class: a refusal if it is certain, else a risk."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.nodes import call_of, is_load, parent, receiving_call
from picklefix.analysis.syntax.scopes import inner_scope, module_of, variable_of
from picklefix.analysis.values.containers import entries
from picklefix.analysis.values.mutation import Mutation
from picklefix.frameworks import keras_classes
from picklefix.refactor.context import NoFix
from picklefix.rules.keras.classes.argument_values import ArgumentValues, Form
from picklefix.rules.keras.classes.building import require_built_model
from picklefix.rules.keras.classes.custom_class import CustomClass
from picklefix.rules.keras.classes.needs import Needs, needs_of
from picklefix.rules.keras.classes.state import state_risks
from picklefix.rules.keras.classes.written_config import keys_named_in
from picklefix.rules.keras.registration import is_registered
from picklefix.rules.keras.saving import saving
from picklefix.rules.keras.sites import is_rebuilt_on_load

WRITE_IT = "Write its `get_config` and `from_config`, and register it."


def risks_of(cls: CustomClass) -> list[str]:
    needs = needs_of(cls)
    _require_suitable(cls, needs)
    _require_named_arguments(cls, needs)
    risks = [risk for values in needs.values for risk in _of_argument(cls, needs, values)]
    require_built_model(cls)
    return [*risks, *state_risks(cls), *_of_unread_code(cls, needs), *_of_heirs(cls, needs)]


def _require_suitable(cls: CustomClass, needs: Needs) -> None:
    check = cls.check
    if cls.scope.is_local:
        raise NoFix(
            "a loader does not run the function that defines it",
            "Move it to module level, then run picklefix again.",
        )
    is_sequential = cls.base.name == "Sequential"
    has_config = cls.config.methods and (needs.restorers or not is_sequential)
    if cls.is_graph and cls.constructor and not has_config:
        raise NoFix("Keras would rebuild it from its layers, and not by its constructor", WRITE_IT)
    if cls.base.kind == keras_classes.MODEL and not cls.is_graph:
        uses = check.program.references.accesses(cls.scope, "save").seen
        calls = filter(None, (call_of(use.access) for use in uses if use.exact))
        if any(re.search(r"""\.h(?:df)?5["']""", ast.unparse(call)) for call in calls):
            reason = "an HDF5 file cannot hold a subclassed model"
            raise NoFix(reason, "Save it to a `.keras` file, then run picklefix again.")
    if needs.stray_keys:
        reason = f"no constructor takes `{needs.stray_keys[0]}`"
        raise NoFix(reason, "Name each key of `get_config` after its parameter.")


def _require_named_arguments(cls: CustomClass, needs: Needs) -> None:
    """A loader passes every argument by its name."""
    for constructor in cls.constructors[:1] if not needs.restorers else ():
        args = constructor.node.args
        reads = variable_of(args.vararg).reads if args.vararg else []
        only_forwards = all(parent(parent(read)) in constructor.base_calls for read in reads)
        is_filled = any(len(call.args) > len(args.args) - 1 for call in cls.constructions)
        is_lost = reads and needs.is_automatic and is_filled
        if args.posonlyargs[1:] or not only_forwards or is_lost:
            raise NoFix("it takes arguments that have no name", WRITE_IT)
    if needs.is_automatic or not cls.config.is_readable:
        return
    written = {*cls.config.entries, *cls.base.keys, *keras_classes.SHAPE_KEYWORDS}
    for constructor in cls.constructors:
        for key, read in constructor.hidden_parameters.items():
            if key not in written:
                raise NoFix(
                    f"the config would lack what {cls.check.where(read)} takes from `**{read.id}`",
                    "Give each of those a parameter of its own, then run picklefix again.",
                )


def _of_argument(cls: CustomClass, needs: Needs, values: ArgumentValues) -> Iterator[str]:
    check, name, project = cls.check, values.argument.name, saving(cls.check)
    if name in keys_named_in(needs.restorers) and name in cls.config.entries:
        return  # its author has seen to it
    if name in cls.base.keys and name not in cls.config.entries and cls.config.has_base_keys:
        _require_passed_on(cls, needs, values)
        return
    if values in needs.unproven:
        if needs.is_computed(values):
            reason = f"its constructor would compute `{name}` a second time"
            raise NoFix(reason, "Keep the argument as it was given, and put that in `get_config`.")
        yield f"`get_config` may not give back the `{name}` that the constructor got"
    if values.form is Form.UNWRITABLE and values.argument.reads:
        where = f" at {check.where(values.culprit)}" if values.culprit else ""
        raise NoFix(
            f"a config cannot hold its `{name}`{where}",
            "Pass numbers, strings, layers or registered functions; or write `get_config` and "
            "`from_config` for it.",
        )
    is_written_by_us = values in needs.missing or values in needs.unrestored
    if values.form is Form.OBJECT and is_written_by_us and not values.is_looked_up:
        if not cls.may_be_keras_3:
            raise NoFix(f"Keras 2 has no one way to write whatever `{name}` may be", WRITE_IT)
        if cls.version.is_assumed and project.uses_hdf5:
            yield f"on Keras 2, an HDF5 file would not give back `{name}`"
    is_untied = project.uses_hdf5 or cls.version.major == 2
    if values.has_layers and is_untied and (shared := _shared_layer(cls, values)):
        raise NoFix(
            f"the layer at {check.where(shared)} is used elsewhere too, and would load as two",
            "Save to a `.keras` file with Keras 3, or give it a layer of its own.",
        )
    if values.form is Form.PLAIN:
        if change := Mutation(check.program, deep=False).among(_uses_in_making(cls, values)):
            reason = f"`{name}` is changed at {check.where(change)}, and would be so again on load"
            raise NoFix(reason, "Change a copy of it, then run picklefix again.")
        if change := Mutation(check.program).among(_later_uses_by_callers(values)):
            yield f"a loaded model would see the change to `{name}` at {check.where(change)}"
        if values.must_stay_a_tuple and values.may_be_a_list:
            yield f"a list that is given as `{name}` would come back as a tuple"


def _uses_in_making(cls: CustomClass, values: ArgumentValues) -> list[ast.expr]:
    """Without those of a copy, as after `sizes = list(sizes)`."""
    is_rebound = len(variable_of(values.argument.node).bindings) > 1
    making = cls.loads_in(cls.methods_run_by("__init__", "build"))
    own = [] if is_rebound and needs_of(cls).is_automatic else values.argument.reads
    is_copied = needs_of(cls).is_automatic and any(map(receiving_call, values.argument.reads))
    return [*own, *(use for use in values.uses if use in making and not is_copied)]


def _later_uses_by_callers(values: ArgumentValues) -> Iterator[ast.Name]:
    """A config holds the caller's own list, and is written long after the constructor read it."""
    for given in values.passed:
        if isinstance(given, ast.Name):
            position = module_of(given).position
            later = (read for read in variable_of(given).reads if position(read) > position(given))
            yield from filter(is_load, later)


def _require_passed_on(cls: CustomClass, needs: Needs, values: ArgumentValues) -> None:
    """For a parameter such as `trainable`, whose key the base fills with a value of its own."""
    given = values.argument
    is_set = given.only_names_layers or any(kept.store.attr == given.name for kept in values.kept)
    is_kept_apart = needs.is_automatic and not cls.may_be_keras_3
    if given.reads and not (is_set or is_kept_apart or given.reaches_keras(cls.check.program)):
        raise NoFix(
            f"its base does not get `{given.name}`, and would put its own in the config",
            "Pass it to `super().__init__`, or rename the parameter; then run picklefix again.",
        )


def _shared_layer(cls: CustomClass, values: ArgumentValues) -> ast.expr | None:
    program = cls.check.program
    passed = [value for value in values.passed if not is_rebuilt_on_load(cls.check, value)]
    for given in (*passed, *(entry.value for value in passed for entry in entries(program, value))):
        if isinstance(given, ast.Name):
            reads = variable_of(given).reads
            if sum(bool(call_of(read) or receiving_call(read)) for read in reads) > 1:
                return given
        elif isinstance(given, ast.Attribute) and is_load(given):
            return given
    return None


def _of_unread_code(cls: CustomClass, needs: Needs) -> Iterator[str]:
    if cls.strangers:
        yield f"what its base `{cls.strangers[0]}` needs in a config is not known"
    is_asked = any(map(cls.check.program.project.uses_name, ("VAR_KEYWORD", "varkw")))
    if is_asked and any(opening.refused for opening in needs.openings):
        yield "the project looks whether a constructor takes `**kwargs`, and this one would"
    is_lossy = needs.missing and not needs.is_automatic_today
    if is_lossy and cls.check.program.project.uses_name("clone_model"):
        yield "`clone_model` may make it with default arguments today, and would no longer"
    if not cls.config.is_readable:
        yield "its `get_config` may leave out an argument"
    if any(each.node.decorator_list or len(each.base_calls) > 1 for each in cls.constructors):
        yield "what its constructor does with its arguments is not known"
    for last in cls.constructors[-1:] if not cls.base.is_root and not needs.restorers else ():
        first = (
            argument(last.base_calls[0], "0 layer cell fn function") if last.base_calls else None
        )
        is_own = isinstance(first, ast.Starred) or getattr(first, "id", None) in last.parameters
        is_unnamed = len(last.positional) > len(last.positions)
        if is_unnamed or (first and not is_own and keras_classes.WRAPPERS.search(cls.base.name)):
            yield f"the config of `{cls.base.name}` may not fit its constructor"


def _of_heirs(cls: CustomClass, needs: Needs) -> Iterator[str]:
    """A `get_config` switches off the automatic one for every subclass."""
    check = cls.check
    for heir in cls.descendants if needs.missing else ():
        loads = is_registered(check, heir.node) or saving(check).is_told(heir.name)
        own = heir.constructor and inner_scope(heir.constructor.node).owner_class
        has_own = own and own not in check.program.classes.lineage(cls.scope).members
        if loads and has_own and (needs_of(heir).is_automatic_today or heir.config.methods):
            yield f"its subclass `{heir.name}` would inherit the new config"
