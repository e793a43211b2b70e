"""What a worker's task may not do: change what its parent goes on to read."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import PROVEN, start_at
from picklefix.analysis.project.callees import reachable
from picklefix.analysis.syntax.captures import Capture, outer_variables
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    defaults_of,
    is_load,
    last_name,
    positional_parameters,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    Variable,
    inner_scope,
    module_of,
    scope_of,
    variable_of,
)
from picklefix.analysis.values.module_state import state_used_by
from picklefix.analysis.values.mutation import Mutation
from picklefix.frameworks.schema import Effect
from picklefix.refactor.context import Check, NoFix


def require_unshared_task(check: Check, node: Closure) -> None:
    """In a worker, a task changes copies: a loud error would become a silently wrong result."""
    if not check.program.may_have(Effect.RUNS):
        return
    search = check.program.flow.find([start_at(node)], [Sink.RUN], PROVEN)
    if not search.seen and not search.cut_offs:
        return
    changes = changes_outside(check, node)
    changes += [
        (parameter.arg, _change_through(check, parameter))
        for parameter, default in defaults_of(node).items()
        if isinstance(default, ast.Name | ast.Attribute | ast.Subscript)
    ]
    if not inner_scope(node).returns and (items := positional_parameters(node)[:1]):
        changes.append((items[0].arg, _change_of_item(check, node, items[0])))
    for name, change in changes:
        if change and (run := search.in_full()):
            raise NoFix(
                f"it changes `{name}` at {check.where(change)} and is {run.event.note}, "
                "which would change a copy and lose the result",
                "Return the result from the task, and collect it in the parent.",
            )


def changes_outside(check: Check, node: Closure) -> list[tuple[str, ast.AST | None]]:
    """Each variable from outside the function, with a place where a call would change it."""
    own = [(capture.name, _change_of(check, capture)) for capture in outer_variables(node)]
    return [*own, *_changes_by_callees(check, node)]


def _changes_by_callees(check: Check, node: Closure) -> Iterator[tuple[str, ast.AST | None]]:
    """To module or class state that other code reads. What only the task uses is its own cache."""
    program = check.program
    functions = reachable(program, inner_scope(node)).in_full()
    for function in functions:
        for variable, use in state_used_by(program, function):
            change = Mutation(program).among([use]) if is_load(use) else use
            if change and not all(_is_inside(read, functions) for read in _reads(check, variable)):
                yield variable.name, change


def _reads(check: Check, variable: Variable) -> list[ast.expr]:
    if variable.is_global:
        return [*variable.reads, *check.program.imports.references(variable)]
    uses = check.program.references.accesses(variable.scope, variable.name).in_full()
    return [use.access for use in uses]


def _is_inside(node: ast.AST, functions: list[Scope]) -> bool:
    return any(scope in functions for scope in scope_of(node).chain())


def _change_through(check: Check, parameter: ast.arg) -> ast.AST | None:
    return Mutation(check.program).among(filter(is_load, variable_of(parameter).reads))


def _change_of_item(check: Check, node: Closure, parameter: ast.arg) -> ast.AST | None:
    """In `pool.map(task, rows)`, where the parent goes on to use `rows`."""
    for run in check.program.flow.uses(start_at(node)).in_full().get(Sink.RUN, ()):
        match run.node:
            case ast.Call(args=[_, ast.Name() as items]) if "map" in last_name(run.node):
                position = module_of(items).position
                if any(position(read) > position(items) for read in variable_of(items).reads):
                    return _change_through(check, parameter)
    return None


def _change_of(check: Check, capture: Capture) -> ast.AST | None:
    for use in capture.uses:
        if not is_load(use):
            return use
    is_code = all(isinstance(b, ast.alias | Def | ast.ClassDef) for b in capture.variable.bindings)
    return None if is_code else Mutation(check.program).among(capture.uses)
