"""A fix must not let workers start that would then compute with other globals than the parent."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.syntax.scopes import module_of
from picklefix.model.findings import Finding
from picklefix.refactor.context import Check
from picklefix.rules.rule import Verdict
from picklefix.rules.workers.stale_worker_global import RULE


def worker_risk(
    check: Check, verdict: Verdict, findings_of: Callable[[Check], list[Finding]]
) -> str:
    """Empty unless the value goes to workers in a file where this run leaves a stale global."""
    route = check.program.flow.find(verdict.starts, [Sink.SENT]).seen
    if not route:
        return ""
    module, only = module_of(route.event.node), replace(check.settings, select=(RULE.name,))
    other = replace(check, module=module, settings=replace(only, ignore=()), _planned={})
    for finding in check.once((module, "stale"), lambda: findings_of(other)):
        if not (finding.fix and finding.fix.safe):
            where = f"line {finding.location.line} of {module.path.name}"
            return f"spawned workers would then start with a stale global ({RULE.name}, {where})"
    return ""
