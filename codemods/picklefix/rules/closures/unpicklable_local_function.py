"""A nested def that gets pickled."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.syntax.nodes import under_main_guard
from picklefix.analysis.syntax.scopes import inner_scope, variable_of
from picklefix.refactor.context import Check
from picklefix.refactor.hazards import sent_route
from picklefix.refactor.hoist.planner import plan_hoist
from picklefix.rules import text_search
from picklefix.rules.closures.captors import judge_closure
from picklefix.rules.evidence import verdict_of
from picklefix.rules.rule import Candidate, Rule


def find(check: Check, units: list[Unit]) -> Iterator[Candidate]:
    for node in (node for unit in units for node in unit.functions()):
        if inner_scope(node).owner_class:
            continue
        plan = partial(plan_hoist, check, node)
        if inner_scope(node).is_local and not variable_of(node).is_global:
            if verdict := judge_closure(check, node):
                message = f"The local function `{node.name}` cannot be pickled."
                yield Candidate(node, message, verdict, plan)
        elif under_main_guard(node) and not check.sighted and (route := sent_route(check, node)):
            message = f"A spawned worker cannot find `{node.name}` under the `__main__` guard."
            yield Candidate(node, message, verdict_of("certain", route), plan)


RULE = Rule(
    "UnpicklableLocalFunction",
    "A function defined inside another is saved or sent to a worker.",
    text_search.escaping_functions,
    find,
)
