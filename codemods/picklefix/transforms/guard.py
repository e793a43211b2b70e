"""Indents blocks under a main guard. It only inserts, so every other byte stays."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from picklefix.model.plans import Edit, Span
from picklefix.sources.documents import Document
from picklefix.sources.tokens import next_token
from picklefix.transforms.layout import Layout

_CELL_MARKER = re.compile(r"# ?%%|# In\[")  # editors look for these at the margin


def guarded(document: Document, edits: Sequence[Edit], blocks: Sequence[Span]) -> Document:
    """After `edits`, which may lie inside the blocks."""
    edited = document.edited(edits)
    layout = Layout(edited, edited.line_length)
    moved = (Span(_moved(start, edits), _moved(end, edits)) for start, end in blocks)
    return edited.edited([edit for span in moved for edit in _indented(layout, span)])


def _moved(offset: int, edits: Sequence[Edit]) -> int:
    """An edit that takes over a block's last line may end after the block, in its comment."""
    before = (edit for edit in edits if edit.start < offset or edit.end == offset)
    shifts = [(len(edit.text) - (edit.end - edit.start), edit.end) for edit in before]
    return max([offset, *(end for _, end in shifts)]) + sum(shift for shift, _ in shifts)


def _indented(layout: Layout, span: Span) -> Iterator[Edit]:
    start, end = layout.block(span)
    quote = layout.quote
    yield layout.edit(start, start, f"if __name__ == {quote}__main__{quote}:\n")
    strings = list(_long_strings(layout.text, start, end))
    while start < end:
        line = layout.line(start)
        is_text = any(string.start < start < string.end for string in strings)
        if line.strip() and not is_text and not _CELL_MARKER.match(line):
            margin = start + len(line) - len(line.lstrip("\f"))
            yield Edit(margin, margin, layout.indent)
        start = layout.next_line(start)


def _long_strings(text: str, start: int, end: int) -> Iterator[Span]:
    while (token := next_token(text, start)).start < end:
        if token.kind == "string" and "\n" in token.text:
            yield Span(token.start, token.end)
        start = token.end
