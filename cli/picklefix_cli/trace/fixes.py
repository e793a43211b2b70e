"""Hand the culprits that lie in the user's project to the engine."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from picklefix.model.findings import Report, Sighting
from picklefix.runtime import Culprit
from picklefix.runtime.culprits import by_place, display_path
from picklefix.sources.discovery import project_root
from picklefix.sources.foreign import foreign_kind
from picklefix_cli import terminal
from picklefix_cli.outcome import Outcome
from picklefix_cli.printing import print_diff, print_report


@dataclass(frozen=True)
class Scope:
    """What may be edited after a run."""

    roots: frozenset[Path]
    # File times around the run. After an edit in between, a line number may mean other code.
    started: int
    ended: int

    def obstacle(self, culprit: Culprit) -> str | None:
        if culprit.distribution:
            return f"it belongs to {culprit.distribution}, and installed code is never edited"
        if culprit.file is None or not os.path.isfile(culprit.file):
            return "it has no source file"
        path = Path(culprit.file).resolve()
        if not any(path.is_relative_to(root) for root in self.roots):
            return "it is outside the project"
        if all(kinds := [foreign_kind(path, root) for root in self.roots if root in path.parents]):
            return f"it is in {kinds[0]}"
        if self.started < path.stat().st_mtime_ns <= self.ended:
            return "the file changed while the command ran"
        return None


def project_roots(command: Sequence[str]) -> frozenset[Path]:
    """The working folder's project, and that of each Python file on the command line."""
    scripts = [word for word in command if word.endswith(".py") and os.path.isfile(word)]
    return frozenset(project_root(Path(path)) for path in (os.curdir, *scripts))


def repair(
    mode: Literal["fix", "diff"],
    culprits: Sequence[Culprit],
    scope: Scope,
    options: Mapping[str, object],
) -> None:
    editable = [culprit for culprit in culprits if scope.obstacle(culprit) is None]
    report = Report()
    if sightings := list(dict.fromkeys(map(_sighting, editable))):
        from picklefix import engine

        files = sorted({sighting.path for sighting in sightings})
        report = engine.run(files, options, rewrite=True, sightings=sightings)
        if mode == "fix":
            report = engine.write(report)
    if report.fixed or report.findings or report.errors:
        outcome = Outcome(mode, report, unsafe_fixes=bool(options.get("unsafe_fixes")))
        if mode == "fix":
            print_report(outcome, stderr=True)
        else:
            print_diff(outcome)
    else:
        terminal.show(["Nothing was fixed."], stderr=True)
    terminal.show(_left_alone(culprits, editable, scope, report), stderr=True)


def _sighting(culprit: Culprit) -> Sighting:
    assert culprit.file and culprit.line
    # No lambda's body holds the start of its line, so one that only shares the line stays.
    inside = culprit._inside or (None if culprit.kind == "lambda" else (culprit.line, 0))
    return Sighting(Path(culprit.file).resolve(), culprit.line, inside)


def _left_alone(
    culprits: Sequence[Culprit], editable: Sequence[Culprit], scope: Scope, report: Report
) -> Iterator[str]:
    """The places of which the engine has said nothing."""
    handed = set(editable)
    # What is left is located in the new text, so it cannot be matched to a culprit by its line.
    discussed = {f.location.path for f in report.findings} | {e.path for e in report.errors}
    for first, *_ in by_place(culprits):
        if first not in handed:
            reason = scope.obstacle(first)
        elif (site := _sighting(first)).path in discussed or _is_fixed(site, report):
            continue
        else:
            reason = "no rule rewrites it, or the settings or a comment exclude it"
        place = f" at {display_path(first.file)}:{first.line}" if first.file else ""
        yield f"Left alone: {first.description}{place}: {reason}."


def _is_fixed(site: Sighting, report: Report) -> bool:
    last = site.inside[0] if site.inside else site.line  # a def starts after its decorators
    return any(
        f.location.path == site.path
        and f.location.line <= last
        and site.line <= f.location.end_line
        for f in report.fixed
    )
