"""A fix must not turn an error on saving into a file that does not load."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from picklefix.analysis.program import Program
from picklefix.analysis.project.symbols import instance_classes
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.scopes import Scope
from picklefix.engine.suppression import is_suppressed
from picklefix.model.findings import Finding
from picklefix.refactor.context import Check
from picklefix.rules.unloadable.unloadable_object import RULE, fault_of


def load_risk(
    check: Check, holders: list[Scope], findings_of: Callable[[Check], list[Finding]]
) -> str:
    """Empty unless a holder, or a part of one, has a fault that this run would leave."""
    program, settings = check.program, check.settings
    is_on = RULE.name not in settings.ignore and RULE.name in (settings.select or [RULE.name])

    def cured(module: Module) -> list[int]:
        only = replace(settings, select=(RULE.name,))
        findings = findings_of(replace(check, module=module, settings=only, _planned={}))
        return [finding._offset for finding in findings if finding.fix and finding.fix.safe]

    own = [part for innermost in holders[:1] for part in _with_parts(program, innermost)]
    for cls in dict.fromkeys([*own, *holders]):
        if not (fault := fault_of(program, cls)):
            continue
        module, node = fault.site.module, fault.site.node
        if "lint-" in module.text and is_suppressed(module, node, RULE.name):
            continue
        offsets = check.once((module, "cured"), partial(cured, module)) if is_on else []
        if module.headline(node)[0] not in offsets:
            return f"`{cls.name}` would then save, but not load ({RULE.name}, {check.where(node)})"
    return ""


def _with_parts(program: Program, cls: Scope) -> Iterator[Scope]:
    yield cls
    for field in (f for f in program.classes.summary(cls).fields if _is_made(f.values)):
        if program.classes.summary(cls).saves(field.name):
            for value in field.values:
                yield from instance_classes(program.resolver.values(value))


def _is_made(values: list[ast.expr]) -> bool:
    return any(isinstance(value, ast.Call) for value in values)
