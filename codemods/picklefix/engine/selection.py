"""Which files of which projects a run handles, and with what settings."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from picklefix.model.settings import (
    Settings,
    has_settings,
    load_settings,
    read_options,
    settings_folder,
)
from picklefix.rules import RULES
from picklefix.sources import discovery
from picklefix.sources.patterns import as_gitignore, excluder, glob_covers


@dataclass(frozen=True)
class SelectedProject:
    root: Path
    settings: Settings
    found: list[Path]  # the excluded ones too, which are still read for evidence
    files: dict[Path, Settings | None]  # each with its own settings, if they differ


def select(
    paths: Sequence[Path],
    options: Mapping[str, object],
    virtual: Collection[Path],
    *,
    named: Collection[Path],
    exclusions: bool,
) -> Iterator[SelectedProject]:
    given = read_options(options, RULES)
    projects = discovery.discover(paths, virtual)
    folders = {path.resolve() for path in paths if path.is_dir()}
    in_person = set(named)
    for root, found in projects.items():
        kept = found
        for is_excluded in _excluders(root, folders, given) if exclusions else ():
            if not (kept := [path for path in kept if not is_excluded(path)]):
                break  # before its pyproject.toml is read, which may be a mere template
        if not kept:
            continue
        parents = parent_projects(root)
        settings = load_settings(root, options, RULES, parents)
        base = root if "per_file_ignores" in given else settings_folder(root, parents)
        if not exclusions:
            settings = replace(settings, per_file_ignores=())
        files = {path: _own_settings(path, settings, base, path in in_person) for path in kept}
        yield SelectedProject(root, settings, found, files)


def parent_projects(root: Path) -> list[Path]:
    """The projects around the one at `root`, nearest first, up to the top of its repository."""
    parents: list[Path] = []
    for parent in discovery.enclosing_projects(root):
        if ((parents or [root])[-1] / ".git").exists():
            break
        parents.append(parent)
    return parents


def _excluders(
    root: Path, folders: Collection[Path], given: Mapping[str, tuple[str, ...]]
) -> Iterator[Callable[[Path], bool]]:
    """All that can exclude a file of this project: the options, then settings from the top down.

    A run that starts above a project takes its exclusions along, whatever settings that has.
    """
    here = Path.cwd().resolve()
    starts = {discovery.project_root(folder) for folder in (here, *folders)}
    above = discovery.enclosing_projects(root)
    passed = [root, *(up for up in above if any(map(up.is_relative_to, starts)))]
    typed = [
        as_gitignore(pattern, here)
        for name in ("exclude", "extend_exclude")
        for pattern in given.get(name, ())
    ]
    if typed:
        searched = (folder for folder in folders if folder in root.parents)
        yield from (excluder(folder, typed) for folder in {*passed, *searched})
        yield excluder(here, [p for p in typed if "/" in p.rstrip("/") or p.startswith("!")])
    outermost = settings_folder(passed[-1], parent_projects(passed[-1]))
    for folder in filter(has_settings, sorted({outermost, *passed})):
        settings = load_settings(folder, {}, RULES)
        replaceable = () if "exclude" in given else settings.exclude
        if patterns := [*replaceable, *settings.extend_exclude]:
            yield excluder(folder, patterns)


def _own_settings(path: Path, settings: Settings, base: Path, named: bool) -> Settings | None:
    ignored = [
        rule
        for glob, rules in settings.per_file_ignores
        if glob_covers(glob, path, base)
        for rule in rules
    ]
    if not (ignored or named):
        return None
    return replace(settings, ignore=(*settings.ignore, *ignored), edit_generated=named)
