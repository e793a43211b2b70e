"""Whether the place that a definition leaves can be edited, and over what range."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable

from picklefix.analysis.syntax.captures import is_bound_when_called
from picklefix.analysis.syntax.control import is_bound_at
from picklefix.analysis.syntax.nodes import (
    Def,
    block_of,
    index_in_block,
    is_load,
    last_name,
    parent,
    statement_of,
    text_constant,
)
from picklefix.analysis.syntax.scopes import scope_of, variable_of
from picklefix.model.plans import ReplaceExpression, Span
from picklefix.refactor.context import Check

_CLOSING = re.compile(r"\s*\)")


def statement_start(check: Check, statement: ast.stmt) -> int:
    """Where a statement begins, with its decorators."""
    start = check.module.span(statement).start
    for decorator in getattr(statement, "decorator_list", [])[:1]:
        start = check.module.text.rfind("@", 0, check.module.span(decorator).start)
    return start


def whole_span(check: Check, node: ast.AST) -> Span:
    start, end = check.module.span(node)
    return Span(statement_start(check, node) if isinstance(node, ast.stmt) else start, end)


def has_own_lines(check: Check, statement: ast.stmt) -> bool:
    module, (start, end) = check.module, whole_span(check, statement)
    line_start = module.line_start(start)
    before, after = module.text[line_start:start], module.text[end : module.line_end(end)]
    is_continuation = module.text.endswith(("\\\n", "\\\r\n"), 0, line_start)
    return not before.strip() and not is_continuation and after.strip(" \t\r;")[:1] in ("", "#")


def must_come_first(statement: ast.stmt) -> bool:
    """A docstring, or a `__future__` import."""
    if isinstance(statement, ast.ImportFrom):
        return statement.module == "__future__"
    return isinstance(statement, ast.Expr) and text_constant(statement.value) is not None


def replacement(check: Check, node: ast.expr, code: str) -> ReplaceExpression:
    """Replaces an expression, with the brackets that only a lambda needed."""
    span = _with_brackets(check, node) if isinstance(node, ast.Lambda) else check.module.span(node)
    return ReplaceExpression(span, code, simple_statement(check, node))


def _with_brackets(check: Check, node: ast.Lambda) -> Span:
    module, own, above = check.module, check.module.span(node), parent(node)
    closing, opening = _CLOSING.match(module.text, own.end), own.start - 1
    while module.text[opening].isspace():
        opening -= 1
    if not closing or module.text[opening] != "(" or isinstance(above, ast.ClassDef):
        return own
    in_comment = "#" in module.text[module.line_start(opening) : opening]
    closes_call = isinstance(above, ast.Call) and module.span(above).end == closing.end()
    return own if in_comment or closes_call else Span(opening, closing.end())


def simple_statement(check: Check, node: ast.AST) -> Span | None:
    """The statement around a node, if it has no block and has its lines to itself."""
    statement = statement_of(node)
    if hasattr(statement, "body") or isinstance(statement, ast.Match):
        return None
    return check.module.span(statement) if has_own_lines(check, statement) else None


def is_removable(check: Check, statement: ast.stmt) -> bool:
    """Whether the block keeps a statement, and no string becomes its docstring."""
    block = block_of(statement)
    answers = check.once((block[0], "removable"), lambda: _followed_by_code(block))
    return answers[index_in_block(statement)] and has_own_lines(check, statement)


def _followed_by_code(block: list[ast.stmt]) -> list[bool]:
    """For each statement: whether one follows that no fix removes, and that is no string."""
    answers, answer = [], False
    for statement in reversed(block):
        answers.append(answer)
        if not _may_be_removed(statement):
            answer = not must_come_first(statement)
    return answers[::-1]


def _may_be_removed(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign):
        return last_name(statement.value).lower() == "namedtuple"
    return isinstance(statement, Def | ast.ClassDef | ast.Import | ast.ImportFrom)


def can_rename(check: Check, binding: ast.AST, reads: Iterable[ast.Name]) -> bool:
    """Whether a local name can vanish, with these reads taking a global's name instead."""
    variable, scope = variable_of(binding), scope_of(binding)
    if variable.bindings != [binding] or variable.scope is not scope or scope.kind != "function":
        return False
    declared = check.once(
        (scope, "declared"),
        lambda: {name for inner in scope.descendants() for name in inner.declared},
    )
    return variable.name not in declared and all(
        is_load(read) and (is_bound_at(read, variable) or is_bound_when_called(read, variable))
        for read in reads
    )
