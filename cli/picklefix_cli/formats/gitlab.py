"""A Code Quality report, which GitLab shows on a merge request."""

import json
import os

from picklefix_cli.formats.review import fingerprinted, line_range, message
from picklefix_cli.outcome import Outcome
from picklefix_cli.wording import relative

_SEVERITIES = {"certain": "major", "likely": "minor", "possible": "info"}


def render(outcome: Outcome) -> list[str]:
    top = os.environ.get("CI_PROJECT_DIR") or os.curdir  # a job may run in a subfolder
    issues = []
    for finding, fingerprint in fingerprinted(outcome.report.findings, top):
        begin, end = line_range(finding.location)
        path = relative(finding.location.path, top)
        issues.append(
            {
                "check_name": finding.rule,
                "description": f"{finding.rule}: {message(finding.location, finding.message)}",
                "severity": _SEVERITIES[finding.evidence],
                "fingerprint": fingerprint,
                "location": {"path": path, "lines": {"begin": begin, "end": end}},
            }
        )
    return json.dumps(issues, indent=2).splitlines()
