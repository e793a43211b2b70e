"""SARIF 2.1.0, for code scanning."""

import json
import re
from pathlib import Path
from urllib.parse import quote

from picklefix.model.findings import Finding, Location
from picklefix_cli.formats import review
from picklefix_cli.outcome import Outcome, safety
from picklefix_cli.wording import relative, remedy

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_LEVELS = {"certain": "error", "likely": "warning", "possible": "note"}


def render(outcome: Outcome) -> list[str]:
    from importlib.metadata import version

    from picklefix.rules import RULES

    rules = [
        {
            "id": rule.name,
            "shortDescription": {"text": rule.summary},
            "fullDescription": {"text": rule.summary},
            "help": {"text": rule.page, "markdown": rule.page},
        }
        for rule in RULES.values()
    ]
    notifications = [
        {
            "level": "error",
            "message": _message(error.message),
            "locations": [{"physicalLocation": {"artifactLocation": _artifact(error.path)}}],
        }
        for error in outcome.report.errors
    ]
    run = {
        "tool": {"driver": {"name": "picklefix", "version": version("picklefix"), "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "invocations": [
            {"executionSuccessful": not notifications, "toolExecutionNotifications": notifications}
        ],
        "results": [
            _result(finding, list(RULES).index(finding.rule), fingerprint)
            for finding, fingerprint in review.fingerprinted(outcome.report.findings)
        ],
    }
    document = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
    return json.dumps(document, indent=2).splitlines()


def _result(finding: Finding, rule_index: int, fingerprint: str) -> dict[str, object]:
    lines = [
        review.message(finding.location, finding.message),
        *(f"{label}: {text}" for label, text in remedy(finding)),
    ]
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": _LEVELS[finding.evidence],
        "message": _message("\n".join(lines)),
        "locations": [_location(finding.location)],
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},  # the one GitHub reads
        "relatedLocations": [
            {
                "id": number,
                **_location(step.location),
                "message": _message(review.message(step.location, step.message)),
            }
            for number, step in enumerate(finding.trail, 1)
        ],
        "properties": {"evidence": finding.evidence, "fix": safety(finding)},
    }


def _location(location: Location) -> dict[str, object]:
    region = {
        "startLine": location.line,
        "startColumn": location.column,
        "endLine": location.end_line,
        "endColumn": location.end_column,
    }
    if location.cell is not None:
        region = {"startLine": review.line_range(location)[0]}
    return {"physicalLocation": {"artifactLocation": _artifact(location.path), "region": region}}


def _artifact(path: Path) -> dict[str, str]:
    name = relative(path)
    is_on_another_drive = Path(name).is_absolute()
    return {"uri": path.as_uri() if is_on_another_drive else quote(name, errors="surrogateescape")}


def _message(text: str) -> dict[str, str]:
    """In a SARIF message `[text](target)` is a link, and `{0}` stands for an argument."""
    if "](" in text:
        text = re.sub(r"[\\\[\]]", r"\\\g<0>", text)
    return {"text": re.sub(r"\{\d+\}", r"{\g<0>}", text)}
