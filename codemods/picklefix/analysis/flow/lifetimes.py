"""Stores that do not last, and objects that nothing keeps."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from picklefix.analysis import limits
from picklefix.analysis.flow.hooks import all_users_clean_up, is_removed
from picklefix.analysis.flow.model import HELD, RESULT, Edge, Event, Point, Sink, State
from picklefix.analysis.project.callees import runs_only_in
from picklefix.analysis.project.symbols import functions_of
from picklefix.analysis.syntax.conditions import conditions_of
from picklefix.analysis.syntax.nodes import (
    Def,
    ancestors,
    assigned_value,
    block_of,
    dotted,
    is_load,
    is_none,
    is_within,
    last_name,
    method_call_on,
    parent,
    statement_of,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    enclosing_function,
    method_received_by,
    module_of,
    receiver_reads,
    scope_of,
    variable_of,
)

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_REGISTERS_HOOK = re.compile(r"register_\w*hook")
_PASSING = (Point.EXPRESSION, Point.TARGET, Point.BINDING, Point.RETURN, Point.DEFINITION)
_RUNS = ("__call__", "forward", "__getitem__")
_KEEPING = (Sink.ESCAPES, Sink.KEPT, Sink.HOOKED, Sink.PICKLED, Sink.SENT)


def is_undone(program: Program, store: ast.AST, culprit: ast.AST) -> bool:
    """Whether what was there before is put back: further on, or by the culprit once it is called.

    original = module.forward
    module.forward = traced
    try: ...
    finally: module.forward = original
    """
    if isinstance(store, ast.Call) and _REGISTERS_HOOK.fullmatch(last_name(store)):
        function = enclosing_function(store)
        return is_removed(store) or bool(function and all_users_clean_up(program, function))
    if _is_put_back_on_exit(program, store):
        return True
    if not isinstance(store, ast.Attribute) or is_load(store) or not dotted(store):
        return False
    function = enclosing_function(store)
    namesakes = module_of(store).attributes_named(store.attr) if function else []
    key = module_of(store), store.attr, "restoring"
    for other in program.once(key, lambda: [*filter(_restores, namesakes)]) if function else ():
        if other is store or dotted(other) != dotted(store):
            continue
        statement = statement_of(other)
        remover, stored = parent(statement), dotted(assigned_value(store) or store)
        if isinstance(remover, Def) and (remover is culprit or remover.name == stored):
            return True
        if scope_of(other) is function and _follows(statement, store):
            return True
    return _is_cleared_in_the_same_call(program, store)


def _is_put_back_on_exit(program: Program, store: ast.AST) -> bool:
    """For a patch of another object that `__enter__` makes and `__exit__` makes again."""
    method = enclosing_function(store) if isinstance(store, ast.Attribute | ast.Call) else None
    if not method or method.name != "__enter__" or not method.owner_class:
        return False
    end, patched = program.classes.method(method.owner_class, "__exit__"), _patched_by(store)
    return bool(end and patched and patched in map(_patched_by, ast.walk(end.node)))


def _patched_by(store: ast.AST) -> str | None:
    match store:
        case ast.Call(ast.Name("setattr"), [owner, _, _]):
            return dotted(owner)
        case ast.Attribute(ast.Attribute(), ctx=ast.Store()):
            return dotted(store)
    return None


def _is_cleared_in_the_same_call(program: Program, store: ast.Attribute) -> bool:
    """As when `forward` ends in `self.cache = None`, after it or a helper has filled that."""
    method = method_received_by(store.value)
    if not method or not (cls := method.owner_class):
        return False
    stores = program.classes.stores(cls, store.attr)
    resets = [
        each for each in stores if each is not store and is_none(assigned_value(each) or each)
    ]
    summary = program.classes.summary(cls)
    if not resets or method in summary.construction:
        return False
    for reset in resets:
        user, statement = scope_of(reset), statement_of(reset)
        if user.name not in _RUNS or not user.receiver or not _tests(reset) <= _tests(store):
            continue
        members = (m for m in map(parent, receiver_reads(user)) if isinstance(m, ast.Attribute))
        earlier = [m for m in members if m.lineno < statement.lineno]
        helpers = filter(None, (program.classes.method(cls, m.attr) for m in earlier))
        if store in earlier or method in summary.used_by(list(helpers)):
            return True
    return False


def _tests(node: ast.AST) -> set[tuple[str, object]]:
    return {(ast.dump(test), outcome) for test, outcome in conditions_of(node)}


def is_put_on_a_queue(edge: Edge) -> bool:
    """It is on its way to a consumer. A queue that is saved is a finding of its own."""
    point, subject, _, _ = edge.state
    used = method_call_on(subject) if point is Point.INSERTED else None
    return used is not None and used[0] in ("put", "put_nowait")


def is_set_in_the_worker(program: Program, store: ast.AST) -> bool:
    """A `Process` is pickled as it starts, and so before its `run` stores anything."""
    method = method_received_by(store.value) if isinstance(store, ast.Attribute) else None
    if not method or not (cls := method.owner_class) or is_load(store):
        return False
    classes = program.classes
    run = classes.method(cls, "run")
    if not run or not any(map(program.known.launchers.get, classes.lineage(cls).external)):
        return False
    is_early = method in classes.summary(cls).construction
    return not is_early and runs_only_in(program, cls, run, method)


def _restores(target: ast.AST) -> bool:
    statement = statement_of(target)
    blocks = (getattr(above, "finalbody", ()) for above in ancestors(statement))
    if not is_load(target) and any(is_within(statement, each) for b in blocks for each in b):
        return True
    value = assigned_value(target)
    bindings = variable_of(value).bindings if isinstance(value, ast.Name) else []
    saved = filter(None, map(assigned_value, bindings))
    return any(dotted(earlier) == dotted(target) for earlier in saved)


def _follows(statement: ast.stmt, store: ast.AST) -> bool:
    above = parent(statement)
    if isinstance(above, ast.For) and not is_within(store, above):
        return _follows(above, store)  # one loop patches the parts, and another puts them back
    if isinstance(above, ast.Try) and block_of(statement) is above.finalbody:
        return is_within(store, above) or _follows(above, store)
    block = block_of(statement)
    return any(is_within(store, earlier) for earlier in block[: block.index(statement)])


def is_made_on_first_use(program: Program, store: ast.AST) -> bool:
    """`if self.loop is None: self.loop = Loop()`, outside the constructor."""
    if not isinstance(store, ast.Attribute) or is_load(store):
        return False
    method = method_received_by(store.value)
    if not method or not method.owner_class:
        return False
    tested = (part for test, _ in conditions_of(store) for part in ast.walk(test))
    if not any(dotted(part) == dotted(store) for part in tested):
        return False
    return method not in program.classes.summary(method.owner_class).construction


def leaving_out(program: Program, edges: Sequence[Edge]) -> Edge | None:
    """The step, if any, from a base class to a subclass that does not save the attribute."""
    name = None
    for edge in edges:
        point, cls, _, _ = edge.state
        if point not in (Point.EVERY_INSTANCE, Point.SOME_INSTANCE):
            continue
        if edge.node:
            name = edge.node.attr if isinstance(edge.node, ast.Attribute) else None
        elif name and point is Point.EVERY_INSTANCE:
            is_inherited = bool(program.classes.stores(cls, name))
            if is_inherited and not program.classes.summary(cls).saves(name):
                return edge
    return None


def is_dropped(program: Program, made: ast.Call) -> bool:
    """Whether the object that a call makes is only used, by the code that is seen."""
    states = [State(Point.EXPRESSION, made, HELD)]
    for state in states:
        moves = program.flow.moves(state)
        if len(states) > limits.HOLDER_STATES.most or moves.cut_offs or _is_exposed(program, state):
            return False
        if state.point is Point.EXPRESSION and _is_asked_for_more(program, state.subject):
            return False
        for move in moves.seen:
            if isinstance(move, Event):
                is_wrapped = move.sink is Sink.KEPT and makes_a_pipeline(program, move.node)
                if move.sink in _KEEPING and state.point is not Point.RETURN and not is_wrapped:
                    return False
            elif isinstance(move, Edge) and move.state not in states:
                is_a_method = move.state.point is Point.FIELD and move.state.path[:1] == (RESULT,)
                if move.state.point not in _PASSING and not is_a_method:
                    return False
                states.append(move.state)
    return True


def makes_a_pipeline(program: Program, node: ast.AST) -> bool:
    """As `transforms.Compose([f])` does: the result alone keeps `f`."""
    names = program.names(node.func) if isinstance(node, ast.Call) else []
    return bool(names) and all(map(program.known.pipelines.get, names))


def _is_asked_for_more(program: Program, holder: ast.expr) -> bool:
    """A library's method may save or send its object, as `Process.start` does."""
    if not (used := method_call_on(holder)) or functions_of(program.values(used[1].func)):
        return False
    known = program.known
    harmless = known.fluent_methods, known.result_methods, known.part_methods, known.view_makers
    return not any(used[0] in names for names in harmless)


def _is_exposed(program: Program, state: State) -> bool:
    """Whether code outside the project can get at it."""
    if state.point is Point.RETURN:
        name = state.subject.name
        is_public = not name.startswith("_") or name.endswith("__")
        return is_public and not _is_a_step_of_a_call(program, state.subject)
    return state.point is Point.BINDING and state.holds and variable_of(state.subject).is_global


def _is_a_step_of_a_call(program: Program, method: Scope) -> bool:
    """As the `get_params` of a transform is, which draws new functions for each image."""
    cls = method.owner_class
    callers = [caller.call for caller in program.references.callers(method).seen] if cls else []
    users = (enclosing_function(call) for call in callers)
    return bool(callers) and all(u and u.owner_class is cls and u.name in _RUNS for u in users)
