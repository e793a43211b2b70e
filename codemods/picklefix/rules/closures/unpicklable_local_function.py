"""A nested def that gets pickled."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from picklefix.analysis.flow.search import start_at
from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.syntax.nodes import under_main_guard
from picklefix.analysis.syntax.scopes import inner_scope, variable_of
from picklefix.refactor.context import Check
from picklefix.refactor.hoist.planner import plan_hoist
from picklefix.rules import text_search
from picklefix.rules.closures.captors import failure_of, judge_closure
from picklefix.rules.evidence import judge_sent
from picklefix.rules.rule import Candidate, Rule


def find(check: Check, units: list[Unit]) -> Iterator[Candidate]:
    for node in (node for unit in units for node in unit.functions()):
        if inner_scope(node).owner_class:
            continue
        plan = partial(plan_hoist, check, node)
        if inner_scope(node).is_local and not variable_of(node).is_global:
            message = f"The local function `{node.name}` {failure_of(node)}."
            yield Candidate(node, message, partial(judge_closure, check, node), plan)
        elif under_main_guard(node):
            message = f"A spawned worker cannot find `{node.name}` under the `__main__` guard."
            yield Candidate(node, message, partial(judge_sent, check, [start_at(node)]), plan)


RULE = Rule(
    "UnpicklableLocalFunction",
    "A function defined inside another is saved or sent to a worker.",
    text_search.escaping_functions,
    find,
)
