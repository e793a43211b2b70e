"""Parses pieces of a file with LibCST, and prints them again at another depth."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

import libcst as cst

from picklefix.model.plans import Span
from picklefix.transforms.layout import Layout

Node = TypeVar("Node", bound=cst.CSTNode)
# A line of just a backslash, and the brackets in `(x): int = 1`.
_RARE_SYNTAX = re.compile(r"(?m)^(?P<indent>[ \t]*)(?:\\\n[ \t]*|\((?P<name>\w+)\)(?= *:.*=))")


def parse_expression(layout: Layout, span: Span, kind: type[Node]) -> Node:
    """Its continuation lines keep their absolute indentation."""
    node = cst.parse_expression(f"({layout.code(*span)})")
    return cst.ensure_type(node.with_changes(lpar=node.lpar[1:], rpar=node.rpar[:-1]), kind)


def parse_block(layout: Layout, lines: Span) -> cst.BaseStatement:
    """One statement, with the comments around it, free of the indentation that it had."""
    code = layout.code(*lines).replace("\n\f", "\n").lstrip("\f").rstrip("\n") + "\n"
    nested = code[0] in " \t"
    module = _parse(f"if 1:\n{code}" if nested else f"pass\n{code}")
    module = module.visit(_PinIndents(module.default_indent))
    if not nested:
        return module.body[1]
    block = cst.ensure_type(cst.ensure_type(module.body[0], cst.If).body, cst.IndentedBlock)
    return block.body[0]


def _parse(code: str) -> cst.Module:
    try:
        return cst.parse_module(code)
    except cst.ParserSyntaxError:
        return cst.parse_module(_without_rare_syntax(code))


def _without_rare_syntax(code: str) -> str:
    """Respells the valid Python that LibCST refuses. The like of it in a string stays."""

    def tree(text: str) -> str:
        return ast.dump(ast.parse(text)).replace("simple=0", "simple=1")

    for found in reversed(list(_RARE_SYNTAX.finditer(code))):
        plain = (
            code[: found.start()] + found["indent"] + (found["name"] or "") + code[found.end() :]
        )
        with suppress(SyntaxError):
            code = plain if tree(plain) == tree(code) else code
    return code


class _PinIndents(cst.CSTTransformer):
    """A block's indent is stored only where it differs from its module's."""

    def __init__(self, default: str) -> None:
        self._default = default

    def leave_IndentedBlock(
        self, original_node: cst.IndentedBlock, updated_node: cst.IndentedBlock
    ) -> cst.BaseSuite:
        return updated_node.with_changes(indent=updated_node.indent or self._default)

    def leave_Match(self, original_node: cst.Match, updated_node: cst.Match) -> cst.Match:
        return updated_node.with_changes(indent=updated_node.indent or self._default)


def print_node(layout: Layout, node: cst.CSTNode) -> str:
    return cst.Module([], default_indent=layout.indent).code_for_node(node)


def print_indented(layout: Layout, statement: cst.BaseStatement, indent: str) -> str:
    if not indent:
        return print_node(layout, statement)
    wrapper = cst.If(cst.Name("True"), cst.IndentedBlock([statement], indent=indent))
    return print_node(layout, wrapper).partition("\n")[2]


def parse_statements(lines: Sequence[str]) -> list[cst.BaseStatement]:
    return [cst.parse_statement(line) for line in lines]


def visited(node: Node, transformer: cst.CSTTransformer) -> Node:
    result = node.visit(transformer)
    assert isinstance(result, cst.CSTNode)
    return result


class Shift(cst.CSTTransformer):
    """Moves an expression's continuation lines from one base indentation to another."""

    def __init__(self, old: str, new: str) -> None:
        self._old, self._new = old, new

    def _moved(self, whitespace: cst.SimpleWhitespace) -> cst.SimpleWhitespace:
        return cst.SimpleWhitespace(self._new + whitespace.value[len(self._old) :])

    def visit_FormattedString(self, node: cst.FormattedString) -> bool:
        return False  # `f"{expression=}"` prints its own whitespace

    def leave_ParenthesizedWhitespace(
        self, original_node: cst.ParenthesizedWhitespace, updated_node: cst.ParenthesizedWhitespace
    ) -> cst.ParenthesizedWhitespace:
        return updated_node.with_changes(indent=True, last_line=self._moved(updated_node.last_line))

    def leave_EmptyLine(
        self, original_node: cst.EmptyLine, updated_node: cst.EmptyLine
    ) -> cst.EmptyLine:
        if not updated_node.comment:
            return updated_node
        return updated_node.with_changes(
            indent=True, whitespace=self._moved(updated_node.whitespace)
        )


def comments_in(*nodes: object) -> list[str]:
    found = []
    for node in nodes:
        if isinstance(node, cst.Comment):
            found.append(node.value)
        elif isinstance(node, cst.CSTNode):
            found += comments_in(*node.children)
    return found


def as_block(body: cst.BaseSuite) -> cst.IndentedBlock:
    if isinstance(body, cst.SimpleStatementSuite):
        line = cst.SimpleStatementLine(body.body, trailing_whitespace=body.trailing_whitespace)
        return cst.IndentedBlock([line])
    return cst.ensure_type(body, cst.IndentedBlock)


def is_docstring(statement: cst.CSTNode) -> bool:
    match statement:
        case cst.SimpleStatementLine(body=[cst.Expr(value=cst.SimpleString())]):
            return True
    return False


def _is_import(statement: cst.CSTNode) -> bool:
    match statement:
        case cst.SimpleStatementLine(body=[cst.Import() | cst.ImportFrom()]):
            return True
    return False


def comment_lines(comments: Sequence[str]) -> list[cst.EmptyLine]:
    return [cst.EmptyLine(comment=cst.Comment(comment)) for comment in comments]


def with_prologue(body: cst.BaseSuite, statements: Sequence[cst.BaseStatement]) -> cst.BaseSuite:
    if not statements:
        return body
    block = as_block(body)
    start = int(is_docstring(block.body[0]))
    first, *rest = block.body[start:] or [cst.parse_statement("pass")]
    if _is_import(statements[-1]):
        comments = [line for line in getattr(first, "leading_lines", ()) if line.comment]
        first = first.with_changes(leading_lines=[cst.EmptyLine(indent=False), *comments])
    return block.with_changes(body=[*block.body[:start], *statements, first, *rest])
