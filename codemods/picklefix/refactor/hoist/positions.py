"""Whether a default can become a keyword of `partial`, which no caller may pass by position."""

from __future__ import annotations

import ast
import math

from picklefix.analysis.flow.members import CONTAINER_METHODS
from picklefix.analysis.flow.model import Event, Sink
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.project.symbols import Class, Function
from picklefix.analysis.syntax.arguments import argument, has_unpacking
from picklefix.analysis.syntax.captures import loops_around
from picklefix.analysis.syntax.nodes import last_name, positional_parameters, receiving_call
from picklefix.analysis.syntax.scopes import scope_of
from picklefix.refactor.hoist.moved import MovedFunction

_NEVER_CALL = {*CONTAINER_METHODS, "dict", "setattr", "callable"}
_ONLY_HANDLE = {Sink.PICKLED, Sink.COPIED, Sink.COMPARED, Sink.FORMATTED, Sink.SIGNATURE_READ}
_PASS_ONE_FOR_EACH_OTHER_ARGUMENT = {"map", "map_async", "imap", "imap_unordered", "submit"}
_TAKE_A_TUPLE = {"apply": "args 1", "apply_async": "args 1", "Process": "args 3"}
_MOST_FOR_A_HOOK = 3


def may_override_default(moved: MovedFunction) -> bool:
    arguments = moved.node.args
    names = [moved.name_of(parameter) for parameter in positional_parameters(moved.node)]
    first = next((n for n, name in enumerate(names) if name in moved.defaults), None)
    if first is None:
        return False
    if arguments.vararg or first < len(arguments.posonlyargs):
        return True
    if moved.first(Sink.UNKNOWN_CODE, Sink.RETURNED_TO_PUBLIC):
        return True
    counts = [*map(_passed_by_call, moved.events(Sink.CALLED)), *_passed_by_libraries(moved)]
    # With no caller in sight, only the `i=i` of a loop is sure not to be meant as an option.
    return max(counts) > first if counts else not _binds_a_loop_variable(moved)


def _binds_a_loop_variable(moved: MovedFunction) -> bool:
    return scope_of(moved.node).kind == "comprehension" or bool(loops_around(moved.node))


def _passed_by_call(event: Event) -> float:
    """The most positional arguments that a call can give."""
    call = event.node
    if not isinstance(call, ast.Call) or event.note or _unpacks(call):
        return math.inf
    return len(call.args)


def _passed_by_libraries(moved: MovedFunction) -> list[float]:
    program, counts = moved.check.program, []
    for use in program.flow.expressions_reached(start_at(moved.node)).in_full():
        call = receiving_call(use)
        if not call or any(isinstance(v, Function | Class) for v in program.values(call.func)):
            continue
        sinks = {event.sink for event in program.flow.events_at(use)}
        if last_name(call) not in _NEVER_CALL and not sinks & _ONLY_HANDLE:
            counts.append(_passed_by_library(call, sinks))
    return counts


def _passed_by_library(call: ast.Call, sinks: set[Sink]) -> float:
    if last_name(call) in _PASS_ONE_FOR_EACH_OTHER_ARGUMENT and not _unpacks(call):
        return max(len(call.args) - 1, last_name(call) != "submit")
    if Sink.RUN in sinks and last_name(call) in _TAKE_A_TUPLE and not has_unpacking(call):
        given = argument(call, _TAKE_A_TUPLE[last_name(call)])
        items = getattr(given, "elts", None) if given else []
        is_counted = items is not None and not any(isinstance(i, ast.Starred) for i in items)
        return len(items or ()) if is_counted else math.inf
    if last_name(call) == "defaultdict":
        return 0
    if Sink.HOOKED in sinks:
        return _MOST_FOR_A_HOOK
    # A scheduler, transform or estimator passes what the function requires: one value at least.
    return 1 if Sink.KEPT in sinks else math.inf


def _unpacks(call: ast.Call) -> bool:
    return any(isinstance(argument, ast.Starred) for argument in call.args)
