"""A table of the findings and the patch, for a pull request comment or a job summary."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from picklefix.model.findings import Finding, Rewrite
from picklefix_cli import summary
from picklefix_cli.formats.review import certain_first
from picklefix_cli.outcome import Outcome
from picklefix_cli.terminal import printable, text_lines
from picklefix_cli.wording import counted, place, relative, remedy

_CODE_SPAN = re.compile(r"`([^`]+)`")
_MARKUP = re.compile(r"[\\`*_\[\]<>&~$#]")
_COMMENT_SIZE = 65_536  # GitHub's limit in characters. Bytes are never fewer, so those are counted
_NOTICE_SIZE = 500


@dataclass
class _Section:
    """Entries, each of whole lines, that are shown whole or not at all."""

    noun: str
    entries: list[list[str]]
    opening: Sequence[str] = ()
    closing: Sequence[str] = ()
    left_out: int = field(default=0, init=False)

    def lines(self) -> list[str]:
        body = [line for entry in self.entries for line in entry]
        return [*self.opening, *body, *self.closing] if body else []

    def cut_to(self, room: int) -> None:
        room -= _size([*self.opening, *self.closing])
        kept = []
        for entry in self.entries:
            if (size := _size(entry)) <= room:
                kept.append(entry)
                room -= size
        self.entries, self.left_out = kept, len(self.entries) - len(kept)


def render(outcome: Outcome) -> Iterator[str]:
    report = outcome.report
    notebooks = [rewrite for rewrite in report.rewrites if rewrite.path.suffix == ".ipynb"]
    head = [
        "### picklefix",
        "",
        _prose(" ".join([summary.headline(outcome), *summary.notes(outcome)])),
    ]
    sections = [
        _table("Fixed by the patch", "fixed finding", report.fixed),
        _table("Left to do (lines count as in the patched files)", "open finding", report.findings),
        _Section("remark", [[line] for line in _problems(outcome)], [""]),
        _patch([rewrite for rewrite in report.rewrites if rewrite.path.suffix != ".ipynb"]),
        _Section("changed cell", [entry for rewrite in notebooks for entry in _cells(rewrite)]),
    ]
    yield from head
    if _size(head) + sum(_size(section.lines()) for section in sections) > _COMMENT_SIZE:
        _share_out(_COMMENT_SIZE - _NOTICE_SIZE - _size(head), sections)
        missing = ", ".join(counted(s.left_out, s.noun) for s in sections if s.left_out)
        yield ""
        yield f"**Left out, to fit a comment:** {missing}. `picklefix diff` prints everything."
    for section in sections:
        yield from section.lines()


def _share_out(room: int, sections: Sequence[_Section]) -> None:
    """Equal shares, and what a small section does not need goes to the larger ones."""
    for done, section in enumerate(sorted(sections, key=lambda section: _size(section.lines()))):
        section.cut_to(room // (len(sections) - done))
        room -= _size(section.lines())


def _size(lines: Sequence[str]) -> int:
    return sum(len(printable(line).encode()) + 1 for line in lines)


def _table(title: str, noun: str, findings: Sequence[Finding]) -> _Section:
    rows = []
    for finding in certain_first(findings):
        cells = [
            _code(place(finding.location)),
            finding.rule,
            _prose(finding.message),
            " ".join(f"**{label}:** {_prose(text)}" for label, text in remedy(finding)),
        ]
        rows.append(["| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"])
    header = ["", f"#### {title}", "", "| Where | Rule | Finding | Remedy |", "|---|---|---|---|"]
    return _Section(noun, rows, header)


def _problems(outcome: Outcome) -> Iterator[str]:
    for error in outcome.report.errors:
        yield f"- {_code(relative(error.path))}: {_prose(error.message)}"
    for holder, findings in outcome.blockers().items():
        places = (f"{finding.rule} at {_code(place(finding.location))}" for finding in findings)
        yield f"- {_code(holder)} {summary.blocked_phrase(outcome)} {', '.join(places)}"


def _patch(rewrites: Sequence[Rewrite]) -> _Section:
    from picklefix.sources import patches

    files = [text_lines(patches.render([rewrite], Path.cwd())) for rewrite in rewrites]
    fence = _fence([line for lines in files for line in lines])
    return _Section("changed file", files, ["", f"{fence}diff"], [fence])


def _cells(rewrite: Rewrite) -> Iterator[list[str]]:
    """A notebook's change as its author sees it. The patch itself is one of JSON."""
    from picklefix.sources import documents

    before = documents.load(rewrite.path, rewrite.before).cell_sources()
    for number, source in documents.load(rewrite.path, rewrite.after).cell_sources().items():
        old, new = (re.split(r"\r?\n", text.rstrip("\r\n")) for text in (before[number], source))
        if lines := list(difflib.unified_diff(old, new, lineterm=""))[2:]:
            title, fence = f"{_code(relative(rewrite.path))}, cell {number}:", _fence(lines)
            yield ["", title, "", f"{fence}diff", *lines, fence]


def _fence(lines: Sequence[str]) -> str:
    return "`" * max(3, _longest_backticks("\n".join(lines)) + 1)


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
