"""Where a known type keeps the value out: a branch on its type, or an annotation.

if isinstance(batch, Tensor):
    torch.save(batch, path)     no function gets here, and no object that holds one
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from picklefix.analysis.flow.model import HELD, State, Trust
from picklefix.analysis.project.annotations import alternatives
from picklefix.analysis.syntax.nodes import block_of, is_none, last_name, parent
from picklefix.analysis.syntax.scopes import variable_of

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_TRUE_OF_FUNCTIONS = ("callable", "isfunction")
_FUNCTION_TYPES = {"Callable", "FunctionType", "LambdaType"}
# What a test gives when the variable has the value; None if that does not decide it.
Decide = Callable[[ast.expr], bool | None]


def trust_in(program: Program, annotation: ast.expr | None, value: State) -> Trust:
    """An annotation may be wrong, so the way past it is still enough to doubt a fix."""
    types = {last_name(member) for member in alternatives(annotation)} if value.is_holder else ()
    is_data = types and program.known.data_types.issuperset(types)
    return Trust.GUESSED if is_data else Trust.EXACT


def possible_reads(program: Program, reads: list[ast.expr], value: State) -> list[ast.expr]:
    """Of the reads of a binding, those that can run when it has the value.

    For a function, the last `d` of `d() if callable(d) else d` cannot.
    """
    is_function = value.is_bare and isinstance(value.subject, ast.arg)
    if not is_function and value.path != HELD:
        return reads
    variable = variable_of(value.subject)
    if variable.scope.kind != "function" or len(variable.bindings) > 1:
        return reads
    decide = partial(_decide, program, variable.name, is_function)
    tests = [
        test for read in reads if (test := _branch_around(read)) and decide(test.test) is not None
    ]
    if not tests:
        return reads
    return [read for read in reads if not _is_excluded(read, variable.scope.node, tests, decide)]


def _branch_around(read: ast.expr) -> ast.If | ast.IfExp | None:
    above = parent(parent(read))
    while isinstance(above, ast.UnaryOp | ast.BoolOp):
        above = parent(above)
    return above if isinstance(above, ast.If | ast.IfExp) else None


def _is_excluded(
    node: ast.AST, function: ast.AST, branches: list[ast.If | ast.IfExp], decide: Decide
) -> bool:
    while node is not function:
        above = parent(node)
        for branch in branches:
            if branch is above and node is not branch.test:
                in_body = node is branch.body or (
                    isinstance(branch, ast.If) and node in branch.body
                )
                if decide(branch.test) is not in_body:
                    return True
            elif isinstance(branch, ast.If) and decide(branch.test) and _exits_before(branch, node):
                return True
        node = above
    return False


def _exits_before(guard: ast.If, statement: ast.AST) -> bool:
    """As `if callable(d): return d()` does."""
    if not isinstance(statement, ast.stmt) or parent(guard) is not parent(statement):
        return False
    block = block_of(statement)
    exits = isinstance(guard.body[-1], ast.Return | ast.Raise)
    return exits and guard in block and block.index(guard) < block.index(statement)


def _decide(program: Program, name: str, is_function: bool, test: ast.expr) -> bool | None:
    decide = partial(_decide, program, name, is_function)
    match test:
        case ast.UnaryOp(op=ast.Not()):
            inner = decide(test.operand)
            return None if inner is None else not inner
        case ast.BoolOp():
            decisive, results = isinstance(test.op, ast.Or), set(map(decide, test.values))
            return decisive if decisive in results else None if None in results else not decisive
        case ast.Compare(ast.Name(tested), [ast.Is() | ast.IsNot() as operator], [other]):
            return isinstance(operator, ast.IsNot) if tested == name and is_none(other) else None
        case ast.Call(args=[ast.Name(tested)]) if last_name(test) in _TRUE_OF_FUNCTIONS:
            return True if tested == name and is_function else None
        case ast.Call(ast.Name("isinstance"), [ast.Name(tested), types]) if tested == name:
            members = (m for each in getattr(types, "elts", [types]) for m in alternatives(each))
            names = set(map(last_name, members))
            if is_function and names & _FUNCTION_TYPES:
                return True
            others = names - program.known.data_types
            return False if not others or (is_function and others == {"Module"}) else None
    return None
