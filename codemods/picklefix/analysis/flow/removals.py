"""Parts that are taken out of an object or a dict just before it is handed on.

log, self.log = self.log, None
pickle.dump(self, file)                 no route from `self.log` leads through here
self.log = log
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from picklefix.analysis.flow.model import HELD, Edge, Point
from picklefix.analysis.syntax.conditions import earlier_statements
from picklefix.analysis.syntax.nodes import (
    ancestors,
    assigned_value,
    call_of,
    dotted,
    is_load,
    is_none,
    is_within,
    parent,
    text_constant,
    walk,
)
from picklefix.analysis.syntax.scopes import module_of

_Part = tuple[str, object]  # "attribute" or "entry", and the name or key


def after_a_removal(edges: Sequence[Edge]) -> Edge | None:
    """The step, if any, that puts the value in a part which is gone further along the route."""
    store: Edge | None = None  # into the outermost holder, which may have the value twice
    for edge in edges:
        point, subject, path, _ = edge.state
        if isinstance(edge.node, ast.Attribute) and not is_load(edge.node):
            store, name = edge, edge.node.attr
        if point is not Point.EXPRESSION or not path or not dotted(subject):
            continue
        if path == HELD and store and _has_lost(subject, ("attribute", name)):
            return store
        if isinstance(path[0].key, str) and _has_lost(subject, path[0]):
            return edge
    return None


def _has_lost(read: ast.expr, part: _Part) -> bool:
    """Nothing since the removal may have put it back, as a call with the object could."""
    for statement in _statements_before(read):
        uses = [n for n in walk(statement) if type(n) is type(read) and dotted(n) == dotted(read)]
        removed = [*map(_removed_by, uses)]
        if not all(gone or _is_only_read(use) for use, gone in zip(uses, removed, strict=True)):
            return False
        if part in removed and not hasattr(statement, "body"):
            return True
    return False


def _statements_before(read: ast.expr) -> Iterator[ast.stmt]:
    """The nearest first, and not beyond a loop, whose last turn has run in between."""
    loop = next((a for a in ancestors(read) if isinstance(a, ast.For | ast.While)), None)
    earlier = sorted(earlier_statements(read), key=module_of(read).position, reverse=True)
    return (statement for statement in earlier if not loop or is_within(statement, loop))


def _removed_by(whole: ast.AST) -> _Part | None:
    match access := parent(whole):
        case ast.Attribute(attr="pop") if (call := call_of(access)) and call.args:
            return "entry", text_constant(call.args[0])
        case ast.Attribute(attr=name) if _is_cleared(access):
            return "attribute", name
        case ast.Subscript(slice=key) if _is_cleared(access):
            return "entry", text_constant(key)
    return None


def _is_cleared(access: ast.Attribute | ast.Subscript) -> bool:
    return isinstance(access.ctx, ast.Del) or is_none(assigned_value(access))


def _is_only_read(whole: ast.AST) -> bool:
    access = parent(whole)
    return (
        isinstance(access, ast.Attribute | ast.Subscript)
        and is_load(access)
        and not call_of(access)
    )
