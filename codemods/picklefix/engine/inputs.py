"""The ways in which drivers call the engine: on paths, on an unsaved buffer, on a bare snippet."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from picklefix.engine.runner import run
from picklefix.engine.selection import parent_projects
from picklefix.model.findings import Finding, Report, Step, UsageError
from picklefix.model.settings import Settings, load_settings
from picklefix.rules import RULES
from picklefix.sources.discovery import project_root
from picklefix.sources.foreign import foreign_kind

# Its folder does not exist, so the engine finds no settings and no other files beside it.
# The search for a project stops at `site-packages`, even in a container whose `/` is one.
_NOWHERE = Path(os.path.abspath(os.sep), "picklefix-no-project", "site-packages", "snippet.py")


def on_paths(
    paths: Sequence[Path],
    options: Mapping[str, object],
    *,
    rewrite: bool = False,
    since: str | None = None,
    overlay: Mapping[Path, bytes] = {},
    progress: Callable[[int, int], None] | None = None,
    force_exclude: bool = False,
) -> Report:
    """With `force_exclude`, a named file is treated as if the working folder had been searched."""
    named = [] if force_exclude else [path.resolve() for path in paths]
    if force_exclude:
        paths = [path for path in paths if not foreign_kind(path.resolve(), Path.cwd().resolve())]
    if since is None:
        return run(paths, options, rewrite=rewrite, overlay=overlay, progress=progress, named=named)

    from picklefix.engine.since import run_since

    return run_since(
        since, paths, options, rewrite=rewrite, overlay=overlay, progress=progress, named=named
    )


def on_buffer(
    source: bytes,
    path: Path,
    options: Mapping[str, object],
    *,
    rewrite: bool = False,
    since: str | None = None,
    force_exclude: bool = False,
) -> Report:
    """Treat `source` as the content of `path`, with that file's project and settings."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder, where the name of a file is needed")
    path = path.resolve()
    return on_paths(
        [path],
        options,
        rewrite=rewrite,
        since=since,
        overlay={path: source},
        force_exclude=force_exclude,
    )


def on_snippet(
    source: bytes, label: Path, options: Mapping[str, object], *, rewrite: bool = False
) -> Report:
    """Treat `source` as a module of no project. The report calls it `label`."""
    report = run([_NOWHERE], options, rewrite=rewrite, overlay={_NOWHERE: source})

    def moved(steps: Sequence[Step]) -> tuple[Step, ...]:
        return tuple(replace(s, location=replace(s.location, path=label)) for s in steps)

    def relabel(finding: Finding) -> Finding:
        location = replace(finding.location, path=label)
        return replace(finding, location=location, trail=moved(finding.trail))

    return replace(
        report,
        findings=tuple(map(relabel, report.findings)),
        fixed=tuple(map(relabel, report.fixed)),
        rewrites=tuple(replace(change, path=label) for change in report.rewrites),
        errors=tuple(replace(error, path=label) for error in report.errors),
        warnings=moved(report.warnings),
    )


def settings_for(path: Path) -> Settings:
    root = project_root(path)
    return load_settings(root, {}, RULES, parent_projects(root))
