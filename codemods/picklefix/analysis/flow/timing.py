"""Whether a captured variable has the same value when a closure is made and when it is called."""

from __future__ import annotations

import ast
from collections.abc import Collection
from enum import Enum, auto
from itertools import takewhile
from typing import TYPE_CHECKING

from picklefix.analysis.flow.iterations import ends_with_iteration
from picklefix.analysis.flow.model import Sink
from picklefix.analysis.syntax.captures import Capture, captures_of, globals_of, loops_around
from picklefix.analysis.syntax.control import anchor, control_of, foreign_bindings, reads_reached
from picklefix.analysis.syntax.nodes import (
    Closure,
    Comprehension,
    Def,
    ancestors,
    call_of,
    is_within,
    last_name,
    parent,
    targets_of,
    walk_body,
)
from picklefix.analysis.syntax.scopes import Variable, inner_scope, is_linked, scope_of, variable_of
from picklefix.frameworks.schema import Effect

if TYPE_CHECKING:
    from picklefix.analysis.program import Program


class Timing(Enum):
    """How a variable's value at creation relates to its value when the closure is called."""

    SETTLED = auto()
    UNBOUND = auto()  # it may have none yet
    REBOUND = auto()
    LOOP = auto()  # a loop around the closure rebinds it
    SHARED = auto()  # an inner function can rebind it at any time


def timing(program: Program, node: Closure | ast.ClassDef, variable: Variable) -> Timing:
    owner = variable.scope
    if foreign_bindings(variable):
        return Timing.SHARED
    if owner.kind == "comprehension":
        return _timing_in_comprehension(program, node, variable)
    point, control = anchor(node, owner), control_of(owner)
    if point is None or not control.is_bound(point, variable):
        return Timing.UNBOUND
    later = control.following(point, variable)
    if not later or (point is node and _is_done_in_time(program, node, variable)):
        return Timing.SETTLED
    loops = loops_around(point)
    if len(loops) == 1 and _is_bound_in_one_turn(point, later, loops[0]):
        return Timing.SETTLED
    in_loop = bool(loops) and any(is_within(binding, loops[-1]) for binding in later)
    return Timing.LOOP if in_loop and not any(map(_unbinds, later)) else Timing.REBOUND


def _is_bound_in_one_turn(point: ast.AST, later: Collection[ast.AST], loop: ast.AST) -> bool:
    """Under `if i == 0:` in `for i in range(n):`, and before the closure is made there."""
    match loop:
        case ast.For(ast.Name() as counter, ast.Call(ast.Name("range") as maker)):
            in_loop = [each for each in variable_of(counter).bindings if is_within(each, loop)]
        case _:
            return False
    if (
        in_loop != [counter]
        or variable_of(maker).bindings
        or foreign_bindings(variable_of(counter))
    ):
        return False
    for branch in ancestors(point):
        match branch:
            case ast.If(ast.Compare(ast.Name(counter.id), [ast.Eq()], [ast.Constant()]), body):
                earlier = list(takewhile(lambda each: not is_within(point, each), body))
                is_once = is_within(branch, loop) and earlier != body
                return is_once and all(any(is_within(b, s) for s in earlier) for b in later)
    return False


def _unbinds(binding: ast.AST) -> bool:
    return isinstance(binding, ast.ExceptHandler) or isinstance(parent(binding), ast.Delete)


def _timing_in_comprehension(
    program: Program, node: Closure | ast.ClassDef, variable: Variable
) -> Timing:
    comprehension = variable.scope.node
    assert isinstance(comprehension, Comprehension)
    clauses = comprehension.generators
    first = next(n for n, clause in enumerate(clauses) if is_within(variable.bindings[0], clause))
    if any(is_within(node, earlier) for earlier in [*clauses[:first], clauses[first].iter]):
        return Timing.UNBOUND
    is_direct = scope_of(node) is variable.scope and not _outlives_its_call(node, variable)
    is_done = is_direct and _is_finished_with(program, node, variable)
    return Timing.SETTLED if is_done else Timing.LOOP


def _is_finished_with(program: Program, use: ast.AST, variable: Variable) -> bool:
    """Whether the call around `use` is done with the function before the variable can change."""
    return any(
        Effect.FINISHES in event.effect
        or (event.sink is Sink.RUN and _is_drained(program, event.node, variable))
        or (event.sink is Sink.CALLED and not event.note)
        for event in program.flow.events_at(use)
    )


def _is_drained(program: Program, results: ast.AST, variable: Variable) -> bool:
    """`list(executor.map(...))`, `executor.submit(...).result()`, or a loop over the results."""
    match above := parent(results):
        case ast.Call() if last_name(above) in program.known.iterator_wrappers:
            return _is_drained(program, above, variable)
        case ast.Call(func=ast.Name("list" | "tuple" | "sorted" | "sum" | "dict" | "set")):
            return True
        case ast.Attribute(attr="result" | "get"):
            return call_of(above) is not None
        case ast.For() | ast.comprehension() if above.iter is results:
            loop = above if isinstance(above, ast.For) else parent(above)
            rebinds = any(is_within(binding, loop) for binding in variable.bindings)
            return not rebinds and not isinstance(loop, ast.GeneratorExp)
    return False


def _is_done_in_time(program: Program, node: Closure | ast.ClassDef, variable: Variable) -> bool:
    """Whether every use of the closure is over before the variable changes."""
    # A walrus can change it among the arguments of the very call that takes the closure.
    has_walrus = any(isinstance(parent(binding), ast.NamedExpr) for binding in variable.bindings)
    if has_walrus or _outlives_its_call(node, variable) or isinstance(parent(node), ast.NamedExpr):
        return False
    loops = loops_around(node)
    if (
        loops
        and isinstance(node, Closure)
        and ends_with_iteration(program, node, variable, loops[0])
    ):
        return True
    targets = [node] if isinstance(node, Def) else targets_of(parent(node))
    if not targets:
        return _is_finished_with(program, node, variable)
    if not all(_is_private_to(program, target, variable) for target in targets):
        return False
    reads = [read for target in targets for read in reads_reached(target)]
    for read in reads:
        if scope_of(read) is not variable.scope or not _is_finished_with(program, read, variable):
            return False
    return not control_of(variable.scope).rebinds_between(node, reads, variable)


def _is_private_to(program: Program, target: ast.AST, neighbour: Variable) -> bool:
    """Whether the target is a variable beside `neighbour` that no other file reads."""
    if not isinstance(target, ast.Name | Def):
        return False
    variable = variable_of(target)
    is_exported = variable.is_global and program.imports.references(variable)
    return variable.scope is neighbour.scope and not is_exported


def _outlives_its_call(node: Closure | ast.ClassDef, variable: Variable) -> bool:
    """Whether what a call returns can go on reading the variable."""
    if isinstance(node, ast.ClassDef | ast.AsyncFunctionDef) or inner_scope(node).is_generator:
        return True
    lazy = (part for part in walk_body(node) if isinstance(part, Closure | ast.GeneratorExp))
    inside = (part for code in lazy for part in ast.walk(code) if isinstance(part, ast.Name))
    return any(is_linked(name) and variable_of(name) is variable for name in inside)


def loop_variables(program: Program, node: ast.Lambda) -> list[Capture]:
    """Those that it reads, and that a loop around it goes on to rebind."""
    scopes = list(scope_of(node).chain())
    in_comprehension = any(scope.kind == "comprehension" for scope in scopes)
    if not in_comprehension and not any(map(loops_around, [node, *(s.node for s in scopes)])):
        return []
    variables = captures_of(node) + globals_of(node)
    return [c for c in variables if timing(program, node, c.variable) is Timing.LOOP]
