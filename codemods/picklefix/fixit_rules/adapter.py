"""One engine run per file, shared out among the enabled rules.

Fixit keeps one replacement per node, and a hoist edits several places at once. So a file gets a
single autofix, which replaces the whole module and rides on the first finding that it cures.
Accepting or declining it can never leave half a rewrite.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import libcst as cst
from libcst.metadata import BaseMetadataProvider, CodeRange, FilePathProvider, ProviderT

from picklefix import cst_modules
from picklefix.engine import inputs
from picklefix.model.findings import Finding
from picklefix.rules import RULES

# Fixit would run an imported subclass of LintRule as a rule, so the shared code is a plain mixin.
if TYPE_CHECKING:
    from fixit import LintRule as _Rule
else:
    _Rule = object

# `fixit test` puts its cases in the working folder under these names, without writing them.
_CASE_NAMES = ("valid.py", "invalid.py")


@dataclass(frozen=True)
class _Diagnostic:
    rule: str
    message: str
    position: CodeRange
    replacement: cst.Module | None = None


@dataclass
class _FileRun:
    enabled: set[str] = field(default_factory=set)
    diagnostics: list[_Diagnostic] | None = None


class _FileRunProvider(BaseMetadataProvider[_FileRun]):
    """Hangs one `_FileRun` on the module, for all rules to share."""

    def _gen_impl(self, module: cst.Module) -> None:
        self.set_metadata(module, _FileRun())


class EngineBacked(_Rule):
    METADATA_DEPENDENCIES: ClassVar[Collection[ProviderT]] = (FilePathProvider, _FileRunProvider)

    def get_visitors(self) -> Mapping[str, Callable[[Any], None]]:
        # LibCST would search hundreds of inherited methods for these, per rule and per file.
        return {"visit_Module": self.visit_Module, "leave_Module": self.leave_Module}

    def visit_Module(self, node: cst.Module) -> None:
        self._file_run(node).enabled.add(self.name)

    def leave_Module(self, original_node: cst.Module) -> None:
        run = self._file_run(original_node)
        if run.diagnostics is None:  # every rule has been through `visit_Module` by now
            path = self.get_metadata(FilePathProvider, original_node)
            is_case = path.name in _CASE_NAMES and not path.exists()
            run.diagnostics = _diagnose(original_node, None if is_case else path, run.enabled)
        for diagnostic in run.diagnostics:
            if diagnostic.rule == self.name:
                self.report(
                    original_node,
                    diagnostic.message,
                    position=diagnostic.position,
                    replacement=diagnostic.replacement,
                )

    def ignore_lint(self, node: cst.CSTNode) -> bool:
        """The engine has applied the comments. Fixit would let the first line silence the file."""
        return False

    def _file_run(self, module: cst.Module) -> _FileRun:
        return self.get_metadata(_FileRunProvider, module)


def _diagnose(module: cst.Module, path: Path | None, enabled: set[str]) -> list[_Diagnostic]:
    source = cst_modules.exact_source(module.bytes, path)
    options = _options(path, enabled)
    report = cst_modules.run(source, path, options, rewrite=False)

    findings = report.findings  # a rewriting run would locate what it leaves in the new text
    if any(finding.fix for finding in findings):
        report = cst_modules.run(source, path, options, rewrite=True)
    fixed = {finding._offset for finding in report.fixed}
    cured = [finding for finding in findings if finding._offset in fixed]
    carrier = (cured or findings)[0] if report.rewrites else None

    diagnostics = []
    for finding in findings:
        message, replacement = cst_modules.describe(finding), None
        if finding is carrier:
            replacement = cst_modules.parse(report.rewrites[0].after)
            if len(cured) > 1:
                message += f" One autofix cures {len(cured)} findings in this file."
        elif carrier and finding._offset in fixed:
            message += f" Part of the autofix at line {carrier.location.line}."
        diagnostics.append(_Diagnostic(finding.rule, message, _range(finding), replacement))
    # Raising would discard what every other Fixit rule found in the file.
    for error in report.errors:
        message = f"picklefix could not handle this file: {error.message}"
        diagnostics.append(_Diagnostic(min(enabled), message, CodeRange((1, 0), (1, 0))))
    return diagnostics


def _options(path: Path | None, enabled: set[str]) -> dict[str, object]:
    """A rule runs if Fixit enables it and `[tool.picklefix]` does not leave it out."""
    disabled = sorted(RULES.keys() - enabled)
    if not disabled:
        return {}
    ignored = () if path is None else inputs.settings_for(path).ignore
    return {"ignore": (*ignored, *disabled)}


def _range(finding: Finding) -> CodeRange:
    location = finding.location
    return CodeRange(
        (location.line, location.column - 1), (location.end_line, location.end_column - 1)
    )
