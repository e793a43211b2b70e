"""Routes that rest on too many guesses to be reported.

The flow does not tell the instances of a class apart. So what one `Registry` is given seems to come
out of every other, and from there to take each branch of the code that uses any of them. One such
step is mostly right. With several, or with branches that nothing decides, a route is mostly wrong.
So is one that leads through several files by way of registries and shared attributes.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from picklefix.analysis import limits
from picklefix.analysis.flow.branches import in_open_branches
from picklefix.analysis.flow.feasibility import is_local_binding
from picklefix.analysis.flow.model import RESULT, Edge, Point
from picklefix.analysis.syntax.nodes import call_of, is_load
from picklefix.analysis.syntax.scopes import (
    Scope,
    enclosing_function,
    method_received_by,
    module_of,
    variable_of,
)

if TYPE_CHECKING:
    from picklefix.analysis.program import Program


def is_far_fetched(
    program: Program,
    culprit: ast.AST,
    edges: Sequence[Edge],
    end: ast.AST,
    *,
    ends_in_a_guess: bool,
) -> bool:
    """Branches alone never make it so: a script may well save under three conditions."""
    guesses, crossings = sum(_guesses(program, edges)), sum(_crossings(edges))
    if not (guesses or crossings or ends_in_a_guess):
        return False
    reads = in_open_branches(program, culprit, edges)
    if guesses or ends_in_a_guess:
        guesses += any(map(_may_be_called_instead, reads))
    doubts = 2 * guesses + ends_in_a_guess + len(reads)
    if guesses and doubts > limits.DOUBTS.most:
        return True
    files = {module_of(node) for node in (culprit, end, *(e.node for e in edges)) if node}
    is_far = doubts + crossings + len(files) - 1 > limits.DISTANCE.most
    return is_far and len(files) > 1 and bool(guesses or crossings)


def _crossings(edges: Sequence[Edge]) -> Iterator[bool]:
    """For each step, whether other values meet this one there: in an attribute, dict or global."""
    for edge, after in pairwise(edges):
        point, subject, path, _ = edge.state
        yield point is Point.FIELD and path[:1] != (RESULT,)
        yield point is Point.BINDING and not is_local_binding(subject)
        yield bool(path) and path[0].kind == "entry" and path[1:] == after.state.path


def _may_be_called_instead(read: ast.expr) -> bool:
    """As the argument of a `filter` is, which keeps it only if the data is lazy."""
    variable = variable_of(read) if isinstance(read, ast.Name) else None
    if not variable or not any(isinstance(each, ast.arg) for each in variable.bindings):
        return False
    return any(
        call_of(other) and enclosing_function(other) is variable.scope for other in variable.reads
    )


def _guesses(program: Program, edges: Sequence[Edge]) -> Iterator[bool]:
    """For each step from one instance to any. What a class makes itself, all its instances have."""
    is_given = is_guessed = False
    for edge, after in pairwise(edges):
        point, subject, _, _ = edge.state
        is_given |= _is_from_outside(edge)
        if point is Point.SOME_INSTANCE and after.state.point is Point.BINDING:
            is_by_annotation = bool(after.note)
            yield is_by_annotation or (is_given and _has_many_instances(program, subject))
        elif point is Point.EVERY_INSTANCE and is_given:
            is_given = False
            yield _has_many_instances(program, subject)
        # All instances have a method. What it gives is a guess only if it got that by a guess.
        elif point is Point.FIELD and (
            is_given if edge.note else is_guessed and edge.state.is_holder
        ):
            is_guessed = _has_many_instances(program, subject[0])
            yield is_guessed


def _is_from_outside(edge: Edge) -> bool:
    if isinstance(store := edge.node, ast.Attribute) and not is_load(store):
        return not method_received_by(store.value)
    return edge.state.point is Point.BINDING and isinstance(edge.node, ast.Call)


def _has_many_instances(program: Program, cls: Scope) -> bool:
    """Whether the project makes its objects in several places."""

    def compute() -> bool:
        family = program.references.family(cls)
        reads = (r for each in family.seen for r in program.references.name_reads(each.node).seen)
        calls = filter(None, map(call_of, reads))
        return bool(family.cut_offs or (next(calls, None) and next(calls, None)))

    return program.once((cls, "many instances"), compute)
