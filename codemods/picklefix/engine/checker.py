"""Runs the rules over one file and turns what they find into findings."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from picklefix.analysis.limits import RESOLVER_DEPTH, excuses, gathered
from picklefix.analysis.syntax.nodes import Closure, Def, ancestors, is_within
from picklefix.analysis.syntax.scopes import Scope, module_of, scope_of, variable_of
from picklefix.engine.holders import as_chosen, holders, is_in_every_instance
from picklefix.engine.loading import load_risk
from picklefix.engine.sightings import Sighted
from picklefix.engine.suppression import is_suppressed
from picklefix.engine.unmasking import worker_risk
from picklefix.model.findings import STRONGEST_FIRST, Finding, Fix, Step, Unshown
from picklefix.refactor import module_level
from picklefix.refactor.context import Check, NoFix
from picklefix.rules import EXTENSIONS, RULES
from picklefix.rules.rule import Candidate, Extension, Rule, Verdict
from picklefix.sources.foreign import is_generated


@dataclass
class Checked:
    findings: list[Finding] = field(default_factory=list)
    hidden: int = 0
    unshown: list[Unshown] = field(default_factory=list)
    unfinished: int = 0
    ends: dict[Finding, int] = field(default_factory=dict)  # where each culprit's code ends


class _Judged(NamedTuple):
    rule: str
    candidate: Candidate
    verdict: Verdict


def check_file(
    check: Check, is_wanted: Callable[[int], bool] | None = None, sighted: Sighted | None = None
) -> Checked:
    """`is_wanted` is asked with the offset of each site. `sighted` replaces the rules' evidence."""
    module, settings, result = check.module, check.settings, Checked()
    weakest = STRONGEST_FIRST.index(settings.min_evidence)
    judged = _judged(check, sighted)
    has_directives = bool(judged) and "lint-" in module.text
    shown: list[tuple[_Judged, Finding]] = []
    for each in judged:
        rule, candidate, verdict = each
        if has_directives and is_suppressed(module, candidate.node, rule):
            result.unshown.append(Unshown(_holder_names(check, candidate, verdict), hidden=False))
        elif is_wanted and not is_wanted(module.span(candidate.node).start):
            continue
        elif STRONGEST_FIRST.index(verdict.evidence) > weakest:
            result.hidden += 1
            result.unshown.append(Unshown(_holder_names(check, candidate, verdict), hidden=True))
            result.unfinished += bool(verdict.cut_offs)
        else:
            shown.append((each, _finding(check, rule, candidate, verdict)))
    blockers = _blockers(check, shown)
    held = {
        each.candidate.node: _held_back(check, finding, blockers.get(each.verdict.holder))
        for each, finding in shown
    }
    uncured = {node for node, finding in held.items() if not _is_cured(finding)}
    # A helper is mostly defined above its users, and they may be helpers too.
    for node in reversed(held):
        held[node] = _with_its_captors(check, held[node], node, uncured)
        uncured.update([] if _is_cured(held[node]) else [node])
    for node, finding in held.items():
        result.findings.append(finding)
        result.ends[finding] = module.span(node).end
    if module.error:
        raise module.error
    return result


def _blockers(check: Check, shown: list[tuple[_Judged, Finding]]) -> dict[Scope | None, ast.AST]:
    """For each class, a culprit that all its instances have and that no safe fix cures."""
    return {
        cls: candidate.node
        for (_, candidate, verdict), finding in reversed(shown)
        if (cls := verdict.holder) and not _is_cured(finding)
        if is_in_every_instance(check.program, candidate.node, cls)
    }


def _held_back(check: Check, finding: Finding, blocker: ast.AST | None) -> Finding:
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


def _holder_names(check: Check, candidate: Candidate, verdict: Verdict) -> tuple[str, ...]:
    found = holders(check.program, candidate.node, verdict)
    return tuple(check.program.full_name(cls) for cls in found if not cls.is_local)


def _judged(check: Check, sighted: Sighted | None) -> list[_Judged]:
    module, settings = check.module, check.settings
    by_site: dict[ast.AST, _Judged] = {}
    finders: list[Rule | Extension] = [*RULES.values(), *EXTENSIONS]
    for rule in finders:
        name = rule.name
        if name in settings.ignore or (settings.select and name not in settings.select):
            continue
        offsets = list(rule.screen(check)) if check.program.project.screen and not sighted else None
        for candidate in rule.find(check, module.units(offsets)) if offsets != [] else ():
            node, verdict = candidate.node, candidate.verdict
            if (rival := by_site.get(node)) and rival.rule not in RULES[name].outranks:
                continue
            if sighted:
                found = sighted(name, candidate)
            else:
                found = verdict if isinstance(verdict, Verdict) else verdict()
                if found and check.program.known.chosen:
                    found = as_chosen(check.program, node, found)
            if found:
                by_site[node] = _Judged(name, candidate, found)
    return sorted(by_site.values(), key=lambda found: module.span(found.candidate.node))


def _finding(check: Check, rule: str, candidate: Candidate, verdict: Verdict) -> Finding:
    module, node = check.module, candidate.node
    fix, advice = _plan(check, candidate, verdict)
    if fix and fix.safe and rule.startswith("Unpicklable"):
        held_by = holders(check.program, candidate.node, verdict)
        risk = load_risk(check, held_by, _findings_of) or worker_risk(check, verdict, _findings_of)
        fix = replace(fix, risk=risk)
    start, end = module.headline(node)
    code = getattr(node, "name", None) or ast.dump(node)
    ending = [scope_of(last).qualified_name + note for last, note in verdict.trail[-1:]]
    return Finding(
        rule,
        module.location(node),
        candidate.message,
        verdict.evidence,
        tuple(Step(module_of(at).location(at), note) for at, note in verdict.trail),
        module.document.lines(start, end),
        fix,
        advice,
        check.program.full_name(verdict.holder) if verdict.holder else None,
        _fingerprint=" ".join([scope_of(node).qualified_name, code, *ending]),
        _offset=start,
        _holders=_holder_names(check, candidate, verdict),
    )


def _findings_of(check: Check) -> list[Finding]:
    return check_file(check).findings


def _plan(check: Check, candidate: Candidate, verdict: Verdict) -> tuple[Fix | None, str]:
    module = check.module
    if not check.settings.edit_generated and check.once(
        "generated", lambda: is_generated(module.document.text)
    ):
        return None, "The file is marked as generated. Change the code that it is generated from."
    if module.document.is_masked(*module.span(candidate.node)):
        return None, "It is part of a magic or a shell line. Move it to a line of its own."
    try:
        planned = gathered(lambda: module_level.reviewed(check, candidate.node, candidate.plan()))
    except NoFix as refusal:
        return None, str(refusal)
    fix, cut_offs = planned.seen, planned.cut_offs
    cut_offs |= verdict.cut_offs if verdict.is_unchecked else set()
    cut_offs |= {RESOLVER_DEPTH} if check.program.resolver.was_too_deep else set()
    return replace(fix, risk=fix.risk or "; ".join(excuses(cut_offs))), ""
