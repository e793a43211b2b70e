"""A report together with the command that made it: what every output format is given."""

from __future__ import annotations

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
            if finding.holder is not None and finding.holder in touched:
                blockers.setdefault(finding.holder, []).append(finding)
        return blockers

    def _would_fix(self, finding: Finding) -> bool:
        if self.command != "check" or finding.fix is None:
            return False
        return finding.fix.safe or self.unsafe_fixes


def safety(finding: Finding) -> Literal["safe", "unsafe"] | None:
    if finding.fix is None:
        return None
    return "safe" if finding.fix.safe else "unsafe"
