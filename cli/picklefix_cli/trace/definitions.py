"""Find in the project what a pickle or a model names, and the failing process never imported."""

from __future__ import annotations

import functools
import linecache
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from picklefix.runtime import Culprit
from picklefix.runtime.culprits import listed
from picklefix.runtime.definitions import Place, definitions_named
from picklefix.sources.discovery import discover
from picklefix_cli.trace.failures import Failure

# A script, or no module at all: Keras may record a function as a builtin.
_ANY_FILE = ("__main__", "__mp_main__", "builtins", "None")
_SAVES = re.compile(r"\b(?:dumps?|save\w*|to_pickle|export|\w*Checkpoint)\(")


def located(failures: Sequence[Failure], roots: Collection[Path]) -> list[Failure]:
    @functools.cache
    def files() -> list[Path]:
        linecache.clearcache()  # an earlier round may have rewritten them
        found = discover(sorted(roots)).values()
        return [path for paths in found for path in paths if path.suffix == ".py"]

    def place(culprit: Culprit) -> Culprit:
        if culprit._wanted is None:
            return culprit
        places = _definitions(files(), *culprit._wanted, nested=culprit.kind == "keras")
        if len(places) == 1:
            return replace(culprit, file=places[0].file, line=places[0].line, distribution=None)
        if places:
            where = listed(place[:2] for place in places)
            return replace(culprit, reason=f"{culprit.reason} Cannot tell which is meant: {where}.")
        return culprit

    return [f if f.caught else replace(f, culprits=tuple(map(place, f.culprits))) for f in failures]


def _definitions(files: Sequence[Path], module: str, name: str, *, nested: bool) -> list[Place]:
    if module not in _ANY_FILE:
        files = [f for f in files if module.rpartition(".")[2] in (f.stem, f.parent.name)]
    places = [
        place for file in files for place in definitions_named(str(file), name, nested=nested)
    ]
    return [p for p in places if _SAVES.search("".join(linecache.getlines(p.file)))] or places
