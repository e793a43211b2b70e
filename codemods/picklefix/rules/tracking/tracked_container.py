"""A list or dict on a TensorFlow object that is used in a way that checkpoints refuse."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial

from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.syntax.nodes import assigned_value, is_none
from picklefix.analysis.syntax.scopes import module_of
from picklefix.refactor.context import Check, declined
from picklefix.rules.rule import Candidate, Rule, Verdict
from picklefix.rules.tracking import screen
from picklefix.rules.tracking.misuses import Misuse, is_wrapped, misuses
from picklefix.rules.tracking.relevance import relevant_units
from picklefix.rules.tracking.untracking import KEEP_IT_TRACKED, untrack


def find(check: Check, units: list[Unit]) -> Iterator[Candidate]:
    found = [misuse for unit in relevant_units(check, units) for misuse in misuses(check, unit)]
    found = [misuse for misuse in found if module_of(misuse.node) is check.module]
    reported: set[ast.AST] = set()
    for misuse in sorted(found, key=lambda misuse: check.module.span(misuse.node)):
        if not is_wrapped(check, misuse.tracking):
            continue
        candidate = _candidate(check, misuse)
        if candidate.node not in reported:
            reported.add(candidate.node)
            yield candidate


def _candidate(check: Check, misuse: Misuse) -> Candidate:
    """One for each attribute, at its assignment, if that is in this file."""
    tracking = misuse.tracking
    owner, name = tracking.owner, tracking.attribute
    subject = f"`{name}`" if name else "this container"
    message = f"TensorFlow tracks {subject} and will refuse to checkpoint it."
    verdict = Verdict("certain", [tracking.step, (misuse.node, misuse.note)], owner)
    stores = check.program.classes.stores(owner, name) if owner else []
    stores = [s for s in stores if module_of(s) is check.module and not is_none(assigned_value(s))]
    if owner and stores:
        return Candidate(stores[0], message, verdict, partial(untrack, check, owner, name))
    plan = declined("it is not assigned to an attribute in this file", KEEP_IT_TRACKED)
    return Candidate(misuse.node, message, verdict, plan)


RULE = Rule(
    "TrackedContainer",
    "A list or dict that TensorFlow tracks is keyed or changed in a way that checkpoints refuse.",
    screen.container_misuses,
    find,
)
