"""Attributes and methods of the value, of its holder, and of the containers around it."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from picklefix.analysis.flow.effects import of_receiver
from picklefix.analysis.flow.model import (
    ENTRY,
    HELD,
    INSTANCES,
    ITEM,
    Event,
    Frame,
    Moves,
    Point,
    Selector,
    Sink,
    State,
    key_of,
    push,
)
from picklefix.analysis.project.symbols import Class, Function, Instance, functions_of, literals
from picklefix.analysis.syntax.arguments import Slot
from picklefix.analysis.syntax.nodes import (
    Access,
    accessed_object,
    call_of,
    is_load,
    is_none,
    last_name,
    parent,
    receiving_call,
)
from picklefix.analysis.syntax.scopes import method_received_by

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_ADD_ONE = ("append", "appendleft", "add", "insert", "put", "put_nowait", "setdefault")
_ADD_MANY = ("extend", "extendleft", "update")
_TAKE_ONE = ("get", "pop", "popleft", "setdefault", "get_nowait")
_SEARCH = ("remove", "discard", "index", "count")
CONTAINER_METHODS = (*_ADD_ONE, *_ADD_MANY, *_TAKE_ONE, *_SEARCH)
_NAMES = ("__name__", "__qualname__")
_SHOWING = ("str", "repr", "format", "print", "debug", "info", "warn", "warning", "error")
_HARMLESS_DUNDERS = ("__call__", "__dict__")
_CONSTRUCTOR_PREFIXES = ("from_", "load", "create", "build", "make")


def attribute_of(program: Program, access: Access, name: str, value: State) -> Moves:
    """The value is, or is in, the object of `access`."""
    call = call_of(access)
    if value.path and is_load(access):
        yield from of_receiver(program, access, name, value)
    if value.is_bare:
        yield on_the_value(access, name)
        if name == "__call__":
            yield value.to(Point.EXPRESSION, access)
        elif not call and (name == "apply" or _is_method_handed_on(program, access, name)):
            yield value.held.to(Point.EXPRESSION, access, f"its method `{name}` brings it along")
    elif not is_load(access):
        return
    elif value.path == INSTANCES:
        if call and name.startswith(_CONSTRUCTOR_PREFIXES) and not _may_give_data(program, call):
            yield value.held.to(Point.EXPRESSION, call)
        elif call:
            yield from _into_class_method(program, call, value)
    elif value.path == HELD:
        yield from _on_holder(program, access, name, value)
    elif call and value.path[0].kind != "attribute":
        yield from _container_method(call, name, value)
    elif value.path[0].key == name and (part := value.inside("attribute", "entry")):
        yield part.to(Point.EXPRESSION, access)


def _into_class_method(program: Program, call: ast.Call, cls: State) -> Moves:
    """So that what `cls(...)` makes there comes back to this call."""
    for method in functions_of(program.values(call.func)):
        if method.is_class_method and method.receiver:
            context = push(cls.context, Frame(method, call, 1), cls.path)
            yield cls.with_context(context).to(Point.BINDING, method.receiver)


def _may_give_data(program: Program, call: ast.Call) -> bool:
    """As `Settings.load(path)` does if it returns a dict. The flow follows any `cls()` in it."""
    return not all(map(is_none, literals(program.values(call))))


def on_the_value(access: ast.expr, name: str) -> Event:
    if not is_load(access):
        return Event(Sink.ATTRIBUTE_SET, access, attribute=name)
    if name in _NAMES:
        return Event(Sink.NAME_READ, access, attribute=name)
    if name == "__class__" and is_only_shown(access):
        return Event(Sink.ATTRIBUTE_READ, access, attribute=name)
    if name == "__get__":
        return Event(Sink.BOUND, access)
    is_special = name.startswith("__") and name not in _HARMLESS_DUNDERS
    return Event(Sink.INSPECTED if is_special else Sink.ATTRIBUTE_READ, access, attribute=name)


def _on_holder(program: Program, access: Access, name: str, holder: State) -> Moves:
    if name == "__class__":
        yield from () if is_only_shown(access) else [Event(Sink.TYPE_READ, access)]
    elif name == "__dict__" or name in program.known.wrapped_attributes:
        yield holder.to(Point.EXPRESSION, access)
    elif call := call_of(access):
        if _returns_its_receiver(program, access, name):
            yield holder.to(Point.EXPRESSION, call)
    elif _is_method_handed_on(program, access, name) and not _is_class_method(program, access):
        yield holder.to(Point.EXPRESSION, access, f"its method `{name}` brings it along")


def is_only_shown(node: ast.AST) -> bool:
    """Whether a type goes no further than a message, as in `f"unknown {type(x)}"`."""
    while isinstance(above := parent(node), ast.Tuple) or getattr(above, "attr", "") in _NAMES:
        node = above
    match above:
        case ast.FormattedValue() | ast.BinOp(op=ast.Mod()):
            return True
        case ast.Call() | ast.keyword() if call := receiving_call(node):
            return last_name(call) in _SHOWING or isinstance(parent(call), ast.Raise)
    return False


def _returns_its_receiver(program: Program, method: ast.expr, name: str) -> bool:
    if name == "copy" or name in program.known.fluent_methods:
        return True
    if method_received_by(getattr(method, "value", method)):
        return False  # the flow has `self` already
    scopes = (value.scope for value in program.values(method) if isinstance(value, Function))
    return any(method_received_by(result) for scope in scopes for result in scope.returns)


def _is_method_handed_on(program: Program, access: Access, name: str) -> bool:
    if not isinstance(parent(access), ast.Call | ast.keyword | ast.Assign | ast.Tuple | ast.List):
        return False
    # Asking the class first spares working out every attribute that is only data.
    owners = (
        v.scope for v in program.values(accessed_object(access)) if isinstance(v, Instance | Class)
    )
    if not any(program.classes.owner_of(owner, name) for owner in owners):
        return False
    return any(isinstance(value, Function) and value.bound for value in program.values(access))


def _is_class_method(program: Program, access: Access) -> bool:
    """It is bound to the class, which pickles by name, though it is read on an instance."""
    return all(isinstance(v, Function) and v.scope.is_class_method for v in program.values(access))


def _container_method(call: ast.Call, name: str, container: State) -> Moves:
    result = None
    if name in _TAKE_ONE:
        key = key_of(call.args[0]) if call.args else ...
        result = container.inside("item", "entry", key=... if isinstance(key, int) else key)
    elif name == "copy":
        result = container
    elif name in ("values", "items") and (entry := container.inside("entry")):
        result = (entry if name == "values" else entry.within(Selector("item", 1))).within(ITEM)
    elif name in _SEARCH and (item := container.inside("item")) and item.is_bare:
        yield Event(Sink.COMPARED, call)
    if result:
        yield result.to(Point.EXPRESSION, call)


def is_container_call(call: ast.Call, method: str) -> bool:
    """Not `graph.append(Block, make=f)`: no container's `append` takes a keyword."""
    return method in CONTAINER_METHODS and not (method == "append" and call.keywords)


def container_argument(call: ast.Call, method: ast.Attribute, slot: Slot, value: State) -> Moves:
    name = method.attr
    is_key = name in _TAKE_ONE and slot.position == 0
    if value.path in ((), HELD) and (is_key or name in (*_SEARCH, "add")):
        yield Event(Sink.HASHED, call)
    if name in _TAKE_ONE and not is_key:
        yield value.to(Point.EXPRESSION, call)
    if inserted := _inserted(name, slot, value):
        yield inserted.to(Point.INSERTED, method.value)


def _inserted(method: str, slot: Slot, value: State) -> State | None:
    """How the value lies in a container after it was given to one of its methods."""
    if method in _ADD_ONE:
        return value.within(ENTRY if method == "setdefault" and slot.position != 0 else ITEM)
    if method not in _ADD_MANY:
        return None
    if slot.position is None:
        return value.within(Selector("entry", slot.keyword or ...))
    item = value.inside("item")
    return item.within(ITEM) if item else value.inside("entry") and value
