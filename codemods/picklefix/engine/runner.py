"""One run: from named paths to a report."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

from picklefix.analysis import limits
from picklefix.engine import new_files
from picklefix.engine.pool import Pool, free_earlier_runs, with_deep_stack
from picklefix.engine.selection import select
from picklefix.engine.session import Outcome, Task
from picklefix.engine.suppression import misspellings
from picklefix.engine.workspace import ProjectState, Workspace
from picklefix.model.findings import FileError, Finding, Report, Rewrite, Sighting, UsageError
from picklefix.refactor.context import Reach
from picklefix.rules import RULES
from picklefix.sources import documents
from picklefix.sources.errors import SourceError

# Parsing a file only to vouch for its syntax costs more than all the analysis of it.
_BYTES_PARSED_WHOLE = 10_000_000


def run(
    paths: Sequence[Path],
    options: Mapping[str, object] = MappingProxyType({}),
    *,
    rewrite: bool = False,
    overlay: Mapping[Path, bytes] = MappingProxyType({}),
    only: Collection[Finding] | None = None,
    sightings: Collection[Sighting] | None = None,
    progress: Callable[[int, int], None] | None = None,
    workspace: Workspace | None = None,
    named: Collection[Path] = (),
    exclusions: bool = True,
) -> Report:
    """Checks the files under `paths`, and with `rewrite` works out their new bytes. Writes nothing.

    `options` are settings that win over the project's. `overlay` stands in for files on disk.
    `only` narrows the run to findings of an earlier one, and `sightings` to culprits seen at run
    time. The files in `named` were asked for in person, so they are edited even if generated.
    Without `exclusions`, neither `exclude` nor `per-file-ignores` holds, and a class that `--for`
    names may be missing: that is how an earlier revision is checked.
    """
    free_earlier_runs()
    workspace = workspace or Workspace()
    jobs: list[tuple[ProjectState, list[Task]]] = []
    offsets: dict[Path, set[int]] = defaultdict(set)
    for finding in only or ():
        offsets[finding.location.path].add(finding._offset)
    for project in select(paths, options, overlay.keys(), named=named, exclusions=exclusions):
        state = workspace.project(project.root, project.settings)
        state.refresh(project.found, overlay)
        tasks = [
            Task(
                str(path),
                rewrite,
                only=None if only is None else frozenset(offsets[path]),
                sightings=None
                if sightings is None
                else tuple(s for s in sightings if s.path.resolve() == path),
                settings=settings,
            )
            for path, settings in project.files.items()
        ]
        jobs.append((state, tasks))
    if exclusions and any(state.settings.for_classes for state, _ in jobs):
        with_deep_stack(lambda: _require_chosen_classes([state for state, _ in jobs]))
    for state, tasks in jobs:
        if reach := _reach_of([other for other, _ in jobs if other is not state], state):
            tasks[:] = [replace(task, siblings=reach) for task in tasks]
    total, done = sum(len(tasks) for _, tasks in jobs), 0

    def advance() -> None:
        nonlocal done
        done += 1
        if progress:
            progress(done, total)

    results = []
    for state, tasks in jobs:
        for path, raw, outcome in _run_project(state, tasks, advance):
            if overlay:
                outcome.findings = [*map(new_files.without_new_file, outcome.findings)]
            elif rewrite and state.settings.unsafe_fixes:
                new_files.make(path, raw, outcome, state.settings.line_length)
            results.append((path, raw, outcome))
    report = _report(sorted(results, key=lambda result: result[0]))
    created = [each.path for each in report.rewrites if each.created_for]
    if created and only is None and sightings is None:  # what is left may have moved with the code
        after = {each.path: each.after for each in report.rewrites}
        left = run([*paths, *created], options, overlay=after, named=named, exclusions=exclusions)
        report = replace(report, findings=left.findings, _unshown=left._unshown)
    used = (task.settings or state.settings for state, tasks in jobs for task in tasks)
    return replace(report, _has_every_rule=not any(each.select or each.ignore for each in used))


def _require_chosen_classes(states: Sequence[ProjectState]) -> None:
    for name in dict.fromkeys(name for state in states for name in state.settings.for_classes):
        sessions = [state.session(indexed=True) for state in states]
        if not any(session.has_class(name) for session in sessions):
            close = [found for session in sessions for found in session.classes_like(name)]
            hint = f"did you mean {close[0]!r}?" if close else "it takes a name like package.Class"
            raise UsageError(f"--for: the project defines no class {name!r}; {hint}")


def _reach_of(others: Sequence[ProjectState], state: ProjectState) -> Reach:
    places = (Path(path).relative_to(state.root) for path in state.contents if others)
    names = {part for place in places for part in place.with_suffix("").parts[:2]}
    packages = frozenset(filter(str.isidentifier, names))
    return max((o.session(indexed=True).reach_into(packages) for o in others), default=Reach.NONE)


def _run_project(
    state: ProjectState, tasks: list[Task], advance: Callable[[], None]
) -> Iterable[tuple[Path, bytes, Outcome]]:
    """Each file is rewritten against the others as they were, so its result is its own.

    Further rounds, against the rewritten files, make sure that a second run would change nothing.
    """
    outcomes = {
        t.path: Outcome(error=state.unreadable[t.path]) for t in tasks if t.path in state.unreadable
    }
    tasks = [task for task in tasks if task.path not in outcomes]
    if sum(len(state.contents[task.path]) for task in tasks) > _BYTES_PARSED_WHOLE and state.screen:
        tasks = [replace(task, thorough=False) for task in tasks]
    changed: dict[str, bytes] = {}
    with Pool(state, [task.path for task in tasks]) as workers:
        for _ in range(limits.ROUNDS.most):
            edited = {}
            for task, outcome in zip(tasks, workers.outcomes(tasks, dict(changed)), strict=True):
                edited.update({task.path: outcome.document.raw} if outcome.document else {})
                if earlier := outcomes.get(task.path):
                    outcome.fixed[:0] = earlier.fixed
                    outcome.document = outcome.document or earlier.document
                else:
                    advance()
                outcomes[task.path] = outcome
            changed |= edited
            tasks = [
                replace(task, document=outcome.document)
                for task in tasks
                if ((outcome := outcomes[task.path]).findings or outcome.hidden)
                and edited.keys() - {task.path}
                and task.sightings is None
            ]
    return [
        (Path(path), state.contents.get(path, b""), outcome) for path, outcome in outcomes.items()
    ]


def _report(results: list[tuple[Path, bytes, Outcome]]) -> Report:
    good = [(path, raw, outcome) for path, raw, outcome in results if not outcome.error]
    return Report(
        findings=tuple(finding for _, _, outcome in good for finding in outcome.findings),
        fixed=tuple(finding for _, _, outcome in good for finding in _as_first_seen(outcome)),
        rewrites=tuple(rewrite for result in good for rewrite in _rewrites(*result)),
        errors=tuple(
            FileError(path, outcome.error) for path, _, outcome in results if outcome.error
        ),
        hidden=sum(outcome.hidden for _, _, outcome in good),
        unfinished=sum(outcome.unfinished for _, _, outcome in good),
        _unshown=tuple(each for _, _, outcome in good for each in outcome.unshown),
        files=len(results),
        warnings=tuple(
            warning
            for path, raw, outcome in good
            if b"lint-" in raw
            for warning in misspellings(outcome.document or documents.load(path, raw), RULES)
        ),
    )


def _as_first_seen(outcome: Outcome) -> list[Finding]:
    """One finding for each fixed site, though a site may have taken two fixes."""
    by_site: dict[object, Finding] = {}
    for number, finding in enumerate(outcome.fixed):
        by_site.setdefault(finding._offset if finding._offset >= 0 else (number,), finding)
    return sorted(by_site.values(), key=lambda finding: finding._offset)


def _rewrites(path: Path, raw: bytes, outcome: Outcome) -> Iterator[Rewrite]:
    """A new file comes before the one that needs it."""
    if not outcome.document:
        return
    from picklefix.sources.patches import hunks, whole_hunk

    if new := outcome.created:
        yield Rewrite(new.path, b"", new.raw, whole_hunk(new.raw), created_for=path)
    before = documents.load(path, raw)
    yield Rewrite(path, raw, outcome.document.raw, hunks(before, outcome.document))


def write(report: Report) -> Report:
    """Replaces the files. One that cannot be written becomes an error instead of a fix."""
    from picklefix.sources import writes

    errors = []
    needed = {each.created_for: each for each in report.rewrites if each.created_for}
    for rewrite in (each for each in report.rewrites if not each.created_for):
        try:
            with writes.creating(needed[rewrite.path]) if rewrite.path in needed else nullcontext():
                writes.replace(rewrite)
        except SourceError as error:
            errors.append(FileError(rewrite.path, str(error)))
    failed = {error.path for error in errors}
    return replace(
        report,
        findings=tuple(f for f in report.findings if f.location.path not in failed),
        fixed=tuple(f for f in report.fixed if f.location.path not in failed),
        rewrites=tuple(r for r in report.rewrites if (r.created_for or r.path) not in failed),
        errors=tuple(sorted([*report.errors, *errors], key=lambda error: error.path)),
    )
