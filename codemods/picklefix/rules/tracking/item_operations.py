"""Writes the dict methods that go around a wrapper as operations that it sees."""

from __future__ import annotations

import ast

from picklefix.analysis.syntax.nodes import (
    ancestors,
    call_of,
    is_load,
    is_within,
    last_name,
    parent,
    root_of,
    statement_of,
    text_constant,
)
from picklefix.analysis.syntax.scopes import scope_of
from picklefix.model.findings import Fix
from picklefix.model.plans import ReplaceExpression, SpellOut
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.naming.free_names import free_name
from picklefix.refactor.naming.words import snake_case
from picklefix.refactor.replacing import simple_statement
from picklefix.rules.tracking.readers import key_used

_BY_HAND = "Read the item, then remove it with `del`; to add one, test and assign."
_ACTIONS = {
    "pop": "Read the item, then `del` it.",
    "setdefault": "Test for the key, then assign it.",
    "clear": "Remove each key with `del`.",
}
_SKIPS_PARTS = (ast.IfExp, ast.BoolOp, ast.JoinedStr, ast.Compare, ast.Assert)
_HAS_EFFECTS = (ast.Call, ast.NamedExpr, ast.Await, ast.Yield, ast.Lambda, ast.comprehension)


def update_in_place(check: Check, statement: ast.AugAssign) -> Fix:
    source = check.module.source
    code = f"{source(statement.target)}.update({source(statement.value)})"
    return Fix("Call `update`.", "", (ReplaceExpression(check.module.span(statement), code),))


def spell_out(check: Check, call: ast.Call, mapping: ast.expr) -> Fix:
    statement, method = statement_of(call), last_name(call)
    if not simple_statement(check, call) or call.keywords:
        raise NoFix("it is not part of a simple statement on lines of its own", _BY_HAND)
    around = [node for node in ancestors(call) if is_within(node, statement)]
    is_conditional = any(isinstance(node, _SKIPS_PARTS) for node in around)
    if is_conditional or scope_of(call) is not scope_of(statement):
        raise NoFix("it runs only on some paths through its statement", _BY_HAND)
    is_alone = isinstance(statement, ast.Expr) and statement.value is call
    is_assigned = method == "pop" and _is_simply_assigned(call, mapping)
    repeated = [mapping, *call.args[:1]] if is_assigned else [mapping, *call.args]
    if not all(map(_is_pure, repeated)) or (method == "clear" and not is_alone):
        raise NoFix("a part of it would be evaluated a different number of times", _BY_HAND)
    if not is_alone and not is_assigned:
        _require_unseen_before(check, call, mapping)
    needs_name = method == "clear" or (method == "pop" and not is_alone and not is_assigned)
    change = SpellOut(
        check.module.span(call),
        check.module.span(call if is_alone else statement),
        _temporary(check, call) if needs_name else "",
    )
    return Fix(_ACTIONS[method], "", (change,))


def _is_pure(node: ast.expr) -> bool:
    return not any(isinstance(part, _HAS_EFFECTS) for part in ast.walk(node))


def _is_simply_assigned(call: ast.Call, mapping: ast.expr) -> bool:
    """Whether the `del` can follow the statement and still mean the same item."""
    statement = parent(call)
    if not isinstance(statement, ast.Assign | ast.AnnAssign) or statement.value is not call:
        return False
    stored = [node for node in ast.walk(statement) if not is_load(node)]
    read = {last_name(node) for part in (mapping, call.args[0]) for node in ast.walk(part)}
    return not any(isinstance(node, ast.Subscript) or last_name(node) in read for node in stored)


def _require_unseen_before(check: Check, call: ast.Call, mapping: ast.expr) -> None:
    """The change moves ahead of its statement, so nothing before it there may see the dict."""
    position, statement = check.module.position, statement_of(call)
    evaluated = statement.value if isinstance(statement, ast.Assign) else statement
    root, spelled = last_name(root_of(mapping)), ast.unparse(mapping)
    for node in ast.walk(evaluated):
        if isinstance(node, ast.Name) and node.id == root and position(node) < position(call):
            use = _path_from(node, spelled)
            if _may_see_item(use, spelled, call):
                raise NoFix("something earlier in its statement may read the dict", _BY_HAND)


def _path_from(node: ast.expr, spelled: str) -> ast.expr:
    """Follows attributes and items for as long as they lead to the dict."""
    above = parent(node)
    leads_on = ast.unparse(node) != spelled and spelled.startswith(ast.unparse(node))
    if leads_on and isinstance(above, ast.Attribute | ast.Subscript) and above.value is node:
        return _path_from(above, spelled)
    return node


def _may_see_item(use: ast.expr, spelled: str, call: ast.Call) -> bool:
    if ast.unparse(use) == spelled:
        keys = key_used(use), text_constant(call.args[0])
        return None in keys or keys[0] == keys[1]
    method = call_of(use)
    is_finished_call = method is not None and not is_within(call, method)
    return spelled.startswith(ast.unparse(use)) or is_finished_call


def _temporary(check: Check, call: ast.Call) -> str:
    key = snake_case(text_constant(call.args[0]) or "") if call.args else "key"
    scope = scope_of(call)
    # The text is searched, since a script's functions may not have been parsed.
    words = check.module.words if scope.parent is None else _names_in(scope.node)
    taken = check.once((scope, "temporaries"), lambda: {*words, *scope.variables})
    name = free_name([key, f"{key}_value" if key else "", "value"], taken)
    taken.add(name)
    return name


def _names_in(function: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
