"""The branches that a value cannot take, going by what is known along its route.

A state does not say of which class its holder is, since that would multiply the graph. A whole
route does, and so it can be held against the branches that it passes:

    prepare(Plan(f))                            the holder is a `Plan`
        if isinstance(thing, nn.Module):
            return nn.Sequential(thing)         so no route leads through here
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from picklefix.analysis.flow.facts import Facts, is_external_class, is_plain_function
from picklefix.analysis.flow.model import (
    HELD,
    RESULT,
    CallString,
    Edge,
    Event,
    Frame,
    Point,
    Sink,
    State,
)
from picklefix.analysis.project.symbols import Class, Function, Values
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.conditions import is_ruled_out, outcome
from picklefix.analysis.syntax.nodes import ancestors, is_main_guard, is_within
from picklefix.analysis.syntax.scopes import inner_scope, scope_of
from picklefix.frameworks.schema import Effect

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_INSTANCE_POINTS = (Point.SOME_INSTANCE, Point.EVERY_INSTANCE)


def is_switched_off(program: Program, culprit: ast.AST, edges: Sequence[Edge], end: Event) -> bool:
    """As `DataLoader(data, num_workers=n)` is, if the call that brought `data` leaves `n` at 0."""
    if end.sink is not Sink.SENT or not edges or not isinstance(call := end.node, ast.Call):
        return False
    holder = edges[-1].state
    facts = Facts(program, culprit, holder, None, ())
    # For a subclass of the loader, the call is `super().__init__(...)`.
    names = (name.removesuffix(".__init__").removesuffix("()") for name in program.names(call.func))
    entries = (entry for name in names for entry in program.known.calls(name))
    for unless in (e.unless for e in entries if e.unless and Effect.SENDS in e.effect):
        passed = None if "/" in unless.argument else argument(call, unless.argument)
        if passed and (given := facts.given(passed, holder.context)):
            return given.value in unless.values
    return False


def is_skipped(program: Program, node: ast.AST, frame: Frame) -> bool:
    """Whether the arguments of that call keep the function from coming to the node."""
    facts = Facts(program, node, State(Point.EXPRESSION, node, (), (frame,)), None, ())
    return is_ruled_out(node, facts.decide)


def in_a_closed_branch(program: Program, culprit: ast.AST, edges: Sequence[Edge]) -> Edge | None:
    for edge, facts in _reads(program, culprit, edges):
        if program.once(facts.key, facts.rule_out_the_read):
            return edge
    return None


def in_open_branches(program: Program, culprit: ast.AST, edges: Sequence[Edge]) -> list[ast.expr]:
    """The reads of the value under an `if` that nothing decides, one for each outermost `if`."""
    found: dict[ast.AST, ast.expr] = {}
    for edge, facts in _reads(program, culprit, edges):
        read = edge.state.subject
        around = (a for a in ancestors(read) if isinstance(a, ast.If | ast.IfExp))
        entered = (a for a in around if not is_within(read, a.test) and not is_within(culprit, a))
        undecided = [
            a for a in entered if not is_main_guard(a) and outcome(a.test, facts.decide) is None
        ]
        found |= dict.fromkeys(undecided[-1:], read)
    return list(found.values())


def _reads(
    program: Program, culprit: ast.AST, edges: Sequence[Edge]
) -> Iterator[tuple[Edge, Facts]]:
    holder: Values = ()  # what the innermost object around the value is, if that is known
    before = State(Point.DEFINITION, culprit)
    for edge, state in zip(edges, _in_their_constructions(edges), strict=True):
        holder = _holder_after(program, before, edge, holder)
        if state.point is Point.EXPRESSION and isinstance(state.subject, ast.Name | ast.Attribute):
            binding = before.subject if before.point is Point.BINDING else None
            yield edge, Facts(program, culprit, state, binding, holder)
        before = state


def _in_their_constructions(edges: Sequence[Edge]) -> Iterator[State]:
    """A constructor runs once: where it reads what it has stored, the call is still the same."""
    made: CallString = ()
    for edge in edges:
        state = edge.state
        frame = state.context[-1] if state.context else Frame(None)
        if frame.call:
            made = state.context if frame.function and frame.function.name == "__init__" else ()
        is_back = made and state.point is Point.EXPRESSION and not frame.call
        is_same = is_back and scope_of(state.subject) is made[-1].function
        yield state.with_context(made) if is_same else state


def _holder_after(program: Program, before: State, edge: Edge, holder: Values) -> Values:
    point, subject, path, _ = edge.state
    if point in _INSTANCE_POINTS or not edge.state.is_holder:
        return ()
    if before.point is Point.TARGET and subject is before.subject:
        return holder
    if before.point is Point.INSERTED and before.path == HELD and point is not Point.FIELD:
        holder = ()  # it goes on with the owner of the attribute
    if point is Point.DEFINITION and path == HELD and is_plain_function(subject):
        return (Function(inner_scope(subject)),)
    if point in (Point.DEFINITION, Point.INSERTED):
        return () if path == HELD else holder
    if point is not Point.EXPRESSION or path != HELD or before.point is Point.RETURN:
        return holder
    if not isinstance(subject, ast.Call):
        is_a_part = before.path == HELD and before.point is not Point.FIELD
        return () if isinstance(subject, ast.Attribute) and is_a_part else holder
    callees = program.values(subject.func)
    is_made = all(isinstance(callee, Class) or is_external_class(callee) for callee in callees)
    if is_made:
        return program.values(subject)
    is_returned = before.subject is subject.func and before.path == (RESULT, *HELD)
    return holder if is_returned else ()
