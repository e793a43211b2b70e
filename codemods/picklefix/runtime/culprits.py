"""The result of a search, as data and as text."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

Kind = Literal[
    # In an object that does not pickle:
    "lambda",
    "local function",
    "local class",
    "name",
    "object",
    "structure",
    # In one that does not load:
    "load",
    # Seen by `trace` alone:
    "missing name",
    "weights only",
    "main guard",
    "worker name",
    "worker global",
    "keras",
]
_IN_AN_OBJECT = ("lambda", "local function", "local class", "name", "object", "structure")

_PATHS_SHOWN = 3
_PATH_WIDTH = 160
_TEXT_WIDTH = 100


@dataclass(frozen=True)
class Culprit:
    """One place in an object that stops it from being pickled or loaded."""

    path: str  # from the root, as one would type it; empty for the root itself
    kind: Kind
    description: str
    reason: str
    file: str | None = None
    line: int | None = None
    distribution: str | None = None  # the installed package that `file` belongs to
    # A (line, UTF-8 column) in a function's body, which tells lambdas on one line apart.
    _inside: tuple[int, int] | None = field(default=None, repr=False, compare=False)
    # Other (file, line) pairs that have a part in it, and at which a rule may find it.
    _also: tuple[tuple[str, int], ...] = field(default=(), repr=False, compare=False)
    # The (module, name) of a definition that only a search of the whole project could find.
    _wanted: tuple[str, str] | None = field(default=None, repr=False, compare=False)


if TYPE_CHECKING:
    _Culprits = tuple[Culprit, ...]
else:
    _Culprits = tuple  # Python 3.8 cannot subscript it


class Explanation(_Culprits):
    """A tuple of culprits that prints as a report. It is empty when the object pickles."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "\n".join(map(_paragraph, by_place(self))) or "No culprits: the object pickles."


def by_place(culprits: Iterable[Culprit]) -> list[list[Culprit]]:
    """Group the culprits that one source line makes."""
    groups: dict[object, list[Culprit]] = {}
    for culprit in culprits:
        place = (culprit.file, culprit.line) if culprit.file else culprit.description
        groups.setdefault(place, []).append(culprit)
    return list(groups.values())


def display_path(file: str) -> str:
    """The path from the working directory, for a file beneath it."""
    try:
        folder = os.path.join(os.getcwd(), "")
    except OSError:
        return file
    return file[len(folder) :] if file.startswith(folder) else file


def listed(places: Iterable[tuple[str, int]]) -> str:
    names = [f"{display_path(file)}:{line}" for file, line in places]
    more = len(names) - _PATHS_SHOWN
    return ", ".join(names[:_PATHS_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _paragraph(group: list[Culprit]) -> str:
    first = group[0]
    place = f"{display_path(first.file)}:{first.line}" if first.file else "(no source line)"
    heading = f"{place}: {', '.join(dict.fromkeys(c.description for c in group))}"
    if first.distribution:
        heading += f" (installed: {first.distribution})"
    paths = list(dict.fromkeys(c.path for c in group if c.path or c.kind in _IN_AN_OBJECT))
    lines = [f"at {_shortened(path) or 'the object itself'}" for path in paths[:_PATHS_SHOWN]]
    if len(paths) > _PATHS_SHOWN:
        lines.append(f"and {len(paths) - _PATHS_SHOWN} more")
    for reason in list(dict.fromkeys(culprit.reason for culprit in group))[:_PATHS_SHOWN]:
        lines += textwrap.wrap(
            reason, _TEXT_WIDTH - 4, break_long_words=False, break_on_hyphens=False
        )
    return "\n    ".join([heading, *lines])


def _shortened(path: str) -> str:
    half = _PATH_WIDTH // 2
    return path if len(path) <= _PATH_WIDTH else f"{path[:half]} ... {path[-half:]}"
