"""Edit the `source` of notebook cells inside the JSON text, in the style that it already has."""

from __future__ import annotations

import json
import re
from collections.abc import Container, Iterator, Mapping, Sequence

from picklefix.model.plans import Edit

_DECODER = json.JSONDecoder()
_GAP = re.compile(r"[\s,:]*")
_STRING = re.compile(r'"([^"\\]*(?:\\.[^"\\]*)*)"')
_CHARACTER = re.compile(r"(?i:\\ud[89ab]..\\ud[c-f]..)|\\u....|\\.|.")
_ESCAPED_NON_ASCII = re.compile(r"(?<!\\)(?:\\\\)*\\u(?!00[0-7])")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def json_edits(text: str, edits: Mapping[int, Sequence[Edit]]) -> Iterator[Edit]:
    """Edits of valid notebook JSON, from ordered edits of the sources of cells, by cell index."""
    ascii_only = text.isascii() and bool(_ESCAPED_NON_ASCII.search(text))
    cells = _member(text, text.index("{"), "cells")[0]
    for index, (cell, _) in enumerate(_children(text, cells)):
        if edits.get(index):
            source = _Source(text, *_member(text, cell, "source"), ascii_only)
            yield from map(source.edit, _fused(edits[index]))


def source_lines(text: str, wanted: Container[int]) -> dict[int, list[tuple[int, int]]]:
    """By cell index, where each string of the source starts: in the source, and on which line."""
    found: dict[int, list[tuple[int, int]]] = {}
    line, counted = 1, 0
    for index, (cell, _) in enumerate(_children(text, _member(text, text.index("{"), "cells")[0])):
        if index in wanted:
            start, end = _member(text, cell, "source")
            line, counted, offset = line + text.count("\n", counted, start), start, 0
            found[index] = [(0, line)]
            for string in _STRING.finditer(text, start, end):
                line, counted = line + text.count("\n", counted, string.start()), string.start()
                found[index].append((offset, line))
                offset += len(json.loads(string[0]))
    return found


def _fused(edits: Sequence[Edit]) -> list[Edit]:
    """Edits that touch become one, or both would claim the separator between them."""
    fused: list[Edit] = []
    for edit in edits:
        if fused and fused[-1].end == edit.start:
            fused[-1] = Edit(fused[-1].start, edit.end, fused[-1].text + edit.text)
        else:
            fused.append(edit)
    return fused


def _children(text: str, opening: int) -> Iterator[tuple[int, int]]:
    """The ranges of an array's items, or of an object's keys and values in turn."""
    end = opening + 1
    while (gap := _GAP.match(text, end)) and text[gap.end()] not in "]}":
        end = _DECODER.raw_decode(text, gap.end())[1]
        yield gap.end(), end


def _member(text: str, opening: int, name: str) -> tuple[int, int]:
    children = _children(text, opening)
    return {json.loads(text[start:end]): next(children) for start, end in children}[name]


class _Source:
    """One `source` value: a string, or a list of lines."""

    def __init__(self, text: str, start: int, end: int, ascii_only: bool) -> None:
        self._ascii_only = ascii_only
        strings = list(_STRING.finditer(text, start, end))
        # What stands between the last character of one line and the first of the next.
        self._separator = ""
        if len(strings) > 1:
            self._separator = text[strings[0].end(1) : strings[1].start(1)]
        elif text[start] == "[":
            indent = text[start + 1 : strings[0].start()] if strings else ""
            self._separator = f'",{indent or " " * text[start - 1].isspace()}"'
        self._characters = [
            character.span()
            for string in strings
            for character in _CHARACTER.finditer(text, *string.span(1))
        ]
        self._value = "".join(json.loads(string[0]) for string in strings)
        self._quote = "" if strings else '"'
        self._end = strings[-1].end(1) if strings else start + 1

    def edit(self, edit: Edit) -> Edit:
        lines = _LINE.findall(edit.text)
        spelled = self._separator.join(
            json.dumps(line, ensure_ascii=self._ascii_only)[1:-1] for line in lines
        )
        if edit.end < len(self._characters):
            if edit.text.endswith("\n"):
                spelled += self._separator
            return Edit(self._characters[edit.start][0], self._characters[edit.end][0], spelled)
        # At the very end, a line end is followed by a separator only if more text comes.
        if not edit.start:
            start = self._characters[0][0] if self._characters else self._end
        else:
            start = self._characters[edit.start - 1][1]
            if spelled and self._value[edit.start - 1] == "\n":
                spelled = self._separator + spelled
        return Edit(start, self._end, self._quote + spelled + self._quote)
