"""Rewrites the names in code that leaves its scope."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

import libcst as cst
from libcst.helpers import get_full_name_for_node

from picklefix.model.plans import Respelling
from picklefix.transforms.snippets import comment_lines, comments_in, visited


def normalized(name: str) -> str:
    """An identifier as the compiler reads it, and so as plans spell it."""
    return unicodedata.normalize("NFKC", name)


class Respell(cst.CSTTransformer):
    """Goes by spelling: the rule has made sure that no inner scope rebinds a renamed name."""

    def __init__(self, respelling: Respelling) -> None:
        self._renames = dict(respelling.renames)
        self._prefix = respelling.class_name.lstrip("_")
        self._super_arguments = respelling.super_arguments
        self._keywords: set[cst.Name] = set()
        self._labels: set[cst.Name] = set()  # names that are not variables

    def visit_Arg(self, node: cst.Arg) -> None:
        self._keywords.update([node.keyword] if node.keyword else [])

    def visit_MatchKeywordElement(self, node: cst.MatchKeywordElement) -> None:
        self._keywords.add(node.key)

    def visit_Attribute(self, node: cst.Attribute) -> None:
        self._labels.add(node.attr)

    def visit_NameItem(self, node: cst.NameItem) -> None:
        self._labels.add(node.name)

    def visit_Import(self, node: cst.Import) -> bool:
        return False

    def visit_ImportFrom(self, node: cst.ImportFrom) -> bool:
        return False

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> cst.BaseExpression:
        if original_node in self._keywords:
            return updated_node
        name = self._mangled(original_node.value)
        if original_node not in self._labels and normalized(name) in self._renames:
            return self._replacement(normalized(name), updated_node)
        return updated_node.with_changes(value=name)

    def _mangled(self, name: str) -> str:
        private = self._prefix and name.startswith("__") and not name.endswith("__")
        return f"_{self._prefix}{name}" if private else name

    def leave_Attribute(
        self, original_node: cst.Attribute, updated_node: cst.Attribute
    ) -> cst.BaseExpression:
        root: cst.BaseExpression = original_node
        while isinstance(root, cst.Attribute):
            root = root.value
        name = get_full_name_for_node(original_node) if isinstance(root, cst.Name) else None
        if name and normalized(name) in self._renames:
            return self._replacement(normalized(name), updated_node)
        return updated_node

    def _replacement(self, name: str, old: cst.BaseExpression) -> cst.BaseExpression:
        return cst.parse_expression(self._renames[name]).with_changes(lpar=old.lpar, rpar=old.rpar)

    def leave_Slice(self, original_node: cst.Slice, updated_node: cst.Slice) -> cst.Slice:
        """Formatters put spaces around the colons unless all bounds are plain: `x[: self.k]`."""
        is_plain = _has_plain_bounds(updated_node)
        if is_plain == _has_plain_bounds(original_node) or isinstance(
            updated_node.second_colon, cst.Colon
        ):
            return updated_node
        before, after = (
            cst.SimpleWhitespace(" " if bound and not is_plain else "")
            for bound in (updated_node.lower, updated_node.upper)
        )
        colon = updated_node.first_colon
        spaces = colon.whitespace_before, colon.whitespace_after
        if not all(isinstance(space, cst.SimpleWhitespace) for space in spaces):
            return updated_node
        return updated_node.with_changes(first_colon=cst.Colon(before, after))

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        match original_node:
            case cst.Call(func=cst.Name("super"), args=[]) if self._super_arguments:
                spelled = cst.parse_expression(f"super({self._super_arguments})")
                return updated_node.with_changes(args=cst.ensure_type(spelled, cst.Call).args)
        return updated_node


def _has_plain_bounds(node: cst.Slice) -> bool:
    bounds = (
        b.expression if isinstance(b, cst.UnaryOperation) else b for b in (node.lower, node.upper)
    )
    return all(isinstance(bound, cst.Name | cst.Integer | None) for bound in bounds)


class DropNonlocals(cst.CSTTransformer):
    """Removes the function's own declarations, and at any depth those of the given names."""

    def __init__(self, names: set[str]) -> None:
        self._names = names
        self._depth = 0

    def on_visit(self, node: cst.CSTNode) -> bool:
        self._depth += isinstance(node, cst.FunctionDef | cst.ClassDef)
        return not isinstance(node, cst.BaseExpression)

    def leave_FunctionDef(
        self, original_node: cst.FunctionDef, updated_node: cst.FunctionDef
    ) -> cst.FunctionDef:
        self._depth -= 1
        return updated_node

    def leave_ClassDef(
        self, original_node: cst.ClassDef, updated_node: cst.ClassDef
    ) -> cst.ClassDef:
        self._depth -= 1
        return updated_node

    def _remaining(self, line: Sequence[cst.BaseSmallStatement]) -> list[cst.BaseSmallStatement]:
        remaining = []
        for statement in line:
            if not isinstance(statement, cst.Nonlocal):
                remaining.append(statement)
            elif self._depth:
                names = [item.name for item in statement.names]
                kept = [cst.NameItem(n) for n in names if normalized(n.value) not in self._names]
                remaining += [statement.with_changes(names=kept)] if kept else []
        return remaining

    def leave_SimpleStatementSuite(
        self, original_node: cst.SimpleStatementSuite, updated_node: cst.SimpleStatementSuite
    ) -> cst.BaseSuite:
        return updated_node.with_changes(body=self._remaining(updated_node.body) or [cst.Pass()])

    def leave_IndentedBlock(
        self, original_node: cst.IndentedBlock, updated_node: cst.IndentedBlock
    ) -> cst.BaseSuite:
        body: list[cst.BaseStatement] = []
        orphans: list[str] = []  # the comments of a line that went pass to the next one
        for index, statement in enumerate(updated_node.body):
            if isinstance(statement, cst.SimpleStatementLine):
                if not (remaining := self._remaining(statement.body)):
                    orphans += comments_in(statement)
                    continue
                statement = statement.with_changes(body=remaining)
            lines = getattr(statement, "leading_lines", ())
            if index and not body:
                lines = [line for line in lines if line.comment]
            body.append(statement.with_changes(leading_lines=[*comment_lines(orphans), *lines]))
            orphans = []
        footer = [*comment_lines(orphans), *updated_node.footer]
        return updated_node.with_changes(body=body, footer=footer)


class RespellAnnotations(cst.CSTTransformer):
    def __init__(self, respell: Respell) -> None:
        self._respell = respell

    def leave_Annotation(
        self, original_node: cst.Annotation, updated_node: cst.Annotation
    ) -> cst.Annotation:
        return visited(updated_node, self._respell)


class MoveDocstrings(cst.CSTTransformer):
    """A string that is a statement follows its indentation. Other strings are data and stay."""

    def __init__(self, old: str, new: str) -> None:
        self._old, self._new = old, new

    def leave_Expr(self, original_node: cst.Expr, updated_node: cst.Expr) -> cst.Expr:
        if isinstance(text := updated_node.value, cst.SimpleString):
            moved = text.value.replace(f"\n{self._old}", f"\n{self._new}")
            return updated_node.with_changes(value=text.with_changes(value=moved))
        return updated_node
