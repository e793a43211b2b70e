"""Tells from the text how a piece of code may use a name, which is cheaper than parsing it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from sys import intern

_LONGEST_CALL = 400
_AFTER_A_DOT = re.compile(r"\.[\s\\]*(\w+)")
_NOT_ON_SELF = re.compile(r"\.(?<!\bself\.)(?<!\bsuper\(\)\.)[\s\\]*(\w+)")
_BY_NAME = re.compile(rf"attr[\s\\]*\((?=((?s:.){{0,{_LONGEST_CALL}}}))")
_QUOTED = re.compile(r"""["'](\w+)(?=["'])""")
_DEFINED = re.compile(r"def[\s\\]+(\w+)")
_IMPORTED = re.compile(
    r"import\b[ \t]*(?:\\\r?\n[ \t]*)*(\((?:[^)#]+|#.*)*|[^\n\\]*(?:\\\r?\n?[^\n\\]*)*)"
)
_LOOK_BACK = 80
_AFTER_SELF = re.compile(r"(?<=\bself\.)|(?<=\bsuper\(\)\.)")
_WORD = re.compile(r"\w")
_WHOLE_WORD = re.compile(r"(?<!\w)\w+")
_ONLY_READ = re.compile(r" *(?:[.(\[]|[=!<>]=|(?:is|if|else|and|or|not|for)\b|[-+*/%<>] )")
_TYPE_ENDS = re.compile(r"""[\]"' \t]*[,)=|\[#\r\n]""")
_IN_TYPE = re.compile(r"""[\w\s.,|\[\]"']*(?::|\Z)""")  # matched backwards


def occurrences(word: str, code: str, start: int = 0, end: int | None = None) -> Iterator[int]:
    """Where it stands as a whole word. A pattern for each word would take longer to compile."""
    while (start := code.find(word, start, end)) >= 0:
        after = start + len(word)
        if not _WORD.match(code, after) and _WHOLE_WORD.match(code, start):
            yield start
        start = after + 1


class Mentions:
    """The names that a file may use in each way. One pass over it serves every such question."""

    def __init__(self, code: str) -> None:
        self._code = code

    def accesses(self, name: str) -> bool:
        """As `x.name`, or by `getattr` and the like."""
        return name in self._after_a_dot or name in self._quoted or not name.isascii()

    def accesses_outside(self, name: str) -> bool:
        """On anything but `self` and `super()`."""
        return name in self._not_on_self or name in self._quoted or not name.isascii()

    def defines(self, function: str) -> bool:
        return function in self._defined or not function.isascii()

    @cached_property
    def imported(self) -> frozenset[str]:
        return imported_names(self._code, 0, len(self._code))

    @cached_property
    def _after_a_dot(self) -> frozenset[str]:
        return _names(_AFTER_A_DOT.findall(self._code))

    @cached_property
    def _not_on_self(self) -> frozenset[str]:
        return _names(_NOT_ON_SELF.findall(self._code))

    @cached_property
    def _quoted(self) -> frozenset[str]:
        return _names(_QUOTED.findall(" ".join(_BY_NAME.findall(self._code))))

    @cached_property
    def _defined(self) -> frozenset[str]:
        return _names(_DEFINED.findall(self._code))


def _names(found: Iterable[str]) -> frozenset[str]:
    return frozenset(map(intern, set(found)))


def imported_names(code: str, start: int, end: int) -> frozenset[str]:
    """With the words that follow `import` in a comment."""
    return _names(_WHOLE_WORD.findall(" ".join(_IMPORTED.findall(code, start, end))))


def _access_ends(name: str, code: str, start: int, end: int) -> Iterator[int]:
    marks = (".", '"', "'") if code.find("getattr", start, end) >= 0 else (".",)
    return _ends_after(marks, name, code, start, end)


def may_access(name: str, code: str, start: int, end: int) -> bool:
    """As `x.name`, or by `getattr`."""
    return not name.isascii() or any(_access_ends(name, code, start, end))


def may_access_outside(name: str, code: str, start: int, end: int) -> bool:
    starts = (after - len(name) for after in _access_ends(name, code, start, end))
    return not name.isascii() or any(not _AFTER_SELF.match(code, at) for at in starts)


def may_store(name: str, code: str, start: int, end: int) -> bool:
    """Whether `x.name` may be assigned or deleted."""
    ends = _ends_after((".",), name, code, start, end)
    return not name.isascii() or any(not _ONLY_READ.match(code, offset) for offset in ends)


def may_annotate(name: str, code: str, start: int, end: int) -> bool:
    """Whether the name may be in the type of a parameter."""
    return any(
        _TYPE_ENDS.match(code, at + len(name))
        and _IN_TYPE.match(code[max(at - _LOOK_BACK, 0) : at][::-1])
        for at in occurrences(name, code, start, end)
    )


def _ends_after(
    marks: tuple[str, ...], name: str, code: str, start: int, end: int
) -> Iterator[int]:
    """Where the name ends, each time that it follows one of the marks."""
    for at in occurrences(name, code, start, end):
        if code[max(at - _LOOK_BACK, 0) : at].rstrip(" \t\r\n\\").endswith(marks):
            yield at + len(name)
