"""Whether the sublayers of a class have their weights by the time that a loader fills them in."""

from __future__ import annotations

import ast

from picklefix.analysis.project.symbols import Class
from picklefix.analysis.syntax.control import reaching_bindings
from picklefix.analysis.syntax.nodes import (
    Def,
    ancestors,
    assigned_value,
    call_of,
    last_name,
    method_call_on,
    positional_parameters,
    statement_of,
)
from picklefix.analysis.syntax.scopes import Scope, method_received_by, scope_of
from picklefix.analysis.values.containers import insertions
from picklefix.analysis.values.keras_objects import with_items
from picklefix.frameworks import keras, keras_classes
from picklefix.refactor.context import NoFix
from picklefix.rules.keras.classes.custom_class import CustomClass, custom_class
from picklefix.rules.keras.classes.state import calls_in, with_parts
from picklefix.rules.keras.registration import KerasNames
from picklefix.rules.keras.saving import saving

_BUILD_IT = "Build every sublayer in `build`, then run picklefix again."


def _sublayers(cls: CustomClass) -> dict[str, list[ast.expr]]:
    """The attributes with layers that make their weights when they are first called."""
    program, found = cls.check.program, {}
    for field in program.classes.summary(cls.scope).fields:
        values = [part for value in field.values for part in with_items(program, value)]
        values += [entry.value for use in cls.loads_of(field.name) for entry in insertions(use)]
        made = (s for value in values for s in program.definitions.sources(value).seen)
        own = (s for s in made if scope_of(s).owner_class and isinstance(s, ast.Call))
        if layers := [call for call in own if _awaits_its_input(cls, call)]:
            found[field.name] = list[ast.expr](layers)
    return found


def _awaits_its_input(cls: CustomClass, call: ast.Call) -> bool:
    program = cls.check.program
    if not program.classes.related(scope_of(call).owner_class or cls.scope, cls.scope):
        return False
    for value in program.values(call.func):
        if isinstance(value, Class) and (part := custom_class(cls.check, value.scope)):
            return not part.is_graph and _makes_weights(part)
    names = [name for name in program.names(call.func) if keras.is_layer_class(name)]
    has_input = any(last_name(part) in ("Input", "InputLayer") for part in ast.walk(call))
    is_built = has_input or last_name(call) == "Model"
    return any(map(keras_classes.has_weights, names)) and not is_built


def _makes_weights(cls: CustomClass) -> bool:
    for part in with_parts(cls) if cls.has_weights else ():
        calls = calls_in(part.methods_run_by("__init__", "build"))
        names = [name for call in calls for name in cls.check.program.names(call.func)]
        layers = [*filter(keras.is_layer_class, names), *[part.base.name] * (not part.base.is_root)]
        if any(map(keras_classes.has_weights, layers)):
            return True
        if any(f".{last_name(call)}".endswith(keras.VARIABLE_MAKERS) for call in calls):
            return True
    return False


def _used_in(cls: CustomClass, methods: list[Scope]) -> set[str]:
    uses = cls.loads_in(methods)
    filling = {use for use in uses if (method_call_on(use) or [""])[0] in ("append", "add")}
    return {use.attr for use in uses if use not in filling}


def unbuilt(cls: CustomClass) -> list[str]:
    """Keras 3 builds a loaded layer by running it, unless it can ask for the output's shape."""
    project = saving(cls.check)
    tells_shape = cls.method("compute_output_shape") or cls.method("compute_output_spec")
    if cls.base.kind != keras_classes.LAYER or cls.version.major == 2 or not tells_shape:
        return []
    if cls.method("build_from_config") or (project.uses_hdf5 and not project.uses_archives):
        return []
    built = _used_in(cls, cls.methods_run_by("__init__", "build"))
    called = _used_in(cls, cls.methods_run_by("call"))
    return [name for name in _sublayers(cls) if name in called - built]


def require_built_model(cls: CustomClass) -> None:
    """A loaded model runs its `build`, or else its `call`. Any other sublayer starts afresh."""
    if cls.base.kind != keras_classes.MODEL or cls.is_graph or cls.method("build_from_config"):
        return
    has_build = cls.method("build") and cls.may_be_keras_3
    running = cls.methods_run_by("build") + ([] if has_build else cls.methods_run_by("call"))
    always = [use for use in cls.loads_in(running) if not _depends_on_flag(use)]
    built = {use.attr for use in always} & _used_in(cls, running)
    making = cls.methods_run_by("__init__")
    built |= {use.attr for use in cls.loads_in(making) if call_of(use) or _is_built_by_hand(use)}
    for name in _sublayers(cls):
        if name not in built and any(scope_of(use) not in making for use in cls.loads_of(name)):
            method = "build" if has_build else "call"
            reason = f"`{method}` may skip `{name}`, which a loaded model would give new weights"
            raise NoFix(reason, _BUILD_IT)


def _is_built_by_hand(use: ast.expr) -> bool:
    return (method_call_on(use) or [""])[0] == "build"


def _depends_on_flag(use: ast.expr) -> bool:
    """As under `if training:`."""
    method = scope_of(use).node
    flags = {p.arg for p in positional_parameters(method)[2:]} if isinstance(method, Def) else set()
    tests = (above.test for above in ancestors(use) if isinstance(above, ast.If | ast.IfExp))
    return any(getattr(part, "id", None) in flags for test in tests for part in ast.walk(test))


def build_method(cls: CustomClass, names: list[str]) -> str | None:
    """If the shape of each sublayer's input is plain to see."""
    call = cls.method("call")
    assert call and isinstance(call.node, Def)
    uses = {name: [u for u in cls.loads_in([call]) if u.attr == name] for name in names}
    shapes = {name: _input_shape(cls, call.node, used[0]) for name, used in uses.items() if used}
    is_known = len(shapes) == len(names) and all(shapes.values())
    if cls.method("build") or not is_known or cls.descendants:
        return None
    order = sorted(names, key=lambda name: len(shapes[name] or ""))
    lines = [f"    self.{name}.build({shapes[name]})" for name in order]
    return "\n".join(["def build(self, input_shape):", *lines])


def tracing_method(cls: CustomClass, unbuilt: str, names: KerasNames) -> str:
    """Runs `call` on symbolic inputs, as Keras does for a layer that cannot tell its shape."""
    call = cls.method("call")
    assert call and isinstance(call.node, Def)
    others = {p.arg for p in positional_parameters(call.node)[2:]} - {*keras.RESERVED_PARAMETERS}
    is_optional = any(_depends_on_flag(use) for use in cls.loads_of(unbuilt))
    if others or is_optional or call.node.args.vararg:
        reason = f"with `compute_output_shape`, a loader does not build `{unbuilt}`"
        raise NoFix(reason, _BUILD_IT)
    mapped, tensor = names.member("tree", "map_shape_structure"), names.member("", "KerasTensor")
    return (
        "def build_from_config(self, config):\n"
        "    super().build_from_config(config)\n"
        "    # Tracing `call` builds the sublayers, whose weights are loaded next.\n"
        f'    inputs = {mapped}({tensor}, config["input_shape"])\n'
        f"    {names.member('', 'Operation')}.compute_output_spec(self, inputs)"
    )


def _input_shape(cls: CustomClass, method: Def, layer: ast.expr) -> str | None:
    """For a built-in layer that `call` always applies to its input, or to such a layer's output."""
    applied, program = call_of(layer), cls.check.program
    names = program.names(layer)
    is_built_in = bool(names) and all(keras.is_layer_class(n.removesuffix("()")) for n in names)
    if not applied or len(applied.args) != 1 or not is_built_in:
        return None
    is_conditional = any(isinstance(a, ast.IfExp | ast.BoolOp) for a in ancestors(applied))
    statement = statement_of(applied)
    if is_conditional or statement not in method.body or hasattr(statement, "body"):
        return None
    given: ast.AST | None = applied.args[0]
    while isinstance(given, ast.Name) and len(bindings := reaching_bindings(given)) == 1:
        given = assigned_value(bindings[0]) or (bindings[0] if bindings[0] is not given else None)
        given = None if isinstance(given, ast.Name) and given in bindings else given
    match given:
        case ast.arg() if given in positional_parameters(method)[1:2]:
            return "input_shape"
        case ast.Call(func=ast.Attribute(owner, name) as earlier) if method_received_by(owner):
            shape = _input_shape(cls, method, earlier)
            return shape and f"self.{name}.compute_output_shape({shape})"
    return None
