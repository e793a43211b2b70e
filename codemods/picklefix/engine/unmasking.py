"""A fix must not let workers start that would then compute with other globals than the parent."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.syntax.scopes import module_of
from picklefix.model.findings import Finding
from picklefix.refactor.context import Check
from picklefix.rules.rule import Verdict
from picklefix.rules.workers.sites import launches_in
from picklefix.rules.workers.stale_worker_global import RULE


def worker_risk(
    check: Check, verdict: Verdict, findings_of: Callable[[Check], list[Finding]]
) -> str:
    """Empty unless the value is seen to go to workers for which this run leaves a stale global."""
    route = check.program.flow.find(verdict.starts, [Sink.SENT]).seen
    if not route:
        return ""
    sender, only = route.event.node, replace(check.settings, select=(RULE.name,), ignore=())
    module = module_of(sender)
    there = replace(check, module=module, settings=only, _planned={})
    findings = check.once((module, "stale"), lambda: findings_of(there))
    left = {finding._offset for finding in findings if not (finding.fix and finding.fix.safe)}
    for site, launch in launches_in(there, module.units(left)) if left else ():
        is_theirs = sender is launch.call or any(use.node is sender for use in launch.uses)
        if is_theirs and module.headline(site)[0] in left:
            return f"spawned workers would then start with a stale global ({check.where(site)})"
    return ""
