"""A fix must not turn an error on saving into a file that does not load."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from picklefix.analysis.program import Program
from picklefix.analysis.project.symbols import instance_classes
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import assigned_value, last_name, parent
from picklefix.analysis.syntax.scopes import Scope, methods_of, receiver_reads
from picklefix.analysis.values.kinds import is_misnamed_method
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

    own = _with_parts(program, holders[0]) if holders else []
    for cls in own[:1]:
        if method := program.once((cls, "misnamed"), partial(_misnamed_method, program, cls)):
            return f"the method that is kept at {check.where(method)} would not load as it was"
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


def _misnamed_method(program: Program, cls: Scope) -> ast.expr | None:
    summary = program.classes.summary(cls)
    values = (v for field in summary.fields if summary.saves(field.name) for v in field.values)
    spelled = (v for v in values if isinstance(v, ast.Attribute) and last_name(v.value) == "super")
    return next((value for value in spelled if is_misnamed_method(program, value)), None)


def _with_parts(program: Program, cls: Scope) -> list[Scope]:
    def compute() -> Iterator[Scope]:
        saves = program.classes.summary(cls).saves
        for owner in program.classes.lineage(cls).classes:
            made = program.once((owner, "parts"), partial(_parts_made_by, program, owner))
            yield from (part for name, part in made if saves(name))

    return program.once((cls, "with parts"), lambda: [cls, *compute()])


def _parts_made_by(program: Program, cls: Scope) -> list[tuple[str, Scope]]:
    """The project's objects in the attributes that its own methods fill by a call somewhere."""
    uses = (parent(read) for method in methods_of(cls) for read in receiver_reads(method))
    stores = (use for use in uses if isinstance(use, ast.Attribute))
    stored = [(store.attr, value) for store in stores if (value := assigned_value(store))]
    made = {name for name, value in stored if isinstance(value, ast.Call)}
    return [
        (name, part)
        for name, value in stored
        if name in made
        for part in instance_classes(program.resolver.values(value))
    ]
