"""What is given straight to a process, and cannot be pickled for it. Fork needs no pickle."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from picklefix.analysis.flow.search import PROVEN, start_at
from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.project.symbols import Function, literals
from picklefix.analysis.syntax.arguments import argument, slot_of
from picklefix.analysis.syntax.nodes import operands, parent, receiving_call, targets_of
from picklefix.analysis.syntax.scopes import (
    Scope,
    enclosing_function,
    method_received_by,
    module_of,
)
from picklefix.analysis.values.kinds import VIEW, unpicklable_kind
from picklefix.refactor.context import Check, declined
from picklefix.rules.rule import Candidate, Extension, Verdict
from picklefix.rules.workers.launches import STOPGAP, Launch
from picklefix.rules.workers.order import may_precede
from picklefix.rules.workers.reach import arguments_of
from picklefix.rules.workers.sites import launches_in, screen

_DISPLAYS = ast.Tuple | ast.List | ast.Dict
# Fork is no stopgap for these: each process would use a copy, and nothing would be shared.
_FOR_THREADS = {
    "a queue": "Use a `multiprocessing.Queue`.",
    "a lock": "Use its namesake from `multiprocessing`.",
}
_ADDING = ("append", "add", "insert")


def find(check: Check, units: list[Unit]) -> Iterator[Candidate]:
    for site, launch in launches_in(check, units):
        if launch.launcher.by_value:
            continue
        if site is launch.call and launch.launcher.data and launch.has_library_signature:
            yield from _arguments(check, launch)
        if module_of(launch.call) is check.module and launch.launcher.starts == "start":
            yield from _kept_process(check, launch)


def _arguments(check: Check, launch: Launch) -> Iterator[Candidate]:
    call, program = launch.call, check.program
    given = (a for a in arguments_of(call) if slot_of(a, call).matches(launch.launcher.data))
    for whole in (each for each in given if slot_of(each, call).exact):
        displays = (n for n in literals(program.values(whole)) if module_of(n) is check.module)
        for item in (i for n in displays if isinstance(n, _DISPLAYS) for i in operands(n)):
            kind = unpicklable_kind(program, item, inherited=True)
            if (
                kind and kind != VIEW and not _is_own(item)
            ):  # those are findings where they are made
                yield Candidate(
                    item,
                    f"This argument is {kind}, which cannot be pickled for a spawned process.",
                    Verdict("certain", [(call, f"given to the workers of {launch.label}")]),
                    declined(
                        "a forked process inherits it, and no copy would be the same thing",
                        _FOR_THREADS.get(kind)
                        or f"Pass what it is made from, and make it in the process. {STOPGAP}",
                    ),
                )


def _is_own(item: ast.expr) -> bool:
    return isinstance(item, ast.Attribute) and method_received_by(item.value) is not None


def _kept_process(check: Check, launch: Launch) -> Iterator[Candidate]:
    """A started process on an object that a later start pickles."""
    for store, cls, is_collected in _stores(check, launch):
        others = (
            _pickling(check, cls) if check.program.classes.summary(cls).saves(store.attr) else ()
        )
        # A plain attribute has the new process by the time that this one is started.
        starts = (
            s for other in others if is_collected or other is not launch for s in other.starts
        )
        if start := next((s for s in starts if _is_later(check, launch, store, cls, s)), None):
            trail = [(store, f"kept in `self.{store.attr}`"), (start, f"pickles the `{cls.name}`")]
            yield Candidate(
                launch.call,
                f"`{store.attr}` holds a started process, which cannot be pickled.",
                Verdict("certain", trail, cls),
                declined(
                    "a forked process may use the attribute",
                    f"Keep the processes in a local variable, or leave `{store.attr}` out in "
                    f"`__getstate__`. {STOPGAP}",
                ),
            )


def _is_later(check: Check, launch: Launch, store: ast.AST, cls: Scope, start: ast.AST) -> bool:
    building = check.program.classes.summary(cls).construction

    def precedes(node: ast.AST) -> bool:
        if enclosing_function(node) in building and enclosing_function(start) not in building:
            return True
        return bool(may_precede(check.program, node, start))

    return precedes(store) and any(map(precedes, launch.starts))


def _stores(check: Check, launch: Launch) -> Iterator[tuple[ast.Attribute, Scope, bool]]:
    """The attributes of `self` that get the process, and whether it goes into a container there."""
    for use in check.program.flow.expressions_reached(start_at(launch.call), PROVEN).seen:
        above, call = parent(use), receiving_call(use)
        owners = [(getattr(t, "value", t), True) for t in targets_of(above)]
        owners += [(target, False) for target in targets_of(above)]
        if call and isinstance(call.func, ast.Attribute) and call.func.attr in _ADDING:
            owners = [(call.func.value, True)]
        elif isinstance(above, ast.ListComp | ast.DictComp | _DISPLAYS):
            owners = [(target, True) for target in targets_of(parent(above))]
        for owner, is_collected in owners:
            method = method_received_by(owner.value) if isinstance(owner, ast.Attribute) else None
            if method and method.owner_class and isinstance(owner, ast.Attribute):
                yield owner, method.owner_class, is_collected


def _pickling(check: Check, cls: Scope) -> Iterator[Launch]:
    """The processes whose target is a method of the class, or that are its instances."""
    program = check.program
    for _, launch in launches_in(check, check.module.units(screen(check))):
        target = argument(launch.call, launch.launcher.initializer)
        if launch.launcher.starts != "start":
            continue
        if launch.subclass:
            owners = [launch.subclass]
        else:
            methods = (
                (v for v in program.values(target) if isinstance(v, Function)) if target else ()
            )
            owners = [m.scope.owner_class for m in methods if m.bound and m.scope.owner_class]
        if any(program.classes.related(owner, cls) for owner in owners):
            yield launch


EXTENSION = Extension("UnpicklableAttribute", screen, find)
