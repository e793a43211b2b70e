"""What is kept between the runs of one process: each project's files and its analysis."""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from picklefix.analysis.lazy.index import word_table
from picklefix.analysis.project.files import searchable_texts
from picklefix.engine.session import Session
from picklefix.model.settings import Settings
from picklefix.sources import discovery, documents
from picklefix.sources.errors import SourceError

# A host such as Fixit asks about every file in turn. Listing the project each time is quadratic.
_SECONDS_FRESH = 2.0


@dataclass
class ProjectState:
    root: Path
    settings: Settings
    screen: bool
    contents: dict[str, bytes] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    _stamps: dict[str, tuple[int, int] | None] = field(default_factory=dict)
    _listed_at: float = -_SECONDS_FRESH
    _session: Session | None = None

    def refresh(self, named: Collection[Path], overlay: Mapping[Path, bytes]) -> None:
        paths = [str(path) for path in named]
        if time.monotonic() - self._listed_at >= _SECONDS_FRESH or not all(
            p in self.contents for p in paths
        ):
            paths = list({*paths, *map(str, discovery.project_files(self.root, named))})
            self._listed_at = time.monotonic()
            if self.contents.keys() != set(paths) - self.unreadable.keys():
                self.contents, self._stamps, self._session = {}, {}, None
        given = {str(path): raw for path, raw in overlay.items() if path.is_relative_to(self.root)}
        for path in paths:
            if path not in given:
                self._read(path)
        self.contents.update(given)
        self._stamps.update(dict.fromkeys(given))

    def _read(self, path: str) -> None:
        try:
            status = os.stat(path)
            stamp: tuple[int, int] | None = status.st_mtime_ns, status.st_size
        except OSError:
            stamp = None
        if stamp is None or self._stamps.get(path) != stamp:
            self._stamps[path] = stamp
            try:
                self.contents[path] = documents.read(Path(path))
                self.unreadable.pop(path, None)
            except SourceError as error:
                self.unreadable[path] = str(error)

    def session(self, *, indexed: bool) -> Session:
        """`indexed`: many files are to be checked, so a table of all words pays."""
        if not self._session:
            tables = [word_table(searchable_texts(self.contents))] if indexed else []
            self._session = Session(
                self.root, self.contents, self.settings, screen=self.screen, tables=tables
            )
        return self._session


class Workspace:
    """`screen=False` parses every file whole. That is slow, and must give the same results."""

    def __init__(self, *, screen: bool = True) -> None:
        self._screen = screen
        self._projects: dict[tuple[Path, Settings], ProjectState] = {}

    def project(self, root: Path, settings: Settings) -> ProjectState:
        return self._projects.setdefault(
            (root, settings), ProjectState(root, settings, self._screen)
        )
