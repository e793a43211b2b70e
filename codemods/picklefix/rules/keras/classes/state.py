"""What an object holds that neither its config nor its weights bring back.

Today such a class fails to load. Once registered it would load as another model, without an error.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from picklefix.analysis.program import Program
from picklefix.analysis.project.symbols import (
    Class,
    Function,
    Instance,
    external_names,
    functions_of,
    instance_classes,
    is_uncertain,
)
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.captures import captures_of, globals_of, is_guarded
from picklefix.analysis.syntax.control import reads_reached
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    accessed_object,
    ancestors,
    assigned_value,
    call_of,
    dotted,
    is_load,
    is_none,
    is_within,
    last_name,
    parent,
    statement_of,
    targets_of,
    walk_body,
    whole_given,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    is_linked,
    method_received_by,
    methods_of,
    scope_of,
    variable_of,
)
from picklefix.analysis.values.keras_objects import is_stateful, made_by, with_items
from picklefix.analysis.values.module_state import changes_to, state_used_by
from picklefix.analysis.values.mutation import Mutation
from picklefix.analysis.values.reflection import may_be_on, never, reflections
from picklefix.frameworks import keras, keras_classes
from picklefix.refactor.context import NoFix
from picklefix.rules.keras.classes.custom_class import CustomClass, custom_class

_KEEP_IN_A_WEIGHT = (
    "Keep it in a weight from `add_weight(trainable=False)`, then run picklefix again."
)
_WALKS_LAYERS = r"\bfor .*\.%s"
_RUN_AGAIN = ("__init__", "build", "compile", "reset_state", "reset_states")
_COMPUTING = ("call", "__call__", "update_state", "result")
_OWN_SAVING = ("load_own_variables", "load_assets", "build_from_config", "from_config")


def with_parts(cls: CustomClass) -> list[CustomClass]:
    """The class, and the project's layers that it makes, at any depth."""
    found = [cls]
    for owner in found:
        calls = calls_in(owner.methods_run_by("__init__", "build"))
        values = (value for call in calls for value in cls.check.program.values(call.func))
        parts = (custom_class(cls.check, v.scope) for v in values if isinstance(v, Class))
        found += [part for part in dict.fromkeys(parts) if part and part not in found]
    return found


def calls_in(methods: list[Scope]) -> list[ast.Call]:
    nodes = (n for m in methods if isinstance(m.node, Def) for n in walk_body(m.node))
    return [node for node in nodes if isinstance(node, ast.Call) and is_linked(node)]


def _calls_in_helpers(program: Program, call: ast.Call) -> list[ast.Call]:
    """Those in the plain functions that the call runs, at any depth."""
    calls, entered = [call], set[Scope]()
    for each in calls:
        helpers = [f for f in functions_of(program.values(each.func)) if not f.owner_class]
        calls += calls_in([helper for helper in helpers if helper not in entered])
        entered.update(helpers)
    return calls[1:]


def foreign_variable(cls: CustomClass) -> ast.Call | None:
    if not cls.has_weights or not cls.may_be_keras_3 or cls.method("save_own_variables"):
        return None
    program = cls.check.program
    own, names = calls_in(cls.methods_run_by("__init__", "build")), program.names
    calls = [*own, *(call for each in own for call in _calls_in_helpers(program, each))]
    return next((c for c in calls if {*names(c.func)} & {*keras_classes.FOREIGN_VARIABLES}), None)


def state_risks(cls: CustomClass) -> list[str]:
    """Raises for what is certainly lost."""
    check, risks = cls.check, list[str]()
    for part in with_parts(cls):
        if variable := foreign_variable(part):
            raise NoFix(
                f"Keras 3 does not save the `tf.Variable` at {check.where(variable)}",
                "Make it with `add_weight`, then run picklefix again.",
            )
        if draw := next(_unseeded_draws(part), None):
            raise NoFix(
                f"a loaded model would draw other random numbers at {check.where(draw)}",
                _KEEP_IN_A_WEIGHT,
            )
        if name := next(_untracked_layers(part), None):
            raise NoFix(
                f"Keras does not save the weights inside `{name}`, which is no layer",
                "Make that a `Layer`, then run picklefix again.",
            )
        for name, change, is_certain in _later_changes(part, is_written=part is cls):
            reason = f"a loaded model would lack the change to `{name}` at {check.where(change)}"
            if is_certain:
                raise NoFix(reason, _KEEP_IN_A_WEIGHT)
            risks.append(f"{reason}, if that is made to a `{part.name}`")
        risks += [
            f"a model that is loaded elsewhere would see another value of `{name}`, or none"
            for name in _changing_globals(part)
        ]
    return risks


def _untracked_layers(cls: CustomClass) -> Iterator[str]:
    """The attributes that hide layers from Keras, in a closure or in a plain object."""
    program = cls.check.program
    for field in program.classes.summary(cls.scope).fields if cls.has_weights else ():
        parts = (part for value in field.values for part in with_items(program, value))
        held = (each for part in parts for each in _held_by(program, part))
        if any(is_stateful(program, each) for each in held):
            yield field.name


def _held_by(program: Program, node: ast.expr) -> Iterator[ast.expr]:
    """Not what is also assigned to an attribute, nor what the object was given."""
    for value in program.values(node):
        if isinstance(value, Function) and isinstance(function := value.scope.node, Closure):
            for capture in captures_of(function):
                targets = (t for read in capture.variable.reads for t in targets_of(parent(read)))
                is_made = any(map(assigned_value, capture.variable.bindings))
                if is_made and not any(isinstance(target, ast.Attribute) for target in targets):
                    yield capture.uses[0]
        elif isinstance(value, Instance) and not program.classes.lineage(value.scope).external:
            stored = (
                v for field in program.classes.summary(value.scope).fields for v in field.values
            )
            yield from (each for each in stored if not dotted(each))


def _changing_globals(cls: CustomClass) -> Iterator[str]:
    program = cls.check.program
    methods = (method.node for method in cls.methods_run_by("__init__", "build", *_COMPUTING))
    for capture in (c for node in methods if isinstance(node, Def) for c in globals_of(node)):
        is_parsed = any(name.endswith(".parse_args") for name in made_by(program, capture.uses[0]))
        is_late = is_guarded(capture.variable) and not is_guarded(variable_of(cls.node))
        is_assigned = any(isinstance(binding, ast.Name) for binding in capture.variable.bindings)
        if is_assigned and (
            is_parsed or is_late or program.imports.changes_after_import(capture.variable)
        ):
            yield capture.name
    for method in cls.methods_run_by("__init__", "build", *_COMPUTING):
        settings = (v for v, _ in state_used_by(program, method) if not v.is_global)
        foreign = (v for v in settings if not program.classes.related(v.scope, cls.scope))
        yield from (variable.name for variable in foreign if changes_to(program, variable))
    for method in cls.methods_run_by("__init__", "build"):  # as a counter of the layers so far
        used = state_used_by(program, method)
        changed = {v for v, use in used if not is_load(use) or Mutation(program).among([use])}
        yield from (v.name for v, use in used if v in changed and _is_computed_with(cls, use))


def _is_computed_with(cls: CustomClass, use: ast.expr) -> bool:
    """Whether it is assigned to an attribute that the object's results depend on."""
    stored = set(map(last_name, targets_of(statement_of(use))))
    return any(load.attr in stored for load in cls.loads_in(cls.methods_run_by(*_COMPUTING)))


def _unseeded_draws(cls: CustomClass) -> Iterator[ast.Call]:
    """In the making of an object, other than for the first value of a weight."""
    program = cls.check.program
    for method in cls.methods_run_by("__init__", "build"):
        for call in calls_in([method]):
            is_deferred = next(a for a in ancestors(call) if isinstance(a, Closure)) != method.node
            draws = (c for c in (call, *_calls_in_helpers(program, call)) if _draws(program, c))
            for draw in () if is_deferred else draws:
                if not _only_fills_a_weight(cls, call) and not _only_fills_a_weight(cls, draw):
                    yield draw


def _draws(program: Program, call: ast.Call) -> bool:
    names = program.names(call.func)
    if any(map(keras_classes.RANDOM_INITIALIZERS.search, names)):
        makers = program.definitions.sources(call.func).in_full()
        return not any(_is_seeded(program, m) for m in makers if isinstance(m, ast.Call))
    is_listed = any(map(keras_classes.RANDOM_MODULES.search, (n for n in names if "(" not in n)))
    return (is_listed or last_name(call) == "rvs") and not _is_seeded(program, call)


def _is_seeded(program: Program, call: ast.Call) -> bool:
    is_generator = last_name(call) in keras_classes.RANDOM_GENERATORS
    seed = argument(call, "seed 0" if is_generator else "seed random_state")
    return seed is not None and not any(map(is_none, program.definitions.sources(seed).in_full()))


def _only_fills_a_weight(cls: CustomClass, node: ast.AST) -> bool:
    for above in ancestors(node):
        if isinstance(above, ast.Call) and last_name(above) in keras_classes.WEIGHT_FILLERS:
            return True
        if isinstance(above, ast.Assign) and isinstance(above.targets[0], ast.Name):
            reads = cls.check.program.references.reads(above.targets[0])
            position = cls.scope.module.position
            later = [read for read in reads if position(read) > position(node)]
            return later == reads and all(_only_fills_a_weight(cls, read) for read in reads)
    return False


def _later_changes(cls: CustomClass, *, is_written: bool) -> Iterator[tuple[str, ast.AST, bool]]:
    """To the attributes that its results depend on. Each with whether it is certain."""
    program = cls.check.program
    computing, again = cls.methods_run_by(*_COMPUTING), cls.methods_run_by(*_RUN_AGAIN)
    again += cls.methods_run_by(*_OWN_SAVING)
    written = (n for entry in cls.config.entries.values() for n in ast.walk(entry) if is_written)
    saved = {*map(last_name, written), *cls.base.keys}
    saved |= {use.attr for use in cls.loads_in(cls.methods_run_by("save_own_variables"))}
    owners = program.classes.lineage(cls.scope).classes
    later = [m for owner in owners for m in methods_of(owner) if m not in again]
    for name in dict.fromkeys(use.attr for use in cls.loads_in(computing)):
        stores = program.classes.stores(cls.scope, name)
        if not stores or name in saved:
            continue
        is_setting = any(_is_from_parameter(store) for store in stores if scope_of(store) in again)
        for store in (store for store in stores if scope_of(store) not in again):
            # What `call` notes down, it notes down again.
            is_note = scope_of(store) in computing and not is_setting and not _accumulates(store)
            if not is_note and (is_setting or cls.has_weights):
                yield name, store, True
        values = filter(None, map(assigned_value, stores))
        is_data = not any(is_stateful(program, value) for value in values)
        if cls.has_weights and is_data:
            uses = [use for use in cls.loads_in(later) if use.attr == name]
            uses = [use for use in uses if is_setting or scope_of(use) not in computing]
            if change := Mutation(program, deep=False).among(uses):
                yield name, change, True
        yield from _changes_from_outside(cls, name, is_data=is_data)
        yield from ((name, call, False) for call in _set_by_name(cls) if is_setting)
        if not is_data:
            walked = program.once((cls.scope, "set in walks"), lambda: list(_set_in_walks(cls)))
            yield from ((store.attr, store, False) for store in walked)


def _is_from_parameter(store: ast.Attribute) -> bool:
    value = assigned_value(store)
    return isinstance(value, ast.Name) and value.id in scope_of(store).variables


def _accumulates(store: ast.Attribute) -> bool:
    value = assigned_value(store) or whole_given(store)
    return not value or any(getattr(part, "attr", "") == store.attr for part in ast.walk(value))


def _changes_from_outside(
    cls: CustomClass, name: str, *, is_data: bool
) -> Iterator[tuple[str, ast.AST, bool]]:
    """`layer.name = ...`; for data also `layer.name.update(...)` and the like."""
    program = cls.check.program
    use = rf"""(?<!\bself)\.{name}\b|setattr\(.*["']{name}["'],"""
    for module in dict.fromkeys(m for m, _ in program.project.search(name, re.compile(use))):
        calls = (c for unit in module.units_mentioning("setattr") for c in unit.nodes(ast.Call))
        changes = [c for c in calls if last_name(c) == "setattr" and repr(name) in ast.unparse(c)]
        others = (a for a in module.attributes_named(name) if not call_of(a))
        changed = (
            a
            for a in others
            if not is_load(a) or (Mutation(program).among([a]) if is_data else _is_retuned(a))
        )
        for access in [*changed, *changes]:
            owner = accessed_object(access)
            if method_received_by(owner) or isinstance(parent(access), ast.Delete):
                continue
            values = program.definitions.origins(owner, depth=1).seen
            classes = (value.scope for value in values if isinstance(value, Instance))
            if any(program.classes.related(other, cls.scope) for other in classes):
                yield name, access, last_name(parent(access)) != "trainable"
            elif any(map(keras.spelling_in, external_names(values))) or (
                is_uncertain(values) and all(is_uncertain((value,)) for value in values)
            ):
                yield name, access, False


def _is_retuned(layer: ast.expr) -> bool:
    """As in `block.dropout.rate = 0`: a loaded block makes its layers anew."""
    setting = parent(layer)
    return isinstance(setting, ast.Attribute) and not is_load(setting)


def _set_in_walks(cls: CustomClass) -> Iterator[ast.Attribute]:
    """`for layer in model.layers: layer.trainable = False`, where the model is one of these."""
    program = cls.check.program
    for module in program.project.modules(program.project.paths_matching("layers", _WALKS_LAYERS)):
        for layers in module.attributes_outside("layers"):
            loop = statement_of(layers)
            if not isinstance(loop, ast.For) or not is_within(layers, loop.iter):
                continue
            models = program.definitions.origins(accessed_object(layers)).in_full()
            owners = instance_classes(models)
            if any(program.classes.related(owner, cls.scope) for owner in owners):
                names = (each for each in ast.walk(loop.target) if isinstance(each, ast.Name))
                parts = (parent(read) for each in names for read in reads_reached(each))
                yield from (p for p in parts if isinstance(p, ast.Attribute) and not is_load(p))


def _set_by_name(cls: CustomClass) -> Iterator[ast.expr]:
    """`setattr(layer, name, value)`, on such an object or in a walk over a model's layers."""
    program = cls.check.program
    for found in reflections(program, "setattr"):
        loops = (above.iter for above in ancestors(found.node) if isinstance(above, ast.For))
        is_in_a_walk = any("layers" in ast.unparse(whole) for whole in loops)
        is_on_it = is_in_a_walk or may_be_on(program, found, cls.scope, never)
        if is_on_it and not method_received_by(found.subject):
            yield found.node
