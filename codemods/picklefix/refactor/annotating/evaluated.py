"""Which annotations can be evaluated by every Python that runs the file."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from picklefix.analysis.project.symbols import external_names
from picklefix.analysis.syntax.nodes import Def, all_parameters
from picklefix.analysis.syntax.scopes import inner_scope
from picklefix.refactor.context import Check

_BUILTIN_GENERIC = re.compile(r"\b(?:dict|list|tuple|set|frozenset|type)\[")


def has_builtin_generics(check: Check) -> bool:
    """Whether `list[int]` and `partial[int]` work, as they do from Python 3.9 on."""
    if check.versions.oldest_python >= (3, 9):
        return True
    return any(_BUILTIN_GENERIC.search(code) or " | " in code for code in _evaluated(check))


def is_known_to_work(check: Check, part: ast.AST) -> bool:
    """For one node of an annotation whose names are all defined."""
    if not isinstance(part, ast.BinOp | ast.Subscript | ast.Attribute):
        return True
    if isinstance(part, ast.Subscript) and isinstance(part.value, ast.Name):
        values = check.program.resolver.of_variable(check.module.scope.declare(part.value.id))
        if any(name.startswith("typing.") for name in external_names(values)):
            return True
    code = f"{ast.unparse(part.value)}[" if isinstance(part, ast.Subscript) else ast.unparse(part)
    if _BUILTIN_GENERIC.fullmatch(code):
        return has_builtin_generics(check)
    return any(code in other for other in _evaluated(check))


def _evaluated(check: Check) -> list[str]:
    """The annotations of the file's top-level functions and their classes' methods."""

    def find() -> Iterator[str]:
        for statement in check.module.tree.body:
            if isinstance(statement, ast.ClassDef):
                check.module.load_members(statement)
            members = statement.body if isinstance(statement, ast.ClassDef) else [statement]
            for function in (member for member in members if isinstance(member, Def)):
                inner_scope(function)
                found = (function.returns, *(p.annotation for p in all_parameters(function)))
                yield from (
                    code for code in map(ast.unparse, filter(None, found)) if "'" not in code
                )

    return [] if check.module.lazy_annotations else check.once("evaluated", lambda: list(find()))
