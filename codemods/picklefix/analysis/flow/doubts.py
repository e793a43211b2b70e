"""Routes that rest on too many guesses to be reported.

The flow does not tell the instances of a class apart. So what one `Registry` is given seems to come
out of every other, and from there to take each branch of the code that uses any of them. One such
step is mostly right. With several, or with branches that nothing decides, a route is mostly wrong.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from picklefix.analysis import limits
from picklefix.analysis.flow.branches import in_open_branches
from picklefix.analysis.flow.model import Edge, Point
from picklefix.analysis.syntax.nodes import call_of
from picklefix.analysis.syntax.scopes import Scope, enclosing_function, variable_of

if TYPE_CHECKING:
    from picklefix.analysis.program import Program


def is_far_fetched(
    program: Program, culprit: ast.AST, edges: Sequence[Edge], *, ends_in_a_guess: bool
) -> bool:
    """Branches alone never make it so: a script may well save under three conditions."""
    guesses = 0
    for before, edge in pairwise(edges):
        # All instances have a method. What it gives is a guess only if it got that by a guess.
        is_method = before.state.point is Point.FIELD and not before.note
        if not is_method or (guesses and before.state.is_holder):
            guesses += _guesses_the_instance(program, before, edge)
    guesses += sum(_has_many_instances(program, cls) for cls in _taken_for_all(edges))
    if not guesses and not ends_in_a_guess:
        return False
    reads = in_open_branches(program, culprit, edges)
    guesses += any(map(_may_be_called_instead, reads))
    return bool(guesses) and 2 * guesses + ends_in_a_guess + len(reads) > limits.DOUBTS.most


def _may_be_called_instead(read: ast.expr) -> bool:
    """As the argument of a `filter` is, which keeps it only if the data is lazy."""
    variable = variable_of(read) if isinstance(read, ast.Name) else None
    if not variable or not any(isinstance(each, ast.arg) for each in variable.bindings):
        return False
    return any(
        call_of(other) and enclosing_function(other) is variable.scope for other in variable.reads
    )


def _guesses_the_instance(program: Program, before: Edge, edge: Edge) -> bool:
    point, subject, _, _ = before.state
    if point is Point.FIELD:
        return _has_many_instances(program, subject[0])
    if point is Point.SOME_INSTANCE and edge.state.point is Point.BINDING:
        is_by_annotation = bool(edge.note)
        return is_by_annotation or _has_many_instances(program, subject)
    return False


def _taken_for_all(edges: Sequence[Edge]) -> Iterator[Scope]:
    """The classes of which one instance is given the value, and then every one is said to be."""
    is_given = False
    for edge in edges:
        point, subject, _, _ = edge.state
        if point is Point.EVERY_INSTANCE:
            yield from [subject] * is_given
            is_given = False
        is_given |= point is Point.BINDING and isinstance(edge.node, ast.Call)


def _has_many_instances(program: Program, cls: Scope) -> bool:
    """Whether the project makes its objects in several places."""

    def compute() -> bool:
        family = program.references.family(cls)
        reads = (r for each in family.seen for r in program.references.name_reads(each.node).seen)
        calls = filter(None, map(call_of, reads))
        return bool(family.cut_offs or (next(calls, None) and next(calls, None)))

    return program.once((cls, "many instances"), compute)
