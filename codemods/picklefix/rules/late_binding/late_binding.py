"""A function that looks a name up later than its author thinks: after a loop, or after loading."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import PROVEN, start_at
from picklefix.analysis.flow.timing import loop_variables
from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.syntax.captures import Capture
from picklefix.analysis.syntax.nodes import Closure
from picklefix.analysis.syntax.scopes import inner_scope
from picklefix.model.findings import Fix
from picklefix.refactor.context import Check
from picklefix.refactor.hazards import hazard
from picklefix.refactor.settled import listed, loop_message
from picklefix.rules import text_search
from picklefix.rules.evidence import judge_function, verdict_of
from picklefix.rules.late_binding import dill_globals
from picklefix.rules.late_binding.defaults import bind_as_defaults
from picklefix.rules.rule import Candidate, Rule


def screen(check: Check) -> list[int]:
    functions = text_search.matches(check, r"def\b") if dill_globals.may_save(check) else []
    return text_search.lambdas(check) + functions


def find(check: Check, units: list[Unit]) -> Iterator[Candidate]:
    saves_with_dill = dill_globals.may_save(check)
    for unit in units:
        for node in unit.nodes(ast.Lambda):
            if candidate := _saved_without_globals(check, node) or _in_loop(check, node):
                yield candidate
        for function in unit.nodes(ast.FunctionDef) if saves_with_dill else ():
            is_method = inner_scope(function).owner_class
            if not is_method and (candidate := _saved_without_globals(check, function)):
                yield candidate


def _saved_without_globals(check: Check, node: Closure) -> Candidate | None:
    if not dill_globals.are_dropped(check):
        return None
    if not dill_globals.lost_by(check, node):
        return None
    route = hazard(check, [start_at(node)], [Sink.BY_VALUE_WITHOUT_GLOBALS], trusted=PROVEN)
    if not route or not (lost := dill_globals.lost_by(check, node, route.event.node)):
        return None
    message = f"dill saves this function without {listed(lost)}; the loader's own would be used."
    plan = partial(dill_globals.bind, check, node)
    return Candidate(node, message, verdict_of("certain", route), plan)


def _in_loop(check: Check, node: ast.Lambda) -> Candidate | None:
    looped = loop_variables(check.program, node)
    if not looped or not (verdict := judge_function(check, node)):
        return None
    return Candidate(node, loop_message(looped), verdict, partial(_bind_each, check, node, looped))


def _bind_each(check: Check, node: ast.Lambda, looped: list[Capture]) -> Fix:
    risk = f"each lambda keeps its own {listed(looped)}; today all see the loop's last value"
    change = bind_as_defaults(check, node, looped, keyword_only=False)
    return Fix(f"Bind {listed(looped)} as a default argument.", risk, (change,))


RULE = Rule(
    "LateBinding",
    "A kept lambda reads a loop variable, or dill saves a function without its globals.",
    screen,
    find,
    outranks=("UnpicklableLambda", "UnpicklableLocalFunction"),
)
