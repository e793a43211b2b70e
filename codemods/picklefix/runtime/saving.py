"""A failure to pickle is searched twice: at once with care, and in full if it ends the program."""

from __future__ import annotations

import contextlib
import pickle
import sys
import types
from collections.abc import Iterator, Sequence
from typing import Any

from . import notes, search
from .culprits import Culprit
from .diagnosis import blame_structure, locate
from .passive import Passive
from .protocol import Protocol


class Inquiry:
    """The search of one object. It never holds the exception, which holds it."""

    def __init__(self, obj: object, protocol: object, pickler: object) -> None:
        self._obj = obj
        self._version = protocol if isinstance(protocol, int) else None
        self._pickler = pickler
        # Queues and locks pickle only for a process that is being started.
        contexts = filter(None, (sys.modules.get(f"{name}.context") for name in notes.POOLS))
        self._spawning = [(context, context.get_spawning_popen()) for context in contexts]
        self._certain: list[Culprit] = []
        self.culprits: list[Culprit] = []
        self.is_partial = True

    def look(self, error: Exception, *, quick: bool) -> None:
        """Search without running the program's code."""
        protocol = Passive(self._version, self._pickler, error)
        with self._as_it_was():
            hits = search.search(self._obj, protocol, quick=quick)
        was_cut = any(isinstance(hit.error, search.SearchLimitError) for hit in hits)
        hits = list(filter(protocol.believes, hits))
        self.is_partial = was_cut or protocol.has_guessed
        self._certain = locate(hit for hit in hits if not protocol.is_guess(hit))
        self._settle(error, self._certain + locate(filter(protocol.is_guess, hits)))

    def complete(self, error: Exception, frames: Sequence[types.FrameType]) -> None:
        """Search as pickle would. On its way up, the exception may have caused some tidying."""
        with self._as_it_was():
            hits = search.search(self._obj, Protocol(self._version, self._pickler))
        found = locate(hits, frames)
        paths = {culprit.path for culprit in found}
        found += [culprit for culprit in self._certain if culprit.path not in paths]
        self.is_partial = False
        self._settle(error, found or self.culprits)

    def _settle(self, error: Exception, culprits: list[Culprit]) -> None:
        # A full disk or a wrong argument is not the object's fault.
        is_whole = isinstance(error, (RecursionError, pickle.PicklingError)) and not self.is_partial
        self.culprits = culprits or ([blame_structure(error)] if is_whole else [])

    @contextlib.contextmanager
    def _as_it_was(self) -> Iterator[None]:
        def swap(states: list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
            before = [(context, context.get_spawning_popen()) for context, _ in states]
            for context, popen in states:
                context.set_spawning_popen(popen)
            return before

        now = swap(self._spawning)
        try:
            yield
        finally:
            swap(now)
