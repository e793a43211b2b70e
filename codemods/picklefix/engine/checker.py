"""Runs the rules over one file and turns what they find into findings."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from picklefix.analysis.limits import RESOLVER_DEPTH, excuses, gathered
from picklefix.analysis.syntax.scopes import module_of, scope_of
from picklefix.engine.holders import as_chosen, holders
from picklefix.engine.holding_back import Culprit, held_back
from picklefix.engine.loading import load_risk
from picklefix.engine.sightings import Sighted
from picklefix.engine.suppression import is_suppressed
from picklefix.engine.unmasking import worker_risk
from picklefix.model.findings import STRONGEST_FIRST, Finding, Fix, Step, Unshown
from picklefix.refactor import module_level, old_syntax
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
    culprits = [Culprit(each.candidate.node, each.verdict, found) for each, found in shown]
    for node, finding in held_back(check, culprits).items():
        result.findings.append(finding)
        result.ends[finding] = module.span(node).end
    if module.error:
        raise module.error
    return result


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
    fix = replace(fix, risk=fix.risk or "; ".join(excuses(cut_offs)))
    return old_syntax.reviewed(check, candidate.node, fix), ""
