"""Values that are put into an object: finds, backwards, the other names of that object."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from picklefix.analysis.flow.functions import is_public
from picklefix.analysis.flow.instances import into_self, is_pickled_with, stored_on_instance
from picklefix.analysis.flow.model import (
    ENTRY,
    HELD,
    ITEM,
    CallString,
    Event,
    Moves,
    Point,
    Selector,
    Sink,
    State,
    Trust,
    frame_of,
)
from picklefix.analysis.project.symbols import (
    Class,
    External,
    Instance,
    ProjectModule,
    Super,
    Value,
    external_names,
)
from picklefix.analysis.syntax.arguments import argument_for
from picklefix.analysis.syntax.nodes import (
    assigned_value,
    dotted,
    function_of,
    getattr_name,
    is_dunder,
    is_load,
    last_name,
    loop_of,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    enclosing_method,
    method_received_by,
    module_of,
    scope_of,
)
from picklefix.analysis.values.class_objects import class_behind, is_plainly_a_class
from picklefix.frameworks.schema import Effect

if TYPE_CHECKING:
    from picklefix.analysis.program import Program


def from_inserted(program: Program, value: State) -> Moves:
    node = value.subject
    if method := _own_method(program, node):
        yield from _stored_on_self(program, method, None, node, value)
        return
    match node:
        case ast.Name():
            bindings = program.definitions.of(node).in_full()
            yield from (value.to(Point.INSERTED_AT_BINDING, binding) for binding in bindings)
        case ast.Attribute():
            yield from set_attribute(program, node.value, node.attr, node, value)
        case ast.Call() if last_name(node) == "getattr" and node.args:
            yield from set_attribute(program, node.args[0], getattr_name(node), node, value)
        case ast.Subscript(mapping, ast.Constant(str(key))):
            yield value.within(Selector("entry", key)).to(Point.INSERTED, mapping)
        case ast.Subscript(mapping) | ast.Call(ast.Attribute(mapping, "setdefault" | "get")):
            yield value.within(ENTRY).to(Point.INSERTED, mapping)
        case ast.IfExp() | ast.BoolOp():
            yield from (value.to(Point.INSERTED, p) for p in program.definitions.of(node).in_full())
        case ast.Call(ast.Name("globals" | "locals" | "vars"), []):
            is_namespace = scope_of(node).kind == "class" and last_name(node) != "globals"
            yield Event(Sink.CLASS_ATTRIBUTE if is_namespace else Sink.PATCHES, node)
        case ast.Call(ast.Name("vars"), [owner]):
            yield from set_attribute(program, owner, "__dict__", node, value)
        case ast.Call(ast.Attribute(whole, name)) if name in program.known.part_methods:
            yield value.held.to(Point.INSERTED, whole, trust=Trust.GUESSED)


def _own_method(program: Program, node: ast.expr) -> Scope | None:
    """The method whose `self`, or `super()`, the expression is."""
    if isinstance(node, ast.Call) and any(isinstance(v, Super) for v in program.values(node)):
        return enclosing_method(node)
    return method_received_by(node)


def from_inserted_at_binding(program: Program, value: State) -> Moves:
    binding = value.subject
    yield value.to(Point.BINDING, binding)
    if isinstance(binding, ast.arg):
        yield from _into_argument(program, binding, value)
    elif isinstance(binding, ast.alias):
        for original in program.definitions.of(binding).in_full():
            yield value.with_context(()).to(Point.INSERTED_AT_BINDING, original)
    elif assigned := assigned_value(binding):
        yield value.to(Point.INSERTED, assigned)
    elif loop := loop_of(binding):
        yield value.within(ITEM).to(Point.INSERTED, loop.iter)


def _into_argument(program: Program, parameter: ast.arg, value: State) -> Moves:
    frame = frame_of(value.context, scope_of(parameter))
    if not frame:
        if value.holds:
            yield Event(Sink.ESCAPES, parameter, f"put into `{parameter.arg}`")
            if (hook := scope_of(parameter).name) in program.known.checkpoint_hooks:
                yield Event(Sink.PICKLED, parameter, f"pickled with the checkpoint after `{hook}`")
            if value.inside("attribute") and is_public(program, scope_of(parameter)):
                note = f"stays on the `{parameter.arg}` that `{scope_of(parameter).name}` is given"
                yield Event(Sink.STORED_ON_ARGUMENT, parameter, note)
        for given in program.references.passed_for(parameter).in_full():
            yield value.with_context(()).to(Point.INSERTED, given)
    elif frame.call:
        passed = argument_for(frame.call, parameter, function_of(parameter), frame.shift)
        if passed:
            yield value.with_context(value.context[:-1]).to(Point.INSERTED, passed)


def set_attribute(
    program: Program, receiver: ast.expr, name: str | None, node: ast.AST, value: State
) -> Moves:
    """`receiver.name` has the value. `name` is None when it is computed."""
    if name == "__dict__" and (entry := value.inside("entry")):
        key = value.path[0].key
        name, value = key if isinstance(key, str) else None, entry
    label = f"{dotted(receiver) or '...'}.{name or '<a computed name>'}"
    if method := _own_method(program, receiver):
        if method.owner_class and is_plainly_a_class(program, receiver):  # in a metaclass
            yield from _stored_on_other(program, Class(method.owner_class), name, node, value)
        else:
            yield from _stored_on_self(program, method, name, node, value, label)
        return
    owners = program.values(receiver)
    for owner in owners:
        if isinstance(owner, Instance):
            yield from stored_on_instance(program, owner.scope, name, node, value, label)
            if value.holds and is_pickled_with(program, owner.scope, name):
                yield value.held.to(Point.INSERTED, receiver, f"stored in `{label}`", where=node)
        else:
            yield from _stored_on_other(program, owner, name, node, value)
    if owners and not any(map(_is_foreign_object, owners)):
        return
    if not any(
        program.known.is_unpickled(made.removesuffix("()")) for made in external_names(owners)
    ):
        yield from _stored_on_unknown(program, receiver, name, node, value, label)
    for read in module_of(node).attributes_named(name) if name and value.is_bare else ():
        if is_load(read):
            yield value.with_context(()).to(Point.EXPRESSION, read, trust=Trust.GUESSED)


def _stored_on_self(
    program: Program, method: Scope, name: str | None, node: ast.AST, value: State, label: str = ""
) -> Moves:
    cls = _class_in_use(program, method, value.context)
    made_by = _construction(program, cls, value.context)
    yield from stored_on_instance(program, cls, name, node, value, label, made_by=made_by)
    if value.holds and is_pickled_with(program, cls, name):
        for edge in into_self(program, method, value):
            yield edge._replace(node=node, note=f"stored in `{label}`") if label else edge


def _class_in_use(program: Program, method: Scope, context: CallString) -> Scope:
    """The subclass whose instance runs the method, where the calls that led there tell."""
    cls = method.owner_class
    assert cls
    for frame in reversed(context):
        if not frame.call or frame.function is not method:
            break
        made = [
            callee.scope for callee in program.values(frame.call.func) if isinstance(callee, Class)
        ]
        receiver = getattr(frame.call.func, "value", frame.call.func)
        if not frame.shift and frame.call.args:  # as in `Base.__init__(self)`
            receiver = frame.call.args[0]
        caller = _own_method(program, receiver)
        user = made[0] if len(made) == 1 else caller and caller.owner_class
        if user and cls in program.classes.lineage(user).members:
            cls = user
        method = caller or method
    return cls


def _construction(program: Program, cls: Scope, context: CallString) -> ast.Call | None:
    """The call of the class that was given the value, unless the class itself makes that call."""
    for call in (frame.call for frame in reversed(context) if frame.call):
        if Class(cls) in program.values(call.func):
            method = enclosing_method(call)
            return None if method and method.owner_class is cls else call
    return None


def _stored_on_other(
    program: Program, owner: Value, name: str | None, node: ast.AST, value: State
) -> Moves:
    value, patched = value.with_context(()), None
    match owner:
        case Class():
            patched = Sink.CLASS_ATTRIBUTE
            if name:
                yield value.to(Point.FIELD, (owner.scope, name))
        case ProjectModule():
            patched = Sink.PATCHES
            for binding in program.definitions.stores(owner, name or ""):
                yield value.to(Point.INSERTED_AT_BINDING, binding)
        case External() if "()" not in owner.name:
            is_class = owner.name.rpartition(".")[2][:1].isupper()
            patched = Sink.CLASS_ATTRIBUTE if is_class else Sink.PATCHES
        case External() if value.holds and any(
            Effect.PICKLES in entry.effect
            for entry in program.known.calls(f"{owner.name}.__setattr__")
        ):
            yield Event(Sink.PICKLED, node, "pickled as it is stored")
        case External() if value.holds and program.known.is_saved(
            kind := owner.name.removesuffix("()")
        ):
            yield Event(Sink.KEPT, node, f"stored on a `{kind}`, a kind of object that people save")
    if patched and value.is_bare:
        yield Event(patched, node)


def _is_foreign_object(owner: Value) -> bool:
    if isinstance(owner, External):
        return "()" in owner.name
    return not isinstance(owner, Instance | Class | ProjectModule)


def _stored_on_unknown(
    program: Program, receiver: ast.expr, name: str | None, node: ast.AST, value: State, label: str
) -> Moves:
    note = f"stored in `{label}`"
    is_left_out = f"{last_name(receiver)}.{name}" in program.known.unpickled_attributes
    if value.holds and not is_left_out:
        yield Event(Sink.ESCAPES, node, note)
    stored = value if value.path == HELD else value.within(Selector("attribute", name or ...))
    # Pickle saves a class by its name, so no route that matters for a report goes on from there.
    is_class = (is_dunder(name) and name != "__dict__") or is_plainly_a_class(program, receiver)
    trust = Trust.GUESSED if is_left_out or is_class else Trust.EXACT
    yield stored.to(Point.INSERTED, receiver, note, where=node, trust=trust)
    if not value.is_bare:
        return
    yield Event(Sink.STORED, node)
    if is_dunder(name) or class_behind(program, receiver).in_full():
        yield Event(Sink.CLASS_ATTRIBUTE, node)
    elif name is None or name in program.known.call_methods:
        yield Event(Sink.PATCHES, node)
