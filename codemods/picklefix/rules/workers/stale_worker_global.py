"""A global that a forked worker inherits, and that a spawned one lacks or has from the import."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial

from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.syntax.nodes import under_main_guard
from picklefix.analysis.syntax.scopes import enclosing_function, module_of, variable_of
from picklefix.model.findings import Fix
from picklefix.model.plans import Wait
from picklefix.refactor import placement
from picklefix.refactor.context import Check, declined
from picklefix.refactor.hazards import sent_route
from picklefix.rules.rule import Candidate, Rule, Verdict
from picklefix.rules.workers import definitions
from picklefix.rules.workers.guard import GIVE_A_SEED
from picklefix.rules.workers.handover import hand_over
from picklefix.rules.workers.launches import Launch
from picklefix.rules.workers.needs import Stale, continued_generator, stale_reads
from picklefix.rules.workers.parent_state import ParentState, after_import
from picklefix.rules.workers.script import Script
from picklefix.rules.workers.sites import launches_in, screen
from picklefix.rules.workers.tasks import worker_code


def find(check: Check, units: list[Unit]) -> Iterator[Candidate]:
    for site, launch in launches_in(check, units):
        if launch.counts() and worker_code(check.program, launch).entered:
            yield from definitions.missing_in(check, site, launch)
            found = stale_reads(check.program, launch)
            if stale := [each for each in found if not _is_in_a_closure(check, each)]:
                if not _lacks_a_guard(check, launch):
                    yield _of_globals(check, site, launch, stale)
            else:
                yield from _of_generators(check, site, launch)


def _is_in_a_closure(check: Check, stale: Stale) -> bool:
    """In a task that does not pickle yet. Its hoist binds the globals that it reads."""
    function = enclosing_function(stale.need.use)
    if not function or function.owner_class:
        return False
    node = function.node
    is_local = isinstance(node, ast.Lambda) or not variable_of(node).is_global
    return (is_local or under_main_guard(node)) and sent_route(check, node) is not None


def _lacks_a_guard(check: Check, launch: Launch) -> bool:
    """Then that is the finding, and its fix hands over what the workers need."""
    starts = Script(check.program, check.module, guarded=False).starts
    return any(start.launch is launch for start in starts)


def _of_globals(check: Check, site: ast.AST, launch: Launch, stale: list[Stale]) -> Candidate:
    first = next((each for each in stale if each.always_fails), stale[0])
    use, name = first.need.use, first.need.variable.name
    names = _listed(stale)
    if all(each.is_missing for each in stale):
        message = f"The workers read {names}, which a spawned worker does not have."
    else:
        message = f"The workers read {names}, and a spawned worker has only what the import makes."
    way = worker_code(check.program, launch).way_to(use)
    trail = [
        (first.change, f"the parent gets its `{name}`"),
        *((call, f"a worker runs {function.label}") for call, function in way),
        (use, f"and reads `{name}`"),
    ]
    return Candidate(
        site,
        message,
        Verdict(launch.evidence(), trail),
        partial(_plan, check, launch, stale),
        [each.need.use for each in stale if module_of(each.need.use) is check.module],
    )


def _listed(stale: list[Stale]) -> str:
    return ", ".join(dict.fromkeys(f"`{each.need.variable.name}`" for each in stale))


def _plan(check: Check, launch: Launch, stale: list[Stale]) -> Fix:
    is_here = module_of(launch.call) is check.module
    before = placement.placement(check, launch.call) if is_here else 0
    changes, risks = hand_over(check, launch, [each.need for each in stale], before)
    # Where a spawned worker always fails today, there is no result that the fix could change.
    silent = [each for each in stale if not each.is_missing]
    if silent and not any(each.always_fails for each in stale):
        risks.insert(
            0,
            f"spawned workers would compute with the parent's {_listed(silent)}, as forked ones "
            "do, and no longer with their own",
        )
    skipped = after_import(check.program, launch)
    whole = Script(check.program, check.module, guarded=True).running
    for code in (skipped, whole):
        if draw := continued_generator(check.program, launch, code):
            risks.append(f"spawned workers would draw other numbers at {check.where(draw)}")
    state = ParentState(check, launch, skipped.nodes)
    risks += [*state.settings(), *state.risks({each.need.variable for each in stale})]
    # A task that is hoisted may get the values as arguments, and then needs no more.
    entered = (f for f in worker_code(check.program, launch).entered if f.module is check.module)
    changes += [Wait(check.module.span(function.node)) for function in entered]
    description = f"Hand {_listed(stale)} to each worker as it starts."
    return Fix(description, "; ".join(dict.fromkeys(risks)), tuple(changes))


def _of_generators(check: Check, site: ast.AST, launch: Launch) -> Iterator[Candidate]:
    if launch.launcher.reseeds or not check.module.contains("seed", "__main__"):
        return
    whole = Script(check.program, check.module, guarded=True)
    draw = continued_generator(check.program, launch, whole.running)
    # `random` gives a forked worker a new seed, so there the numbers were never the parent's.
    if not draw or any(name.startswith("random.") for name in check.program.names(draw.func)):
        return
    if any(s.launch is launch for s in whole.starts) and not _lacks_a_guard(check, launch):
        yield Candidate(
            site,
            "The workers draw from a seeded global generator, whose state only fork passes on.",
            Verdict("likely", [(draw, "a worker draws here")]),
            declined("no rewrite gives every worker the numbers that it had", GIVE_A_SEED),
        )


RULE = Rule(
    "StaleWorkerGlobal",
    "A worker reads a global that only the parent process has set.",
    screen,
    find,
)
