"""What a type checker has learnt about a variable by the time a closure captures it.

def build(scale: float | None):
    if scale is None:
        scale = 1.0
    return lambda x: x * scale      here `scale` is a float, and must be one in the new def
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import reduce

from picklefix.analysis.project.annotations import alternatives
from picklefix.analysis.syntax.nodes import (
    ancestors,
    block_of,
    dotted,
    index_in_block,
    is_in_body,
    is_none,
    is_within,
    last_name,
    parent,
    targets_of,
)
from picklefix.analysis.syntax.scopes import Variable

_TYPE_TESTS = ("isinstance", "callable", "type", "is_tensor", "hasattr")
_LEAVES = ast.Return | ast.Raise | ast.Continue | ast.Break


def narrowed(annotation: ast.expr, variable: Variable, site: ast.AST) -> ast.expr | None:
    """None if the code before the site narrows the type in a way that is not followed here."""
    tests = (read for read in variable.reads if isinstance(parent(read), ast.Call))
    if any(last_name(parent(r)) in _TYPE_TESTS and not is_within(r, site) for r in tests):
        return None
    members, code = list(alternatives(annotation)), ast.unparse(annotation)
    is_rebound = len(variable.bindings) > 1
    if len(members) > 1 and is_rebound:
        return None
    if not members or not ("None" in code or "Optional" in code) or members == [annotation]:
        return annotation
    if _is_not_none_at(site, variable):
        return reduce(lambda left, right: ast.BinOp(left, ast.BitOr(), right), members)
    are_inside = [is_within(read, site) for read in variable.reads if _is_tested(read)]
    may_be_narrowed = is_rebound or not all(are_inside)
    return annotation if any(are_inside) or not may_be_narrowed else None


def _is_tested(read: ast.Name) -> bool:
    above = parent(read)
    is_test = getattr(above, "test", None) is read
    return is_test or isinstance(above, ast.Compare | ast.BoolOp | ast.UnaryOp)


def _is_not_none_at(site: ast.AST, variable: Variable) -> bool:
    name = variable.name
    for part in (site, *ancestors(site)):
        if part is variable.scope.node:
            break
        if not isinstance(part, ast.stmt):
            continue
        above = parent(part)
        if isinstance(above, ast.If) and _proves(above.test, is_in_body(part, above), name):
            return True
        if any(_settles(statement, name) for statement in _earlier(part)):
            return True
    return False


def _earlier(statement: ast.stmt) -> Iterator[ast.stmt]:
    return reversed(block_of(statement)[: index_in_block(statement)])


def _proves(test: ast.expr, outcome: bool, name: str) -> bool:
    """Whether that outcome of the test shows that the variable is not None."""
    match test:
        case ast.Name():
            return outcome and test.id == name
        case ast.UnaryOp(ast.Not(), operand):
            return _proves(operand, not outcome, name)
        case ast.Compare(ast.Name(tested), [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]):
            return tested == name and outcome == isinstance(op, ast.IsNot)
        case ast.BoolOp(op, values) if outcome == isinstance(op, ast.And):
            return any(_proves(value, outcome, name) for value in values)
    return False


def _settles(statement: ast.stmt, name: str) -> bool:
    match statement:
        case ast.Assert(test):
            return _proves(test, True, name)
        case ast.If(test, [*_, last], []) if _proves(test, False, name):
            return isinstance(last, _LEAVES) or _gives_a_value(last, name)
        case ast.Assign(value=ast.BoolOp(ast.Or())):
            return _gives_a_value(statement, name)
        case ast.Assign(value=ast.IfExp(test)):
            is_guarded = _proves(test, True, name) or _proves(test, False, name)
            return is_guarded and _gives_a_value(statement, name)
    return False


def _gives_a_value(statement: ast.stmt, name: str) -> bool:
    if not isinstance(statement, ast.Assign) or [*map(dotted, targets_of(statement))] != [name]:
        return False
    value = statement.value
    results = [value.body, value.orelse] if isinstance(value, ast.IfExp) else [value]
    return not any(map(is_none, getattr(value, "values", results)))
