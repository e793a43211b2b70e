"""How sure it is that a value gets pickled."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Mapping, Sequence

from picklefix.analysis.flow.model import Event, Point, Sink, State, Trust
from picklefix.analysis.flow.search import PROVEN, Route, start_at
from picklefix.analysis.limits import Answer, excuses
from picklefix.analysis.syntax.decorators import (
    is_decorator_part,
    looks_like_method,
    takes_wrapped_name,
)
from picklefix.analysis.syntax.nodes import Closure, is_dunder, is_none
from picklefix.analysis.syntax.scopes import Scope
from picklefix.model.findings import Evidence
from picklefix.refactor.context import Check
from picklefix.refactor.hazards import BY_VALUE, PICKLING, hazard
from picklefix.rules.rule import Verdict

_KEEPING = (Sink.KEPT, Sink.HOOKED)
_PUBLIC = (Sink.STORED_IN_PUBLIC, Sink.RETURNED_TO_PUBLIC)
_NOT_DATA = (Sink.DECORATES, Sink.PATCHES, Sink.CLASS_ATTRIBUTE, Sink.BOUND)
_LONGEST_TRAIL = 12


def judge(
    check: Check,
    node: ast.AST,
    starts: Sequence[State],
    *,
    trusted: frozenset[Trust] = PROVEN,
    ignoring: Collection[Sink] = (),
) -> Verdict | None:
    """The strongest evidence on any route from `starts`."""

    def find(sinks: Sequence[Sink], *more: Trust) -> Answer[Route | None]:
        wanted = [sink for sink in sinks if sink not in ignoring]
        return check.program.flow.find(starts, wanted, trusted.union(more))

    evidence, route = _strongest(check, node, starts[0], find)
    if route and route.event.sink not in PICKLING and _goes_by_value(check, starts):
        evidence, route = "certain", find(PICKLING).seen
    if not route:
        stopped = find([Sink.ESCAPES]).cut_offs
        notes = [(node, f"not checked: {excuse}") for excuse in excuses(stopped)]
        return Verdict("possible", notes, cut_offs=stopped, is_unchecked=True) if stopped else None
    verdict = verdict_of(evidence, route)
    return verdict if evidence == "certain" else verdict._replace(cut_offs=find(PICKLING).cut_offs)


def _strongest(
    check: Check, node: ast.AST, start: State, find: Callable[..., Answer[Route | None]]
) -> tuple[Evidence, Route | None]:
    if route := find(PICKLING + _KEEPING).seen:
        return "certain", route
    escape = find([Sink.ESCAPES]).seen
    if escape and (route := find([Sink.PICKLED], Trust.SIBLING).seen):
        return "certain", route
    uses = check.program.flow.uses(start).seen if escape else {}
    if not escape or any(sink in uses for sink in _NOT_DATA):
        return "possible", None
    if isinstance(node, Closure) and is_decorator_part(node):
        return "possible", None
    if check.program.is_machine_learning and (route := find(_PUBLIC).seen):
        return "likely", route
    if _poses_as_definition(node, uses):
        return "possible", None
    return "possible", None if _is_signature_stub(node, uses, escape) else escape


def _poses_as_definition(node: ast.AST, uses: Mapping[Sink, list[Event]]) -> bool:
    """Unseen code will take it for a def or a method, and may bind or inspect it."""
    is_dressed_up = any(is_dunder(event.attribute) for event in uses.get(Sink.ATTRIBUTE_SET, ()))
    is_method = isinstance(node, Closure) and looks_like_method(node)
    return Sink.PUBLISHED in uses or is_dressed_up or is_method


def _is_signature_stub(node: ast.AST, uses: Collection[Sink], escape: Route) -> bool:
    """A lambda that does nothing and is never called only describes a signature."""
    return (
        isinstance(node, ast.Lambda)
        and is_none(node.body)
        and Sink.CALLED not in uses
        and Sink.STORED not in uses
        and not any(edge.state.is_holder for edge in escape.edges)
    )


def judge_function(check: Check, node: Closure) -> Verdict | None:
    def compute() -> Verdict | None:
        start = start_at(node)
        trusted = PROVEN - {Trust.DECORATED} if takes_wrapped_name(node) else PROVEN
        verdict = judge(check, node, [start], trusted=trusted)
        is_for_keras = verdict and Sink.CONFIGURES_KERAS in check.program.flow.uses(start).seen
        return None if is_for_keras else verdict

    return check.once((node, "verdict"), compute)


def judge_sent(check: Check, starts: Sequence[State]) -> Verdict | None:
    """For what pickles well, and only a spawned worker cannot find."""
    route = hazard(check, starts, [Sink.SENT], trusted=PROVEN)
    return route and verdict_of("certain", route)


def _goes_by_value(check: Check, starts: Sequence[State]) -> bool:
    """Code that cloudpickle or dill saves needs no hoist, and would lose by one."""
    return bool(hazard(check, starts, BY_VALUE, trusted=PROVEN))


def verdict_of(evidence: Evidence, route: Route) -> Verdict:
    steps = [(edge.node, edge.note) for edge in route.edges if edge.node and edge.note]
    if steps and route.event.note.startswith(steps[-1][1]):
        steps.pop()
    steps.append((route.event.node, route.event.note))
    if len(steps) > _LONGEST_TRAIL:
        half = _LONGEST_TRAIL // 2
        steps[half:-half] = [(steps[half][0], f"... and {len(steps) - 2 * half} more steps")]
    return Verdict(evidence, list(dict.fromkeys(steps)), _holder(route))


def _holder(route: Route) -> Scope | None:
    states = (edge.state for edge in route.edges)
    classes = (s.subject for s in states if s.point in (Point.SOME_INSTANCE, Point.EVERY_INSTANCE))
    return next(classes, route.event.owner)
