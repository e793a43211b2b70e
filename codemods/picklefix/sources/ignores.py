"""Gitignore patterns, applied as git does: to one folder entry at a time, last match first.

pathspec only translates each pattern. Its own matching lets `!src` bring back all that is in `src`.
"""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from picklefix.sources.git import WorkingTree, working_tree


class _Pattern(NamedTuple):
    regex: re.Pattern[str]
    ignores: bool  # False for a `!` line
    folders_only: bool
    by_name: bool  # it has no slash, and so applies to the bare name at any depth


@dataclass(frozen=True)
class Ignores:
    """The patterns in force in one folder. Paths are absolute strings."""

    ignore_case: bool = False
    tree: WorkingTree | None = None
    _layers: tuple[tuple[str, list[_Pattern]], ...] = ()  # innermost first
    _in_ignored_folder: bool = False

    @classmethod
    def of_repository(cls, top: str) -> Ignores:
        """The patterns that hold before any `.gitignore` is read."""
        tree = working_tree(top)
        ignores = cls(tree.ignores_case, tree)
        for name in tree.pattern_files():
            ignores = ignores.with_file(top, name)
        return ignores

    def extended(self, folder: str, lines: Iterable[str]) -> Ignores:
        """These patterns, overridden by `lines`, which are relative to `folder`."""
        patterns = [pattern for line in lines if (pattern := _compile(line, self.ignore_case))]
        return replace(self, _layers=((os.path.join(folder, ""), patterns[::-1]), *self._layers))

    def with_file(self, folder: str, name: str) -> Ignores:
        with suppress(OSError):
            if (path := Path(folder, name)).is_file():
                text = path.read_text("utf-8-sig", "surrogateescape")
                return self.extended(folder, text.split("\n"))
        return self

    def skips_file(self, path: str, name: str) -> bool:
        """No pattern hides a file that git tracks."""
        ignored = self._in_ignored_folder or self.match(path, name, is_folder=False)
        return ignored and not (self.tree and self.tree.tracks(path))

    def entering(self, path: str, name: str) -> Ignores | None:
        """What holds in a subfolder; None if all of it is ignored."""
        if not (self._in_ignored_folder or self.match(path, name, is_folder=True)):
            return self
        has_tracked_files = self.tree and self.tree.tracks(path)
        return replace(self, _in_ignored_folder=True) if has_tracked_files else None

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
def _compile(line: str, ignore_case: bool) -> _Pattern | None:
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
            regex = re.compile(regex.pattern, re.IGNORECASE) if ignore_case else regex
            return _Pattern(regex, not line.startswith("!"), line.endswith("/"), "/" not in body)
    return None
