"""Library calls that give a value to a function of the project: `map`, `submit`, `Thread`."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from picklefix.analysis.flow import effects
from picklefix.analysis.flow.model import ENTRY, ITEM, Event, Frame, Moves, Point, Selector, State
from picklefix.analysis.flow.reflection import ITEM_GETTER, got_by_name
from picklefix.analysis.project.symbols import External, Function
from picklefix.analysis.syntax.arguments import Slot, argument, parameters_for
from picklefix.analysis.syntax.nodes import Closure, all_parameters, last_name
from picklefix.frameworks.schema import Effect

if TYPE_CHECKING:
    from picklefix.analysis.program import Program


def into_callback(program: Program, call: ast.Call, name: str, slot: Slot, value: State) -> Moves:
    for entry in program.known.calls(name):
        if Effect.APPLIES in entry.effect:
            yield from _applied(program, call, slot, value)
        elif Effect.FORWARDS in entry.effect and slot.matches(entry.on):
            yield from _forwarded(
                program, call, slot, value, is_packed=Effect.ITERATES in entry.effect
            )


def _forwarded(
    program: Program, call: ast.Call, slot: Slot, value: State, *, is_packed: bool
) -> Moves:
    """As by `threads.submit(save, net)`; or packed, by `Thread(target=save, args=(net,))`."""
    function = argument(call, "target" if is_packed else "0")
    found = _taken_out(value) if is_packed else (slot.shifted(-1), value)
    if not function or not found or slot.position == 0:
        return
    for callee in program.values(function):
        if isinstance(callee, Function) and isinstance(node := callee.scope.node, Closure):
            # With no call in the frame, what the function returns goes nowhere.
            place = found[0].shifted(int(callee.bound))
            given = found[1].with_context((Frame(callee.scope),))
            note = f"passed on to `{callee.scope.qualified_name}`"
            for parameter in parameters_for(node, place):
                there = as_parameter(node, parameter, place, given)
                yield there.to(Point.BINDING, parameter, note, where=call)


def _applied(program: Program, call: ast.Call, slot: Slot, value: State) -> Moves:
    """`map(f, items)` and `sorted(items, key=f)` give each item to `f`."""
    function = argument(call, "key") or (argument(call, "0") if slot.position else None)
    if not function or not (item := value.inside("item")):
        return
    for callee in program.values(function):
        if isinstance(callee, Function) and isinstance(node := callee.scope.node, Closure):
            # What a lambda returns comes back through the call; a def has other callers.
            context = () if node is function else (Frame(callee.scope),)
            position = max((slot.position or 0) - 1, 0) + callee.bound
            for parameter in parameters_for(node, Slot(position)):
                yield item.with_context(context).to(Point.BINDING, parameter)
        elif isinstance(callee, External):
            moves = effects.of_call(program, call, callee.name, Slot(0), item)
            yield from (move for move in moves if isinstance(move, Event))
            if callee.name == "operator.attrgetter()":
                yield from got_by_name(program, function, item)
            is_mapped = callee.name == ITEM_GETTER and last_name(call) == "map"
            if is_mapped and (part := item.inside("item", "entry")):
                yield part.within(ITEM).to(Point.EXPRESSION, call)


def _taken_out(packed: State) -> tuple[Slot, State] | None:
    """Of a tuple of arguments, or a dict of keywords."""
    key = packed.path[0].key if packed.path else ...
    if item := packed.inside("item"):
        return (Slot(key) if isinstance(key, int) else Slot(0, exact=False)), item
    entry = packed.inside("entry")
    return entry and (Slot(keyword=key) if isinstance(key, str) else Slot(exact=False), entry)


def as_parameter(function: Closure, parameter: ast.arg, slot: Slot, value: State) -> State:
    if parameter is function.args.vararg:
        index = (slot.position or 0) - all_parameters(function).index(parameter)
        return value.within(Selector("item", index) if slot.exact else ITEM)
    if parameter is function.args.kwarg:
        return value.within(Selector("entry", slot.keyword) if slot.exact else ENTRY)
    return value
