"""A Jupyter notebook as one Python text."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

from picklefix.model.plans import Edit
from picklefix.sources.decoding import decode, encode_edits
from picklefix.sources.errors import SourceError
from picklefix.sources.lines import dominant_newline
from picklefix.sources.notebooks.json_spans import json_edits, source_lines
from picklefix.sources.notebooks.magics import mask, mask_all
from picklefix.sources.splices import splice

_CONFLICT = re.compile(r"^<{7} ", re.MULTILINE)


class Cell(NamedTuple):
    """A code cell's place in the text."""

    number: int  # from 1, among all cells
    start: int
    body: int  # below any cell magic; `end` if the cell is no Python
    end: int


class Notebook:
    """Each code cell's source, followed by one line end that the file does not hold."""

    def __init__(self, raw: bytes, terminator: str | None = None) -> None:
        self._raw = raw
        sources = list(_code_cells(_parse(raw)))
        if terminator is None:
            newline = dominant_newline("".join(source for _, source, _ in sources))
            terminator = "\r\n" if newline == "\r\n" else "\n"
        self._terminator = terminator
        self.cells: list[Cell] = []
        self._masks: list[tuple[int, int]] = []
        texts = []
        start = 0
        for number, source, is_python in sources:
            masked = (mask if is_python else mask_all)(source + terminator)
            end = start + len(masked.text)
            texts.append(masked.text)
            self.cells.append(Cell(number, start, start + masked.body, end))
            self._masks += ((start + first, start + last) for first, last in masked.spans)
            start = end
        self.text = "".join(texts)
        self.unmasked = "".join(source + terminator for _, source, _ in sources)

    def reloaded(self, raw: bytes) -> Notebook:
        return Notebook(raw, self._terminator)

    def cell_at(self, offset: int) -> Cell:
        return self.cells[bisect_right(self.cells, offset, key=lambda cell: cell.start) - 1]

    def file_line(self, offset: int) -> int:
        """The line of the JSON on which the character at `offset` of the text stands."""
        cell = self.cell_at(offset)
        strings = self._source_lines[cell.number - 1]
        return strings[bisect_right(strings, offset - cell.start, key=lambda s: s[0]) - 1][1]

    @cached_property
    def _source_lines(self) -> dict[int, list[tuple[int, int]]]:
        return source_lines(decode(self._raw, "utf-8"), {cell.number - 1 for cell in self.cells})

    def is_masked(self, start: int, end: int) -> bool:
        index = bisect_right(self._masks, start, key=lambda span: span[1])
        return index < len(self._masks) and self._masks[index][0] < end

    def placed(self, edits: Sequence[Edit]) -> list[Edit]:
        """Ordered `edits`, adjusted so that magics stay intact and cells stay apart."""
        placed: list[Edit] = []
        for cell, group in self._by_cell([self._below_cell_magics(edit) for edit in edits]):
            for edit in group:
                if edit.end > cell.end:
                    raise SourceError("the rewrite would reach from one cell into the next")
                if self.is_masked(edit.start, edit.end):
                    raise SourceError(f"the rewrite would change a magic in cell {cell.number}")
            if not self._edited_cell(cell, group).endswith(self._terminator):
                last = group.pop()
                tail = self.text[last.end : cell.end] + self._terminator
                group.append(Edit(last.start, cell.end, last.text + tail))
            placed += group
        return placed

    def encode_edits(self, placed: Sequence[Edit]) -> list[tuple[int, int, bytes]]:
        """The changes to the file's bytes that carry out edits of the text."""
        by_index = {
            cell.number - 1: self._source_edits(cell, group)
            for cell, group in self._by_cell(placed)
        }
        return encode_edits(self._raw, list(json_edits(decode(self._raw, "utf-8"), by_index)))

    def _by_cell(self, edits: Sequence[Edit]) -> Iterator[tuple[Cell, list[Edit]]]:
        for cell, group in groupby(edits, key=lambda edit: self.cell_at(edit.start)):
            yield cell, list(group)

    def _below_cell_magics(self, edit: Edit) -> Edit:
        if edit.start != edit.end:
            return edit
        offset = edit.start
        while offset < (cell := self.cell_at(offset)).body:
            offset = cell.body
        if cell.body == cell.end:
            raise SourceError("the rewrite has no Python cell to go into")
        return Edit(offset, offset, edit.text)

    def _edited_cell(self, cell: Cell, edits: Sequence[Edit]) -> str:
        changes = ((e.start - cell.start, e.end - cell.start, e.text) for e in edits)
        return splice(self.unmasked[cell.start : cell.end], changes)[0]

    def _source_edits(self, cell: Cell, edits: Sequence[Edit]) -> list[Edit]:
        """The same edits on the cell's source, which lacks the terminator."""
        old = self.unmasked[cell.start : cell.end].removesuffix(self._terminator)
        new = self._edited_cell(cell, edits).removesuffix(self._terminator)
        inner = []
        done = growth = 0
        for edit in edits:
            start, end = edit.start - cell.start, edit.end - cell.start
            if end >= len(old) or start + growth + len(edit.text) >= len(new):
                break
            inner.append(Edit(start, end, edit.text))
            done = end
            growth += len(edit.text) - (end - start)
        # Edits that reach the end of the source become a single one.
        while done < min(len(old), len(new) - growth) and old[done] == new[done + growth]:
            done += 1
        if old[done:] != new[done + growth :]:
            inner.append(Edit(done, len(old), new[done + growth :]))
        return inner


def _parse(raw: bytes) -> Any:
    text = decode(raw, "utf-8")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if conflict := _CONFLICT.search(text):
            line = text.count("\n", 0, conflict.start()) + 1
            raise SourceError(f"has a merge conflict marker on line {line}") from None
        raise SourceError(f"not a valid notebook: broken JSON on line {error.lineno}") from None
    except (RecursionError, ValueError):
        raise SourceError("not a valid notebook: its JSON is beyond Python's limits") from None


def _lookup(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _code_cells(notebook: Any) -> Iterator[tuple[int, str, bool]]:
    """The number and source of each code cell, and whether it is meant as Python."""
    cells = _lookup(notebook, "cells")
    if _lookup(notebook, "worksheets") is not None and cells is None:
        raise SourceError("a notebook in format 3; open and save it in Jupyter to upgrade it")
    if not isinstance(cells, list):
        raise SourceError("not a valid notebook: it has no list of cells")
    language = _lookup(notebook, "metadata", "kernelspec", "language")
    if not _names_python(language or _lookup(notebook, "metadata", "language_info", "name")):
        return
    for number, cell in enumerate(cells, 1):
        kind, source = _lookup(cell, "cell_type"), _lookup(cell, "source")
        if kind is not None and kind != "code":
            continue
        lines = source if isinstance(source, list) else [source]
        if kind is None or not all(isinstance(line, str) for line in lines):
            raise SourceError(f"not a valid notebook: cell {number} has no type or no source")
        language = _lookup(cell, "metadata", "vscode", "languageId")
        yield number, "".join(lines), _names_python(language)


def _names_python(language: object) -> bool:
    return not language or "python" in str(language).lower()
