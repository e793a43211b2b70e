"""A report together with the command that made it: what every output format is given."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from picklefix.model.findings import Finding, Report

CLEAN, FOUND, TROUBLE = 0, 1, 2

Command = Literal["check", "diff", "fix"]


@dataclass(frozen=True)
class Outcome:
    command: Command
    report: Report
    unsafe_fixes: bool = False  # whether `fix` would apply them, by flag or by setting
    since: str | None = None

    @property
    def exit_code(self) -> int:
        if self.report.errors:
            return TROUBLE
        found = self.report.rewrites if self.command == "diff" else self.report.findings
        return FOUND if found else CLEAN

    def blockers(self) -> dict[str, list[Finding]]:
        """The classes that the fixes touch without curing, each with the findings that remain."""
        cured = list(self.report.fixed)
        remaining: list[Finding] = []
        for finding in self.report.findings:
            (cured if self._would_fix(finding) else remaining).append(finding)
        touched = {finding.holder for finding in cured}
        blockers: dict[str, list[Finding]] = {}
        for finding in remaining:
            for holder in dict.fromkeys([finding.holder, *finding._holders]):
                if holder is not None and holder in touched:
                    blockers.setdefault(holder, []).append(finding)
        return blockers

    def blocked(self) -> list[str]:
        """Every class that holds a finding that is left, those with the most first."""
        return _by_count(holder for f in self.report.findings for holder in f._holders)

    def clear(self) -> list[str]:
        """The classes that held a fixed culprit, and now hold none, reported or not."""
        report = self.report
        if self.since is not None or report.errors or not report._has_every_rule:
            return []
        left = {*self.blocked(), *(holder for each in report._unshown for holder in each.holders)}
        held = _by_count(holder for finding in report.fixed for holder in finding._holders)
        return [holder for holder in held if holder not in left]

    def behind_hidden(self) -> list[str]:
        """The classes for which `--for` would show more: first those that seem to be cured."""
        hidden = [each for each in self.report._unshown if each.hidden and self.report.hidden]
        touched = {holder for finding in self.report.fixed for holder in finding._holders}
        held = _by_count(holder for each in hidden for holder in each.holders)
        return sorted(held, key=lambda holder: holder not in touched)

    def _would_fix(self, finding: Finding) -> bool:
        if self.command != "check" or finding.fix is None:
            return False
        return finding.fix.safe or self.unsafe_fixes


def _by_count(names: Iterable[str]) -> list[str]:
    return [name for name, _ in Counter(names).most_common()]


def safety(finding: Finding) -> Literal["safe", "unsafe"] | None:
    if finding.fix is None:
        return None
    return "safe" if finding.fix.safe else "unsafe"
