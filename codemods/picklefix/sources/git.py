"""What git knows about a working tree. Nothing here changes the repository."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from picklefix.model.findings import UsageError

# Git sets these for hooks, and they would override the folder that a command is run in.
_HOOK_VARIABLES = frozenset({"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"})
_SUBMODULE_PATH = re.compile(r'(?m)^\s*path\s*=\s*"?(.+?)"?\s*$')
_SUBMODULE_LINK = re.compile(r"gitdir:.*\.git/(?:worktrees/[^/]+/)?modules/")
_IGNORES_CASE = re.compile(r"(?im)^\s*ignorecase\s*=\s*true")


class GitError(UsageError):
    """Git ran and refused."""


def git(folder: Path | str, *arguments: str, stdin: bytes = b"") -> bytes:
    """The output of a git command. Raises OSError if git is not installed."""
    import subprocess

    environment = {k: v for k, v in os.environ.items() if k not in _HOOK_VARIABLES}
    # A file monitor is a program that the repository names, and picklefix runs none of those.
    command = ["git", "-c", "core.fsmonitor=", *arguments]
    result = subprocess.run(command, cwd=folder, env=environment, input=stdin, capture_output=True)
    if result.returncode:
        reason = os.fsdecode(result.stderr).strip().partition("\n")[0]
        raise GitError(f"git: {reason.removeprefix('fatal: ')}")
    return result.stdout


class WorkingTree:
    """The folder that holds a `.git`. Without git, it knows what plain files tell."""

    def __init__(self, top: str, git_folder: str) -> None:
        self.top = top
        self._git_folder = git_folder
        # A linked worktree has an index of its own, and shares the rest with the main one.
        self._shared = os.path.join(git_folder, _text(git_folder, "commondir").strip())

    @cached_property
    def ignores_case(self) -> bool:
        if (value := self._config.get("core.ignorecase")) is None:
            return bool(_IGNORES_CASE.search(_text(self._shared, "config")))
        return value.lower() not in ("false", "no", "off", "0")

    def pattern_files(self) -> list[str]:
        """The ignore files that lie outside the tree, weakest first."""
        private = os.path.join(self._shared, "info", "exclude")
        if not os.path.exists(os.path.join(self._git_folder, "HEAD")):
            return [private]
        home = os.environ.get("HOME") or os.path.expanduser("~")  # git prefers HOME on Windows too
        configs = os.environ.get("XDG_CONFIG_HOME") or os.path.join(home, ".config")
        personal = self._config.get("core.excludesfile", os.path.join(configs, "git", "ignore"))
        return [home + personal[1:] if personal.startswith("~/") else personal, private]

    def tracks(self, path: str) -> bool:
        """Whether the index has this file, or a file in this folder."""
        return self._folded(path[len(os.path.join(self.top, "")) :]) in self._tracked

    @cached_property
    def _config(self) -> dict[str, str]:
        listing = self._ask("config", "-z", "--get-regexp", r"^core\.(excludesfile|ignorecase)$")
        return {key: value for key, _, value in (entry.partition("\n") for entry in listing)}

    @cached_property
    def _tracked(self) -> set[str]:
        tracked: set[str] = set()
        # Without an index here, git might answer for a repository further up.
        if os.path.exists(os.path.join(self._git_folder, "index")):
            for name in map(self._folded, self._ask("ls-files", "-z")):
                while name and name not in tracked:
                    tracked.add(name)
                    name = name.rpartition("/")[0]
        return tracked

    def _folded(self, name: str) -> str:
        name = name.replace(os.sep, "/")
        return name.lower() if self.ignores_case else name

    def _ask(self, *arguments: str) -> list[str]:
        try:
            return os.fsdecode(git(self.top, *arguments)).split("\0")[:-1]
        except (OSError, GitError):
            return []


def working_tree(top: str) -> WorkingTree:
    """Git is asked once, however many projects the tree holds, until its files change."""
    git_folder = os.path.join(top, ".git")
    if (link := _text(git_folder)).startswith("gitdir:"):
        git_folder = os.path.join(top, link.removeprefix("gitdir:").strip())
    stamps = []
    for name in ("index", "config"):
        with suppress(OSError):
            status = os.stat(os.path.join(git_folder, name))
            stamps.append((status.st_mtime_ns, status.st_ino, status.st_size))
    return _working_tree(top, git_folder, tuple(stamps))


@lru_cache(maxsize=64)
def _working_tree(top: str, git_folder: str, stamps: object) -> WorkingTree:
    return WorkingTree(top, git_folder)


def submodules(folder: str) -> set[str]:
    """The folders that the `.gitmodules` in `folder` names."""
    paths = _SUBMODULE_PATH.findall(_text(folder, ".gitmodules"))
    return {os.path.normpath(os.path.join(folder, path)) for path in paths}


def is_submodule(folder: str) -> bool:
    """By its own `.git`, which leads into the repository around it."""
    return bool(_SUBMODULE_LINK.match(_text(folder, ".git"))) and not is_linked_worktree(folder)


def is_linked_worktree(folder: str) -> bool:
    link = _text(folder, ".git")
    git_folder = os.path.join(folder, link.removeprefix("gitdir:").strip())
    return link.startswith("gitdir:") and os.path.exists(os.path.join(git_folder, "commondir"))


def _text(*parts: str) -> str:
    with suppress(OSError):
        if (path := Path(*parts)).is_file():
            return path.read_text("utf-8-sig", "surrogateescape")
    return ""
