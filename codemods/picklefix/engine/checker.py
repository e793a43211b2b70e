"""Runs the rules over one file and turns what they find into findings."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.scopes import module_of, scope_of
from picklefix.engine.suppression import is_suppressed
from picklefix.model.findings import STRONGEST_FIRST, Finding, Fix, Step
from picklefix.refactor.context import Check, NoFix
from picklefix.rules import EXTENSIONS, RULES
from picklefix.rules.rule import Candidate, Extension, Rule

_OPENING_COMMENTS = re.compile(r"(?:[ \t]*(?:#[^\n]*)?\r?\n)*")
_GENERATED = re.compile(
    r"@generated|DO NOT EDIT|(?i:(?:auto|automatically )-?generated|do not edit this)"
)


@dataclass
class Checked:
    findings: list[Finding] = field(default_factory=list)
    hidden: int = 0
    ends: dict[Finding, int] = field(default_factory=dict)  # where each culprit's code ends


def check_file(check: Check, is_wanted: Callable[[int], bool] | None = None) -> Checked:
    """`is_wanted` is asked with the offset of each site."""
    module, settings, result = check.module, check.settings, Checked()
    weakest = STRONGEST_FIRST.index(settings.min_evidence)
    candidates = _candidates(check)
    has_directives = bool(candidates) and "lint-" in module.text
    for rule, candidate in candidates:
        if has_directives and is_suppressed(module, candidate.node, rule):
            continue
        if is_wanted and not is_wanted(module.span(candidate.node).start):
            continue
        if STRONGEST_FIRST.index(candidate.verdict.evidence) > weakest:
            result.hidden += 1
        else:
            finding = _finding(check, rule, candidate)
            result.findings.append(finding)
            result.ends[finding] = module.span(candidate.node).end
    if module.error:
        raise module.error
    return result


def _candidates(check: Check) -> list[tuple[str, Candidate]]:
    module, settings = check.module, check.settings
    by_site: dict[ast.AST, tuple[str, Candidate]] = {}
    finders: list[Rule | Extension] = [*RULES.values(), *EXTENSIONS]
    for rule in finders:
        name = rule.name
        if name in settings.ignore or (settings.select and name not in settings.select):
            continue
        offsets = list(rule.screen(check)) if check.program.project.screen else None
        for candidate in rule.find(check, module.units(offsets)) if offsets != [] else ():
            rival = by_site.get(candidate.node)
            if not rival or rival[0] in RULES[name].outranks:
                by_site[candidate.node] = name, candidate
    return sorted(by_site.values(), key=lambda found: module.span(found[1].node))


def _finding(check: Check, rule: str, candidate: Candidate) -> Finding:
    module, node, verdict = check.module, candidate.node, candidate.verdict
    fix, advice = _plan(check, candidate)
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
    )


def _plan(check: Check, candidate: Candidate) -> tuple[Fix | None, str]:
    module = check.module
    if check.once("generated", lambda: _is_generated(module)):
        return None, "The file is marked as generated. Change the code that it is generated from."
    if module.document.is_masked(*module.span(candidate.node)):
        return None, "It is part of a magic or a shell line. Move it to a line of its own."
    try:
        return candidate.plan(), ""
    except NoFix as refusal:
        return None, str(refusal)


def _is_generated(module: Module) -> bool:
    header = _OPENING_COMMENTS.match(module.text)
    return bool(header and _GENERATED.search(header[0]))
