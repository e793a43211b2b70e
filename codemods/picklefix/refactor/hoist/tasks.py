"""What a worker's task may not do: change what its parent goes on to read."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Sequence
from functools import partial

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import PROVEN, Route, start_at
from picklefix.analysis.limits import Answer, gathered
from picklefix.analysis.program import Program
from picklefix.analysis.project.callees import default_factories, reachable, run_by
from picklefix.analysis.project.class_summary import CONSTRUCTORS
from picklefix.analysis.project.rare_calls import callees_with
from picklefix.analysis.project.symbols import instance_classes
from picklefix.analysis.syntax.captures import Capture, captures_of, outer_variables
from picklefix.analysis.syntax.control import reaching_bindings, reads_reached
from picklefix.analysis.syntax.nodes import (
    Closure,
    Comprehension,
    Def,
    Loop,
    all_parameters,
    ancestors,
    assigned_value,
    call_of,
    defaults_of,
    is_load,
    is_within,
    last_name,
    method_call_on,
    parent,
    positional_parameters,
    receiving_call,
    walk,
    walk_body,
    whole_given,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    Variable,
    enclosing_function,
    inner_scope,
    is_linked,
    module_of,
    receiver_reads,
    scope_of,
    variable_of,
)
from picklefix.analysis.values.containers import subscript_of
from picklefix.analysis.values.kinds import is_immutable, is_module
from picklefix.analysis.values.module_state import state_used_by
from picklefix.analysis.values.mutation import Mutation
from picklefix.analysis.values.possible_changes import holds_a_generator, possible_changes
from picklefix.frameworks.schema import Effect
from picklefix.refactor.context import Check, NoFix

_COPYING = ("deepcopy", "clone", "range")
_LOOPS = Loop | Comprehension


def require_unshared_task(check: Check, node: Closure) -> None:
    """In a worker, a task changes copies: a loud error would become a silently wrong result."""
    if not check.program.may_have(Effect.RUNS):
        return
    search = check.program.flow.find([start_at(node)], [Sink.RUN], PROVEN)
    if not search.seen and not search.cut_offs:
        return
    name, change = next((each for each in _changes(check, node) if each[1]), ("", None))
    if change and (run := search.in_full()):
        raise NoFix(
            f"it changes `{name}` at {check.where(change)} and is {run.event.note}, "
            "which would change a copy and lose the result",
            "Return the result from the task, and collect it in the parent.",
        )


def _changes(check: Check, node: Closure) -> Iterator[tuple[str, ast.AST | None]]:
    yield from changes_outside(check, node)
    for parameter, default in defaults_of(node).items():
        if isinstance(default, ast.Name | ast.Attribute | ast.Subscript):
            yield parameter.arg, _change_through(check, parameter)
    if not inner_scope(node).returns and (items := positional_parameters(node)[:1]):
        yield items[0].arg, _change_of_item(check, node, items[0])


def task_risks(check: Check, node: Closure) -> Iterator[str]:
    """The changes that cannot be ruled out. A process or a loader has copies under fork too."""
    program = check.program
    if not program.may_have(Effect.RUNS):
        return
    search = program.flow.find([start_at(node)], [Sink.RUN], PROVEN)
    runs = program.flow.uses(start_at(node)).in_full().get(Sink.RUN, ()) if search.seen else ()
    calls = [run.node for run in runs if Effect.INHERITS not in run.effect]
    unused = inner_scope(node).returns if any(map(_is_dropped, calls)) else []
    for name, reads in _copied(check, node, calls) if calls else ():
        if change := next(possible_changes(program, reads, unused=unused), None):
            yield f"{check.where(change)} may change `{name}`, of which a worker has only a copy"
            return
    for capture in captures_of(node) if calls else ():
        if _gains_keys(check, node, capture):
            yield f"a lookup adds keys to `{capture.name}`, of which a worker has only a copy"
        if _gains_gradients(program, node, capture):
            yield f"gradients would go to the worker's copy of `{capture.name}`"
    if calls and (source := next(_drawn_defaults(program, node), None)):
        yield f"the default at {check.where(source)} draws on what a worker has only a copy of"
    if not runs and (change := _change_of_holder(check, node, search)):
        yield f"{check.where(change)} may change its holder, of which a worker has only a copy"


def _drawn_defaults(program: Program, task: Closure) -> Iterator[ast.AST]:
    """As `field(default_factory=ids.__next__)` of a dataclass that the task builds."""
    functions = (each.node for each in reachable(program, inner_scope(task)).in_full())
    nodes = (node for each in functions if isinstance(each, Closure) for node in walk_body(each))
    calls = (node for node in nodes if isinstance(node, ast.Call) and is_linked(node))
    made = dict.fromkeys(cls for call in calls for cls in instance_classes(program.values(call)))
    for factory in (each for cls in made for each in default_factories(program, cls)):
        names = (part for part in walk(factory) if isinstance(part, ast.Name))
        yield from (name for name in names if holds_a_generator(program, name))


def _gains_keys(check: Check, node: Closure, capture: Capture) -> bool:
    """A `defaultdict` that the task looks into, and whose keys the parent then goes through."""
    is_filled = "collections.defaultdict()" in check.program.names(capture.uses[0])
    position = check.module.position
    outside = (read for read in capture.variable.reads if not is_within(read, node))
    later = (read for read in outside if position(read) > position(node))
    # A call may look into it too, as `text.format_map(table)` does.
    looks_in = any(subscript_of(use) or receiving_call(use) for use in capture.uses)
    return is_filled and looks_in and not all(map(subscript_of, later))


def _gains_gradients(program: Program, node: Closure, capture: Capture) -> bool:
    """A model whose parameters the parent takes, as for an optimizer, and a task's `backward`."""
    outside = (read for read in capture.variable.reads if not is_within(read, node))
    if not any(last_name(parent(read)).endswith("parameters") for read in outside):
        return False
    functions = reachable(program, inner_scope(node)).in_full()
    return any(last_name(part) == "backward" for each in functions for part in walk(each.node))


def _change_of_holder(check: Check, node: Closure, search: Answer[Route | None]) -> ast.AST | None:
    """For a task that is an object, or a method of one, with the function inside."""
    program, methods = check.program, list[Scope]()
    if search.seen and Effect.INHERITS not in search.seen.event.effect:
        methods = _run_at(program, search.seen.event.node)
    elif search.cut_offs:  # then from the rare end: any pool that runs a method of its owner
        stores = program.flow.uses(start_at(node)).seen.get(Sink.STORED, ())
        owners = {store.owner for store in stores if store.owner}
        tasks = program.once("tasks", lambda: gathered(partial(_all_tasks, program)).seen)
        methods = [method for method in tasks if method.owner_class in owners]
    reads = [read for m in methods if m.name not in CONSTRUCTORS for read in receiver_reads(m)]
    return next(possible_changes(program, reads), None)


def _all_tasks(program: Program) -> list[Scope]:
    calls = filter(None, map(call_of, callees_with(program, Effect.RUNS)))
    return [function for call in calls for function in _run_at(program, call)]


def _run_at(program: Program, call: ast.AST) -> list[Scope]:
    given = call.args[:1] if isinstance(call, ast.Call) else []
    tasks = (task for each in given for task in program.definitions.origins(each, depth=1).seen)
    return [function for task in tasks for function in run_by(program, task)]


def _is_dropped(result: ast.AST) -> bool:
    """Also by a statement such as `list(tqdm(pool.imap(...)))`."""
    while (call := receiving_call(result)) and last_name(call) in ("list", "tuple", "tqdm"):
        result = call
    return isinstance(parent(result), ast.Expr)


def _copied(
    check: Check, node: Closure, calls: list[ast.AST]
) -> Iterator[tuple[str, Sequence[ast.AST]]]:
    """What the task shares with its parent or with other tasks, and where it reads that."""
    program = check.program
    functions = reachable(program, inner_scope(node)).in_full()
    helpers = (f.node for f in functions if isinstance(f.node, Closure) and f.free)
    inherited = [c for f in helpers for c in captures_of(f) if c.variable.scope not in functions]
    for capture in [*outer_variables(node), *inherited]:
        if not _is_code(capture.variable):
            yield capture.name, capture.uses
    is_item_kept = any(_outlives(check, call, call, {node}) for call in calls)
    for parameter in all_parameters(node):
        default = defaults_of(node).get(parameter)
        if isinstance(default, ast.Name | ast.Attribute | ast.Subscript) or is_item_kept:
            yield parameter.arg, reads_reached(parameter)
    for variable, use in (each for f in functions for each in state_used_by(program, f)):
        is_own = all(_is_inside(read, functions) for read in _reads(check, variable))
        if is_load(use) and (not is_own or holds_a_generator(program, use)):
            yield variable.name, [use]


def _outlives(check: Check, given: ast.AST, call: ast.AST, seen: set[ast.AST]) -> bool:
    """Whether other code may see, after the call, an object that the expression gives to it."""
    if given in seen or last_name(given) in _COPYING:
        return False
    seen.add(given)
    if not isinstance(given, ast.Name):
        parts = list(ast.iter_child_nodes(given))
        if given is call and isinstance(given, ast.Call):
            parts.remove(given.func)  # the pool
        return any(_outlives(check, part, call, seen) for part in parts)
    bindings = reaching_bindings(given) if is_load(given) else []
    bindings = [b for b in bindings if not isinstance(b, Def | ast.ClassDef)]
    if not bindings or call_of(given) or is_immutable(check.program, given):
        return False
    if is_module(check.program, given):
        return False
    is_bound = last_name(receiving_call(given) or given) in ("partial", "repeat")
    if is_bound or any(_is_one_generator(check, binding) for binding in bindings):
        return True  # all tasks share it
    position, loops = (
        module_of(call).position,
        [a for a in ancestors(call) if isinstance(a, _LOOPS)],
    )
    for binding in bindings:
        source = assigned_value(binding) or whole_given(binding)
        if isinstance(source, ast.Lambda):
            continue
        if not source or enclosing_function(binding) is not enclosing_function(call):
            return True
        if is_within(given, call) and not all(is_within(binding, loop) for loop in loops):
            return True
        for read in (read for read in reads_reached(binding) if not is_within(read, call)):
            is_elsewhere = enclosing_function(read) is not enclosing_function(call)
            if is_elsewhere or position(read) > position(call):
                return True
            added = method_call_on(read)
            if added and any(_outlives(check, each, call, seen) for each in added[1].args):
                return True
        if _outlives(check, source, call, seen):
            return True
    return False


def _is_one_generator(check: Check, binding: ast.AST) -> bool:
    value = assigned_value(binding)
    return isinstance(value, ast.Call) and holds_a_generator(check.program, value)


def changes_outside(check: Check, node: Closure) -> Iterator[tuple[str, ast.AST | None]]:
    """Each variable from outside the function, with a place where a call would change it."""
    yield from ((capture.name, _change_of(check, capture)) for capture in outer_variables(node))
    # Module or class state that only the task uses is its own cache.
    program = check.program
    functions = dict.fromkeys(reachable(program, inner_scope(node)).in_full())
    for function in functions:
        changes = program.once((function, "changes"), partial(_state_changed, program, function))
        for variable, change in changes:
            if not all(_is_inside(read, functions) for read in _reads(check, variable)):
                yield variable.name, change


def _state_changed(program: Program, function: Scope) -> list[tuple[Variable, ast.AST]]:
    return [
        (variable, change)
        for variable, use in state_used_by(program, function)
        if (change := Mutation(program).among([use]) if is_load(use) else use)
    ]


def _reads(check: Check, variable: Variable) -> list[ast.expr]:
    if variable.is_global:
        return [*variable.reads, *check.program.imports.references(variable)]
    uses = check.program.references.accesses(variable.scope, variable.name).in_full()
    return [use.access for use in uses]


def _is_inside(node: ast.AST, functions: Collection[Scope]) -> bool:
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
    return None if _is_code(capture.variable) else Mutation(check.program).among(capture.uses)


def _is_code(variable: Variable) -> bool:
    return all(isinstance(b, ast.alias | Def | ast.ClassDef) for b in variable.bindings)
