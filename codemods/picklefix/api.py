"""The Python API. Keyword arguments are the keys of `[tool.picklefix]`, with underscores."""

from __future__ import annotations

import io
import os
import tokenize
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import AnyStr

from picklefix import engine
from picklefix.engine import inputs
from picklefix.model.findings import Report, UsageError
from picklefix.sources import patches

StrPath = str | os.PathLike[str]


def check_source(
    source: str | bytes, filename: StrPath | None = None, **settings: object
) -> Report:
    """Report the findings in `source`.

    With a `filename`, which need not exist, the source stands in for that file of its project.
    Without one it is a module on its own. Raises UsageError if it cannot be read as Python.
    """
    return _run_source(source, filename, settings, rewrite=False)


def fix_source(source: AnyStr, filename: StrPath | None = None, **settings: object) -> AnyStr:
    """Return `source` with the fixes applied. The arguments are those of `check_source`."""
    report = _run_source(source, filename, settings, rewrite=True)
    if not report.rewrites:
        return source
    fixed = report.rewrites[0].after
    return fixed.decode(_encoding(source)) if isinstance(source, str) else fixed


def check_paths(
    paths: StrPath | Iterable[StrPath], *, since: str | None = None, **settings: object
) -> Report:
    """Report the findings in files and folders; with `since`, those new since a git revision.

    A file that cannot be handled is listed in `Report.errors` and does not stop the others.
    """
    return inputs.on_paths(_path_list(paths), _options(settings), since=since)


def fix_paths(
    paths: StrPath | Iterable[StrPath],
    *,
    dry_run: bool = False,
    since: str | None = None,
    **settings: object,
) -> Report:
    """Rewrite files in place, unless `dry_run`. Either way `Report.patch` holds the changes."""
    report = inputs.on_paths(_path_list(paths), _options(settings), rewrite=True, since=since)
    if not dry_run:
        report = engine.write(report)
    here = Path.cwd().resolve()
    # No path leads to another of Windows' drives, so a file there counts from that drive's top.
    parts = (
        patches.render(
            [change], here if change.path.drive == here.drive else Path(change.path.anchor)
        )
        for change in report.rewrites
    )
    return replace(report, patch=b"".join(parts))


def _options(settings: Mapping[str, object]) -> dict[str, object]:
    # Spawned workers would run the caller's script again, unless it has a `__main__` guard.
    return {"jobs": 1, **settings}


def _path_list(paths: StrPath | Iterable[StrPath]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(p) for p in paths]


def _run_source(
    source: str | bytes, filename: StrPath | None, settings: Mapping[str, object], *, rewrite: bool
) -> Report:
    label = Path("<string>" if filename is None else filename)
    try:
        raw = source.encode(_encoding(source)) if isinstance(source, str) else source
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise UsageError(f"{label}: {error}") from None
    run = inputs.on_snippet if filename is None else inputs.on_buffer
    report = run(raw, label, _options(settings), rewrite=rewrite)
    if report.errors:
        raise UsageError(f"{label}: {report.errors[0].message}")
    return report


def _encoding(source: str) -> str:
    """The encoding that the source declares, since that is how the engine will decode it."""
    encoding, _ = tokenize.detect_encoding(io.BytesIO(source.encode()).readline)
    return "utf-8" if encoding == "utf-8-sig" else encoding  # the string holds its own BOM
