"""What the formats for code review share."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator

from picklefix.model.findings import STRONGEST_FIRST, Finding, Location
from picklefix_cli.wording import relative


def certain_first(findings: Iterable[Finding]) -> list[Finding]:
    """For a reader who is shown only the first few."""
    return sorted(findings, key=lambda finding: STRONGEST_FIRST.index(finding.evidence))


def fingerprinted(
    findings: Iterable[Finding], top: str = os.curdir
) -> Iterator[tuple[Finding, str]]:
    """Each with a digest that no other has, and that stays the same when lines move."""
    from hashlib import sha256

    seen: Counter[tuple[str, ...]] = Counter()
    for finding in findings:
        key = finding.rule, relative(finding.location.path, top), finding._fingerprint
        seen[key] += 1
        yield finding, sha256(ascii((key, seen[key])).encode()).hexdigest()[:32]


def line_range(location: Location) -> tuple[int, int]:
    """The first and last line in the file, which for a notebook is its JSON."""
    if location.file_line:
        return location.file_line, location.file_line
    return location.line, location.end_line


def message(location: Location, text: str) -> str:
    if location.cell is None:
        return text
    return f"cell {location.cell}, line {location.line}: {text}"
