"""Finds the functions of one file that call themselves, directly or through one another."""

from __future__ import annotations

import ast
from collections.abc import Container, Iterator

from picklefix.analysis.syntax.nodes import Closure, Def, walk_body
from picklefix.analysis.syntax.scopes import Scope, inner_scope, method_received_by, variable_of


def find_recursion(start: Scope, decided: Container[Scope]) -> dict[Scope, bool]:
    """Whether each undecided function that `start` reaches lies on a cycle (Tarjan's algorithm)."""
    found: dict[Scope, bool] = {}
    numbers: dict[Scope, int] = {}
    stack: list[Scope] = []

    def visit(function: Scope) -> int:
        lowest = numbers[function] = len(numbers)
        depth = len(stack)
        stack.append(function)
        callees = list(_callees(function))
        for callee in callees:
            if callee not in decided and callee not in found:
                lowest = min(lowest, numbers[callee] if callee in numbers else visit(callee))
        if lowest == numbers[function]:
            found.update(
                dict.fromkeys(stack[depth:], len(stack) - depth > 1 or function in callees)
            )
            del stack[depth:]
        return lowest

    visit(start)
    return found


def _callees(function: Scope) -> Iterator[Scope]:
    for node in walk_body(function.node) if isinstance(function.node, Closure) else ():
        if not isinstance(node, ast.Call) or not hasattr(node, "scope"):
            continue
        bindings: list[ast.AST] = []
        if isinstance(node.func, ast.Name):
            bindings = variable_of(node.func).bindings
        elif isinstance(node.func, ast.Attribute) and (
            method := method_received_by(node.func.value)
        ):
            assert method.owner_class
            variable = method.owner_class.variables.get(node.func.attr)
            bindings = variable.bindings if variable else []
        yield from (inner_scope(binding) for binding in bindings if isinstance(binding, Def))
