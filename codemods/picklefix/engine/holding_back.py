"""Keeps a safe fix from being applied by default where it would cure nothing."""

from __future__ import annotations

import ast
from dataclasses import replace
from typing import NamedTuple

from picklefix.analysis.program import Program
from picklefix.analysis.project.symbols import Function
from picklefix.analysis.syntax.nodes import Closure, Def, ancestors, is_within
from picklefix.analysis.syntax.scopes import Scope, enclosing_method, variable_of
from picklefix.engine.holders import holders, is_in_every_instance
from picklefix.model.findings import Finding
from picklefix.refactor.context import Check
from picklefix.rules.rule import Verdict


class Culprit(NamedTuple):
    node: ast.AST
    verdict: Verdict
    finding: Finding


def held_back(check: Check, culprits: list[Culprit]) -> dict[ast.AST, Finding]:
    has_likely = any(each.finding.evidence == "likely" for each in culprits)
    blockers = _blockers(check, culprits) if has_likely else {}
    held = {
        node: _with_its_class(check, finding, blockers.get(verdict.holder))
        for node, verdict, finding in culprits
    }
    uncured = {node for node, finding in held.items() if not _is_cured(finding)}
    # A helper is mostly defined above its users, and they may be helpers too.
    for node in reversed(held):
        held[node] = _with_its_captors(check, held[node], node, uncured)
        uncured.update([] if _is_cured(held[node]) else [node])
    return held


def _blockers(check: Check, culprits: list[Culprit]) -> dict[Scope | None, ast.AST]:
    """For each class, a culprit that all its instances have and that no safe fix cures."""
    program = check.program
    uncured = [each for each in reversed(culprits) if not _is_cured(each.finding)]
    nodes = {each.node for each in uncured}
    return {
        cls: node
        for node, verdict, _ in uncured
        for cls in _own_holders(program, node, verdict)
        if is_in_every_instance(program, node, cls) or _is_given_one_of(program, cls, nodes)
    }


def _own_holders(program: Program, node: ast.AST, verdict: Verdict) -> list[Scope]:
    """The nearest, and the class that makes it: a local class is its own nearest holder."""
    method = enclosing_method(node)
    maker = method.owner_class if method else None
    is_kept = maker and maker is not verdict.holder and maker in holders(program, node, verdict)
    return list(filter(None, [verdict.holder, maker if is_kept else None]))


def _is_given_one_of(program: Program, cls: Scope, nodes: set[ast.AST]) -> bool:
    """Whether its constructor keeps what a factory returns, and that is always one of these."""
    summary = program.classes.summary(cls)
    values = (v for field in summary.fields if summary.saves(field.name) for v in field.values)
    calls = (v for v in values if isinstance(v, ast.Call) and is_in_every_instance(program, v, cls))
    return any(
        results and all(isinstance(each, Function) and each.scope.node in nodes for each in results)
        for results in map(program.values, calls)
    )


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
