"""Turns the entries of the framework tables into moves."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from picklefix.analysis.flow.hooks import is_removed
from picklefix.analysis.flow.model import ENTRY, ITEM, Event, Moves, Point, Selector, Sink, State
from picklefix.analysis.project.symbols import Function, external_names
from picklefix.analysis.syntax.arguments import Slot
from picklefix.analysis.syntax.fallbacks import fallback_of
from picklefix.analysis.syntax.nodes import (
    accessed_object,
    assigned_value,
    call_of,
    dotted,
    is_none,
    last_name,
    method_call_on,
    parent,
    receiving_call,
    targets_of,
)
from picklefix.analysis.syntax.scopes import module_of, variable_of
from picklefix.analysis.values.start_methods import is_forked
from picklefix.frameworks.schema import Call, Effect

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

ON_ANY_HOLDER = {
    Effect.PICKLES: (Sink.PICKLED, "pickled by `{}`"),
    Effect.SENDS: (Sink.SENT, "pickled for a worker process by `{}`"),
    Effect.RUNS: (Sink.RUN, "run in a worker process by `{}`"),
    Effect.BY_VALUE: (Sink.BY_VALUE, "saved by value by `{}`"),
    Effect.BY_VALUE_WITHOUT_GLOBALS: (Sink.BY_VALUE_WITHOUT_GLOBALS, "saved with dill by `{}`"),
    Effect.FINGERPRINTS: (Sink.FINGERPRINTED, "hashed by `{}`, to name a cache file"),
    Effect.SHIPS: (Sink.SHIPPED, "sent to a worker with cloudpickle by `{}`"),
    Effect.ENCODES: (Sink.ENCODED, "encoded by `{}`"),
    Effect.COPIES: (Sink.COPIED, "copied by `{}`"),
    Effect.SCRIPTS: (Sink.SCRIPTED, "compiled by `{}`"),
    Effect.CONFIGURES_KERAS: (Sink.CONFIGURES_KERAS, "given to `{}`"),
}
_ON_THE_VALUE = {
    Effect.READS_NAME: Sink.NAME_READ,
    Effect.READS_SIGNATURE: Sink.SIGNATURE_READ,
    Effect.RENAMES: Sink.ATTRIBUTE_SET,
    Effect.LABELS: Sink.LABELLED,
    Effect.INSPECTS: Sink.INSPECTED,
    Effect.COMPARES: Sink.COMPARED,
    Effect.DUPLICATES: Sink.DUPLICATED,
    Effect.FORMATS: Sink.FORMATTED,
    Effect.BINDS: Sink.BOUND,
    Effect.SAVES_ATTRIBUTES: Sink.ATTRIBUTES_SAVED,
}
_ALSO_ON_ITEMS = Effect.READS_NAME | Effect.COMPARES | Effect.SAVES_ATTRIBUTES


def of_item_assignment(program: Program, target: ast.Subscript, value: State) -> Moves:
    for name in program.names(target.value) if value.holds else ():
        for entry in program.known.calls(f"{name}.__setitem__"):
            if Effect.PICKLES in entry.effect:
                yield Event(Sink.PICKLED, target, "pickled as it is stored", entry.effect)


def of_receiver(program: Program, access: ast.expr, name: str, value: State) -> Moves:
    """The value is in the object of a method such as `frame.to_pickle`."""
    if name not in program.known.receiver_methods or not value.holds:
        return
    callees, call = program.values(access), call_of(access)
    if any(isinstance(callee, Function) for callee in callees):
        return
    for each in external_names(callees) or [f"?.{name}"]:
        for entry in (entry for entry in program.known.calls(each) if entry.on == "self"):
            if Effect.RETURNS in entry.effect:
                yield value.to(Point.EXPRESSION, call or access)
            elif call and _applies(program, entry, call, 0):
                yield from _events(call, dotted(access) or name, entry.effect, value)


def of_decorators(program: Program, function: ast.AST, wanted: Effect) -> Moves:
    """The value is a decorated function, or an argument or result of one that a cache wraps."""
    sink, note = ON_ANY_HOLDER.get(wanted, ON_ANY_HOLDER[Effect.PICKLES])
    for decorator in getattr(function, "decorator_list", ()):
        call = decorator if isinstance(decorator, ast.Call) else None
        for name in program.names(callee := call.func if call else decorator):
            for entry in program.known.calls(name):
                if wanted in entry.effect and not (call and not _applies(program, entry, call, 0)):
                    yield Event(sink, decorator, note.format(dotted(callee)))


def of_call(
    program: Program, call: ast.Call, name: str, slot: Slot, value: State, shift: int = 0
) -> Moves:
    """`shift` is added to the positions in the call to give those in the table."""
    label = dotted(call.func) or last_name(call.func)
    label = name.rpartition(".")[2] if not label or label.endswith("__init__") else label
    for effect in _effects(program, call, name, slot, shift):
        subject = value.inside("item") if Effect.ITERATES in effect else value
        if subject and subject.is_holder and Effect.TAKES_STATE in effect:
            continue
        if subject and subject.holds:
            yield from _events(call, label, effect, subject)
            yield from _kept(program, call, name, label, effect, subject)
        if subject:
            yield from _of_parts(call, label, effect, subject)
            yield from (
                result.to(Point.EXPRESSION, call) for result in _results(effect, slot, subject)
            )


def _applies(program: Program, entry: Call, call: ast.Call, shift: int) -> bool:
    if Effect.INHERITS in entry.effect and is_forked(program, call):
        return False
    if entry.when and not program.resolver.holds(entry.when, call, shift):
        return False
    return not (entry.unless and program.resolver.holds(entry.unless, call, shift))


def _effects(program: Program, call: ast.Call, name: str, slot: Slot, shift: int) -> list[Effect]:
    listed = (e for e in program.known.calls(name) if e.on != "self" and slot.matches(e.on))
    entries = [entry for entry in listed if _applies(program, entry, call, shift)]
    # An entry for all the arguments of a worker's task does not concern the task itself.
    is_task = any(entry.on and Effect.RUNS in entry.effect for entry in entries)
    return [entry.effect for entry in entries if entry.on or not is_task]


def _events(call: ast.Call, label: str, effect: Effect, value: State) -> Moves:
    for flag, (sink, note) in ON_ANY_HOLDER.items():
        if flag in effect:
            yield Event(sink, call, note.format(label), effect)
    if effect & (Effect.PICKLES | Effect.SENDS):
        calls = [call, *(frame.call for frame in value.context if frame.call)]
        yield from (Event(Sink.TRIED, found) for found in map(fallback_of, calls) if found)
    if value.is_bare or (not value.is_holder and effect & _ALSO_ON_ITEMS):
        yield from (Event(sink, call) for flag, sink in _ON_THE_VALUE.items() if flag in effect)


def _of_parts(call: ast.Call, label: str, effect: Effect, value: State) -> Moves:
    """For a value that the argument returns, or has deep inside."""
    result = value.inside("result")
    if result and result.holds and Effect.RUNS in effect and Effect.INHERITS not in effect:
        yield Event(Sink.PICKLED, call, f"pickled on its way back from a worker of `{label}`")
    group = value.inside("item") if Effect.GROUPS in effect else None
    if group and (option := group.inside("entry")) and option.is_bare:
        note = f"kept in a parameter group of `{label}`, and so in its state"
        yield Event(Sink.KEPT, call, note, effect)


def _kept(
    program: Program, call: ast.Call, name: str, label: str, effect: Effect, value: State
) -> Moves:
    if Effect.KEEPS in effect and not (Effect.FILLS in effect and _is_frozen(call)):
        if _is_saved_kind(program, name) and not is_thrown_away(program, call):
            yield Event(Sink.KEPT, call, f"kept by `{label}`, a kind of object that people save")
        yield value.held.to(Point.EXPRESSION, call, f"held by the `{last_name(call)}`")
    is_hook = Effect.HOOKS in effect and not is_removed(call)
    if is_hook:
        yield Event(Sink.HOOKED, call, f"kept by a module through `{last_name(call)}`")
    if (is_hook or Effect.RECEIVER_KEEPS in effect) and isinstance(call.func, ast.Attribute):
        yield value.held.to(Point.INSERTED, call.func.value, where=call if is_hook else None)


def is_thrown_away(program: Program, made: ast.expr) -> bool:
    """As in `Vectorizer(analyzer=f).fit_transform(texts)`, where only results are left.

    The object may pass through a variable of the function, if each read of that uses it so.
    """
    targets = targets_of(parent(made))
    if len(targets) == 1 and isinstance(target := targets[0], ast.Name):
        variable = variable_of(target)
        is_own = variable.scope.kind == "function" and len(variable.bindings) == 1
        reads = variable.reads if is_own else []
        return bool(reads) and all(_gives_results(program, read) for read in reads)
    return not isinstance(parent(made), ast.Expr) and _gives_results(program, made)


def _gives_results(program: Program, node: ast.expr) -> bool:
    while used := method_call_on(node):
        name, node = used
        if name not in program.known.fluent_methods:
            return name in program.known.result_methods
    call = receiving_call(node)
    names = program.names(call.func) if call else []
    is_read = any(Effect.READS in e.effect for name in names for e in program.known.calls(name))
    return is_read or bool(call_of(node)) or isinstance(parent(node), ast.Expr)


def _is_saved_kind(program: Program, name: str) -> bool:
    """Where the table says when an object is sent, as for a DataLoader, that decides instead."""
    entries = program.known.calls(name)
    is_conditional = any(entry.unless and Effect.SENDS in entry.effect for entry in entries)
    return program.known.is_saved(name) and not is_conditional


def _results(effect: Effect, slot: Slot, value: State) -> Iterator[State]:
    """How the value lies in the call's result."""
    shapes: dict[Effect, State | None] = {Effect.RETURNS: value, Effect.MAPS: _mapped(slot, value)}
    if effect & (Effect.REPEATS | Effect.ASSIGNS):
        shapes |= {Effect.REPEATS: value.within(ITEM), Effect.ASSIGNS: value.within(ENTRY)}
    if item := value.inside("item"):
        position = slot.position if slot.exact else ...
        shapes[Effect.PICKS] = item
        shapes[Effect.COLLECTS] = item.within(ITEM)
        shapes[Effect.FLATTENS] = item if item.inside("item") else None
        shapes[Effect.ZIPS] = item.within(Selector("item", position)).within(ITEM)
        shapes[Effect.NUMBERS] = item.within(Selector("item", 1)).within(ITEM)
    if made := value.inside("result"):
        shapes[Effect.CALLS] = made
        shapes[Effect.YIELDS] = made.within(ITEM)
        shapes[Effect.FILLS] = made.within(ENTRY)
    return (shape for flag, shape in shapes.items() if shape and flag in effect)


def _mapped(slot: Slot, value: State) -> State | None:
    if slot.position is None:
        return value.within(Selector("entry", slot.keyword or ...))
    if value.inside("entry"):
        return value
    pair = value.inside("item")
    second = pair and pair.inside("item", key=1)
    return second and second.within(ENTRY)


def _is_frozen(call: ast.Call) -> bool:
    """Whether the file drops this defaultdict's factory: `counts.default_factory = None`."""
    names = {dotted(target) for target in targets_of(parent(call))}
    accesses = module_of(call).attributes_named("default_factory")
    return any(is_none(assigned_value(a)) and dotted(accessed_object(a)) in names for a in accesses)
