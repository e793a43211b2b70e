"""The patterns of the settings: gitignore lines for `exclude`, globs for `per-file-ignores`."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from picklefix.sources.ignores import Ignores

_ALTERNATIVES = re.compile(r"\{([^{}]*)\}|\*\*/")


def excluder(root: Path, patterns: Sequence[str]) -> Callable[[Path], bool]:
    """A test of whether gitignore `patterns`, relative to `root`, cover a file."""
    top = os.path.abspath(root)
    inside = os.path.join(top, "")
    # Shells complete paths as `./build`, which git would match against nothing.
    lines = (line[1:] if line.startswith("./") else line for line in patterns)
    ignores = Ignores(ignore_case=os.name == "nt").extended(top, lines)

    @cache
    def covers(path: str, is_folder: bool) -> bool:
        if path == top or not path.startswith(inside):
            return False
        parent, name = os.path.split(path)
        return covers(parent, True) or ignores.match(path, name, is_folder=is_folder)

    return lambda path: covers(os.path.abspath(path), os.path.isdir(path))


def as_gitignore(typed: str, folder: Path) -> str:
    """A pattern as people type it in a shell whose working folder is `folder`."""
    pattern = typed.replace(os.sep, "/")
    inside = os.path.join(folder, "").replace(os.sep, "/")
    is_absolute = os.path.normcase(pattern).startswith(os.path.normcase(inside))
    return pattern[len(inside) - 1 :] if is_absolute else pattern


def glob_covers(glob: str, path: Path, root: Path) -> bool:
    """As in ruff: a glob is for the file's name or its path from `root`, and `!` inverts it.

    A folder's path covers the files in it.
    """
    relative = path.relative_to(root) if path.is_relative_to(root) else path
    names = [path.name, relative.as_posix(), *(up.as_posix() for up in relative.parents[:-1])]
    plain = _spelled_out(glob.removeprefix("!").removeprefix("./").strip("/"))
    return any(fnmatch(name, one) for name in names for one in plain) != glob.startswith("!")


@cache
def _spelled_out(glob: str) -> list[str]:
    """Globs without `{a,b}` and `**/`, which `fnmatch` lacks. Its `*` crosses slashes."""
    if not (found := _ALTERNATIVES.search(glob)):
        return [glob]
    choices = ["", "*/"] if found[1] is None else found[1].split(",")
    before, after = glob[: found.start()], glob[found.end() :]
    return [plain for choice in choices for plain in _spelled_out(before + choice + after)]
