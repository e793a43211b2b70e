"""A lambda that gets pickled."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial

from picklefix.analysis.lazy.units import Unit
from picklefix.refactor.context import Check
from picklefix.refactor.hoist.planner import plan_hoist
from picklefix.rules import text_search
from picklefix.rules.closures.captors import failure_of, judge_closure
from picklefix.rules.rule import Candidate, Rule


def find(check: Check, units: list[Unit]) -> Iterator[Candidate]:
    for node in (node for unit in units for node in unit.nodes(ast.Lambda)):
        verdict, plan = partial(judge_closure, check, node), partial(plan_hoist, check, node)
        yield Candidate(node, f"This lambda {failure_of(node)}.", verdict, plan)


RULE = Rule(
    "UnpicklableLambda", "A lambda is saved or sent to a worker.", text_search.lambdas, find
)
