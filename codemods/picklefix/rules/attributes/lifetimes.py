"""Tells a handle that an object keeps for good from one that it has only for a while."""

from __future__ import annotations

import ast

from picklefix.analysis.flow.model import Event
from picklefix.analysis.project.class_summary import CONSTRUCTORS
from picklefix.analysis.syntax.nodes import (
    assigned_value,
    block_of,
    is_within,
    last_name,
    parent,
    statement_of,
    text_constant,
)
from picklefix.analysis.syntax.scopes import scope_of
from picklefix.refactor.context import Check

# What these store is either gone again soon, or is made on the far side of a pickle.
_PASSING = ("__enter__", "__aenter__", "__getitem__", "__iter__", "__next__", "__setstate__")


def is_cleared_again(check: Check, store: Event) -> bool:
    """Whether the function that makes the store goes on to undo it."""
    if not store.owner:
        return False
    for other in _clearings(check, store):
        statement = statement_of(other)
        if scope_of(other) is not scope_of(store.node):
            continue
        block = block_of(statement)
        earlier = block[: block.index(statement)]
        if block is getattr(parent(statement), "finalbody", None):
            earlier = block_of(statement_of(parent(statement)))
        if any(is_within(store.node, step) for step in earlier):
            return True
    return False


def is_opened_on_demand(check: Check, store: Event) -> bool:
    """Whether a new object lacks the handle, and its class is written to cope with that."""
    method, cls = scope_of(store.node), store.owner
    if method.name in _PASSING or "worker_init" in method.name:
        return True
    if not cls or not store.attribute or method in check.program.classes.summary(cls).construction:
        return False
    uses = check.program.classes.summary(cls).receiver_uses
    return is_closed_again(check, store) or any(_tests_for(use, store.attribute) for use in uses)


def is_for_a_while(store: ast.AST) -> bool:
    name = scope_of(store).name
    return (name in _PASSING and name != "__getitem__") or "worker_init" in name


def is_closed_again(check: Check, store: Event) -> bool:
    return any(scope_of(s).name not in CONSTRUCTORS for s in _clearings(check, store))


def _clearings(check: Check, store: Event) -> list[ast.Attribute]:
    """Each `self.x = None` and `del self.x`."""
    stores = check.program.classes.stores(store.owner, store.attribute) if store.owner else []
    return [
        other
        for other in stores
        if isinstance(other.ctx, ast.Del) or isinstance(assigned_value(other), ast.Constant)
    ]


def _tests_for(node: ast.AST, name: str) -> bool:
    """`hasattr(self, "x")`, `self.x is None`, `not self.x` and the like."""
    if isinstance(node, ast.Call) and last_name(node) in ("hasattr", "getattr"):
        return name in map(text_constant, node.args)
    if not isinstance(node, ast.Attribute):
        return False
    above = parent(node)
    if node.attr == "__dict__" and isinstance(above, ast.Compare):
        return text_constant(above.left) == name
    tests = ast.Compare | ast.UnaryOp | ast.BoolOp | ast.If | ast.IfExp
    return node.attr == name and isinstance(above, tests)
