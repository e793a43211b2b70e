"""What is visibly in a list or a dict."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from picklefix.analysis.project.symbols import literals
from picklefix.analysis.syntax.nodes import (
    assigned_value,
    is_load,
    last_name,
    method_call_on,
    parent,
)
from picklefix.analysis.syntax.scopes import variable_of

if TYPE_CHECKING:
    from picklefix.analysis.program import Program


class Entry(NamedTuple):
    key: ast.expr | None
    value: ast.expr


def subscript_of(container: ast.AST) -> ast.Subscript | None:
    above = parent(container)
    return above if isinstance(above, ast.Subscript) and above.value is container else None


def part_of(container: ast.AST) -> ast.expr | None:
    """The expression right around a container that reads one of its items."""
    if (item := subscript_of(container)) and is_load(item):
        return item
    match method_call_on(container):
        case ("get" | "setdefault", call):
            return call
    return None


def insertions(container: ast.AST) -> Iterator[Entry]:
    """What the code right around an expression puts into it."""
    above = parent(container)
    if isinstance(above, ast.AugAssign) and above.target is container:
        yield from _merged(above.value)
    if (item := subscript_of(container)) and isinstance(item.ctx, ast.Store):
        statement = parent(item)
        value = statement.value if isinstance(statement, ast.AugAssign) else assigned_value(item)
        yield Entry(item.slice, value or item)
    match method_call_on(container):
        case ("append" | "insert", ast.Call(args=[*_, value])):
            yield Entry(None, value)
        case ("setdefault", ast.Call(args=[key, value])):
            yield Entry(key, value)
        case ("extend" | "update", call):
            for other in call.args:
                yield from _merged(other)
            yield from (Entry(None, keyword.value) for keyword in call.keywords)


def _merged(other: ast.expr) -> list[Entry]:
    """A container that is not written out stands for its own items."""
    return list(_displayed(other)) or [Entry(None, other)]


def _displayed(node: ast.AST) -> Iterator[Entry]:
    match node:
        case ast.Dict():
            yield from map(Entry, node.keys, node.values)
        case ast.DictComp():
            yield Entry(node.key, node.value)
        case ast.List() | ast.Tuple():
            yield from (Entry(None, item) for item in node.elts)
        case ast.ListComp() | ast.GeneratorExp():
            yield Entry(None, node.elt)
        case ast.BinOp(op=ast.Add() | ast.Mult()):
            yield from _displayed(node.left)
            yield from _displayed(node.right)


def entries(program: Program, container: ast.expr) -> list[Entry]:
    """Those that it is made with; for a variable, also those that are added through it."""
    displays = literals(program.definitions.origins(container, depth=1).in_full())
    found = [entry for display in displays for entry in _displayed(display)]
    for made in program.definitions.sources(container).in_full():
        if isinstance(made, ast.Call) and last_name(made) in ("dict", "OrderedDict"):
            found += [Entry(ast.Constant(k.arg), k.value) for k in made.keywords if k.arg]
    if isinstance(container, ast.Name):
        variable = variable_of(container)
        added = (entry for read in variable.reads for entry in insertions(read))
        found += program.once((variable, "insertions"), lambda: list(added))
    return found
