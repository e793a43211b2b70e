"""A dict view, generator, module or handle in the state of an object that gets pickled."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from functools import partial

from picklefix.analysis.flow.model import Event, Sink
from picklefix.analysis.flow.search import PROVEN, start_at
from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.nodes import dotted, last_name, parent, root_of, targets_of
from picklefix.analysis.syntax.scopes import scope_of, variable_of
from picklefix.analysis.values.kinds import (
    GENERATOR,
    MODULE,
    VIEW,
    created_kind,
    is_module,
    is_view,
)
from picklefix.frameworks.schema import Effect
from picklefix.model.findings import Fix
from picklefix.refactor.context import Check, declined
from picklefix.refactor.hazards import PICKLING, hazard
from picklefix.rules.attributes import screen
from picklefix.rules.attributes.dict_views import is_used_as_something_else, plan_list
from picklefix.rules.attributes.lifetimes import is_cleared_again, is_opened_on_demand
from picklefix.rules.attributes.stored_modules import plan_class_attribute
from picklefix.rules.evidence import judge
from picklefix.rules.rule import Candidate, Rule, Verdict

_ITERATIONS = ast.For | ast.comprehension | ast.Starred | ast.YieldFrom
# A call right inside one of these is not kept.
_USED_UP = _ITERATIONS | ast.withitem | ast.Expr | ast.Attribute | ast.Compare


def find(check: Check, units: list[Unit]) -> Iterator[Candidate]:
    for unit in units:
        culprits = [*_created(check, unit), *_stored_values(check, unit)]
        yield from filter(None, (_candidate(check, node, kind) for node, kind in culprits))


def _created(check: Check, unit: Unit) -> Iterator[tuple[ast.expr, str]]:
    """The calls that make a view, a handle or a generator."""
    program = check.program
    for call in unit.nodes(ast.Call):
        if isinstance(parent(call), _USED_UP):
            continue
        if is_view(program, call):
            yield call, VIEW
        elif _may_make_a_handle(check, call) and (kind := created_kind(program, call)):
            yield call, kind


def _may_make_a_handle(check: Check, call: ast.Call) -> bool:
    maker = argument(call, "default_factory") or call
    return _is_stored(parent(call)) or last_name(maker) in check.program.known.handles.last_words


def _stored_values(check: Check, unit: Unit) -> Iterator[tuple[ast.expr, str]]:
    """The generator expressions that are assigned, and the modules assigned to attributes."""
    statements: list[ast.Assign | ast.AnnAssign]
    statements = [*unit.nodes(ast.Assign), *unit.nodes(ast.AnnAssign)]
    for statement in statements:
        for value in _alternatives(statement.value) if statement.value else ():
            if isinstance(value, ast.GeneratorExp):
                yield value, GENERATOR
            elif _is_stored(statement) and _is_imported_module(check, value):
                yield value, MODULE


def _is_imported_module(check: Check, value: ast.expr) -> bool:
    """One that is imported under this name, or by this call."""
    if isinstance(value, ast.Call):
        return last_name(value) == "import_module" and is_module(check.program, value)
    root = root_of(value)
    bindings = variable_of(root).bindings if isinstance(root, ast.Name) and dotted(value) else []
    return any(isinstance(b, ast.alias) for b in bindings) and is_module(check.program, value)


def _is_stored(statement: ast.AST) -> bool:
    return any(isinstance(target, ast.Attribute) for target in targets_of(statement))


def _alternatives(value: ast.expr) -> list[ast.expr]:
    """The parts of `a if test else b`, `a or b` and `test and a` that can be the result."""
    match value:
        case ast.IfExp():
            parts = [value.body, value.orelse]
        case ast.BoolOp():
            parts = value.values if isinstance(value.op, ast.Or) else value.values[-1:]
        case _:
            return [value]
    return [alternative for part in parts for alternative in _alternatives(part)]


def _candidate(check: Check, node: ast.expr, kind: str) -> Candidate | None:
    uses = check.program.flow.uses(start_at(node), PROVEN).seen
    # Only a store counts: a framework's constructor would use an iterable up instead.
    stores = uses.get(Sink.STORED, [])
    is_pickled = kind == VIEW and any(sink in uses for sink in PICKLING)
    if not stores and not is_pickled:
        return None
    if kind == VIEW and isinstance(node, ast.Call) and is_used_as_something_else(check, node):
        return None
    lasting = [store for store in stores if _lasts(check, store, kind)]

    def verdict() -> Verdict | None:
        # A function that stores a module in several branches has one problem.
        place = scope_of(node), stores[0].attribute if kind == MODULE and stores else node
        if not (lasting or is_pickled) or check.once(place, lambda: node) is not node:
            return None
        harmless = _harmless_sinks(check, node)
        found = judge(check, node, [start_at(node)], ignoring=harmless)
        is_suspect = found and found.evidence == "possible" and Sink.SENT in harmless
        return None if is_suspect and _goes_to_a_process(check, node) else found

    name = next((f"`{s.attribute}`" for s in (lasting or stores)[:1] if s.attribute), "This value")
    message = f"{name} is {kind}, which cannot be pickled."
    return Candidate(node, message, verdict, _plan(check, node, kind))


def _lasts(check: Check, store: Event, kind: str) -> bool:
    if is_cleared_again(check, store):
        return False
    return kind == VIEW or not is_opened_on_demand(check, store)


def _harmless_sinks(check: Check, node: ast.expr) -> list[Sink]:
    """The queues and locks of multiprocessing can go to a process as it starts."""
    makers = check.program.names(node.func) if isinstance(node, ast.Call) else []
    if not any(map(check.program.known.inheritable.get, makers)):
        return [Sink.RETURNED_TO_PUBLIC]
    harmless = [Sink.RETURNED_TO_PUBLIC, Sink.KEPT, Sink.STORED, Sink.STORED_ON_ARGUMENT]
    task = hazard(check, [start_at(node)], [Sink.RUN], trusted=PROVEN)
    is_pool_task = task and Effect.INHERITS not in task.event.effect
    return harmless if is_pool_task else [*harmless, Sink.SENT]


def _goes_to_a_process(check: Check, node: ast.expr) -> bool:
    """As an argument, or on a subclass of `Process`."""
    program, starts = check.program, [start_at(node)]
    owners = filter(None, (event.owner for event in program.flow.events(starts, Sink.KEPT).seen))
    bases = (base for owner in owners for base in program.classes.lineage(owner).external)
    is_sent = program.flow.find(starts, [Sink.SENT]).seen is not None
    return is_sent or any(map(program.known.launchers.get, bases))


def _plan(check: Check, node: ast.expr, kind: str) -> Callable[[], Fix]:
    if kind == VIEW and isinstance(node, ast.Call):
        return partial(plan_list, check, node)
    if kind == MODULE:
        return partial(plan_class_attribute, check, node)
    if kind == GENERATOR:
        return declined(
            "a list would be computed at once and could be iterated twice",
            "Store a list if that is fine; else make the generator where it is used.",
        )
    return declined(
        "dropping it from the pickle would lose state without a word",
        "Open it on first use; or leave it out in `__getstate__` "
        "and make it anew in `__setstate__`.",
    )


RULE = Rule(
    "UnpicklableAttribute",
    "A saved object keeps a dict view, generator, module, lock, file or connection.",
    screen.offsets,
    find,
)
