"""Gitignore patterns, applied as git does: to one folder entry at a time, last match first.

pathspec only translates each pattern. Its own matching lets `!src` bring back all that is in `src`.
"""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple


class _Pattern(NamedTuple):
    regex: re.Pattern[str]
    ignores: bool  # False for a `!` line
    folders_only: bool
    by_name: bool  # it has no slash, and so applies to the bare name at any depth


class Ignores:
    """The patterns in force in one folder. Paths are absolute strings."""

    def __init__(self, layers: tuple[tuple[str, list[_Pattern]], ...] = ()) -> None:
        self._layers = layers  # innermost first

    def extended(self, folder: str, lines: Iterable[str]) -> Ignores:
        """These patterns, overridden by `lines`, which are relative to `folder`."""
        patterns = [pattern for line in lines if (pattern := _compile(line))]
        return Ignores(((os.path.join(folder, ""), patterns[::-1]), *self._layers))

    def with_file(self, folder: str, name: str) -> Ignores:
        with suppress(OSError):
            if (path := Path(folder, name)).is_file():
                text = path.read_text("utf-8-sig", "surrogateescape")
                return self.extended(folder, text.split("\n"))
        return self

    def match(self, path: str, name: str, *, is_folder: bool) -> bool:
        """Whether the entry itself is ignored. Its parents are the caller's business."""
        for folder, patterns in self._layers:
            relative = path.removeprefix(folder).replace(os.sep, "/")
            for regex, ignores, folders_only, by_name in patterns:
                if is_folder or not folders_only:
                    match = regex.match(name if by_name else relative)
                    # pathspec's only group marks a match of some parent folder, not of the entry.
                    if match and match.lastgroup is None:
                        return ignores
        return False


@lru_cache(maxsize=4096)
def _compile(line: str) -> _Pattern | None:
    if not line.endswith("\\ "):
        line = line.rstrip(" ")
    body = line.removeprefix("!").removesuffix("/")
    if not body or line.startswith("#"):
        return None
    from pathspec import GitIgnoreSpec

    # As in git, a malformed pattern matches nothing.
    with suppress(ValueError, re.error), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # `re` frowns on some valid patterns, such as `[[]`
        (compiled,) = GitIgnoreSpec.from_lines(["/" + body.removeprefix("/")]).patterns
        if regex := getattr(compiled, "regex", None):
            return _Pattern(regex, not line.startswith("!"), line.endswith("/"), "/" not in body)
    return None
