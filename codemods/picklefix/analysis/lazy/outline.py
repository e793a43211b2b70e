"""Splits a file into its top-level definitions, and a class into its methods, without parsing."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cache

from picklefix.sources.prose import CONTINUATIONS

_HEADER = re.compile(
    r"([ \t]*)(?:(def|class|async[ \t]+def)[ \t]+(\w+)|(?:def|class|async)[ \t]*\\)"
)
_BODY = re.compile(r":[ \t]*(?:#[^\n]*)?\r?\n(?:[ \t]*(?:#[^\n]*)?\r?\n)*([ \t]+)")


@dataclass
class Section:
    """A `def` or `class`, from its first decorator to the next statement."""

    start: int
    end: int
    keyword: str
    name: str
    indent: str


@dataclass
class Outline:
    sections: list[Section] = field(default_factory=list)
    # Where each def or class begins that is neither a section nor a method of one.
    nested: list[int] = field(default_factory=list)


@cache
def _stops(indent: str) -> re.Pattern[str]:
    """Ends before each line that defines something or is indented no further than `indent`."""
    deeper = rf"{indent}[ \t]+(?![ \t]|(?:def|class|async)\b)"
    return re.compile(rf"\n(?!{deeper}|[ \t]*(?:[\r\n#)\]}}]|\Z))")


def outline(code: str) -> Outline | None:
    """`code` is the text without its prose. None when the layout is too unusual to split."""
    return None if "\f" in code else _split(code, 0, len(code), "")


def methods(code: str, cls: Section) -> list[Section]:
    body = _BODY.search(code, cls.start, cls.end)
    found = _split(code, body.start(1), cls.end, body[1]) if body else None
    return [section for section in found.sections if section.keyword != "class"] if found else []


def _split(code: str, first_line: int, end: int, indent: str) -> Outline | None:
    found = Outline()
    current: Section | None = None
    decorated_at: int | None = None
    member_indent = None
    later_lines = map(re.Match.end, _stops(indent).finditer(code, first_line, end))
    for position in (first_line, *later_lines):
        if code.endswith(CONTINUATIONS, first_line, position):
            if "#" in code[code.rfind("\n", 0, position - 1) + 1 : position]:
                return None  # in a comment, a backslash continues nothing
            continue
        header = _HEADER.match(code, position)
        if (header and not header[2]) or not code.startswith(indent, position):
            return None
        if header and header[1] != indent:
            member_indent = member_indent or _member_indent(code, current)
            if header[1] != member_indent or header[2] == "class":
                found.nested.append(position)
        elif (first := code[position + len(indent) : position + len(indent) + 1]) not in " \t\r\n#":
            if current:
                current.end = position
            current = member_indent = None
            start = position if decorated_at is None else decorated_at
            if header:
                current, decorated_at = Section(start, end, header[2], header[3], indent), None
                found.sections.append(current)
            elif first == "@":
                decorated_at = start
            elif decorated_at is not None:
                return None
    return found


def _member_indent(code: str, section: Section | None) -> str:
    """The indent of the methods of a class. Nothing in a function has the returned indent."""
    body = section and section.keyword == "class" and _BODY.search(code, section.start)
    return body[1] if body else "none"
