"""Hand the culprits that lie in the user's project to the engine."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from picklefix.model.findings import Finding, Report, Sighting, UsageError
from picklefix.runtime import Culprit
from picklefix.runtime.culprits import by_place, display_path
from picklefix.runtime.installs import is_library
from picklefix.sources.discovery import project_root
from picklefix.sources.foreign import foreign_kind
from picklefix_cli import terminal
from picklefix_cli.outcome import Outcome
from picklefix_cli.printing import print_diff, print_report

_FOR_SAVING = Sighting.rules
_HANDING_OVER = "StaleWorkerGlobal"
# The rules that may cure each kind of culprit. The rest are in an object that does not pickle.
_RULES: dict[str, tuple[str, ...]] = {
    "load": ("UnloadableObject",),
    "missing name": ("SavedFromMain",),
    "weights only": (),
    "main guard": ("MissingMainGuard",),
    "worker name": (*_FOR_SAVING, _HANDING_OVER),
    "worker global": (_HANDING_OVER,),
    "keras": ("UnloadableKerasClass", "UnloadableKerasFunction"),
}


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
        return self.obstacle_in(culprit.file)

    def obstacle_in(self, file: str | None) -> str | None:
        if file is None or not os.path.isfile(file):
            return "it has no source file"
        path = Path(file).resolve()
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


@dataclass(frozen=True)
class Repair:
    """What the engine makes of the culprits of one run."""

    culprits: Sequence[Culprit]
    scope: Scope
    options: Mapping[str, object]

    def plan(self, *, rewrite: bool) -> Report:
        sightings = dict.fromkeys(s for culprit in self.culprits for s in self._sightings(culprit))
        if not sightings:
            return Report()
        from picklefix import engine

        files = sorted({sighting.path for sighting in sightings})
        return engine.run(files, self.options, rewrite=rewrite, sightings=list(sightings))

    def apply(self) -> Report:
        from picklefix import engine

        return engine.write(self.plan(rewrite=True))

    def offer(self) -> None:
        """Name the command that would fix something, if there is one."""
        try:
            fixes = [finding.fix for finding in self.plan(rewrite=False).findings if finding.fix]
        except UsageError:  # the settings are no concern of a run that only reports
            return
        if fixes:
            flag = "" if any(fix.safe for fix in fixes) else " --unsafe-fixes"
            diff, fix = f"`picklefix trace --diff{flag}`", f"`--fix{flag}`"
            terminal.show(
                [f"{diff} shows the fixes there are, and {fix} applies them."], stderr=True
            )

    def show(self, mode: Literal["fix", "diff"], report: Report) -> None:
        if report.fixed or report.findings or report.errors:
            outcome = Outcome(mode, report, unsafe_fixes=bool(self.options.get("unsafe_fixes")))
            if mode == "fix":
                print_report(outcome, stderr=True)
            else:
                print_diff(outcome)
        else:
            terminal.show(["Nothing was fixed."], stderr=True)
        terminal.show(self._left_alone(report), stderr=True)

    def show_left(self, report: Report) -> None:
        if report.findings or report.errors:
            terminal.show([[("Left:", "bold")]], stderr=True)
            self.show("fix", report)
        else:
            terminal.show(self._left_alone(report), stderr=True)

    def _sightings(self, culprit: Culprit) -> list[Sighting]:
        rules = _RULES.get(culprit.kind, _FOR_SAVING)
        if self.scope.obstacle(culprit) or not rules:
            return []
        assert culprit.file and culprit.line
        places = [(culprit.file, culprit.line, culprit._inside)] + [
            (file, line, None)
            for file, line in culprit._also
            if not self.scope.obstacle_in(file) and not is_library(file)
        ]
        # No lambda's body holds the start of its line, so one that only shares the line stays.
        is_code = culprit.kind not in ("object", "name", "local class")
        sightings = [
            Sighting(Path(file).resolve(), line, inside or (None if is_code else (line, 0)), rules)
            for file, line, inside in places
        ]
        # A worker's globals are handed over where it is made, which may be in any file.
        for launch in self._launches if _HANDING_OVER in rules else ():
            if any(_leads(sighting, launch) for sighting in sightings):
                at = launch.location
                sightings.append(Sighting(at.path.resolve(), at.line, rules=(_HANDING_OVER,)))
        return sightings

    @cached_property
    def _launches(self) -> list[Finding]:
        from picklefix import engine

        options = {"select": [_HANDING_OVER], "min_evidence": "possible"}
        findings = engine.run(sorted(self.scope.roots), options).findings
        return [f for f in findings if not self.scope.obstacle_in(str(f.location.path))]

    def _left_alone(self, report: Report) -> Iterator[str]:
        """The places of which the engine has said nothing."""
        # What is left is located in the new text, so it cannot be matched to a culprit by its line.
        discussed = {f.location.path for f in report.findings} | {e.path for e in report.errors}
        for first, *_ in by_place(self.culprits):
            sites = self._sightings(first)
            is_fixed = any(_leads(site, finding) for site in sites for finding in report.fixed)
            if not (is_fixed or any(site.path in discussed for site in sites)):
                no_rule = "no rule rewrites it, or the settings or a comment exclude it"
                place = f" at {display_path(first.file)}:{first.line}" if first.file else ""
                reason = self.scope.obstacle(first) or no_rule
                yield f"Left alone: {first.description}{place}: {reason}."


def _leads(site: Sighting, finding: Finding) -> bool:
    """Whether `site` is where `finding` stands, or on its trail."""
    last = site.inside[0] if site.inside else site.line  # a def starts after its decorators
    return any(
        place.path.resolve() == site.path and place.line <= last and site.line <= place.end_line
        for place in (finding.location, *(step.location for step in finding.trail))
    )
