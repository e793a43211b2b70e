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
        if len(places) != 1:
            where = listed(place[:2] for place in places)
            said = f"Cannot tell which is meant: {where}" if places else "No file here defines it"
            return replace(culprit, reason=f"{culprit.reason} {said}.")
        return replace(culprit, file=places[0].file, line=places[0].line, distribution=None)

    return [f if f.caught else replace(f, culprits=tuple(map(place, f.culprits))) for f in failures]


def _definitions(files: Sequence[Path], module: str, name: str, *, nested: bool) -> list[Place]:
    places = [
        place for file in files for place in definitions_named(str(file), name, nested=nested)
    ]
    stem = module.rpartition(".")[2]
    if module not in ("__main__", "__mp_main__", "builtins", "None"):
        return [p for p in places if stem in (Path(p.file).stem, Path(p.file).parent.name)]
    saving = [p for p in places if _SAVES.search("".join(linecache.getlines(p.file)))]
    return saving or places
