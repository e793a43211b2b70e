"""A source file as text that can be edited without disturbing any other byte."""

from __future__ import annotations

import os
import stat
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from picklefix.model.findings import Location
from picklefix.model.plans import Edit
from picklefix.sources.decoding import decode_source, encode_edits
from picklefix.sources.errors import SourceError, cause
from picklefix.sources.lines import apparent_line_length, dominant_newline, line_starts
from picklefix.sources.splices import Region, compose, splice, trace_back

if TYPE_CHECKING:
    from picklefix.sources.notebooks.cells import Notebook

MAX_MODULE_BYTES = 10 * 2**20
MAX_NOTEBOOK_BYTES = 100 * 2**20  # most of a notebook is outputs, which are not analysed


class _Revision(NamedTuple):
    """What one call of `edited` changed."""

    in_text: list[Region]
    in_bytes: list[Region]


@dataclass(frozen=True, eq=False)
class Document:
    """Offsets count the characters of `text`, which in a notebook is all its code cells."""

    path: Path
    raw: bytes = field(repr=False)
    text: str = field(repr=False)
    _notebook: Notebook | None = field(default=None, repr=False)
    _history: tuple[_Revision, ...] = field(default=(), repr=False)
    _original_text: str | None = field(default=None, repr=False)

    @property
    def is_notebook(self) -> bool:
        return self._notebook is not None

    @cached_property
    def newline(self) -> str:
        return dominant_newline(self.text)

    @cached_property
    def line_length(self) -> int:
        """The limit that the author seems to keep to. Edits do not change it."""
        return apparent_line_length(self._original_text or self.text)

    @cached_property
    def _line_starts(self) -> list[int]:
        return line_starts(self.text)

    def position(self, offset: int) -> tuple[int, int, int | None]:
        """Line, column and cell, each from 1. In a notebook, lines count within the cell."""
        line = bisect_right(self._line_starts, offset)
        column = offset - self._line_starts[line - 1] + 1
        if not self._notebook or not self.text:
            return line, column, None
        cell = self._notebook.cell_at(offset)
        return line - bisect_right(self._line_starts, cell.start) + 1, column, cell.number

    def location(self, start: int, end: int) -> Location:
        line, column, cell = self.position(start)
        end_line, end_column, _ = self.position(end)
        file_line = self._notebook.file_line(start) if self._notebook and cell else None
        return Location(self.path, line, column, end_line, end_column, cell, file_line)

    def cell_sources(self) -> dict[int, str]:
        """The code cells of a notebook as the user wrote them, by number."""
        assert self._notebook
        text = self._notebook.unmasked
        return {cell.number: text[cell.start : cell.end] for cell in self._notebook.cells}

    def lines(self, start: int, end: int) -> str:
        """The whole lines that cover a range, as the user wrote them, less the last line end."""
        text = self._notebook.unmasked if self._notebook else self.text
        starts = self._line_starts
        first = bisect_right(starts, start) - 1
        following = bisect_right(starts, max(start, end - 1))
        stop = starts[following] if following < len(starts) else len(text)
        return text[starts[first] : stop].removesuffix("\n").removesuffix("\r")

    def cell_start(self, offset: int) -> int:
        """Where the code of the cell at `offset` begins: below `%%time`, if it starts with that."""
        if not self._notebook or not self.text:
            return 0
        cell = self._notebook.cell_at(offset)
        return cell.body if offset >= cell.body else cell.start

    def cells(self) -> list[str]:
        """The parts of `text` that are compiled one by one."""
        if not self._notebook:
            return [self.text]
        return [self.text[cell.start : cell.end] for cell in self._notebook.cells]

    def is_masked(self, start: int, end: int) -> bool:
        """Whether a range touches a magic or a cell that is no Python. It cannot be edited."""
        return self._notebook is not None and self._notebook.is_masked(start, end)

    def edited(self, edits: Sequence[Edit]) -> Document:
        """This document after `edits`, which must not overlap. All other bytes stay."""
        ordered = sorted(edits, key=lambda edit: (edit.start, edit.end))
        if self._notebook:
            ordered = self._notebook.placed(ordered)
        text, in_text = splice(self.text, ((e.start, e.end, e.text) for e in ordered))
        if self._notebook:
            raw, in_bytes = splice(self.raw, self._notebook.encode_edits(ordered))
            notebook = self._notebook.reloaded(raw)
            result = Document(self.path, raw, notebook.text, notebook)
            if notebook.text != text:
                raise SourceError("the rewrite would leave a cell that does not parse")
        else:
            raw, in_bytes = splice(self.raw, encode_edits(self.raw, ordered))
            result = Document(self.path, raw, decode_source(raw))
            if result.text != text:
                raise SourceError("the rewrite would change how the file is decoded")
        history = (*self._history, _Revision(in_text, in_bytes))
        return replace(result, _history=history, _original_text=self._original_text or self.text)

    def origin(self, offset: int) -> int | None:
        """The offset before all edits: None in inserted text, the old start in replaced text."""
        for revision in reversed(self._history):
            earlier = trace_back(revision.in_text, offset)
            if earlier is None:
                return None
            offset = earlier
        return offset

    def changed_bytes(self, ancestor: Document) -> list[Region]:
        """Where `raw` may differ from that of a document that this one was edited from."""
        steps = [revision.in_bytes for revision in self._history[len(ancestor._history) :]]
        return reduce(compose, steps) if steps else []


def read(path: Path) -> bytes:
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            os.listdir(path)  # a folder gets here when it could not be listed: this says why
        if not stat.S_ISREG(status.st_mode):
            raise SourceError("not a regular file")
        _check_size(path, status.st_size)
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError as error:
        raise SourceError(f"cannot be read: {cause(error)}") from None


def load(path: Path, raw: bytes) -> Document:
    _check_size(path, len(raw))
    if path.suffix != ".ipynb":
        return Document(path, raw, decode_source(raw))
    from picklefix.sources.notebooks.cells import Notebook

    notebook = Notebook(raw)
    return Document(path, raw, notebook.text, notebook)


def _check_size(path: Path, size: int) -> None:
    limit = MAX_NOTEBOOK_BYTES if path.suffix == ".ipynb" else MAX_MODULE_BYTES
    if size > limit:
        raise SourceError(f"too large: the limit is {limit // 2**20} MiB")
