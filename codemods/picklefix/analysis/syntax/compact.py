"""The commonest nodes, with slots. The parser gives each node a dict of three times the size."""

from __future__ import annotations

import ast

_KINDS = """
    Name Constant Attribute Call keyword Subscript Tuple List Dict Compare BinOp BoolOp UnaryOp
    IfExp JoinedStr FormattedValue Assign Expr Return If Raise Assert For
"""


def _with_slots(kind: type[ast.AST]) -> type[ast.AST]:
    own = ["variable"] if kind is ast.Name else ["place"] if issubclass(kind, ast.stmt) else []
    slots = (*kind._fields, *kind._attributes, "parent", "scope", *own)
    return type(kind.__name__, (kind,), {"__slots__": slots})


COMPACT = {kind: _with_slots(kind) for kind in map(vars(ast).__getitem__, _KINDS.split())}
