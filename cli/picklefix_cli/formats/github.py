"""Workflow commands, which GitHub Actions shows as annotations on a pull request."""

from collections.abc import Iterator, Mapping

from picklefix.model.findings import Location
from picklefix_cli.formats.review import certain_first, line_range
from picklefix_cli.outcome import Outcome
from picklefix_cli.wording import place, relative, remedy

_MESSAGE_ESCAPES = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_MESSAGE = str.maketrans(_MESSAGE_ESCAPES)
_PROPERTY = str.maketrans({**_MESSAGE_ESCAPES, ":": "%3A", ",": "%2C"})


def render(outcome: Outcome) -> Iterator[str]:
    for finding in certain_first(outcome.report.findings):  # GitHub shows ten for each step
        location = finding.location
        lines = [
            f"{place(location)}: {finding.rule} {finding.message}",
            f"evidence: {finding.evidence}",
            *(f"  {place(step.location)}: {step.message}" for step in finding.trail),
            *(f"{label}: {text}" for label, text in remedy(finding)),
        ]
        properties = {"title": f"picklefix ({finding.rule})", "file": relative(location.path)}
        yield _command({**properties, **_range(location)}, "\n".join(lines))
    for error in outcome.report.errors:
        path = relative(error.path)
        yield _command({"title": "picklefix", "file": path}, f"{path}: {error.message}")


def _range(location: Location) -> dict[str, int]:
    first, last = line_range(location)
    if location.cell or first != last:  # GitHub takes columns within one line only
        return {"line": first, "endLine": last}
    return {
        "line": location.line,
        "col": location.column,
        "endLine": location.end_line,
        "endColumn": location.end_column,
    }


def _command(properties: Mapping[str, object], message: str) -> str:
    pairs = ",".join(
        f"{key}={str(value).translate(_PROPERTY)}" for key, value in properties.items()
    )
    return f"::error {pairs}::{message.translate(_MESSAGE)}"
