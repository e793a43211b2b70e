"""Unified diffs that `git apply` and `patch -p1` turn into exactly the new bytes."""

from __future__ import annotations

import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path

from picklefix.model.findings import Rewrite
from picklefix.sources.alignment import differing_lines
from picklefix.sources.documents import Document
from picklefix.sources.splices import Region

_CONTEXT = 3
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")  # for both tools, a lone CR ends no line
_NEEDS_QUOTING = re.compile(rb'[\x00-\x1f\x7f"\\]')


def hunks(before: Document, after: Document) -> bytes:
    """The diff, without its file header, to a document that was edited from `before`."""
    old, new = _LINE.findall(before.raw), _LINE.findall(after.raw)
    groups: list[list[Region]] = []
    for region in _line_regions(old, new, after.changed_bytes(before)):
        for change in differing_lines(old, new, region):
            if not groups or change.old_start - groups[-1][-1].old_end > 2 * _CONTEXT:
                groups.append([change])
            elif change.old_start == (last := groups[-1][-1]).old_end:
                groups[-1][-1] = last._replace(old_end=change.old_end, new_end=change.new_end)
            else:
                groups[-1].append(change)
    return b"".join(line for group in groups for line in _hunk(old, new, group))


def render(rewrites: Iterable[Rewrite], base: Path) -> bytes:
    """One patch, to be applied in the folder `base`."""
    folder = os.path.realpath(base)
    parts = []
    for rewrite in rewrites:
        if rewrite.hunks:
            # Neither tool patches through a link.
            relative = os.path.relpath(os.path.realpath(rewrite.path), folder)
            name = os.fsencode(relative.replace(os.sep, "/"))
            # With a `diff --git` line, git would skip the file when run in a subfolder.
            parts.append(b"--- %s\n+++ %s\n" % (_label(b"a/" + name), _label(b"b/" + name)))
            parts.append(rewrite.hunks)
    return b"".join(parts)


def _label(name: bytes) -> bytes:
    if _NEEDS_QUOTING.search(name):
        return b'"%s"' % _NEEDS_QUOTING.sub(lambda match: b"\\%03o" % ord(match[0]), name)
    return name + b"\t" if b" " in name else name


def _line_regions(
    old: Sequence[bytes], new: Sequence[bytes], regions: Iterable[Region]
) -> list[Region]:
    """Regions of bytes, widened to regions of whole lines."""
    old_starts, new_starts = _line_starts(old), _line_starts(new)
    widened: list[Region] = []
    for region in regions:
        old_start = bisect_right(old_starts, region.old_start) - 1
        new_start = bisect_right(new_starts, region.new_start) - 1
        if _is_in(old_starts, region.old_end) and _is_in(new_starts, region.new_end):
            find = bisect_left  # both sides end with a whole line, so the next is untouched
        else:
            find = bisect_right
        old_end = min(find(old_starts, region.old_end), len(old))
        new_end = min(find(new_starts, region.new_end), len(new))
        if widened and (old_start < widened[-1].old_end or new_start < widened[-1].new_end):
            old_start, _, new_start, _ = widened.pop()
        widened.append(Region(old_start, old_end, new_start, new_end))
    return widened


def _line_starts(lines: Sequence[bytes]) -> list[int]:
    """The end of the file starts a line only after a line end."""
    return [0, *accumulate(len(line) for line in lines if line.endswith(b"\n"))]


def _is_in(ordered: Sequence[int], value: int) -> bool:
    return ordered[bisect_right(ordered, value) - 1] == value


def _hunk(old: Sequence[bytes], new: Sequence[bytes], changes: Sequence[Region]) -> Iterator[bytes]:
    first, last = changes[0], changes[-1]
    above, below = min(_CONTEXT, first.old_start), min(_CONTEXT, len(old) - last.old_end)
    yield b"@@ -%s +%s @@\n" % (
        _range(first.old_start - above, last.old_end + below),
        _range(first.new_start - above, last.new_end + below),
    )
    done = first.old_start - above
    for change in changes:
        yield from _marked(b" ", old[done : change.old_start])
        yield from _marked(b"-", old[change.old_start : change.old_end])
        yield from _marked(b"+", new[change.new_start : change.new_end])
        done = change.old_end
    yield from _marked(b" ", old[done : done + below])


def _range(start: int, end: int) -> bytes:
    if end - start == 1:
        return b"%d" % end
    return b"%d,%d" % (start + (end > start), end - start)


def _marked(mark: bytes, lines: Iterable[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield mark + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")
