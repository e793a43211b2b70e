"""How a function is called: with how many arguments, and whether all by position."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator

from picklefix.analysis.flow.members import CONTAINER_METHODS
from picklefix.analysis.flow.model import Event, Sink
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.project.symbols import Class, Function
from picklefix.analysis.syntax.arguments import argument, has_unpacking
from picklefix.analysis.syntax.captures import loops_around
from picklefix.analysis.syntax.nodes import last_name, positional_parameters, receiving_call
from picklefix.analysis.syntax.scopes import scope_of
from picklefix.frameworks.callables import KEPT_AS, MORE_ARGUMENTS, PLAIN_CALLERS
from picklefix.refactor.hoist.moved import MovedFunction

_NEVER_CALL = {*CONTAINER_METHODS, "dict", "setattr", "callable"}
_ONLY_HANDLE = {Sink.PICKLED, Sink.COPIED, Sink.COMPARED, Sink.FORMATTED, Sink.SIGNATURE_READ}
_PASS_ONE_FOR_EACH_OTHER_ARGUMENT = {"map", "map_async", "imap", "imap_unordered", "submit"}
_TAKE_A_TUPLE = {"apply": "args 1", "apply_async": "args 1", "Process": "args 3"}
_PASS_KEYWORDS_ON = {"submit", "delayed", *_TAKE_A_TUPLE}
_TAKEN_OUT = r"(?<!self)\.%s\b(?! *=[^=])"
_MOST_FOR_A_HOOK = 3


def may_override_default(moved: MovedFunction) -> bool:
    arguments = moved.node.args
    names = [moved.name_of(parameter) for parameter in positional_parameters(moved.node)]
    first = next((n for n, name in enumerate(names) if name in moved.defaults), None)
    if first is None:
        return False
    if arguments.vararg or first < len(arguments.posonlyargs):
        return True
    if moved.first(Sink.UNKNOWN_CODE):
        return True
    if moved.first(Sink.RETURNED_TO_PUBLIC) and not _binds_a_loop_variable(moved):
        return True
    counts = [*map(_passed_by_call, moved.events(Sink.CALLED))]
    counts += [_passed_by_library(call, sinks) for call, sinks in _library_calls(moved)]
    # With no caller in sight, only the `i=i` of a loop is sure not to be meant as an option.
    return max(counts) > first if counts else not _binds_a_loop_variable(moved)


def plain_calls(moved: MovedFunction) -> set[float] | None:
    """The numbers of arguments in its calls. None unless each is seen, or in the table."""
    if moved.first(Sink.UNKNOWN_CODE, Sink.RETURNED_TO_PUBLIC, Sink.HOOKED):
        return None
    counts = set()
    for event in moved.events(Sink.CALLED):
        counts.add(math.inf if getattr(event.node, "keywords", None) else _passed_by_call(event))
    keepers = (event.node for event in moved.events(Sink.KEPT, Sink.RUN))
    calls = [*(call for call, _ in _library_calls(moved)), *keepers]
    for call in (call for call in calls if isinstance(call, ast.Call)):
        passes_more = any(keyword.arg in (None, *MORE_ARGUMENTS) for keyword in call.keywords)
        names = [] if passes_more else moved.check.program.names(call.func)
        attributes = (word for name in names for word in KEPT_AS.get(name, "").split())
        if any(moved.check.program.project.uses_name(word, _TAKEN_OUT) for word in attributes):
            return None
        counts.update([PLAIN_CALLERS.get(name, math.inf) for name in names] or [math.inf])
    return None if math.inf in counts else counts


def is_called_by_position(moved: MovedFunction) -> bool:
    """Whether its parameters could have other names."""
    if moved.first(Sink.UNKNOWN_CODE, Sink.RETURNED_TO_PUBLIC):
        return False
    if any(getattr(e.node, "keywords", None) or e.note for e in moved.events(Sink.CALLED)):
        return False
    # A library names no argument of its own, but may pass on those that its user names.
    is_plain = len(positional_parameters(moved.node)) < 2 or moved.first(Sink.HOOKED)
    calls = [call for call, _ in _library_calls(moved)]
    if not calls and not moved.first(Sink.CALLED):
        return False  # its callers are all out of sight
    return not any(last_name(call) in _PASS_KEYWORDS_ON or not is_plain for call in calls)


def _binds_a_loop_variable(moved: MovedFunction) -> bool:
    return scope_of(moved.node).kind == "comprehension" or bool(loops_around(moved.node))


def _passed_by_call(event: Event) -> float:
    """The most positional arguments that a call can give."""
    call = event.node
    if not isinstance(call, ast.Call) or event.note or _unpacks(call):
        return math.inf
    return len(call.args)


def _library_calls(moved: MovedFunction) -> Iterator[tuple[ast.Call, set[Sink]]]:
    """Those that are given the function and may call it."""
    program = moved.check.program
    for use in program.flow.expressions_reached(start_at(moved.node)).in_full():
        call = receiving_call(use)
        if not call or any(isinstance(v, Function | Class) for v in program.values(call.func)):
            continue
        sinks = {event.sink for event in program.flow.events_at(use)}
        if last_name(call) not in _NEVER_CALL and not sinks & _ONLY_HANDLE:
            yield call, sinks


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
