"""A pool pickles what its task returns, and a generator cannot make that trip."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.project.symbols import functions_of
from picklefix.analysis.syntax.nodes import decorator_names
from picklefix.analysis.syntax.scopes import Scope, module_of
from picklefix.refactor.context import Check, declined
from picklefix.rules.rule import Candidate, Extension, Verdict
from picklefix.rules.workers.sites import launches_in, screen
from picklefix.rules.workers.tasks import task_arguments


def find(check: Check, units: list[Unit]) -> Iterator[Candidate]:
    launches = (launch for _, launch in launches_in(check, units) if not launch.launcher.by_value)
    pools = (launch for launch in launches if launch.launcher.tasks)
    tasks = {
        task: pool
        for pool in pools
        for task in task_arguments(pool, initializer=False)
        if module_of(task) is check.module
    }
    for task, pool in tasks.items():
        functions = functions_of(check.program.values(task))
        if made := next(filter(None, map(_generator_from, functions)), None):
            trail = [
                (made, "a generator"),
                (pool.call, f"sent back by a worker of {pool.label}"),
            ]
            yield Candidate(
                task,
                "This task returns a generator, which cannot be pickled.",
                Verdict("certain", trail),
                declined("its other callers may need it lazy", "Have the task return a list."),
            )


def _generator_from(function: Scope) -> ast.AST | None:
    """A decorator may turn it into anything."""
    if decorator_names(function.node) - {"staticmethod", "classmethod"}:
        return None
    returned = (each for each in function.returns if isinstance(each, ast.GeneratorExp))
    return function.node if function.is_generator else next(returned, None)


EXTENSION = Extension("UnpicklableAttribute", screen, find)
