"""Tests of a variable's type that keep a function away from some of its reads."""

from __future__ import annotations

import ast

from picklefix.analysis.syntax.nodes import block_of, is_none, last_name, parent
from picklefix.analysis.syntax.scopes import variable_of

_TRUE_OF_FUNCTIONS = ("callable", "isfunction")
_FUNCTION_TYPES = {"Callable", "FunctionType", "LambdaType"}
_DATA_TYPES = {"str", "int", "float", "bool", "Tensor", "ndarray", "Module"}


def reads_of_a_function(reads: list[ast.expr]) -> list[ast.expr]:
    """Of one variable's reads, those that can run when it is a function.

    The last `d` of `d() if callable(d) else d` cannot.
    """
    names = [read for read in reads if isinstance(read, ast.Name)]
    tests = [test for read in names if (test := _test_around(read))]
    if not tests or len(variable_of(names[0]).bindings) > 1:
        return reads
    guards = [
        test for test in tests if isinstance(test, ast.If) and _for_a_function(test.test, names[0])
    ]
    return [read for read in names if not _is_excluded(read, guards)]


def _test_around(read: ast.Name) -> ast.If | ast.IfExp | None:
    above = parent(parent(read))
    while isinstance(above, ast.UnaryOp):
        above = parent(above)
    if isinstance(above, ast.If | ast.IfExp) and _for_a_function(above.test, read) is not None:
        return above
    return None


def _is_excluded(read: ast.Name, guards: list[ast.If]) -> bool:
    node: ast.AST = read
    while node is not variable_of(read).scope.node and not isinstance(node, ast.Module):
        above = parent(node)
        if isinstance(above, ast.If | ast.IfExp) and node is not above.test:
            in_body = node is above.body or (isinstance(above.body, list) and node in above.body)
            if _for_a_function(above.test, read) is (not in_body):
                return True
        if isinstance(node, ast.stmt) and any(_exits_before(guard, node) for guard in guards):
            return True
        node = above
    return False


def _exits_before(guard: ast.If, statement: ast.stmt) -> bool:
    """As `if callable(d): return d()` does."""
    if parent(guard) is not parent(statement):
        return False
    block = block_of(statement)
    exits = isinstance(guard.body[-1], ast.Return | ast.Raise)
    return exits and guard in block and block.index(guard) < block.index(statement)


def _for_a_function(test: ast.expr, read: ast.Name) -> bool | None:
    """What the test gives when the variable is a function; None if that does not decide it."""
    match test:
        case ast.UnaryOp(op=ast.Not()):
            inner = _for_a_function(test.operand, read)
            return None if inner is None else not inner
        case ast.Compare(ast.Name(read.id), [ast.Is() | ast.IsNot() as operator], [other]):
            return isinstance(operator, ast.IsNot) if is_none(other) else None
        case ast.Call(args=[ast.Name(read.id)]) if last_name(test) in _TRUE_OF_FUNCTIONS:
            return True
        case ast.Call(ast.Name("isinstance"), [ast.Name(read.id), types]):
            names = {last_name(name) for name in getattr(types, "elts", [types])}
            return True if names & _FUNCTION_TYPES else False if names <= _DATA_TYPES else None
    return None
