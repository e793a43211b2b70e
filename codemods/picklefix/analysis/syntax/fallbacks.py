"""Code that expects a call to fail, and then takes another path."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

from picklefix.analysis.syntax.nodes import Closure, ancestors, dotted, last_name, parent

_PICKLING_ERRORS = re.compile(r"(Base)?Exception|(Attribute|Type|Pickl\w+)Error")
_REPORTS = re.compile(r"print|log|warn|traceback|exit|rror|remove|unlink", re.IGNORECASE)


def fallback_of(call: ast.Call, *, gives_a_copy: bool = False) -> ast.AST | None:
    """The handler that would catch its failure to pickle, unless that only gives up."""
    above = takewhile(lambda node: not isinstance(node, Closure), ancestors(call))
    # After a probe or a copy, even to do nothing is another path: the original stays in use.
    is_probe = last_name(call) == "dumps" and isinstance(parent(call), ast.Expr)
    always_counts = is_probe or gives_a_copy or last_name(call) == "deepcopy"
    for inner, statement in pairwise(above):
        if not isinstance(statement, ast.stmt) or inner not in getattr(statement, "body", ()):
            continue
        if always_counts and any(map(_suppresses, getattr(statement, "items", ()))):
            return statement
        for handler in getattr(statement, "handlers", ()):
            if _catches(getattr(handler.type, "elts", [handler.type])):
                if isinstance(handler.body[-1], ast.Raise):
                    break
                return handler if always_counts or not all(map(_gives_up, handler.body)) else None
    return None


def _suppresses(item: ast.withitem) -> bool:
    made = item.context_expr
    return isinstance(made, ast.Call) and last_name(made) == "suppress" and _catches(made.args)


def _catches(kinds: Sequence[ast.expr | None]) -> bool:
    return any(not kind or _PICKLING_ERRORS.fullmatch(last_name(kind)) for kind in kinds)


def _gives_up(statement: ast.stmt) -> bool:
    """It says so or cleans up, at most. With the failure gone, nothing that worked is lost."""
    calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
    match statement:
        case ast.Expr(ast.Call(callee)):
            return bool(_REPORTS.search(dotted(callee) or ""))
        case ast.Return() | ast.Pass() | ast.Continue() | ast.Break() | ast.Import():
            return not any(calls)
    return False
