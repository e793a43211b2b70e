"""Keeps a formatted file formatted, by giving the edited lines to `ruff format`.

Ruff writes what Black does, but for rare cases. So a file counts as formatted if Ruff would change
next to nothing in it, and only those of its changes are taken that touch the edits.
"""

from __future__ import annotations

import ast
import re
import subprocess
from collections import Counter
from difflib import SequenceMatcher
from functools import cache
from importlib import import_module
from itertools import accumulate
from typing import NamedTuple

from picklefix.model.plans import Edit
from picklefix.sources.documents import Document
from picklefix.transforms.layout import Layout

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_MOST_UNFORMATTED = 0.02  # of the lines: other versions and settings differ in a few places
_LIMITS = (88, 100, 120, 119, 99, 79)  # a short file suits several, so the commonest come first
_PATIENCE = 30  # seconds


class _Hunk(NamedTuple):
    old: range
    new: range


def formatted(before: Document, after: Document, line_length: int | None) -> Document:
    """`after`, with its edits in the formatter's style if `before` is."""
    if before.is_notebook or before.newline == "\r":
        return after
    old, new = _LINE.findall(before.text), _LINE.findall(after.text)
    tried: dict[int, list[str]] = {}
    for length in _lengths(before, line_length):
        if (original := _ruff(before, length)) is None:
            return after
        tried[length] = original
        if original == old:
            break
    length = min(tried, key=lambda each: _changed(old, tried[each]))
    if _changed(old, tried[length]) > _MOST_UNFORMATTED * len(old):
        return after
    edits, objections = _hunks(old, new), _hunks(old, tried[length])
    # Where the author overruled the formatter, the author's layout stays.
    disputed = [e.new for e in edits if any(_touch(e.old, hunk.old) for hunk in objections)]
    tidy = _ruff(after, length) or new
    starts = [0, *accumulate(map(len, new))]
    changes = [
        Edit(starts[hunk.old.start], starts[hunk.old.stop], "".join(tidy[n] for n in hunk.new))
        for hunk in _hunks(new, tidy)
        if not objections
        or (
            any(_touch(hunk.old, edit.new) for edit in edits)
            and not any(_touch(hunk.old, lines) for lines in disputed)
        )
    ]
    result = after.edited(changes) if changes else after
    return result if result is after or _means_the_same(after, result) else after


def _changed(old: list[str], new: list[str]) -> int:
    return max((Counter(old) - Counter(new)).total(), len(new) - len(old))


def _lengths(document: Document, configured: int | None) -> list[int]:
    return [configured] if configured else [n for n in _LIMITS if n >= document.line_length - 1]


def _ruff(document: Document, line_length: int) -> list[str] | None:
    """None if it cannot be run, or refuses the file. The edits are then left as they are."""
    indent = Layout(document, line_length).indent
    settings = [
        "format.quote-style = 'preserve'",
        "format.indent-style = 'tab'" if "\t" in indent else f"indent-width = {len(indent)}",
    ]
    # Only a file on disk has a project, whose settings Ruff then finds by itself.
    place = [f"--stdin-filename={document.path}"] if document.path.is_file() else ["--isolated"]
    options = ["--no-cache", "--no-force-exclude", f"--line-length={line_length}", *place]
    try:
        command = [_executable(), "format", *options, *(f"--config={s}" for s in settings), "-"]
        code = document.text.encode()
        done = subprocess.run(
            command, input=code, capture_output=True, timeout=_PATIENCE, check=True
        )
        return _LINE.findall(done.stdout.decode())
    except (ImportError, OSError, ValueError, subprocess.SubprocessError):
        return None


@cache
def _executable() -> str:
    # Every release has it there; only the later ones export it.
    return str(import_module("ruff.__main__").find_ruff_bin())


def _hunks(old: list[str], new: list[str]) -> list[_Hunk]:
    steps = SequenceMatcher(None, old, new).get_opcodes() if old != new else []
    return [_Hunk(range(a, b), range(c, d)) for tag, a, b, c, d in steps if tag != "equal"]


def _touch(one: range, other: range) -> bool:
    return one.start <= other.stop and other.start <= one.stop


def _means_the_same(one: Document, other: Document) -> bool:
    """Half of a change may not parse, and a formatter also edits docstrings."""
    try:
        return ast.dump(ast.parse(one.text)) == ast.dump(ast.parse(other.text))
    except (SyntaxError, ValueError, RecursionError):
        return False
