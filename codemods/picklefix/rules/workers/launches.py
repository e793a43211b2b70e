"""The calls that make pools, processes and loaders, and the places where their workers start."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from picklefix.analysis.flow.model import Point, State
from picklefix.analysis.flow.search import PROVEN, start_at
from picklefix.analysis.program import Program
from picklefix.analysis.project.references import super_init_calls
from picklefix.analysis.project.symbols import Class, External, Function
from picklefix.analysis.syntax.nodes import (
    call_of,
    last_name,
    method_call_on,
    parent,
    receiving_call,
    statement_of,
    targets_of,
)
from picklefix.analysis.syntax.scopes import Scope, receiver_reads, scope_of
from picklefix.analysis.values.start_methods import is_forked
from picklefix.frameworks.schema import Launcher
from picklefix.model.findings import Evidence
from picklefix.rules.workers.options import Running, constants, given

STOPGAP = (
    'As a stopgap, `multiprocessing.get_context("fork")` works on Linux; '
    "Windows has no fork, and on macOS it can crash."
)
_ITERATING_CALLS = {"list", "tuple", "sorted", "sum", "min", "max"}


class Use(NamedTuple):
    """Something that is done with a pool, process or loader."""

    node: ast.expr
    name: str  # of the method, or of the call that is given it


class Launch:
    """One call that makes a pool, a process or a loader."""

    def __init__(
        self, program: Program, call: ast.Call, launcher: Launcher, subclass: Scope | None = None
    ) -> None:
        self._program = program
        self.call = call
        self.launcher = launcher
        self.subclass = subclass  # the project's class that it makes
        self.label = f"`{last_name(call)}`"

    @property
    def has_library_signature(self) -> bool:
        return not (self.subclass and self._program.classes.summary(self.subclass).constructor)

    def counts(self, running: Running = None) -> list[object]:
        """The numbers of workers that it may have, if any. `...` is an unknown one."""
        wanted, calls = self.launcher.count, [self.call]
        if not wanted:
            return [1]
        if self.subclass and not self.has_library_signature:
            calls += super_init_calls(self.subclass.node)
            wanted = wanted.split()[0]
        passed = (each for call in calls for each in given(self._program, call, wanted, running))
        numbers = (n for each in passed for n in constants(self._program, each, running))
        return [number for number in numbers if number and number != self.launcher.serial]

    def evidence(self, running: Running = None) -> Evidence:
        return "likely" if set(self.counts(running)) == {...} else "certain"

    @cached_property
    def uses(self) -> list[Use]:
        flow, states, found = self._program.flow, [start_at(self.call)], [Use(self.call, "")]
        for state in states:
            for node in flow.expressions_reached(state, PROVEN).in_full():
                found += self._uses_at(node)
                call = receiving_call(node)
                if call and last_name(call) in self.launcher.through.split():
                    states += [s for s in [_counterpart(call, node)] if s not in states]
        for method in self._constructors():
            calls = filter(None, map(method_call_on, receiver_reads(method)))
            found += [Use(self.call, name) for name, _ in calls if name == "start"]
        return list(dict.fromkeys(found))

    def _constructors(self) -> list[Scope]:
        return self._program.classes.summary(self.subclass).construction if self.subclass else []

    def _uses_at(self, node: ast.expr) -> Iterator[Use]:
        above, known = parent(node), self._program.known
        if method := method_call_on(node):
            yield Use(method[1], method[0])
        elif call := call_of(node):
            yield Use(call, "__call__")
        elif call := receiving_call(node):
            name = last_name(call)
            if name in (known.iterator_wrappers | _ITERATING_CALLS) - {"tqdm"}:
                yield Use(node, "__iter__")
            elif not any(isinstance(v, Function) for v in self._program.values(call.func)):
                yield Use(call, name)
        elif getattr(above, "iter", None) is node or isinstance(above, ast.Starred | ast.YieldFrom):
            yield Use(node, "__iter__")
        elif isinstance(above, ast.withitem):
            yield Use(node, "__enter__")
        elif isinstance(statement_of(node), ast.Return) and _is_hook(self._program, scope_of(node)):
            yield Use(node, "__iter__")

    @property
    def starts(self) -> list[ast.expr]:
        names = {*self.launcher.starts.split(), *self.launcher.consumers.split()}
        return [use.node for use in self.uses if use.name in names] if names else [self.call]


def _is_hook(program: Program, method: Scope) -> bool:
    """A trainer iterates over what a method such as `train_dataloader` returns."""
    return bool(method.owner_class) and method.name in program.known.driven_methods


def _counterpart(call: ast.Call, node: ast.expr) -> State:
    """The result; in `model, loader = prepare(model, loader)`, the target in the same place."""
    targets = [t.elts for t in targets_of(parent(call)) if isinstance(t, ast.Tuple)]
    if targets and node in call.args and len(targets[0]) == len(call.args):
        return State(Point.TARGET, targets[0][call.args.index(node)])
    return start_at(call)


def launch_at(program: Program, call: ast.Call) -> Launch | None:
    """None also where the workers are certainly forked."""
    return program.once((call, "launch"), lambda: next(_launches(program, call), None))


def _launches(program: Program, call: ast.Call) -> Iterator[Launch]:
    for value in program.values(call.func):
        subclass = value.scope if isinstance(value, Class) else None
        names = program.classes.lineage(subclass).external if subclass else ()
        for name in [value.name] if isinstance(value, External) else names:
            for launcher in program.known.launchers.get(name):
                if _applies(program, launcher, call) and not is_forked(program, call):
                    yield Launch(program, call, launcher, subclass)


def _applies(program: Program, launcher: Launcher, call: ast.Call) -> bool:
    holds = program.resolver.holds
    if (launcher.when and not holds(launcher.when, call)) or (
        launcher.unless and holds(launcher.unless, call)
    ):
        return False
    return not any(map(program.project.uses_name, launcher.overridden_by.split()))


def launches_among(program: Program, calls: Iterable[ast.Call]) -> list[Launch]:
    return [launch for call in calls if (launch := launch_at(program, call))]


def named_method(program: Program, call: ast.Call) -> object:
    """The start method of the context that makes a pool or a lock. None for the default."""
    contexts = given(program, call, "mp_context") + given(program, call, "multiprocessing_context")
    if isinstance(call.func, ast.Attribute):
        contexts.append(call.func.value)
    for source in (s for each in contexts for s in program.definitions.sources(each).in_full()):
        if isinstance(source, ast.Call) and last_name(source) == "get_context":
            methods = (constants(program, m, None) for m in given(program, source, "method 0"))
            return next(methods, [None])[0]
        if isinstance(source, ast.Constant):
            return source.value
    return None


def sets_start_method(program: Program, call: ast.Call) -> bool:
    return any(
        name.startswith("multiprocess") and name.endswith(".set_start_method")
        for name in program.names(call.func)
    )
