"""Code that expects a call to fail, and then takes another path."""

from __future__ import annotations

import ast
import re
from itertools import pairwise, takewhile

from picklefix.analysis.syntax.nodes import Closure, ancestors, dotted, last_name, parent

_PICKLING_ERRORS = re.compile(r"(Base)?Exception|(Attribute|Type|Pickl\w+)Error")
_REPORTS = re.compile(r"print|log|warn|traceback|exit|rror|remove|unlink", re.IGNORECASE)


def fallback_of(call: ast.Call) -> ast.ExceptHandler | None:
    """The handler that would catch its failure to pickle, unless that only gives up."""
    above = takewhile(lambda node: not isinstance(node, Closure), ancestors(call))
    is_probe = last_name(call) == "dumps" and isinstance(parent(call), ast.Expr)
    for inner, statement in pairwise(above):
        if inner in getattr(statement, "body", ()) if hasattr(statement, "handlers") else False:
            for handler in filter(_catches, getattr(statement, "handlers", ())):
                if isinstance(handler.body[-1], ast.Raise):
                    break
                return handler if is_probe or not all(map(_gives_up, handler.body)) else None
    return None


def _catches(handler: ast.ExceptHandler) -> bool:
    kinds = getattr(handler.type, "elts", [handler.type])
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
