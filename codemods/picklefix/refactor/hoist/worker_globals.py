"""A spawned worker imports the module anew, and misses what has happened to its globals since."""

from __future__ import annotations

import ast
from collections.abc import Collection
from typing import NamedTuple

from picklefix.analysis.flow.search import PROVEN, Route, start_at
from picklefix.analysis.flow.timing import Timing, timing
from picklefix.analysis.limits import gathered
from picklefix.analysis.project.callees import reachable
from picklefix.analysis.syntax.captures import Capture, globals_of, is_guarded, loops_around
from picklefix.analysis.syntax.control import foreign_bindings
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    call_of,
    dotted,
    is_load,
    is_within,
    parent,
    under_main_guard,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    Variable,
    enclosing_function,
    inner_scope,
    scope_of,
)
from picklefix.analysis.values.module_state import changes_to, doubtful_changes_to, state_used_by
from picklefix.analysis.values.mutation import Mutation
from picklefix.frameworks.schema import Effect
from picklefix.refactor import placement
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hazards import sent_route
from picklefix.refactor.imports import repeated_imports
from picklefix.refactor.settled import BIND_BY_HAND, require_settled


class GlobalAccess(NamedTuple):
    """How the hoisted function gets a global. By default it goes on reading it."""

    is_bound: bool = False
    imports: tuple[str, ...] = ()
    risks: tuple[str, ...] = ()


def provide(check: Check, node: Closure, capture: Capture) -> GlobalAccess:
    variable = capture.variable
    if variable.bindings == [node]:
        return GlobalAccess()
    if foreign_bindings(variable):
        return _assigned_by_functions(check, node, capture)
    in_loop = not enclosing_function(node) and any(map(loops_around, variable.bindings))
    if is_guarded(variable) or in_loop:
        return _assigned_late(check, node, capture)
    needed = _changed_in_place(check, node, capture)
    return needed if any(needed) and sent_route(check, node) else GlobalAccess()


def _unseen(name: str, where: str) -> GlobalAccess:
    return GlobalAccess(
        risks=(f"a spawned worker would not see the change to `{name}` at {where}",)
    )


def _is_declared_inside(node: Closure, variable: Variable) -> bool:
    return any(variable.name in scope.declared for scope in inner_scope(node).descendants())


def _assigned_by_functions(check: Check, node: Closure, capture: Capture) -> GlobalAccess:
    sent = sent_route(check, node)
    if not sent or _is_declared_inside(node, capture.variable):
        return GlobalAccess()
    writes, own = foreign_bindings(capture.variable), enclosing_function(node)
    if any(sent_route(check, scope_of(write).node) for write in writes):
        return GlobalAccess()  # an initializer gives each worker its own
    position = check.module.position
    come_first = all(scope_of(w) is own and position(w) < position(node) for w in writes)
    if come_first and _is_used_at_once(node, sent) and _is_assigned(check, node, capture, writes):
        return GlobalAccess(is_bound=True)
    if any(_is_called_by(write, node) for write in writes):
        return GlobalAccess()  # the task sets it up itself
    return _unseen(capture.name, check.where(writes[0]))


def _is_used_at_once(node: Closure, sent: Route) -> bool:
    is_here = scope_of(sent.event.node) is scope_of(node)
    return is_here and Effect.FINISHES in sent.event.effect and not loops_around(node)


def _is_assigned(check: Check, node: Closure, capture: Capture, writes: list[ast.AST]) -> bool:
    is_certain = any(parent(parent(write)) is scope_of(write).node for write in writes)
    before = placement.placement(check, node)
    return is_certain or placement.is_ready_before(check, capture.variable, before)


def _is_called_by(write: ast.AST, node: Closure) -> bool:
    return any(scope_of(write).node in used.variable.bindings for used in globals_of(node))


def _assigned_late(check: Check, node: Closure, capture: Capture) -> GlobalAccess:
    """Under the main guard, or by a loop that goes on after the workers have started."""
    variable, guarded, sent = capture.variable, under_main_guard(node), sent_route(check, node)
    if not sent and not (guarded and is_guarded(variable)):
        return GlobalAccess()
    if _is_declared_inside(node, variable):
        raise NoFix(f"it declares `{capture.name}` global, which a worker lacks", BIND_BY_HAND)
    if imports := repeated_imports(check, node, capture):
        return GlobalAccess(imports=tuple(imports))
    if sent and enclosing_function(node) and not guarded:
        risk = f"the global `{capture.name}` would be read when it is made"
        return GlobalAccess(True, risks=() if Effect.FINISHES in sent.event.effect else (risk,))
    if sent or _can_bind(check, node, variable):
        return GlobalAccess(True, risks=tuple(require_settled(check, node, capture)))
    return GlobalAccess()


def _can_bind(check: Check, node: Closure, variable: Variable) -> bool:
    is_visible = scope_of(node).lookup(variable.name) is variable
    return is_visible and timing(check.program, node, variable) is Timing.SETTLED


def _changed_in_place(check: Check, node: Closure, capture: Capture) -> GlobalAccess:
    """By the main guard, or by the function that makes the task."""
    variable, own = capture.variable, enclosing_function(node)
    reads = [
        read
        for read in variable.reads
        if (under_main_guard(read) or (own and scope_of(read) is own)) and not is_within(read, node)
    ]
    if any(isinstance(binding, ast.alias | Def | ast.ClassDef) for binding in variable.bindings):
        used = {dotted(parent(use)) for use in capture.uses} - {None}
        stores = [s for s in map(parent, reads) if dotted(s) in used and not is_load(s)]
        return (
            _unseen(dotted(stores[0]) or "", check.where(stores[0])) if stores else GlobalAccess()
        )
    if not (change := Mutation(check.program).among(reads)):
        return GlobalAccess()
    is_ready = placement.is_ready_before(check, variable, placement.placement(check, node))
    if is_ready and len(variable.bindings) == 1 and not _is_declared_inside(node, variable):
        return GlobalAccess(is_bound=True)
    return _unseen(capture.name, check.where(change))


def stale_state_risks(check: Check, node: Closure, provided: Collection[Variable]) -> list[str]:
    """For what it reads through its callees, or from another module. `provided`: dealt with."""
    program = check.program
    sent = gathered(lambda: sent_route(check, node))
    if not sent.seen and not sent.cut_offs:
        return []
    functions = reachable(program, inner_scope(node)).in_full()
    for function in functions:
        for variable, use in state_used_by(program, function):
            if function.node is node and variable in provided:
                continue
            changes = changes_to(program, variable)
            if sent.seen and any(_is_handed_over(check, each, sent.seen) for each in changes):
                continue
            doubts = doubtful_changes_to(program, variable) if sent.seen and not changes else ()
            for change in changes or doubts:
                if not _runs_in_the_worker(check, change, functions) and sent.in_full():
                    return [
                        f"`{variable.name}`, read at {check.where(use)}, is changed at "
                        f"{check.where(change)}: a spawned worker would not see that"
                    ]
    return []


def _runs_in_the_worker(check: Check, change: ast.AST, task: list[Scope]) -> bool:
    """In the task itself, or in an initializer."""
    functions = [scope for scope in scope_of(change).chain() if scope.kind == "function"]
    return any(f in task or (not f.owner_class and sent_route(check, f.node)) for f in functions)


def _is_handed_over(check: Check, change: ast.AST, sent: Route) -> bool:
    """Whether the initializer of the task's own pool or loader assigns the variable."""
    function, task = enclosing_function(change), sent.event.node
    if is_load(change) or not function or isinstance(parent(change), ast.AugAssign):
        return False
    start = None if function.owner_class else sent_route(check, function.node)
    if not start or Effect.INHERITS not in start.event.effect or Effect.RUNS in start.event.effect:
        return False
    pools = check.program.flow.expressions_reached(start_at(start.event.node), PROVEN).in_full()
    return any(task is pool or task is call_of(parent(pool)) for pool in pools)
