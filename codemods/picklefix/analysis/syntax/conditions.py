"""The tests that must have come out one way for a piece of code to run."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import TypeGuard

from picklefix.analysis.syntax.control import reaching_bindings
from picklefix.analysis.syntax.nodes import (
    Closure,
    block_of,
    dotted,
    index_in_block,
    parent,
    text_constant,
)

# What a simple test gives; None if that is not known.
Decide = Callable[[ast.expr], bool | None]


def conditions_of(node: ast.AST) -> Iterator[tuple[ast.expr, bool]]:
    """Within the node's function: the branches around it, and the early exits before it."""
    while not isinstance(node, ast.Module):
        above = parent(node)
        if isinstance(node, ast.stmt):
            earlier = block_of(node)[: index_in_block(node)]
            yield from (condition for statement in earlier for condition in _passed(statement))
        match above:
            case ast.If() if isinstance(node, ast.stmt):
                yield above.test, block_of(node) is above.body
            case ast.IfExp() if node is not above.test:
                yield above.test, node is above.body
            case ast.BoolOp():
                before = above.values[: [value is node for value in above.values].index(True)]
                yield from ((value, isinstance(above.op, ast.And)) for value in before)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() if node is above.elt:
                yield from ((test, True) for clause in above.generators for test in clause.ifs)
        if isinstance(above, Closure | ast.ClassDef):
            return
        node = above


def earlier_statements(node: ast.AST) -> Iterator[ast.stmt]:
    """Those of the node's function that have run to their end whenever it is reached."""
    while not isinstance(node, ast.Module | Closure | ast.ClassDef):
        if isinstance(node, ast.stmt):
            yield from block_of(node)[: index_in_block(node)]
        node = parent(node)


def _passed(statement: ast.stmt) -> Iterator[tuple[ast.expr, bool]]:
    """What is known of the code that goes on after the statement."""
    if isinstance(statement, ast.Assert):
        yield statement.test, True
    elif isinstance(statement, ast.If) and _exits(statement.body):
        yield statement.test, False
        for other in statement.orelse:
            yield from _passed(other)
    elif isinstance(statement, ast.If) and _exits(statement.orelse):
        yield statement.test, True


def _exits(block: list[ast.stmt]) -> bool:
    return bool(block) and isinstance(block[-1], ast.Return | ast.Raise | ast.Continue | ast.Break)


def outcome(test: ast.expr, decide: Decide) -> bool | None:
    """Takes `not`, `and` and `or` apart, and leaves the rest to `decide`."""
    match test:
        case ast.UnaryOp(op=ast.Not()):
            inner = outcome(test.operand, decide)
            return None if inner is None else not inner
        case ast.BoolOp():
            decisive = isinstance(test.op, ast.Or)
            results = {outcome(value, decide) for value in test.values}
            return decisive if decisive in results else None if None in results else not decisive
    return decide(test)


def is_ruled_out(node: ast.AST, decide: Decide) -> bool:
    return any(outcome(test, decide) is (not needed) for test, needed in conditions_of(node))


def presence_test(test: ast.expr) -> tuple[ast.arg | None, bool]:
    """The parameter in a test such as `fn is None`, and what that gives if it is a function."""
    match test:
        case ast.Compare(ast.Name() as name, [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]):
            result = isinstance(op, ast.IsNot)
        case ast.Call(ast.Name("callable"), [ast.Name() as name]) | (ast.Name() as name):
            result = True
        case _:
            return None, False
    match reaching_bindings(name):
        case [ast.arg() as parameter]:
            return parameter, result
    return None, False


def known_text(node: ast.expr) -> str | None:
    """A string constant, or the `key` under `if key == "owner":`."""
    if not isinstance(node, ast.Name):
        return text_constant(node)
    for test, needed in conditions_of(node):
        for part in test.values if _is_conjunction(test) else [test]:
            match part:
                case ast.Compare(left, [ast.Eq()], [right]) if needed and dotted(left) == node.id:
                    return text_constant(right)
    return None


def _is_conjunction(test: ast.expr) -> TypeGuard[ast.BoolOp]:
    return isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And)
