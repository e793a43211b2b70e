"""Keeps a safe fix from being applied by default where it would cure nothing."""

from __future__ import annotations

import ast
from dataclasses import replace
from typing import NamedTuple

from picklefix.analysis.syntax.nodes import Closure, Def, ancestors, is_within
from picklefix.analysis.syntax.scopes import Scope, variable_of
from picklefix.engine.holders import is_in_every_instance
from picklefix.model.findings import Finding
from picklefix.refactor.context import Check


class Culprit(NamedTuple):
    node: ast.AST
    holder: Scope | None
    finding: Finding


def held_back(check: Check, culprits: list[Culprit]) -> dict[ast.AST, Finding]:
    blockers = _blockers(check, culprits)
    held = {
        node: _with_its_class(check, finding, blockers.get(holder))
        for node, holder, finding in culprits
    }
    uncured = {node for node, finding in held.items() if not _is_cured(finding)}
    # A helper is mostly defined above its users, and they may be helpers too.
    for node in reversed(held):
        held[node] = _with_its_captors(check, held[node], node, uncured)
        uncured.update([] if _is_cured(held[node]) else [node])
    return held


def _blockers(check: Check, culprits: list[Culprit]) -> dict[Scope | None, ast.AST]:
    """For each class, a culprit that all its instances have and that no safe fix cures."""
    return {
        holder: node
        for node, holder, finding in reversed(culprits)
        if holder and not _is_cured(finding) and is_in_every_instance(check.program, node, holder)
    }


def _with_its_class(check: Check, finding: Finding, blocker: ast.AST | None) -> Finding:
    """A class that is only likely to be saved is not worth a change that leaves it blocked."""
    fix = finding.fix
    is_asked_for = check.settings.min_evidence == "possible"
    if not (blocker and fix and fix.safe) or finding.evidence != "likely" or is_asked_for:
        return finding
    risk = f"it would cure nothing, since the class stays blocked at {check.where(blocker)}"
    return replace(finding, fix=replace(fix, risk=risk))


def _is_cured(finding: Finding) -> bool:
    return bool(finding.fix and finding.fix.safe)


def _with_its_captors(
    check: Check, finding: Finding, node: ast.AST, uncured: set[ast.AST]
) -> Finding:
    """A local helper is not worth moving while the only functions that use it stay local."""
    if not (finding.fix and finding.fix.safe and isinstance(node, Def)):
        return finding
    reads = (read for read in variable_of(node).reads if not is_within(read, node))
    users = ((a for a in ancestors(r) if a in uncured and not is_within(node, a)) for r in reads)
    staying = [next((user for user in each if isinstance(user, Closure)), None) for each in users]
    if not staying or not all(staying):
        return finding
    risk = f"it would cure nothing, since its user at {check.where(staying[0] or node)} stays local"
    return replace(finding, fix=replace(finding.fix, risk=risk))
