"""One JSON object. docs/reference.md lists its fields, and they have to last."""

import json

from picklefix.model.findings import Finding, Location
from picklefix_cli.outcome import Outcome, safety
from picklefix_cli.wording import relative


def render(outcome: Outcome) -> list[str]:
    report = outcome.report
    document = {
        "findings": [_finding(finding) for finding in report.findings],
        "fixed": [_finding(finding) for finding in report.fixed],
        "errors": [{"path": relative(e.path), "message": e.message} for e in report.errors],
        "hidden": report.hidden,
        "unfinished": report.unfinished,
        "classes": {
            "clear": outcome.clear(),
            "blocked": outcome.blocked(),
            "hidden": outcome.behind_hidden(),
        },
        "files": report.files,
    }
    return json.dumps(document, indent=2).splitlines()


def _finding(finding: Finding) -> dict[str, object]:
    fix = finding.fix
    return {
        "rule": finding.rule,
        **_location(finding.location),
        "message": finding.message,
        "evidence": finding.evidence,
        "trail": [{**_location(step.location), "message": step.message} for step in finding.trail],
        "excerpt": finding.excerpt,
        "holder": finding.holder,
        "fix": safety(finding),
        "fix_description": fix.description if fix else None,
        "fix_risk": fix.risk if fix and fix.risk else None,
        "advice": finding.advice or None,
    }


def _location(location: Location) -> dict[str, object]:
    return {
        "path": relative(location.path),
        "cell": location.cell,
        "line": location.line,
        "column": location.column,
        "end_line": location.end_line,
        "end_column": location.end_column,
    }
