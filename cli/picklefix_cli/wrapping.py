"""Breaks styled text between words, to fit a terminal."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator

Pieces = list[tuple[str, str]]  # each a text and its rich style ("" for none)

# What the following rows line up under: an indent, and then a table's first column if there is one.
_MARGIN = re.compile(r" *(\S+  +)?")
_WORD = re.compile(r"(?:`[^`]{1,40}`|\S)+")  # a short piece of code stays whole, to be copied
_HANG = 4


def cells(text: str) -> int:
    """How many columns of a terminal the text takes."""
    if text.isascii():
        return len(text)
    return sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text
        if not unicodedata.combining(character)
    )


def wrapped(line: Pieces, width: int) -> Iterator[Pieces]:
    """A word that is too long, such as a path, is left whole: it can still be clicked."""
    text = "".join(piece for piece, _ in line)
    margin = _MARGIN.match(text)
    assert margin
    hang = " " * min(margin.end() + (0 if margin[1] else _HANG), width // 2)
    start, end, indent = 0, 0, ""
    for word in _WORD.finditer(text):
        if end and cells(indent + text[start : word.end()]) > width:
            yield [(indent, ""), *_between(line, start, end)]
            start = word.start()
            indent = hang if cells(hang + word[0]) <= width else ""
        end = word.end()
    yield [(indent, ""), *_between(line, start, end)]


def _between(line: Pieces, start: int, end: int) -> Iterator[tuple[str, str]]:
    for text, style in line:
        if part := text[max(start, 0) : max(end, 0)]:
            yield part, style
        start, end = start - len(text), end - len(text)
