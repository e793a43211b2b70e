"""Whether all that holds a function is made, used and dropped within one turn of a loop."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from picklefix.analysis import limits
from picklefix.analysis.flow.model import Edge, Event, Point, Sink, State
from picklefix.analysis.syntax.control import control_of, is_bound_at, reaching_bindings
from picklefix.analysis.syntax.nodes import (
    Closure,
    call_of,
    is_within,
    last_name,
    parent,
    receiving_call,
)
from picklefix.analysis.syntax.scopes import Variable, scope_of, variable_of

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_STAYS = (Point.EXPRESSION, Point.TARGET, Point.BINDING)
_OUTLIVES = (Sink.ESCAPES, Sink.HOOKED, Sink.UNKNOWN_CODE, Sink.COPIED, Sink.RUN)


def ends_with_iteration(program: Program, node: Closure, variable: Variable, loop: ast.AST) -> bool:
    """As a scheduler or a loader does that each turn of a sweep makes for itself."""
    states, reads = [State(Point.DEFINITION, node)], []
    for state in states:
        if len(states) > limits.LOOP_STATES.most or not _is_contained(program, state):
            return False
        if state.point is Point.EXPRESSION and isinstance(read := state.subject, ast.Name):
            reads += [read] if variable_of(read).scope is variable.scope else []
        if state.point is Point.EXPRESSION and _is_iterated_at_once(program, state.subject):
            continue
        for move in program.flow.moves(state).in_full():
            if isinstance(move, Event) and move.sink in _OUTLIVES:
                return False
            if isinstance(move, Edge) and move.state not in states:
                if move.state.point not in _STAYS:
                    return False
                states.append(move.state)
    return (
        any(state.is_holder for state in states)
        and all(_is_from_this_turn(read, loop) for read in reads)
        and not control_of(variable.scope).rebinds_between(node, reads, variable)
    )


def _is_contained(program: Program, state: State) -> bool:
    """False where a part of the holder is taken out, or it is used later than it is named."""
    if state.point is not Point.EXPRESSION:
        return True
    use = state.subject
    scopes = scope_of(use).chain()
    if any(scope.is_generator or isinstance(scope.node, ast.GeneratorExp) for scope in scopes):
        return False
    if isinstance(parent(use), ast.Attribute | ast.Subscript):
        return call_of(parent(use)) is not None and state.is_holder
    call = receiving_call(use)
    if call and not state.is_holder:  # a library that no table says keeps it may still do so
        return any(isinstance(move, Edge) for move in program.flow.moves(state).seen)
    return (
        not call
        or last_name(call) not in program.known.iterator_wrappers
        or _is_iterated_at_once(program, use)
    )


def _is_iterated_at_once(program: Program, use: ast.AST) -> bool:
    while (call := receiving_call(use)) and last_name(call) in program.known.iterator_wrappers:
        use = call
    return isinstance(above := parent(use), ast.For) and above.iter is use


def _is_from_this_turn(read: ast.Name, loop: ast.AST) -> bool:
    variable = variable_of(read)
    return (
        scope_of(read) is variable.scope
        and is_bound_at(read, variable)
        and all(is_within(part, loop) for part in (read, *reaching_bindings(read)))
    )
