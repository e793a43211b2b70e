"""Tells a project's tests from the rest of its code."""

from __future__ import annotations

import re
from pathlib import PurePath

from picklefix.analysis.project.files import Project

_TEST_NAME = re.compile(r"tests?|testing|test_\w+|\w+_tests?")
_TEST_CODE = re.compile(
    rb"^[ \t]*(?:(?:async )?def test_|class Test|(?:import|from) +(?:pytest|unittest)\b)", re.M
)


def is_test_file(project: Project, path: str) -> bool:
    """A name alone is not enough: in research code, `test.py` evaluates the model."""
    *folders, name = PurePath(path).relative_to(project.root).with_suffix("").parts
    if "tests" in folders or name == "conftest":
        return True
    is_named = any(map(_TEST_NAME.fullmatch, [*folders, name]))
    return is_named and bool(_TEST_CODE.search(project.contents[path]))
