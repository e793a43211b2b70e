"""Phrases that several output formats share."""

from __future__ import annotations

import os
from pathlib import Path

from picklefix.model.findings import Finding, Location
from picklefix_cli.terminal import decoded


def relative(path: Path, start: str = os.curdir) -> str:
    """The path from the working folder or `start`, with forward slashes."""
    try:
        name = os.path.relpath(path, start)
    except ValueError:  # on another drive
        name = str(path)
    return decoded(name.replace(os.sep, "/"))


def place(location: Location) -> str:
    cell = "" if location.cell is None else f"cell {location.cell}:"
    return f"{relative(location.path)}:{cell}{location.line}:{location.column}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def remedy(finding: Finding) -> list[tuple[str, str]]:
    """What the fix does and what it risks, or what to do by hand, as labels and their texts."""
    if finding.fix is None:
        return [("manual", finding.advice)]
    if finding.fix.safe:
        return [("fix", finding.fix.description)]
    return [("unsafe fix", finding.fix.description), ("risk", finding.fix.risk)]
