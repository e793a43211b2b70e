"""`--since`: keep the findings that the code at a git revision did not have."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from picklefix import engine
from picklefix.engine.selection import parent_projects
from picklefix.model.findings import STRONGEST_FIRST, Finding, Report, UsageError
from picklefix.model.settings import load_settings
from picklefix.rules import RULES
from picklefix.sources.discovery import project_root
from picklefix.sources.revisions import Revision, find_repository, find_revision

_SOURCE_SUFFIXES = (".py", ".ipynb", "")  # a script with a shebang has none

_Keyed = Sequence[tuple[Hashable, Finding]]


def run_since(
    reference: str,
    paths: Sequence[Path],
    options: Mapping[str, object],
    *,
    rewrite: bool,
    overlay: Mapping[Path, bytes],
    progress: Callable[[int, int], None] | None,
    named: Collection[Path],
) -> Report:
    """Like `engine.run`, for new findings only."""
    repositories = sorted({find_repository(path.resolve()) for path in paths})
    revisions = [find_revision(repository, reference) for repository in repositories]
    report = engine.run(paths, options, overlay=overlay, progress=progress, named=named)

    new = set(report.findings)
    for revision in revisions:
        inside = [f for f in report.findings if _path(f).is_relative_to(revision.repository)]
        if inside:
            new -= set(inside) - set(_new_findings(inside, revision, options, overlay))
    findings = tuple(finding for finding in report.findings if finding in new)

    # The weaker findings were not compared, so their number would mislead.
    report = replace(report, findings=findings, hidden=0)
    if not (rewrite and any(finding.fix for finding in findings)):
        return report
    files = sorted({finding.location.path for finding in findings})
    fixed = engine.run(files, options, rewrite=True, overlay=overlay, only=findings, named=named)
    warnings = (*(w for w in report.warnings if w.location.path not in files), *fixed.warnings)
    errors = report.errors + fixed.errors
    return replace(fixed, errors=errors, hidden=0, files=report.files, warnings=warnings)


def _new_findings(
    findings: list[Finding],
    revision: Revision,
    options: Mapping[str, object],
    overlay: Mapping[Path, bytes],
) -> list[Finding]:
    # Which findings were shown then does not matter; only which the code had.
    weakest = max((finding.evidence for finding in findings), key=STRONGEST_FIRST.index)
    unfiltered = {**options, "select": (), "ignore": (), "min_evidence": weakest}
    changes = {
        old: now for old, now in revision.changes().items() if old.suffix in _SOURCE_SUFFIXES
    }
    renames = {now: old for old, now in changes.items() if now is not None}

    def origin(finding: Finding) -> Path:
        return renames.get(_path(finding), _path(finding))

    with tempfile.TemporaryDirectory(prefix="picklefix-") as temporary:
        # Under the same name: a repository that is itself a package is imported by it.
        export = Path(temporary).resolve() / revision.repository.name
        revision.export(export)

        def findings_then(files: Collection[Path]) -> list[Finding]:
            return _findings_in_export(files, revision.repository, export, unfiltered)

        origins = {origin(finding) for finding in findings}
        new, gone = _cancel(findings, findings_then(origins), origin)
        if not new:
            return new

        # What is left may have come from another file, provided that it is no longer there.
        others = changes.keys() - origins
        gone += findings_then(others)
    if gone:
        files = {now for path in {*map(_path, gone)} if (now := changes.get(path, path))}
        current = engine.run(sorted(files), unfiltered, overlay=overlay, exclusions=False).findings
        known = set(findings)
        _, gone = _cancel([finding for finding in current if finding not in known], gone, origin)
    return _unmatched([(_identity(f), f) for f in new], [(_identity(f), f) for f in gone])


def _findings_in_export(
    files: Collection[Path], repository: Path, export: Path, options: Mapping[str, object]
) -> list[Finding]:
    """The findings that `files` had, located at their paths in the repository."""
    copies = {export / file.relative_to(repository): file for file in files}
    existing = sorted(copy for copy in copies if copy.is_file())
    if not existing:
        return []
    roots = {project_root(copy) for copy in existing}
    for root in roots.union(*map(parent_projects, roots)):
        try:
            load_settings(root, options, RULES)
        except UsageError:  # history cannot be corrected, so today's settings stand in
            today = repository / root.relative_to(export) / "pyproject.toml"
            (root / "pyproject.toml").write_bytes(today.read_bytes() if today.is_file() else b"")
    return [
        replace(finding, location=replace(finding.location, path=copies[finding.location.path]))
        for finding in engine.run(existing, options, exclusions=False).findings
    ]


def _cancel(
    now: list[Finding], then: list[Finding], origin: Callable[[Finding], Path]
) -> tuple[list[Finding], list[Finding]]:
    """Pair off equal findings of one file. Returns those left of `now`, and of `then`."""
    # Among look-alikes, those on unchanged lines pair first, so that the added one is reported.
    for describe in (_identity_and_lines, _identity):
        keyed_now = [((origin(finding), describe(finding)), finding) for finding in now]
        keyed_then = [((_path(finding), describe(finding)), finding) for finding in then]
        now, then = _unmatched(keyed_now, keyed_then), _unmatched(keyed_then, keyed_now)
    return now, then


def _unmatched(findings: _Keyed, others: _Keyed) -> list[Finding]:
    """The difference of two multisets."""
    available = Counter(key for key, _ in others)
    unmatched = []
    for key, finding in findings:
        if available[key]:
            available[key] -= 1
        else:
            unmatched.append(finding)
    return unmatched


def _path(finding: Finding) -> Path:
    return finding.location.path


def _identity(finding: Finding) -> Hashable:
    return finding.rule, finding.evidence, finding._fingerprint


def _identity_and_lines(finding: Finding) -> Hashable:
    return _identity(finding), tuple(finding.excerpt.split())
