"""Where an object that starts to pickle would turn a loud error into a quiet, wrong result."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import chain

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import PROVEN, Route
from picklefix.analysis.limits import gathered
from picklefix.analysis.program import Program
from picklefix.analysis.project.call_chains import leading_to
from picklefix.analysis.project.callees import reachable, run_by
from picklefix.analysis.project.rare_calls import references_to
from picklefix.analysis.project.symbols import Function, Value, functions_of
from picklefix.analysis.syntax.fallbacks import fallback_of
from picklefix.analysis.syntax.nodes import (
    Closure,
    all_parameters,
    ancestors,
    call_of,
    is_load,
    last_name,
    parent,
    receiving_call,
    statement_of,
    walk_body,
)
from picklefix.analysis.syntax.scopes import Scope, enclosing_function, receiver_reads, variable_of
from picklefix.analysis.values.mutation import Mutation
from picklefix.analysis.values.reflection import never, on_instances
from picklefix.frameworks.schema import Effect
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hoist.checkpoints import fallback_from
from picklefix.rules.attributes.culprits import Culprit

_SAMPLING = ("__getitem__", "__iter__", "__next__")
_OUTPUT = ("write", "writelines", "writerow", "print", "dump", "save", "to_csv", "commit")


def require_loud(check: Check, culprit: Culprit) -> None:
    program, starts = check.program, culprit.starts
    if fallback := _copy_with_a_fallback(program, culprit) or fallback_from(check, starts):
        raise NoFix(
            f"the code at {check.where(fallback)} takes another path today, since the "
            "object cannot be pickled or copied",
            "Remove that fallback if it is not wanted, then run picklefix again.",
        )
    is_lock = culprit.kind == "a lock"
    own = {store.attribute for store in culprit.events(program, Sink.STORED)}
    # A lock says that something is shared, so the search for where it goes has to finish.
    holding = program.flow.holding_classes(starts)
    holders = holding.in_full() if is_lock else holding.seen
    for functions, what in _work_on_copies(check, culprit, holders, is_lock=is_lock):
        change = _lost_change(check, functions, holders, own)
        if change := change or (_guarded_output(functions, own) if is_lock else None):
            raise NoFix(
                f"the code at {check.where(change)} runs in {what}, where it would work on a copy",
                "Return the result from the task, and collect it in the parent.",
            )


def type_filter_risk(check: Check, culprit: Culprit) -> str:
    """Code that sorts an object's attributes by type would find another type among them."""
    stores = culprit.events(check.program, Sink.STORED)
    for cls in dict.fromkeys(store.owner for store in stores if store.owner):
        for word in ("vars", "__dict__", "getmembers", "dir"):
            for walk in on_instances(check.program, cls, word, matters=never):
                names = {last_name(node) for node in ast.walk(statement_of(walk.node))}
                if not names.isdisjoint({"isinstance", "type", "callable", "__class__"}):
                    return f"the code at {check.where(walk.node)} goes by the attributes' types"
    return ""


def _copy_with_a_fallback(program: Program, culprit: Culprit) -> ast.AST | None:
    if not program.may_have(Effect.COPIES):
        return None

    def caught(copier: ast.AST) -> ast.AST | None:
        links = gathered(lambda: leading_to(program, copier)).seen
        calls = (link for link in links if isinstance(link, ast.Call))
        return next((call for call in calls if _may_be_caught(program, call)), None)

    route = program.flow.find_where(culprit.starts, [Sink.COPIED], lambda r: caught(r.event.node))
    if route.seen:
        return caught(route.seen.event.node)
    # As in `attempt(copy.deepcopy, store)`, where no route shows what is copied.
    given = program.once("given copiers", lambda: [*_given_to_a_catcher(program)])
    return given[0] if given else None


def _may_be_caught(program: Program, call: ast.Call) -> bool:
    """By a handler around it, or by one in the context manager of a `with` around it."""
    if fallback_of(call, gives_a_copy=not isinstance(parent(call), ast.Expr)):
        return True
    blocks = (above for above in ancestors(call) if isinstance(above, ast.With))
    managers = (item.context_expr for block in blocks for item in block.items)
    return any(isinstance(each, ast.Call) and _has_a_handler(program, each) for each in managers)


def _given_to_a_catcher(program: Program) -> Iterator[ast.Call]:
    copiers = references_to(program, "deepcopy", r"%s\s*[,)]")
    calls = filter(None, map(receiving_call, copiers))
    return (call for call in calls if _has_a_handler(program, call))


def _has_a_handler(program: Program, call: ast.Call) -> bool:
    nodes = (n for each in functions_of(program.values(call.func)) for n in ast.walk(each.node))
    return any(isinstance(node, ast.ExceptHandler) for node in nodes)


def _work_on_copies(
    check: Check, culprit: Culprit, holders: list[Scope], *, is_lock: bool
) -> Iterator[tuple[list[Scope], str]]:
    """A forked process has a copy too, so that only matters where a lock says that it is shared."""
    program = check.program

    entries: list[Scope] = []

    def collect(route: Route) -> bool:
        call = route.event.node
        if (is_lock or Effect.INHERITS not in route.event.effect) and isinstance(call, ast.Call):
            given = [*call.args[:1], *(keyword.value for keyword in call.keywords)]
            values: Iterator[Value] = (
                v for each in given for v in program.definitions.origins(each, 1).seen
            )
            handed = (e.node for e in route.edges if isinstance(e.node, ast.Attribute))
            values = chain(
                values,
                (
                    v
                    for node in handed
                    if is_load(node)
                    for v in program.values(node)
                    if isinstance(v, Function)
                ),
            )
            entries.extend(function for value in values for function in run_by(program, value))
        return False

    program.flow.find_where(culprit.starts, [Sink.SENT], collect, PROVEN)
    if entries:
        yield _run_from(check, entries, holders), "a worker process"
    datasets = [cls for cls in holders if is_dataset(check, cls)] if is_lock else []
    methods = (program.classes.method(cls, name) for cls in datasets for name in _SAMPLING)
    yield _run_from(check, list(filter(None, methods)), holders), "the workers of a `DataLoader`"


def is_dataset(check: Check, cls: Scope) -> bool:
    kind = check.program.classes.saved_kind(cls) or ""
    return kind.endswith(check.program.known.sampled_classes)


def _run_from(check: Check, entries: list[Scope], holders: list[Scope]) -> list[Scope]:
    """A task's argument has no known type, so a holder's method counts by its name."""
    found: list[Scope] = []
    for entry in (entries := list(entries)):
        for function in reachable(check.program, entry).in_full() if entry not in found else ():
            assert isinstance(function.node, Closure)
            found += [function] if function not in found else []
            names = {last_name(n) for n in walk_body(function.node) if isinstance(n, ast.Call)}
            methods = (
                check.program.classes.method(cls, n) for cls in holders for n in sorted(names)
            )
            entries += [m for m in methods if m and m not in entries and m.name != "__init__"]
    return found


def _lost_change(
    check: Check, functions: list[Scope], holders: list[Scope], own: set[str]
) -> ast.AST | None:
    classes = check.program.classes
    for function in functions:
        cls = function.owner_class
        if cls and any(classes.related(cls, holder) for holder in holders):
            reads = [] if function.name == "__init__" else receiver_reads(function)
            members = [(cls, parent(read)) for read in reads]
        else:
            assert isinstance(function.node, Closure)
            reads = [r for p in all_parameters(function.node) for r in variable_of(p).reads]
            named = ((holder, parent(read)) for read in reads for holder in holders)
            members = [(c, m) for c, m in named if classes.stores(c, getattr(m, "attr", ""))]
        for owner, member in members:
            if not isinstance(member, ast.Attribute) or member.attr in own or call_of(member):
                continue
            change = Mutation(check.program).among([member]) if is_load(member) else member
            if change and not _is_a_cache(check, owner, member.attr, change, functions):
                return change
    return None


def _is_a_cache(check: Check, cls: Scope, name: str, change: ast.AST, tasks: list[Scope]) -> bool:
    """Whether the tasks, and nothing else, read back what they have put there."""
    is_eviction = last_name(change) in ("move_to_end", "popitem", "pop", "setdefault", "clear")
    if isinstance(parent(change), ast.AugAssign) or (
        isinstance(change, ast.Call) and not is_eviction
    ):
        return False
    uses = check.program.references.accesses(cls, name).in_full()
    reads = [use.access for use in uses if is_load(use.access) and is_load(parent(use.access))]
    places = [enclosing_function(read) for read in reads]
    construction = check.program.classes.summary(cls).construction
    is_own = all(place in tasks or place in construction for place in places)
    return is_own and any(place in tasks for place in places)


def _guarded_output(functions: list[Scope], locks: set[str]) -> ast.AST | None:
    """Each worker would have a lock of its own, and they would all write at once."""
    nodes = (node for function in functions for node in ast.walk(function.node))
    for block in (node for node in nodes if isinstance(node, ast.With)):
        if any(last_name(item.context_expr) in locks for item in block.items):
            calls = (node for node in ast.walk(block) if isinstance(node, ast.Call))
            if output := next((call for call in calls if last_name(call) in _OUTPUT), None):
                return output
    return None
