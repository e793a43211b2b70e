"""Each finding with its source, the trail that shows why it is saved, and its remedy."""

import re
from collections.abc import Iterator

from picklefix.model.findings import Finding
from picklefix_cli.formats.concise import heading
from picklefix_cli.outcome import Outcome
from picklefix_cli.terminal import Line, printable
from picklefix_cli.wording import place, remedy
from picklefix_cli.wrapping import cells

_MAX_LINES = 4
_MAX_COLUMNS = 160  # of one source line
_CUT = "..."
_LABEL_STYLES = {"fix": "bold green", "unsafe fix": "bold yellow", "risk": "bold yellow"}


def render(outcome: Outcome, width: int | None) -> Iterator[Line]:
    """Source is cut to `width`, since a broken line would part the carets from their code."""
    for finding in outcome.report.findings:
        yield heading(finding)
        yield from _excerpt(finding, width)
        yield [("  evidence: ", "bold"), (finding.evidence, "")]
        for step in finding.trail:
            yield [(f"    {place(step.location)}: ", "dim"), (step.message, "")]
        for label, text in remedy(finding):
            yield [(f"  {label}: ", _LABEL_STYLES.get(label, "bold cyan")), (text, "")]
        yield ""


def _excerpt(finding: Finding, width: int | None) -> Iterator[Line]:
    location = finding.location
    first, *rest = re.split(r"\r\n|\r|\n", finding.excerpt)
    digits = len(str(location.line + min(len(rest), _MAX_LINES - 1)))

    def row(number: int | str, text: str, style: str = "") -> Line:
        return [(f"  {number:>{digits}} |", "blue"), (f" {text}".rstrip(), style)]

    start = location.column - 1
    end = location.end_column - 1 if location.end_line == location.line else len(first.rstrip())
    room = min(width - len(f"  {'':{digits}} | {_CUT}"), _MAX_COLUMNS) if width else _MAX_COLUMNS
    excess = cells(first.expandtabs(4)) - room
    if (cut := min(excess + len(_CUT), start - room // 4)) > len(_CUT):
        first, start, end = _CUT + first[cut:], start - cut + len(_CUT), end - cut + len(_CUT)
    indent = cells(_shown(first[:start], room))
    carets = min(cells(_shown(first[:end], room)), room) - indent
    yield row(location.line, _shown(first, room))
    yield row("", " " * indent + "^" * max(carets, 1), "bold red")
    for number, line in enumerate(rest[: _MAX_LINES - 1], location.line + 1):
        yield row(number, _shown(line, room))
    if len(rest) >= _MAX_LINES:
        yield row("", _CUT)


def _shown(line: str, room: int) -> str:
    kept = line[:room]
    while cells(text := printable(kept).expandtabs(4)) > room:
        kept = kept[:-1]
    return text if kept == line else text + _CUT
