"""Tells a project's tests from the rest of its code."""

from __future__ import annotations

import ast
import re
from functools import lru_cache
from pathlib import Path, PurePath

from picklefix.analysis.project.files import Project
from picklefix.analysis.syntax.nodes import all_parameters, top_statement
from picklefix.analysis.syntax.scopes import inner_scope, module_of

_TEST_FOLDERS = ("tests", "test_utils", "unit_tests", "unittests")
_TEST_NAME = re.compile(r"tests?|testing|test_\w+|\w+_tests?")
_TEST_CODE = re.compile(
    rb"^[ \t]*(?:(?:async )?def test_|class Test|(?:import|from) +(?:pytest|unittest)\b)", re.M
)


def is_test_file(project: Project, path: str) -> bool:
    """A name alone is not enough: in research code, `test.py` evaluates the model."""
    return "test" in path and _is_test(project.root, path, project.contents[path])


@lru_cache
def _is_test(root: Path, path: str, content: bytes) -> bool:
    *folders, name = PurePath(path).relative_to(root).with_suffix("").parts
    if name == "conftest" or any(folder in _TEST_FOLDERS for folder in folders):
        return True
    is_named = any(map(_TEST_NAME.fullmatch, [*folders, name]))
    return is_named and bool(_TEST_CODE.search(content))


def is_in_test(project: Project, node: ast.AST) -> bool:
    return is_test_file(project, str(module_of(node).path)) or _is_in_an_inline_test(node)


def _is_in_an_inline_test(node: ast.AST) -> bool:
    """Some libraries keep `def test_x():` beside the code. One that takes a model evaluates it."""
    top = top_statement(node)
    if not isinstance(top, ast.FunctionDef) or not top.name.startswith("test_"):
        return False
    return not all_parameters(top) and not inner_scope(top).returns
