"""Which of two places runs first, judged in the functions and scripts that lead to both."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from picklefix.analysis.flow.search import PROVEN, start_at
from picklefix.analysis.program import Program
from picklefix.analysis.project.call_chains import callers_of, leading_to
from picklefix.analysis.project.symbols import functions_of
from picklefix.analysis.syntax.control import anchor, control_of
from picklefix.analysis.syntax.nodes import (
    Def,
    ancestors,
    block_of,
    call_of,
    index_in_block,
    is_load,
    parent,
    receiving_call,
    statement_of,
    under_main_guard,
)
from picklefix.analysis.syntax.scopes import Scope, Variable, enclosing_function, scope_of
from picklefix.rules.workers.reach import called_at, evaluated


def _driving(program: Program, method: Scope) -> Iterator[ast.Call]:
    """The `trainer.fit(data)` that runs a method such as `train_dataloader`."""
    if method.owner_class and method.name in program.known.driven_methods:
        reads = program.references.name_reads(method.owner_class.node).in_full()
        for made in filter(None, map(call_of, reads)):
            uses = program.flow.expressions_reached(start_at(made), PROVEN).in_full()
            calls = filter(None, map(receiving_call, uses))
            yield from (call for call in calls if method in called_at(program, call))


def _point(node: ast.AST) -> tuple[Scope, ast.AST]:
    """The control flow has points for statements and reads, but none for calls and stores."""
    scope = enclosing_function(node) or scope_of(node).module.scope
    parts = evaluated(node) if isinstance(node, ast.expr) else ()
    names = (part for part in parts if isinstance(part, ast.Name) and is_load(part))
    places = (
        anchor(place, scope) for place in (*names, statement_of(node)) if _is_in(place, scope)
    )
    return scope, next(filter(None, places), node)


def _is_in(node: ast.AST, scope: Scope) -> bool:
    return not scope.parent or scope in scope_of(node).chain()


def _points(program: Program, node: ast.AST) -> dict[Scope, list[ast.AST]]:
    """Where each function and script stands while the node runs."""

    def compute() -> dict[Scope, list[ast.AST]]:
        found = defaultdict(list)
        for scope, point in map(_point, leading_to(program, node, partial(_driving, program))):
            if control_of(scope).knows(point):
                found[scope].append(point)
        return dict(found)

    return program.once((node, "points"), compute)


def may_precede(
    program: Program, first: ast.AST, second: ast.AST, short_of: ast.AST | None = None
) -> bool | None:
    """`short_of` must not run between them. None if no code is seen to lead to both."""
    before, after = _points(program, first), _points(program, second)
    barrier = _points(program, short_of) if short_of else {}
    answers = [
        bool(control_of(scope).leads_to(point, after[scope], barrier.get(scope, ())))
        for scope in before
        for point in (before[scope] if scope in after else ())
    ]
    return any(answers) if answers else None


def is_set_at(
    program: Program, variable: Variable, node: ast.AST, seen: frozenset[Scope] = frozenset()
) -> bool:
    """Whether a global certainly has a value whenever the node runs."""
    scope, point = _point(node)
    control, home = control_of(scope), variable.scope
    if control.is_bound(point, variable):
        return True
    if any(isinstance(statement_of(binding), ast.Delete) for binding in variable.bindings):
        return False
    if any(_sets(program, statement, variable) for statement in _above(node)):
        return True
    if scope is home or scope in seen:
        return scope in seen
    callers = [*callers_of(program, scope), *_driving(program, scope)] if scope.parent else []
    if callers:
        return all(is_set_at(program, variable, call, seen | {scope}) for call in callers)
    own = (statement_of(b) for b in variable.bindings if scope_of(b) is home)
    return any(parent(each) is home.node and not under_main_guard(each) for each in own)


def _above(node: ast.AST) -> Iterator[ast.stmt]:
    """The statements of its function that have all run before the node."""
    for part in (node, *ancestors(node)):
        if isinstance(part, Def):
            return
        if isinstance(part, ast.stmt):
            yield from block_of(part)[: index_in_block(part)]


def _sets(program: Program, statement: ast.stmt, variable: Variable, depth: int = 3) -> bool:
    """Whether a simple statement assigns the global, itself or through the function it calls."""
    if isinstance(statement, ast.With):
        return any(_sets(program, inner, variable, depth) for inner in statement.body)
    if not isinstance(statement, ast.Expr | ast.Assign | ast.AnnAssign):
        return False
    stores = [*variable.bindings, *program.imports.stores_elsewhere(variable)]
    if any(statement_of(store) is statement for store in stores):
        return True
    values = program.values(statement.value.func) if isinstance(statement.value, ast.Call) else ()
    functions = [f.node for f in functions_of(values) if isinstance(f.node, Def)]
    for inner in functions[0].body if depth and len(values) == len(functions) == 1 else ():
        if _sets(program, inner, variable, depth - 1):
            return True
        if any(isinstance(part, ast.Return | ast.Yield) for part in evaluated(inner)):
            break
    return False
