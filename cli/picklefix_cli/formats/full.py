"""Each finding with its source, the trail that shows why it is saved, and its remedy."""

import re
import unicodedata
from collections.abc import Iterator

from picklefix.model.findings import Finding
from picklefix_cli.formats.concise import heading
from picklefix_cli.outcome import Outcome
from picklefix_cli.terminal import Line, printable
from picklefix_cli.wording import place, remedy

_MAX_LINES = 4
_MAX_CHARACTERS = 160  # of one source line
_LEAD = 40  # characters kept before the culprit when a line is cut
_LABEL_STYLES = {"fix": "bold green", "unsafe fix": "bold yellow", "risk": "bold yellow"}


def render(outcome: Outcome) -> Iterator[Line]:
    for finding in outcome.report.findings:
        yield heading(finding)
        yield from _excerpt(finding)
        yield [("  evidence: ", "bold"), (finding.evidence, "")]
        for step in finding.trail:
            yield [(f"    {place(step.location)}: ", "dim"), (step.message, "")]
        for label, text in remedy(finding):
            yield [(f"  {label}: ", _LABEL_STYLES.get(label, "bold cyan")), (text, "")]
        yield ""


def _excerpt(finding: Finding) -> Iterator[Line]:
    location = finding.location
    first, *rest = re.split(r"\r\n|\r|\n", finding.excerpt)
    digits = len(str(location.line + min(len(rest), _MAX_LINES - 1)))

    def row(number: int | str, text: str, style: str = "") -> Line:
        return [(f"  {number:>{digits}} |", "blue"), (f" {text}".rstrip(), style)]

    start = location.column - 1
    end = location.end_column - 1 if location.end_line == location.line else len(first.rstrip())
    if len(first) > _MAX_CHARACTERS and start > _LEAD:
        cut = start - _LEAD
        first, start, end = "..." + first[cut:], _LEAD + 3, end - cut + 3
    indent = _width(first[:start])
    carets = _width(first[: min(end, _MAX_CHARACTERS)]) - indent
    yield row(location.line, _shown(first))
    yield row("", " " * indent + "^" * max(carets, 1), "bold red")
    for number, line in enumerate(rest[: _MAX_LINES - 1], location.line + 1):
        yield row(number, _shown(line))
    if len(rest) >= _MAX_LINES:
        yield row("", "...")


def _shown(line: str) -> str:
    cut = "..." if len(line) > _MAX_CHARACTERS else ""
    return printable(line[:_MAX_CHARACTERS]).expandtabs(4) + cut


def _width(text: str) -> int:
    """The terminal cells that the start of a source line takes."""
    return sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in _shown(text)
        if not unicodedata.combining(character)
    )
