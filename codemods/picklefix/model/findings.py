"""What a run reports. Plain, frozen data that every driver shares."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from picklefix.model.plans import Change

Evidence = Literal["certain", "likely", "possible"]
STRONGEST_FIRST: tuple[Evidence, ...] = ("certain", "likely", "possible")
FEWER_JOBS = "try fewer processes, as with `--jobs 1`"  # the advice when memory runs out


@dataclass(frozen=True)
class Location:
    """A range of source. Lines and columns count from 1, in characters; the end is exclusive."""

    path: Path
    line: int
    column: int
    end_line: int
    end_column: int
    cell: int | None = None  # in a notebook, from 1; lines then count within the cell
    file_line: int | None = field(default=None, compare=False)  # in a notebook: that of its JSON


@dataclass(frozen=True)
class Step:
    """A remark on a place. In a trail, one move of a value on its way to being saved."""

    location: Location
    message: str


@dataclass(frozen=True)
class Fix:
    description: str
    risk: str = ""  # what the fix would change; empty when it is safe
    _plan: tuple[Change, ...] = field(default=(), repr=False, compare=False)
    _copies_share: bool = field(default=False, repr=False, compare=False)  # what it captures

    @property
    def safe(self) -> bool:
        return not self.risk


@dataclass(frozen=True)
class Finding:
    rule: str
    location: Location
    message: str
    evidence: Evidence
    trail: tuple[Step, ...]
    excerpt: str  # the whole source lines that `location` covers
    fix: Fix | None = None
    advice: str = ""  # without a fix: why there is none, and what to do by hand
    holder: str | None = None  # the dotted name of the class whose instances keep the culprit
    # The culprit and the place where it is saved, free of paths and line numbers.
    _fingerprint: str = field(default="", repr=False, compare=False)
    _offset: int = field(default=0, repr=False, compare=False)
    # The importable classes that hold it, at any depth, the nearest first.
    _holders: tuple[str, ...] = field(default=(), repr=False, compare=False)


@dataclass(frozen=True)
class Unshown:
    """A culprit that is not reported, and still keeps its holders from being called clear."""

    holders: tuple[str, ...]
    hidden: bool  # for its weak evidence; else it is suppressed


@dataclass(frozen=True)
class FileError:
    """A file that could not be handled and was left as it is."""

    path: Path
    message: str


@dataclass(frozen=True)
class Rewrite:
    path: Path
    before: bytes = field(repr=False)
    after: bytes = field(repr=False)
    hunks: bytes = field(repr=False)  # a unified diff without its two header lines
    created_for: Path | None = None  # for a new file: the one whose fix needs it


@dataclass(frozen=True)
class Report:
    findings: tuple[Finding, ...] = ()  # after a rewrite: what is left, located in the new text
    fixed: tuple[Finding, ...] = ()  # located in the old text
    rewrites: tuple[Rewrite, ...] = ()
    errors: tuple[FileError, ...] = ()
    hidden: int = 0  # findings with weaker evidence than was asked for
    files: int = 0
    patch: bytes = field(default=b"", repr=False)  # `fix_paths`: the rewrites, for `git apply`
    unfinished: int = 0  # of the hidden: those whose search was cut off
    warnings: tuple[Step, ...] = ()  # what looks like a slip of the user's, and stops nothing
    _unshown: tuple[Unshown, ...] = field(default=(), repr=False, compare=False)
    _has_every_rule: bool = field(default=True, repr=False, compare=False)


@dataclass(frozen=True)
class Sighting:
    """A culprit that was seen at run time."""

    path: Path
    line: int  # of the `lambda`, `def`, `class` or first decorator; else of the attribute's store
    # For a function, a (line, UTF-8 column) inside its body: tells lambdas on one line apart.
    inside: tuple[int, int] | None = None
    rules: tuple[str, ...] = (  # those that may cure it
        *("UnpicklableAttribute", "UnpicklableLambda"),
        *("UnpicklableLocalClass", "UnpicklableLocalFunction"),
    )


class UsageError(ValueError):
    """A path, option or setting that cannot be used. The message is written for the user."""
