"""`LateBinding` for the function of a `Lambda`. Keras 3 cannot load a lambda with defaults."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial

from picklefix.analysis.flow.timing import loop_variables
from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.syntax.scopes import module_of
from picklefix.refactor.context import Check
from picklefix.refactor.settled import loop_message
from picklefix.rules import text_search
from picklefix.rules.keras.functions import plan_function
from picklefix.rules.keras.screen import uses_keras
from picklefix.rules.keras.sites import LAMBDA, sites_reached
from picklefix.rules.rule import Candidate, Extension, Verdict


def screen(check: Check) -> list[int]:
    return text_search.lambdas(check) if uses_keras(check) else []


def find(check: Check, units: list[Unit]) -> Iterator[Candidate]:
    for node in (node for unit in units for node in unit.nodes(ast.Lambda)):
        looped = loop_variables(check.program, node)
        sites = sites_reached(check, node) if looped else []
        if sites and all(s.role == LAMBDA and module_of(s.call) is check.module for s in sites):
            trail = [(sites[0].call, "kept by a `Lambda`, which calls it again")]
            plan = partial(plan_function, check, node, sites)
            yield Candidate(node, loop_message(looped), Verdict("certain", trail), plan)


EXTENSION = Extension("LateBinding", screen, find)
