"""Which closures are findings, and what goes wrong with them."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from picklefix.analysis.flow.search import start_at
from picklefix.analysis.syntax.nodes import Closure, Def, last_name, parent, receiving_call
from picklefix.analysis.syntax.scopes import inner_scope, scope_of, variable_of
from picklefix.refactor.context import Check
from picklefix.rules.evidence import judge_function
from picklefix.rules.rule import Verdict


def judge_closure(check: Check, node: Closure) -> Verdict | None:
    """A function that a finding captures is one too: the other's fix is incomplete without it."""
    held = [node]
    for closure in held:
        if verdict := judge_function(check, closure):
            steps = [(captor, "captured by another function") for captor in held[1:][-1:]]
            return verdict._replace(trail=[*steps, *verdict.trail])
        held += [captor for captor in _captors(check, closure) if captor not in held]
    return None


def _captors(check: Check, node: Closure) -> Iterator[Closure]:
    """The local functions that have this one as a default, or in a variable that they capture."""
    for use in check.program.flow.expressions_reached(start_at(node)).in_full():
        if scope_of(use).module is not check.module:
            continue
        scopes = (
            [inner_scope(parent(parent(use)))] if isinstance(parent(use), ast.arguments) else []
        )
        if isinstance(use, ast.Name):
            variable = variable_of(use)
            scopes += [s for s in scope_of(use).chain() if s.free.get(variable.name) is variable]
        for scope in scopes:
            is_nested = scope.is_local or isinstance(scope.node, ast.Lambda)
            if isinstance(scope.node, Closure) and is_nested and not scope.owner_class:
                yield scope.node


def failure_of(node: Closure) -> str:
    """A method that is made by hand raises no error as it is saved, so the message must differ."""
    uses = variable_of(node).reads if isinstance(node, Def) else [node]
    calls = [receiving_call(use) for use in uses]
    if calls and all(call and last_name(call) == "MethodType" for call in calls):
        return "is bound as a method, which is saved by its name and without its code"
    return "cannot be pickled"
