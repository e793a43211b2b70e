"""Unified diffs that `git apply` and `patch -p1` turn into exactly the new bytes."""

from __future__ import annotations

import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from difflib import Match, SequenceMatcher
from itertools import accumulate
from pathlib import Path

from picklefix.model.findings import Rewrite, UsageError
from picklefix.sources.documents import Document
from picklefix.sources.splices import Region

_LINE = re.compile(rb"[^\n]*\n|[^\n]+")  # for both tools, a lone CR ends no line
_NEEDS_QUOTING = re.compile(rb'[\x00-\x1f\x7f"\\]')


class _RegionMatcher(SequenceMatcher[bytes]):
    """Compares only the edited regions: on a whole file, difflib can take quadratic time."""

    def __init__(self, before: Document, after: Document) -> None:
        self.old, self.new = _LINE.findall(before.raw), _LINE.findall(after.raw)
        self._regions = _line_regions(self.old, self.new, after.changed_bytes(before))
        super().__init__(None, (), ())

    def get_matching_blocks(self) -> list[Match]:
        blocks = [Match(0, 0, 0)]

        def add(i: int, j: int, size: int) -> None:
            last = blocks[-1]
            if (last.a + last.size, last.b + last.size) == (i, j):
                blocks[-1] = last._replace(size=last.size + size)
            elif size:
                blocks.append(Match(i, j, size))

        old_done = new_done = 0
        for old_start, old_end, new_start, new_end in self._regions:
            add(old_done, new_done, old_start - old_done)
            inner = SequenceMatcher(None, self.old[old_start:old_end], self.new[new_start:new_end])
            for i, j, size in inner.get_matching_blocks():
                add(old_start + i, new_start + j, size)
            old_done, new_done = old_end, new_end
        add(old_done, new_done, len(self.old) - old_done)
        return [*blocks, Match(len(self.old), len(self.new), 0)]


def hunks(before: Document, after: Document) -> bytes:
    """The diff, without its file header, to a document that was edited from `before`."""
    matcher = _RegionMatcher(before, after)
    lines = []
    for group in matcher.get_grouped_opcodes():
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        lines.append(b"@@ -%s +%s @@\n" % (_range(old_start, old_end), _range(new_start, new_end)))
        for tag, i1, i2, j1, j2 in group:
            lines += _marked(b" " if tag == "equal" else b"-", matcher.old[i1:i2])
            if tag != "equal":
                lines += _marked(b"+", matcher.new[j1:j2])
    return b"".join(lines)


def whole_hunk(raw: bytes) -> bytes:
    """The same for a new file."""
    lines = _LINE.findall(raw)
    return b"@@ -0,0 +%s @@\n" % _range(0, len(lines)) + b"".join(_marked(b"+", lines))


def render(rewrites: Iterable[Rewrite], base: Path) -> bytes:
    """One patch, to be applied in the folder `base`."""
    folder = os.path.realpath(base)
    parts = []
    for rewrite in rewrites:
        if rewrite.hunks:
            # Neither tool patches through a link.
            relative = _relative(os.path.realpath(rewrite.path), folder)
            name = os.fsencode(relative.replace(os.sep, "/"))
            # With a `diff --git` line, git would skip the file when run in a subfolder.
            old = b"/dev/null" if rewrite.created_for else _label(b"a/" + name)
            parts.append(b"--- %s\n+++ %s\n" % (old, _label(b"b/" + name)))
            parts.append(rewrite.hunks)
    return b"".join(parts)


def _relative(path: str, folder: str) -> str:
    try:
        return os.path.relpath(path, folder)
    except ValueError:
        raise UsageError(
            f"{path} is on another drive than the working folder, from which a patch's paths count;"
            " run picklefix in the project's folder"
        ) from None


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


def _range(start: int, end: int) -> bytes:
    if end - start == 1:
        return b"%d" % end
    return b"%d,%d" % (start + (end > start), end - start)


def _marked(mark: bytes, lines: Iterable[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield mark + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")
