"""Between LibCST's trees and the engine's bytes, for the drivers that are handed a tree.

LibCST does not print every file back as it was read: `except E :` loses its space, for one.
These helpers keep such lines as they are, so that every driver writes the same bytes.
"""

from __future__ import annotations

import builtins
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from functools import cache
from pathlib import Path

import libcst as cst

from picklefix import engine
from picklefix.engine import inputs
from picklefix.model.findings import Finding, Report
from picklefix.sources.foreign import foreign_kind

# Fixit's language server checks each open file in a thread of its own, and they share a workspace.
_ONE_AT_A_TIME = threading.Lock()


class _ExactModule(cst.Module):
    """A tree that prints as the bytes it was parsed from. Copies and edits print as usual."""

    source: builtins.bytes | None = None

    @property
    def code(self) -> str:
        return super().code if self.source is None else self.source.decode(self.encoding)

    @property
    def bytes(self) -> builtins.bytes:
        return super().bytes if self.source is None else self.source


def printing_as(source: bytes, tree: cst.Module) -> cst.Module:
    """`tree`, which was parsed from `source`, made to print as exactly that."""
    module = _ExactModule(**{field.name: getattr(tree, field.name) for field in fields(tree)})
    object.__setattr__(module, "source", source)  # nodes are frozen
    return module


def parse(source: bytes) -> cst.Module:
    return printing_as(source, cst.parse_module(source))


def exact_source(printed: bytes, path: Path | None) -> bytes:
    """The file at `path` if its tree prints as `printed`; else `printed`."""
    if path is not None:
        # The file may be missing, or differ from an editor's buffer, or be half written.
        with suppress(OSError, SyntaxError, ValueError, cst.ParserSyntaxError):
            on_disk = path.read_bytes()
            if on_disk == printed or cst.parse_module(on_disk).bytes == printed:
                return on_disk
    return printed


def run(
    source: bytes, path: Path | None, options: Mapping[str, object], *, rewrite: bool
) -> Report:
    """Run the engine on one file of a host that goes through many, in processes of its own."""
    options = {**options, "jobs": 1}
    if path is None:
        return inputs.on_snippet(source, Path("<stdin>"), options, rewrite=rewrite)
    if foreign_kind(path, Path.cwd().resolve()):  # the host's search does not know to skip these
        return Report()
    with _ONE_AT_A_TIME:
        return engine.run(
            [path], options, rewrite=rewrite, overlay={path: source}, workspace=_workspace()
        )


def describe(finding: Finding) -> str:
    """The problem and its remedy, for a host that shows one line."""
    if finding.fix is None:
        parts = [finding.message, f"Manual: {finding.advice}"]
    elif finding.fix.safe:
        parts = [finding.message, f"Fix: {finding.fix.description}"]
    else:
        parts = [
            finding.message,
            f"Unsafe fix: {finding.fix.description}",
            f"Risk: {finding.fix.risk}",
        ]
    return " ".join(part.removesuffix(".") + "." for part in parts)


@cache
def _workspace() -> engine.Workspace:
    """Hosts make a new rule or command for each file, so the process has to keep this."""
    return engine.Workspace()
