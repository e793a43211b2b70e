"""A dict view, generator, module or handle in the state of an object that gets pickled."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import takewhile

from picklefix.analysis.flow.instances import is_pickled_with
from picklefix.analysis.flow.model import Event, Sink
from picklefix.analysis.flow.search import PROVEN, start_at
from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.limits import gathered
from picklefix.analysis.syntax.nodes import (
    ancestors,
    in_f_string,
    last_name,
    parent,
    receiving_call,
    targets_of,
)
from picklefix.analysis.syntax.scopes import scope_of
from picklefix.analysis.values.kinds import GENERATOR, MODULE, STREAM, VIEW
from picklefix.frameworks.schema import Effect
from picklefix.model.findings import Fix
from picklefix.model.plans import Wrap
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hazards import PICKLING
from picklefix.refactor.wrappers import plan_stored_wrapper
from picklefix.rules.attributes import lifetimes, screen
from picklefix.rules.attributes.advice import refusal_for, refusal_when_bare
from picklefix.rules.attributes.culprits import (
    CLOSURE,
    ITERATOR,
    ITERTOOL,
    WRAPPER,
    Culprit,
    culprits_in,
    is_stored,
)
from picklefix.rules.attributes.dict_views import is_used_as_something_else, plan_list
from picklefix.rules.attributes.environments import is_part_of_an_environment, plan_environment
from picklefix.rules.attributes.first_use import plan_leaving_out
from picklefix.rules.attributes.locks import plan_lock
from picklefix.rules.attributes.quiet_failures import require_loud, type_filter_risk
from picklefix.rules.attributes.reopening import is_read_only, plan_reopening
from picklefix.rules.attributes.stored_modules import plan_module
from picklefix.rules.evidence import judge, verdict_of
from picklefix.rules.rule import Candidate, Rule, Verdict

_NOT_OPENED = (GENERATOR, ITERATOR, ITERTOOL, MODULE, STREAM)


def find(check: Check, units: list[Unit]) -> Iterator[Candidate]:
    for unit in units:
        yield from filter(None, (_candidate(check, each) for each in culprits_in(check, unit)))


def _candidate(check: Check, culprit: Culprit) -> Candidate | None:
    node, kind = culprit.node, culprit.kind
    plan = partial(check.plan_once, node, partial(_plan, check, culprit))
    if kind != VIEW and is_stored(parent(node)) and lifetimes.is_for_a_while(node):
        return Candidate(
            node, _message(last_name(targets_of(parent(node))[0]), kind), lambda: None, plan
        )
    # Only a store counts: a framework's constructor would use an iterable up instead.
    stores = culprit.events(check.program, Sink.STORED)
    is_pickled = bool(_pickled_bare(check, culprit))
    keepers = (event.node for event in culprit.events(check.program, Sink.KEPT))
    is_pickled |= any(kind == CLOSURE or _keeps_its_arguments(check, each) for each in keepers)
    is_saved = any(_is_saved(check, store) for store in stores)
    if (not is_saved and not is_pickled) or _is_dealt_with(check, culprit):
        return None
    kept = [store for store in stores if not lifetimes.is_cleared_again(check, store)]
    lasting = [s for s in kept if kind == VIEW or not lifetimes.is_opened_on_demand(check, s)]

    def verdict() -> Verdict | None:
        # A function that stores a module in several branches has one problem.
        place = scope_of(node), stores[0].attribute if kind == MODULE and stores else node
        if not lasting and not is_pickled:
            return _judge_on_demand(check, culprit, kept, plan)
        if check.once(place, lambda: node) is not node:
            return None
        harmless = _harmless_sinks(check, culprit)
        found = judge(check, node, culprit.starts, ignoring=harmless)
        is_suspect = found and found.evidence == "possible" and Sink.SENT in harmless
        if is_suspect and _goes_to_a_process(check, culprit):
            return None
        is_for_later = kind == ITERTOOL and check.versions.oldest_python < (3, 14)
        return found._replace(evidence="possible") if found and is_for_later else found

    named = [store.attribute for store in lasting or stores if store.attribute]
    is_whole = Sink.STORED in check.program.flow.uses(culprit.starts[0], PROVEN).seen or is_pickled
    message = _message(named[0] if named else "", kind if is_whole else f"part of {kind}")
    return Candidate(node, message, verdict, plan)


def _is_saved(check: Check, store: Event) -> bool:
    return not store.owner or is_pickled_with(check.program, store.owner, store.attribute or None)


def _keeps_its_arguments(check: Check, call: ast.AST) -> bool:
    """As an estimator does, so that `GridSearchCV(cv=folds.split(X))` holds the generator."""
    names = check.program.names(call.func) if isinstance(call, ast.Call) else []
    return any(map(check.program.known.verbatim_classes.get, names))


def _pickled_bare(check: Check, culprit: Culprit) -> list[Event]:
    """In no object but a `partial`. What a process starts with is reported where it is given."""
    program = check.program
    events = [event for sink in PICKLING for event in culprit.events(program, sink)]
    if culprit.kind == VIEW:
        return events
    uses = program.flow.expressions_reached(culprit.starts[0], PROVEN).seen
    calls = (call for call in map(receiving_call, uses) if call and last_name(call) == "partial")
    bound = (program.flow.uses(start_at(call), PROVEN).seen for call in calls)
    events += [event for each in bound for event in each.get(Sink.SENT, ())]
    return [event for event in events if Effect.INHERITS not in event.effect]


def _message(name: str, kind: str) -> str:
    since = " from Python 3.14 on" if kind == ITERTOOL else ""
    return f"{f'`{name}`' if name else 'This value'} is {kind}, which cannot be pickled{since}."


def _is_dealt_with(check: Check, culprit: Culprit) -> bool:
    """It only looks like a view, is given another class, or is reported with its environment."""
    node, program = culprit.node, check.program
    if not isinstance(node, ast.Call):
        return False
    if culprit.kind == VIEW:
        return is_used_as_something_else(check, node)
    if any(name.startswith("lmdb.open().") for name in program.names(node.func)[:1]):
        return is_part_of_an_environment(check, node)
    return any(e.attribute == "__class__" for e in culprit.events(program, Sink.ATTRIBUTE_SET))


def _judge_on_demand(
    check: Check, culprit: Culprit, stores: list[Event], plan: partial[Fix]
) -> Verdict | None:
    """A new object lacks the handle, and pickles. One look at a sample is enough to end that."""
    stores = [store for store in stores if not lifetimes.is_for_a_while(store.node)]
    if not stores or culprit.kind in _NOT_OPENED:
        return None
    harmless = _harmless_sinks(check, culprit)
    found = judge(check, culprit.node, culprit.starts, ignoring=harmless)
    if not found or check.program.known.chosen:
        return found
    sinks = [sink for sink in (*PICKLING, Sink.KEPT) if sink not in harmless]
    route = check.program.flow.find(culprit.starts, sinks).seen
    is_closed = any(lifetimes.is_closed_again(check, store) for store in stores)
    if route and not is_closed and check.program.flow.find(culprit.starts, [Sink.PICKLED]).seen:
        return found
    try:
        planned = gathered(plan) if route else None
    except NoFix:
        planned = None
    if route and planned is not None and planned.seen.safe and not planned.cut_offs:
        return verdict_of("certain", route)._replace(starts=culprit.starts)
    return found._replace(evidence="possible")


def _harmless_sinks(check: Check, culprit: Culprit) -> list[Sink]:
    """The queues and locks of multiprocessing can go to a process as it starts."""
    node = culprit.node
    makers = check.program.names(node.func) if isinstance(node, ast.Call) else []
    if not any(map(check.program.known.inheritable.get, makers)):
        return [Sink.RETURNED_TO_PUBLIC]
    harmless = [Sink.RETURNED_TO_PUBLIC, Sink.KEPT, Sink.STORED, Sink.STORED_ON_ARGUMENT]
    if not any(map(check.program.known.shared.get, makers)):
        return [*harmless, Sink.SENT]  # multiprocessing can send a socket at any time
    sent = check.program.flow.events(culprit.starts, Sink.SENT).seen
    is_sent_later = any(Effect.INHERITS not in event.effect for event in sent)
    return harmless if is_sent_later else [*harmless, Sink.SENT]


def _goes_to_a_process(check: Check, culprit: Culprit) -> bool:
    """As an argument, or on a subclass of `Process`."""
    program, starts = check.program, culprit.starts
    owners = filter(None, (event.owner for event in program.flow.events(starts, Sink.KEPT).seen))
    bases = (base for owner in owners for base in program.classes.lineage(owner).external)
    is_sent = program.flow.find(starts, [Sink.SENT]).seen is not None
    return is_sent or any(map(program.known.launchers.get, bases))


def _plan(check: Check, culprit: Culprit) -> Fix:
    fix = _cure(check, culprit)
    require_loud(check, culprit)
    is_replaced = culprit.kind != MODULE
    return replace(fix, risk=fix.risk or type_filter_risk(check, culprit)) if is_replaced else fix


def _is_only_saved(check: Check, culprit: Culprit) -> bool:
    """As in `torch.save({"weights": net.parameters()}, path)`, which nothing else can observe."""
    node = culprit.node
    saves = [event.node for event in culprit.events(check.program, Sink.PICKLED)]
    around = takewhile(lambda above: above not in saves, ancestors(node))
    is_direct = all(isinstance(above, ast.Dict | ast.List | ast.Tuple) for above in around)
    is_builtin = not scope_of(node).lookup("list").bindings
    return is_direct and is_builtin and not in_f_string(node)


def _cure(check: Check, culprit: Culprit) -> Fix:
    node, remade = culprit.node, culprit.remade
    if culprit.kind == MODULE:
        return plan_module(check, node)
    is_loose = culprit.kind != VIEW and not culprit.events(check.program, Sink.STORED)
    if is_loose and _pickled_bare(check, culprit):
        if culprit.kind == GENERATOR and _is_only_saved(check, culprit):
            return Fix("Use `list(...)` of it.", "", (Wrap(check.module.span(node), "list"),))
        raise refusal_when_bare(culprit)
    if not isinstance(node, ast.Call):
        raise refusal_for(culprit)
    if culprit.kind == VIEW:
        return plan_list(check, node)
    if culprit.kind == WRAPPER:
        return plan_stored_wrapper(check, node)
    if not remade or (remade.read_only and not is_read_only(check, node, remade)):
        raise refusal_for(culprit)
    if remade.form == "lock":
        return plan_lock(check, node)
    if remade.form == "lmdb":
        return plan_environment(check, culprit, node)
    return plan_leaving_out(check, culprit) or plan_reopening(check, culprit, node, remade)


RULE = Rule(
    "UnpicklableAttribute",
    "A saved object keeps a dict view, generator, module, lock, file or connection.",
    screen.offsets,
    find,
)
