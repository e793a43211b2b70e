"""A project as it was at a git revision. Nothing here changes the repository."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from picklefix.model.findings import UsageError
from picklefix.sources.git import GitError, git

# Sources, and the files that settings, requirements and project roots are read from.
_SUFFIXES = frozenset({".py", ".ipynb", ".toml", ".cfg", ".lock", ""})
# No .gitignore: every file of a revision is tracked.
_NAMES = frozenset({"Pipfile"})
_REQUIREMENT_SUFFIXES = frozenset({".txt", ".in", ".yml", ".yaml"})
_REQUIREMENT_WORDS = ("requirements", "constraints", "environment")


@dataclass(frozen=True)
class Revision:
    repository: Path
    commit: str

    def export(self, destination: Path) -> None:
        """Write the files that the analysis reads. `git archive` would obey `export-ignore`."""
        (destination / ".git").mkdir(parents=True)  # marks the outermost project root
        blobs: list[tuple[bytes, PurePosixPath]] = []
        for entry in _git(self.repository, "ls-tree", "-rz", self.commit).split(b"\0")[:-1]:
            details, _, name = entry.partition(b"\t")
            mode, kind, identifier = details.split()
            path = PurePosixPath(os.fsdecode(name))
            if path.is_absolute() or ".." in path.parts:  # git stores these, but never checks out
                continue
            if kind == b"commit":
                self._export_submodule(path, identifier.decode(), destination)
            elif mode.startswith(b"100") and _is_read_by_analysis(path):  # not a link
                blobs.append((identifier, path))

        request = b"".join(identifier + b"\n" for identifier, _ in blobs)
        contents = _git(self.repository, "cat-file", "--batch=%(objectsize)", stdin=request)
        position = 0
        for _, path in blobs:
            start = contents.index(b"\n", position) + 1
            size = contents[position : start - 1]
            if not size.isdigit():
                raise UsageError(f"this clone lacks the content of {path} at {self.commit[:12]}")
            end = start + int(size)
            (destination / path).parent.mkdir(parents=True, exist_ok=True)
            (destination / path).write_bytes(contents[start:end])
            position = end + 1

    def changes(self) -> dict[Path, Path | None]:
        """Each file of the revision that differs in the working tree: its path now, if any."""
        listing = _git(self.repository, "diff", "--name-status", "-z", "-M", self.commit, "--")
        fields = map(os.fsdecode, listing.split(b"\0")[:-1])
        changes: dict[Path, Path | None] = {}
        for status in fields:
            old = self.repository / next(fields)
            if status.startswith("R"):
                changes[old] = self.repository / next(fields)
            elif status != "A":
                changes[old] = old if old.is_file() else None
        return changes

    def _export_submodule(self, path: PurePosixPath, commit: str, destination: Path) -> None:
        folder = self.repository / path
        if (folder / ".git").exists() and _resolve(folder, commit):
            Revision(folder, commit).export(destination / path)


def find_repository(path: Path) -> Path:
    """The top folder of the working tree that holds `path`, which need not exist."""
    folder = next(candidate for candidate in (path, *path.parents) if candidate.is_dir())
    try:
        # A relative answer keeps the caller's spelling of a path that goes through a link.
        way_up = _git(folder, "rev-parse", "--show-cdup")
    except GitError as error:
        raise UsageError(f"--since needs a git repository at {folder} ({error})") from None
    return Path(os.path.normpath(folder / os.fsdecode(way_up.strip())))


def find_revision(repository: Path, reference: str) -> Revision:
    """As for `git diff`, `main...` is the commit at which HEAD branched off `main`."""
    if "..." not in reference:
        return Revision(repository, _commit(repository, reference))
    ends = [_commit(repository, end or "HEAD") for end in reference.split("...", 1)]
    try:
        return Revision(repository, _git(repository, "merge-base", *ends).decode().strip())
    except GitError:
        _require_whole_history(repository, f"the merge base of {reference!r}")
        raise UsageError(f"the two sides of {reference!r} have no commit in common") from None


def _commit(repository: Path, reference: str) -> str:
    if commit := _resolve(repository, reference):
        return commit
    if reference.endswith(("..", "..HEAD")):
        raise UsageError(f"{reference!r} is a range; three dots stand for the merge base")
    _require_whole_history(repository, f"revision {reference!r}")
    raise UsageError(f"unknown git revision {reference!r} in {repository}")


def _require_whole_history(repository: Path, missing: str) -> None:
    if _git(repository, "rev-parse", "--is-shallow-repository").strip() == b"true":
        raise UsageError(
            f"{missing} is not in this shallow clone; fetch it, or the whole history "
            "(`git fetch --unshallow`, or `fetch-depth: 0` for actions/checkout)"
        )


def _resolve(repository: Path, reference: str) -> str | None:
    verify = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{reference}^{{commit}}")
    try:
        return _git(repository, *verify).decode().strip()
    except GitError:
        return None


def _is_read_by_analysis(path: PurePosixPath) -> bool:
    if path.suffix in _REQUIREMENT_SUFFIXES:
        return any(word in str(path).lower() for word in _REQUIREMENT_WORDS)
    return path.suffix in _SUFFIXES or path.name in _NAMES


def _git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    try:
        return git(folder, *arguments, stdin=stdin)
    except OSError as error:
        raise UsageError(f"--since needs git, which could not be run: {error.strerror}") from None
