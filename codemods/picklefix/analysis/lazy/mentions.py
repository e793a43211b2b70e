"""Tells from the text how a piece of code may use a name, which is cheaper than parsing it."""

from __future__ import annotations

import re
from collections.abc import Iterator

_LOOK_BACK = 80
_WORD = re.compile(r"\w")
_ONLY_READ = re.compile(r" *(?:[.(\[]|[=!<>]=|(?:is|if|else|and|or|not|for)\b|[-+*/%<>] )")
_TYPE_ENDS = re.compile(r"""[\]"' ]*[,)=|\r\n]""")
_IN_TYPE = re.compile(r"""[\w\s.,|\[\]"']*(?::|\Z)""")  # matched backwards
_IMPORT = re.compile(r"import\b")


def may_import(code: str, start: int, end: int) -> bool:
    return bool(_IMPORT.search(code, start, end))


def may_access(name: str, code: str, start: int, end: int) -> bool:
    """As `x.name`, or by `getattr`."""
    return not name.isascii() or any(_ends_after((".", '"', "'"), name, code, start, end))


def may_store(name: str, code: str, start: int, end: int) -> bool:
    """Whether `x.name` may be assigned or deleted."""
    ends = _ends_after((".",), name, code, start, end)
    return not name.isascii() or any(not _ONLY_READ.match(code, offset) for offset in ends)


def may_annotate(name: str, code: str, start: int, end: int) -> bool:
    """Whether the name may be in the type of a parameter."""
    while (start := code.find(name, start + 1, end)) >= 0:
        is_whole = _TYPE_ENDS.match(code, start + len(name)) and not _WORD.match(code, start - 1)
        if is_whole and _IN_TYPE.match(code[max(start - _LOOK_BACK, 0) : start][::-1]):
            return True
    return False


def _ends_after(
    marks: tuple[str, ...], name: str, code: str, start: int, end: int
) -> Iterator[int]:
    """Where the name ends, each time that it follows one of the marks."""
    while (start := code.find(name, start + 1, end)) >= 0:
        before = code[max(start - _LOOK_BACK, 0) : start].rstrip(" \t\r\n\\")
        if before.endswith(marks) and not _WORD.match(code, start + len(name)):
            yield start + len(name)
