"""What a function no longer shares with the rest of the program once it is saved and loaded.

Its captures are loaded as copies, and its globals are those of the process that loads it.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain, islice

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.project.callees import reachable
from picklefix.analysis.project.rare_calls import references_to
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import (
    Closure,
    assigned_value,
    call_of,
    is_load,
    is_within,
    last_name,
    parent,
)
from picklefix.analysis.syntax.scopes import (
    Variable,
    inner_scope,
    method_received_by,
    module_of,
    scope_of,
    variable_of,
)
from picklefix.analysis.values.module_state import changes_to, state_used_by
from picklefix.analysis.values.mutation import Mutation
from picklefix.refactor.context import Check
from picklefix.refactor.hoist.inert import shared_values
from picklefix.refactor.hoist.moved import MovedFunction

_VIEWS = ("reshape", "ravel", "T", "transpose", "squeeze")


def reloading_risks(moved: MovedFunction) -> Iterator[str]:
    check = moved.check
    shared = {name: moved.values[name] for name in shared_values(check, moved.node, moved.values)}
    for name, value in shared.items():
        if change := _change_of_base(check, value):
            yield f"`{name}` is a view of what changes at {check.where(change)}; loaded, it is not"
    bound = {capture.variable for capture in moved.bound.captures}
    yield from risks_if_saved(check, moved.node, bound, _capture_risks(moved, shared))


def risks_if_saved(
    check: Check, node: Closure, bound: Collection[Variable] = (), others: Iterable[str] = ()
) -> Iterator[str]:
    """The first of `others`, or of those of its globals, apart from any that are `bound`."""
    search = check.program.flow.find([start_at(node)], [Sink.PICKLED])
    if search.seen or search.cut_offs:
        save = search.seen.event.node if search.seen else None
        risks = chain(others, _global_risks(check, node, bound, save))
        # A search that was cut off matters only if there is something to lose.
        yield from (risk for risk in islice(risks, 1) if search.in_full())


def _capture_risks(moved: MovedFunction, shared: Mapping[str, ast.expr]) -> Iterator[str]:
    check = moved.check
    for name, value in shared.items():
        if other := _saved_apart(moved, value):
            yield f"`{name}` is saved without it at {check.where(other)}, and would load twice"
        elif load := _reloaded_beside(moved, value):
            yield f"what is loaded at {check.where(load)} would change a copy of `{name}`"


def _change_of_base(check: Check, value: ast.expr) -> ast.AST | None:
    """As for `w = self.theta[:n]`, where a step changes `self.theta` in place."""
    program = check.program
    bindings = variable_of(value).bindings if isinstance(value, ast.Name) else []
    for made in filter(None, map(assigned_value, bindings)):
        part = made.func if isinstance(made, ast.Call) else made
        is_slice = isinstance(part, ast.Subscript) and ":" in ast.unparse(part.slice)
        if isinstance(part, ast.Subscript | ast.Attribute) and (
            is_slice or last_name(part) in _VIEWS
        ):
            match base := part.value:
                case ast.Attribute():
                    return Mutation(program).among(program.references.namesakes(base).in_full())
                case ast.Name():
                    return Mutation(program).among(variable_of(base).reads)
    return None


def _saved_apart(moved: MovedFunction, value: ast.expr) -> ast.AST | None:
    """A call that saves the captured object, and not the function."""
    program = moved.check.program

    def is_harmless(call: ast.AST) -> bool:
        if last_name(call) == "dumps":
            return True  # no file, so no part of a checkpoint
        own = [start_at(moved.node)]
        return bool(
            program.flow.find_where(own, [Sink.PICKLED], lambda r: r.event.node is call).seen
        )

    sources = () if method_received_by(value) else program.definitions.sources(value).seen
    starts = [start_at(source) for source in sources if isinstance(source, ast.Call)]
    routes = program.flow.find_where(
        starts, [Sink.PICKLED], lambda r: not is_harmless(r.event.node)
    )
    return routes.seen.event.node if routes.seen else None


def _reloaded_beside(moved: MovedFunction, value: ast.expr) -> ast.AST | None:
    """A load after which the enclosing function still reads what the closure collects."""
    check = moved.check
    reads = variable_of(value).reads if isinstance(value, ast.Name) else []
    if not Mutation(check.program).among(r for r in reads if is_within(r, moved.node)):
        return None
    position, outside = check.module.position, scope_of(moved.node)
    loads = _loads(check, check.module)
    for load in (load for load in loads if scope_of(load) is outside):
        if position(moved.node) < position(load) < max(map(position, reads)):
            return load
    return None


def _global_risks(
    check: Check, node: Closure, bound: Collection[Variable], save: ast.AST | None
) -> Iterator[str]:
    program = check.program
    functions = reachable(program, inner_scope(node)).seen
    for variable, use in (pair for each in functions for pair in state_used_by(program, each)):
        name = f"`{variable.name}`, read at {check.where(use)},"
        if variable in bound or not variable.is_global or not is_load(use):
            continue
        if _is_sentinel(variable) and isinstance(parent(use), ast.Compare):
            yield f"{name} is a plain object, and a loaded copy of it would be another"
        elif save and last_name(save) == "dumps":
            continue  # it may never leave the process
        elif _is_drawn(check, variable):
            yield f"{name} is drawn at random, and the process that loads it would draw anew"
        elif _is_loaded_elsewhere(check, save):
            changes = changes_to(program, variable, alone=True)
            for change in (each for each in changes if scope_of(each) not in functions):
                yield f"{name} is changed at {check.where(change)}; a loader would not see that"
                break


def _values_of(variable: Variable) -> list[ast.expr]:
    return list(filter(None, map(assigned_value, variable.bindings)))


def _is_sentinel(variable: Variable) -> bool:
    """One that is stored somewhere, and not only a default."""
    is_plain = any(
        isinstance(v, ast.Call) and last_name(v) == "object" for v in _values_of(variable)
    )
    return is_plain and not all(isinstance(parent(r), ast.Compare) for r in variable.reads)


def _is_drawn(check: Check, variable: Variable) -> bool:
    calls = [n for v in _values_of(variable) for n in ast.walk(v) if isinstance(n, ast.Call)]
    is_seeded = variable.scope.module.contains("seed") or any(
        call.args and last_name(call) in ("default_rng", "RandomState", "Random") for call in calls
    )
    return not is_seeded and any(last_name(c) in check.program.known.drawing_methods for c in calls)


def _is_loaded_elsewhere(check: Check, save: ast.AST | None) -> bool:
    return any(not save or module_of(load) is not module_of(save) for load in _loads(check))


def _loads(check: Check, within: Module | None = None) -> Iterator[ast.expr]:
    program, loaders = check.program, check.program.known.loaders
    for word in sorted(loaders.last_words):
        for callee in references_to(program, word, within=within):
            if call_of(callee) and any(map(loaders.get, program.names(callee))):
                yield callee
