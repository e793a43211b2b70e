"""Fixes that make a file. They come last, since the analysis of a run cannot see what they make."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from picklefix.engine.session import Outcome, at_origin, new_module_of
from picklefix.model.findings import Finding
from picklefix.sources import documents, syntax


def make(path: Path, raw: bytes, outcome: Outcome, line_length: int | None) -> None:
    """A file's findings share one such fix."""
    cured = [finding for finding in outcome.findings if new_module_of(finding)]
    if not cured or not cured[0].fix or not (module := new_module_of(cured[0])):
        return
    from picklefix.transforms.apply import apply
    from picklefix.transforms.layout import Layout
    from picklefix.transforms.new_module import module_text

    document = outcome.document or documents.load(path, raw)
    room = line_length or document.line_length
    edited, _ = apply(document, [cured[0].fix._plan], room)
    text = module_text(Layout(document, room), module)
    created = documents.load(path.with_name(module.name), text.encode())
    syntax.verify(document, edited)
    syntax.validate(created)
    outcome.fixed += [at_origin(document, finding) for finding in cured]
    outcome.findings = [finding for finding in outcome.findings if finding not in cured]
    outcome.document, outcome.created = edited, created


def without_new_file(finding: Finding) -> Finding:
    """For a host that takes one text and gives one back."""
    if not finding.fix or not new_module_of(finding):
        return finding
    advice = "That makes a file, which only `picklefix fix --unsafe-fixes PATH` can do."
    return replace(finding, fix=None, advice=f"{finding.fix.description} {advice}")
