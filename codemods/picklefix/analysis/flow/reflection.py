"""The builtins that stand for syntax or look at a value's type."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from picklefix.analysis.flow.insertions import set_attribute
from picklefix.analysis.flow.members import (
    attribute_of,
    container_argument,
    is_only_shown,
    on_the_value,
)
from picklefix.analysis.flow.model import HELD, Event, Moves, Point, Sink, State
from picklefix.analysis.project.symbols import is_uncertain, literals
from picklefix.analysis.syntax.arguments import Slot
from picklefix.analysis.syntax.conditions import known_text
from picklefix.analysis.syntax.nodes import (
    decorator_names,
    is_within,
    last_name,
    operands,
    parent,
    statement_of,
    text_constant,
)

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

ITEM_GETTER = "operator.itemgetter()"
_NAMESPACES = ("locals", "globals", "vars")
_FUNCTION_TYPES = ("types.", "functools.partial", "builtins.type()")


def of_builtin(program: Program, call: ast.Call, name: str, slot: Slot, value: State) -> Moves:
    is_first, count = slot.position == 0, len(call.args)
    if (name == "builtins.setattr" or name.endswith(".__setattr__")) and count > 1:
        yield from _setattr(program, call, slot, value)
    elif name in ("builtins.getattr", "builtins.hasattr") and is_first and count > 1:
        if attribute := text_constant(call.args[1]):
            yield from attribute_of(program, call, attribute, value)
        elif value.is_bare:
            yield Event(Sink.INSPECTED, call)
    elif name == "builtins.isinstance" and is_first and count == 2:
        if value.is_bare and _tells_functions_apart(program, call.args[1]):
            yield Event(Sink.INSPECTED, call)
    elif name == "operator.attrgetter()":
        yield from got_by_name(program, call.func, value)
    elif name == ITEM_GETTER and (part := value.inside("item", "entry")):
        yield part.to(Point.EXPRESSION, call)
    elif name == "builtins.type":
        if slot.position == 2 and _is_entry(value):
            yield Event(Sink.CLASS_ATTRIBUTE, call)
        elif value.path == HELD and not is_only_shown(call):
            yield Event(Sink.TYPE_READ, call)
        elif value.is_bare and count == 1 and _may_act_on_the_type(program, call):
            yield Event(Sink.INSPECTED, call)


def _may_act_on_the_type(program: Program, call: ast.Call) -> bool:
    """Not for an error message, nor in `type(x) in (int, str)`, which a partial fails too."""
    statement, above = statement_of(call), parent(call)
    if isinstance(above, ast.Compare):
        others = [each for each in operands(above) if each is not call]
        parts = (part for each in others for part in getattr(each, "elts", [each]))
        is_open = any(is_uncertain(program.values(part)) for part in parts)
        return is_open or any(_tells_functions_apart(program, each) for each in others)
    is_warning = isinstance(statement, ast.Expr) and last_name(statement.value).startswith("warn")
    message = statement if isinstance(statement, ast.Raise) else getattr(statement, "msg", None)
    return not is_warning and not (message and is_within(call, message))


def got_by_name(program: Program, getter: ast.expr, value: State) -> Moves:
    makers = (s for s in program.definitions.sources(getter).in_full() if isinstance(s, ast.Call))
    for path in (text_constant(given) for maker in makers for given in maker.args):
        if value.is_bare:
            yield on_the_value(getter, (path or "__code__").partition(".")[0])


def of_method(
    program: Program, call: ast.Call, method: ast.Attribute, slot: Slot, value: State
) -> Moves:
    """For the methods of a namespace, and those that look at a function which they are given."""
    if isinstance(method.value, ast.Call) and last_name(method.value) in _NAMESPACES:
        yield from container_argument(call, method, slot, value)
    elif value.is_bare and method.attr == "register" and slot.position == 0:
        if program.definitions.find(method.value, _is_dispatcher).in_full():
            yield Event(Sink.HASHED, call)  # a class is the key
            yield from [Event(Sink.INSPECTED, call)] * (len(call.args) == 1)
    elif value.is_bare and "__name__" in (text_constant(method.value) or ""):
        yield on_the_value(call, "__name__")  # "{0.__name__}".format(f)


def _is_dispatcher(node: ast.AST) -> bool | None:
    """`singledispatch` goes by the annotations of what is registered."""
    return "singledispatch" in {last_name(node), *decorator_names(node)} or None


def of_metaclass(call: ast.Call, slot: Slot, value: State) -> Moves:
    """As in `super().__new__(cls, name, bases, namespace)`."""
    if slot.position == 3 and last_name(call) == "__new__" and _is_entry(value):
        yield Event(Sink.CLASS_ATTRIBUTE, call)


def _is_entry(value: State) -> bool:
    entry = value.inside("entry")
    return entry is not None and entry.is_bare


def _setattr(program: Program, call: ast.Call, slot: Slot, value: State) -> Moves:
    *objects, key, _ = call.args
    if slot.position == len(call.args) - 1:
        receiver = objects[0] if objects else getattr(call.func, "value", call.func)
        yield from set_attribute(program, receiver, known_text(key), call, value)
    elif slot.position == 0 and value.is_bare:
        yield Event(Sink.ATTRIBUTE_SET, call, attribute=text_constant(key) or "")


def _tells_functions_apart(program: Program, types: ast.expr) -> bool:
    listed = [
        part for shape in literals(program.values(types)) for part in getattr(shape, "elts", ())
    ]
    groups = (shape for part in listed for shape in literals(program.values(part)))
    nested = [part for group in groups for part in getattr(group, "elts", ())]
    names = (name for part in (types, *listed, *nested) for name in program.names(part))
    return any(name.startswith(_FUNCTION_TYPES) for name in names)
