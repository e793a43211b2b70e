"""Where a known type keeps the value out: a branch on its type, or an annotation.

if isinstance(batch, Tensor):
    torch.save(batch, path)     no function gets here, and no object that holds one
"""

from __future__ import annotations

import ast
from functools import partial
from typing import TYPE_CHECKING

from picklefix.analysis.flow.model import HELD, State, Trust
from picklefix.analysis.project.annotations import alternatives
from picklefix.analysis.syntax.conditions import is_ruled_out
from picklefix.analysis.syntax.control import foreign_bindings
from picklefix.analysis.syntax.nodes import is_none, last_name, parent
from picklefix.analysis.syntax.scopes import is_linked, variable_of
from picklefix.analysis.values.kinds import SCALAR_TYPES

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_TRUE_OF_FUNCTIONS = ("callable", "isfunction")
_FUNCTION_TYPES = {"Callable", "FunctionType", "LambdaType"}


def trust_in(program: Program, annotation: ast.expr | None, value: State) -> Trust:
    """An annotation may be wrong, so the way past it is still enough to doubt a fix."""
    if not value.is_holder and not value.inside("attribute"):
        return Trust.EXACT
    types = {last_name(member) for member in alternatives(annotation)}
    # A tensor can be given an attribute, and a string cannot.
    excluding = program.known.data_types if value.is_holder else SCALAR_TYPES
    return Trust.GUESSED if types and types <= excluding else Trust.EXACT


def possible_reads(program: Program, reads: list[ast.expr], value: State) -> list[ast.expr]:
    """Of the reads of a binding, those that can run when it has the value.

    For a function, the last `d` of `d() if callable(d) else d` cannot.
    """
    is_function = value.is_bare and isinstance(value.subject, ast.arg)
    if not is_function and value.path != HELD:
        return reads
    variable = variable_of(value.subject)
    # A parameter is bound before every test, so its reads are past those with its own value.
    is_first = isinstance(value.subject, ast.arg) and not foreign_bindings(variable)
    if variable.scope.kind != "function" or (len(variable.bindings) > 1 and not is_first):
        return reads
    decide = partial(_decide, program, variable.name, is_function)
    if all(decide(parent(read)) is None for read in reads):
        return reads
    return [read for read in reads if not is_ruled_out(read, decide)]


def _decide(program: Program, name: str, is_function: bool, test: ast.AST) -> bool | None:
    """What a test gives when the variable has the value; None if that does not decide it."""
    match test:
        case ast.Compare(ast.Name(tested), [ast.Is() | ast.IsNot() as operator], [other]):
            return isinstance(operator, ast.IsNot) if tested == name and is_none(other) else None
        case ast.Call(args=[ast.Name(tested)]) if last_name(test) in _TRUE_OF_FUNCTIONS:
            return True if tested == name and is_function else None
        case ast.Call(ast.Name("isinstance"), [ast.Name(tested), types]) if tested == name:
            members = (m for each in getattr(types, "elts", [types]) for m in alternatives(each))
            names = {last_name(m) for m in members if not _is_a_tensor_class(program, m)}
            if is_function and names & _FUNCTION_TYPES:
                return True
            others = names - program.known.data_types
            return False if not others or (is_function and others == {"Module"}) else None
    return None


def _is_a_tensor_class(program: Program, node: ast.expr) -> bool:
    names = program.names(node) if is_linked(node) else []
    return bool(names) and all(map(program.known.tensor_classes.get, names))
