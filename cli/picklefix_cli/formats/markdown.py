"""A table of the findings and the patch, for a pull request comment or a job summary."""

import re
from collections.abc import Iterator

from picklefix.model.findings import Finding
from picklefix_cli import summary
from picklefix_cli.outcome import Outcome
from picklefix_cli.terminal import printable, text_lines
from picklefix_cli.wording import place, relative, remedy

_CODE_SPAN = re.compile(r"`([^`]+)`")
_MARKUP = re.compile(r"[\\`*_\[\]<>&~$#]")


def render(outcome: Outcome, patch: bytes) -> Iterator[str]:
    report = outcome.report
    yield "### picklefix"
    yield ""
    yield _prose(" ".join([summary.headline(outcome), *summary.notes(outcome)]))
    if report.fixed:
        yield from _table("Fixed by the patch", report.fixed)
    if report.findings:
        yield from _table("Left to do (lines count as in the patched files)", report.findings)
    problems = [
        f"- {_code(holder)} {summary.blocked_phrase(outcome)} "
        + ", ".join(f"{finding.rule} at {_code(place(finding.location))}" for finding in findings)
        for holder, findings in outcome.blockers().items()
    ]
    problems += [f"- {_code(relative(e.path))}: {_prose(e.message)}" for e in report.errors]
    if problems:
        yield from ["", *problems]
    if patch:
        lines = text_lines(patch)
        fence = "`" * max(3, _longest_backticks("\n".join(lines)) + 1)
        yield from ["", f"{fence}diff", *lines, fence]


def _table(title: str, findings: tuple[Finding, ...]) -> Iterator[str]:
    yield from ["", f"#### {title}", "", "| Where | Rule | Finding | Remedy |", "|---|---|---|---|"]
    for finding in findings:
        cells = [
            _code(place(finding.location)),
            finding.rule,
            _prose(finding.message),
            " ".join(f"**{label}:** {_prose(text)}" for label, text in remedy(finding)),
        ]
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _prose(text: str) -> str:
    """Keep the code spans of a message, and let nothing else in it act as Markdown or HTML."""
    pieces = _CODE_SPAN.split(printable(text))
    return "".join(
        f"`{piece}`" if index % 2 else _escape(piece, between_spans=0 < index < len(pieces) - 1)
        for index, piece in enumerate(pieces)
    )


def _escape(text: str, *, between_spans: bool) -> str:
    if between_spans and not text:  # touching spans would merge their backticks
        return " "
    # An entity, since a backslash does not keep a backtick from closing the span before it.
    return _MARKUP.sub(lambda mark: "&#96;" if mark[0] == "`" else f"\\{mark[0]}", text)


def _code(text: str) -> str:
    ticks = "`" * (_longest_backticks(text) + 1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{printable(text)}{padding}{ticks}"


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
