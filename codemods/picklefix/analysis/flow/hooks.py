"""Hooks that are taken off their module again, and so are not there when it is saved."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from picklefix.analysis.project.class_summary import CONSTRUCTORS
from picklefix.analysis.project.symbols import functions_of
from picklefix.analysis.project.testing import is_in_test
from picklefix.analysis.syntax.nodes import Closure, Def, call_of, last_name, parent, walk_body
from picklefix.analysis.syntax.scopes import Scope, is_linked, module_of, scope_of

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_CLEANS_UP = re.compile(r"remove|clear|unregister|clean")
_HELPERS = 3  # between the function that registers a hook and the one that removes it


def is_removed(registration: ast.Call) -> bool:
    """Whether the hook is off again when the function, or the `with`, that registers it ends."""
    above = parent(registration)
    if isinstance(above, ast.withitem | ast.Expr):
        return isinstance(above, ast.withitem)
    owner = _outermost_function(registration)
    for access in module_of(registration).attributes_named("remove"):
        call, remover = call_of(access), _outermost_function(access)
        if call and not call.args and (remover is owner or _is_exit_of(remover, owner)):
            return True
    return False


def _outermost_function(node: ast.AST) -> Scope | None:
    functions = [scope for scope in scope_of(node).chain() if scope.kind == "function"]
    return functions[-1] if functions else None


def _is_exit_of(method: Scope | None, other: Scope | None) -> bool:
    if not method or not other or method.parent is not other.parent:
        return False
    return (other.name, method.name) == ("__enter__", "__exit__")


def all_users_clean_up(program: Program, function: Scope, depth: int = _HELPERS) -> bool:
    """For a helper that registers hooks: whether each function that uses it removes hooks too."""
    if function.owner_class:
        accesses = program.references.accesses(function.owner_class, function.name).seen
        uses: Sequence[ast.expr] = [use.access for use in accesses]
    elif isinstance(function.node, Def):
        uses = program.references.name_reads(function.node).seen
    else:
        return False
    own = (use for use in uses if not is_in_test(program.project, use))
    users = dict.fromkeys(map(_outermost_function, own))
    return bool(users) and all(
        user
        and user.name not in CONSTRUCTORS
        and (_removes(program, user) or (depth and all_users_clean_up(program, user, depth - 1)))
        for user in users
    )


def _removes(program: Program, function: Scope, *, follows: bool = True) -> bool:
    """By `handle.remove()`, in its own body or in that of a function which it calls."""
    assert isinstance(function.node, Closure)
    calls = [n for n in walk_body(function.node) if isinstance(n, ast.Call) and is_linked(n)]
    if any(last_name(call) == "remove" and not call.args for call in calls):
        return True
    named = (call for call in calls if follows and _CLEANS_UP.search(last_name(call)))
    callees = (callee for call in named for callee in functions_of(program.values(call.func)))
    return any(_removes(program, callee, follows=False) for callee in callees)
