"""A class that pickle cannot find by its name: a local one, or a misnamed namedtuple."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from functools import partial

from picklefix.analysis.flow.model import HELD, Point, Sink, State
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.nodes import (
    Def,
    call_of,
    last_name,
    parent,
    under_main_guard,
    walk_body,
)
from picklefix.analysis.syntax.scopes import Scope, enclosing_function, inner_scope, variable_of
from picklefix.refactor.context import Check
from picklefix.refactor.hazards import PICKLING, hazard
from picklefix.refactor.move_class import named_tuples
from picklefix.refactor.move_class.class_uses import instances_of, is_made_findable, made_from
from picklefix.refactor.move_class.planner import plan_move
from picklefix.rules import text_search
from picklefix.rules.evidence import judge, judge_sent
from picklefix.rules.rule import Candidate, Rule, Verdict

_FACTORY_NAMES = frozenset({"namedtuple", "NamedTuple"})


def screen(check: Check) -> list[int]:
    return [
        *text_search.nested_definitions(check, "class"),
        *text_search.calls_of(check, _FACTORY_NAMES),
    ]


def find(check: Check, units: list[Unit]) -> Iterator[Candidate]:
    for unit in units:
        classes = (_class(check, node) for node in unit.nodes(ast.ClassDef))
        yield from filter(None, classes)
        if check.once("factories", lambda: check.mentioned(_FACTORY_NAMES)):
            tuples = (_named_tuple(check, call) for call in unit.nodes(ast.Call))
            yield from filter(None, tuples)


def _class(check: Check, node: ast.ClassDef) -> Candidate | None:
    cls = inner_scope(node)
    if cls.parent and cls.parent.kind == "class":
        return None  # it moves with the class around it
    if cls.is_local and not variable_of(node).is_global:
        verdict = partial(_judge_with_nested, check, cls)
        message = f"The local class `{node.name}` and its instances cannot be pickled."
    elif under_main_guard(node):
        verdict = partial(judge_sent, check, instances_of(check, node))
        message = _guarded_message(node.name)
    else:
        return None
    return Candidate(node, message, verdict, partial(plan_move, check, node))


def _judge_with_nested(check: Check, cls: Scope) -> Verdict | None:
    nested = (_judge_with_nested(check, child) for child in cls.children if child.kind == "class")
    return _judge_local(check, cls) or next(filter(None, nested), None)


def _judge_local(check: Check, cls: Scope) -> Verdict | None:
    node = cls.node
    assert isinstance(node, ast.ClassDef)
    if check.program.classes.is_unpickled(cls) or is_made_findable(check, node):
        return None
    if _pickles_as_something_else(check, cls):
        return judge(check, node, [start_at(node)])
    if _has_no_instances(check, cls):
        return judge(check, node, [start_at(node)], ignoring=[Sink.RETURNED_TO_PUBLIC])
    starts = instances_of(check, node)
    verdict = judge(check, node, starts)
    return verdict if verdict and _leaves(check, node, starts) else None


def _pickles_as_something_else(check: Check, cls: Scope) -> bool:
    """Whether a `__reduce__` rebuilds the instances without naming their class."""
    hooks = check.program.classes.summary(cls).hooks
    reducer = hooks.get("__reduce_ex__") or hooks.get("__reduce__")
    if not reducer:
        return False
    names = {last_name(node) for node in ast.walk(reducer.node)}
    return names.isdisjoint({cls.name, "type", "__class__", "super"})


def _has_no_instances(check: Check, cls: Scope) -> bool:
    """As the stand-in for a failed import, whose constructor only raises the error."""
    constructor = check.program.classes.summary(cls).constructor
    node = constructor.node if constructor else None
    if not isinstance(node, Def) or any(isinstance(each, ast.Return) for each in walk_body(node)):
        return False
    return isinstance(node.body[-1], ast.Raise)


def _leaves(check: Check, node: ast.ClassDef, starts: Sequence[State]) -> bool:
    """Nobody can save even a model that its function only builds and runs."""
    cls = inner_scope(node)
    if cls.parent and cls.parent.kind == "class":
        return True
    kept = hazard(check, made_from(check, node), [Sink.ESCAPES, Sink.KEPT, Sink.HOOKED])
    return bool(kept or hazard(check, starts, PICKLING))


def _guarded_message(name: str) -> str:
    return f"A spawned worker cannot find `{name}` under the `__main__` guard."


def _named_tuple(check: Check, call: ast.Call) -> Candidate | None:
    if len(call.args) + len(call.keywords) < 2 or not named_tuples.is_named_tuple(check, call):
        return None
    if argument(call, "module") or is_made_findable(check, call):
        return None
    name, starts = named_tuples.type_name(call), _tuples_of(check, call)
    if not name and not enclosing_function(call):
        return None  # the name may well be right
    if name and _is_bound_to(check, call, name):
        if not under_main_guard(call):
            return None
        verdict = partial(judge_sent, check, starts)
        message = _guarded_message(name)
    elif starts:
        verdict = partial(judge, check, call, starts)
        message = "This namedtuple cannot be pickled: its module does not have it under its name."
    else:
        return None
    return Candidate(call, message, verdict, partial(named_tuples.plan_fix, check, call))


def _tuples_of(check: Check, call: ast.Call) -> list[State]:
    """A subclass has a name of its own, so its instances do not count."""
    reads = check.program.flow.expressions_reached(start_at(call)).in_full()
    if not any(isinstance(parent(read), ast.ClassDef) for read in reads):
        return made_from(check, call)
    return [State(Point.EXPRESSION, made, HELD) for read in reads if (made := call_of(read))]


def _is_bound_to(check: Check, call: ast.Call, name: str) -> bool:
    """Whether the global that pickle looks at has this class."""
    reached = check.program.flow.bindings_reached(start_at(call)).in_full()
    return any(binding in reached for binding in check.module.scope.declare(name).bindings)


RULE = Rule(
    "UnpicklableLocalClass",
    "A local class or a misnamed namedtuple is saved or sent to a worker.",
    screen,
    find,
)
