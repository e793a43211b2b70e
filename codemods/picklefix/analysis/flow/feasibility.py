"""Whether a route can really be taken: each call and return on it must fit the others.

This only takes reports away. A search for hazards keeps every route.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

from picklefix.analysis.flow.branches import in_a_closed_branch, is_skipped
from picklefix.analysis.flow.model import HELD, RESULT, Edge, Frame, Point, State, Trust
from picklefix.analysis.project.callees import runs_only_in
from picklefix.analysis.project.symbols import Class, Function, instance_classes
from picklefix.analysis.syntax.arguments import argument_for, has_unpacking
from picklefix.analysis.syntax.captures import loops_around
from picklefix.analysis.syntax.conditions import conditions_of, is_ruled_out, presence_test
from picklefix.analysis.syntax.control import reaching_bindings
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    accessed_object,
    call_of,
    decorator_names,
    defaults_of,
    dotted,
    function_of,
    is_load,
    is_none,
    last_name,
    parent,
    positional_parameters,
    root_of,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    inner_scope,
    method_received_by,
    receiver_reads,
    scope_of,
    variable_of,
)

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_ON_THE_STACK = (Point.EXPRESSION, Point.TARGET, Point.BINDING, Point.DEFINITION, Point.RETURN)
_ACCESSORS = ("property", "getter", "setter", "deleter")


def infeasible_edge(program: Program, culprit: ast.AST, edges: Sequence[Edge]) -> Edge | None:
    return (
        in_a_closed_branch(program, culprit, edges)
        or _to_another_caller(program, edges)
        or _to_another_construction(program, edges)
        or _to_a_call_with_the_argument(program, culprit, edges)
        or _through_a_class(culprit, edges)
        or _out_of_another_call(program, culprit, edges)
        or _to_a_call_that_does_not_fit(edges)
        or _into_the_other_branch(edges)
        or _to_a_sibling(program, edges)
        or _from_an_override(program, edges)
        or _before_it_is_stored(program, edges)
    )


def _to_a_sibling(program: Program, edges: Sequence[Edge]) -> Edge | None:
    """What a base's method takes from one subclass is not in the result for another."""
    heir: Scope | None = None
    for before, edge in pairwise(edges):
        if before.state.point is not Point.FIELD:
            is_left = edge.state.point in (Point.SOME_INSTANCE, Point.EVERY_INSTANCE)
            heir = None if is_left or isinstance(edge.node, ast.Call) else heir
            continue
        (cls, _), receiver = before.state.subject, accessed_object(edge.state.subject)
        is_inherited = heir and cls in program.classes.lineage(heir).classes[1:]
        if heir and is_inherited and not before.note:
            users = instance_classes(program.values(receiver))
            if users and not any(program.classes.related(heir, user) for user in users):
                return edge
        heir = (heir if is_inherited else cls) if method_received_by(receiver) else None
    return None


def _from_an_override(program: Program, edges: Sequence[Edge]) -> Edge | None:
    """`Base.build(self)` runs the method of `Base`, whatever a subclass has by that name."""
    for before, edge in pairwise(edges):
        if before.state.point is Point.FIELD and before.state.path[:1] == (RESULT,):
            named = accessed_object(edge.state.subject)
            match program.values(named) if not method_received_by(named) else ():
                case [Class(cls)] if dotted(named) == cls.name:
                    if before.state.subject[0] not in program.classes.lineage(cls).members:
                        return edge
    return None


def _before_it_is_stored(program: Program, edges: Sequence[Edge]) -> Edge | None:
    """`Process(target=self.work)` pickles the object before `work` has stored anything in it."""
    setter: Scope | None = None
    for edge in edges:
        node = edge.node
        if not isinstance(node, ast.Attribute) or not (method := method_received_by(node.value)):
            continue
        if not is_load(node):
            setter = method
        elif getattr(parent(node), "arg", None) == "target" and (cls := method.owner_class):
            summary, task = program.classes.summary(cls), program.classes.method(cls, node.attr)
            members = (parent(read) for read in receiver_reads(method))
            called = (program.classes.method(cls, last_name(m)) for m in members if call_of(m))
            earlier = [method, *summary.construction, *summary.used_by([*filter(None, called)])]
            is_late = setter not in earlier
            if task and setter and is_late and runs_only_in(program, cls, task, setter):
                return edge
    return None


def _into_the_other_branch(edges: Sequence[Edge]) -> Edge | None:
    """A constructor runs once, so what it stores under an `if` is not there under the `else`."""
    branches: set[tuple[ast.expr, bool]] = set()
    for edge in edges:
        point, subject, _, _ = edge.state
        if isinstance(store := edge.node, ast.Attribute) and not is_load(store):
            method = method_received_by(store.value)
            runs_once = method and method.name == "__init__" and not loops_around(store)
            branches = set(conditions_of(store) if runs_once else ())
        elif branches and point is Point.EXPRESSION and method_received_by(root_of(subject)):
            opposites = ((test, not taken) for test, taken in conditions_of(subject))
            if not branches.isdisjoint(opposites):
                return edge
    return None


def _to_a_call_that_does_not_fit(edges: Sequence[Edge]) -> Edge | None:
    """`loss.build()` gets nothing from an override of `build` that needs more arguments."""
    for source, field, read, edge in zip(edges, edges[1:], edges[2:], edges[3:], strict=False):
        method, call = source.state.subject, edge.state.subject
        if field.state.point is not Point.FIELD or field.state.path[:1] != (RESULT,):
            continue
        if not isinstance(method, Def) or method.decorator_list or not isinstance(call, ast.Call):
            continue
        if call.func is read.state.subject and not has_unpacking(call):
            required = (
                p for p in positional_parameters(method)[1:] if p not in defaults_of(method)
            )
            if not all(argument_for(call, parameter, method, 1) for parameter in required):
                return edge
    return None


def _out_of_another_call(program: Program, culprit: ast.AST, edges: Sequence[Edge]) -> Edge | None:
    """A function makes the value only in some calls, and gives it only to those.

    def build(log=None):
        if log is None:
            log = open(PATH, "w")       not in what `build(log=StringIO())` returns
    """
    passed = [culprit]
    for before, edge in pairwise(edges):
        point, subject, _, _ = edge.state
        if point is Point.FIELD or (point is Point.BINDING and not is_local_binding(subject)):
            passed = []  # it may be there from an earlier call
        if point is not Point.EXPRESSION:
            continue
        is_left = isinstance(subject, ast.Call) and before.state.subject is subject.func
        if is_left and (frame := _frame_made_by(program, subject)):
            if any(_is_avoided(program, node, frame) for node in passed):
                return edge
            passed = []
        passed.append(subject)
    return None


def _frame_made_by(program: Program, call: ast.Call) -> Frame | None:
    match program.values(call.func):
        case [Function(scope, is_bound)]:
            return Frame(scope, call, int(is_bound))
        case [Class(cls)] if constructor := program.classes.summary(cls).constructor:
            return Frame(constructor, call, 1)
    return None


def _is_avoided(program: Program, node: ast.AST, frame: Frame) -> bool:
    function = frame.function.node if frame.function else None
    assert frame.call and isinstance(function, Closure)
    for parameter, default in defaults_of(function).items():
        if default is node:
            return bool(argument_for(frame.call, parameter, function, frame.shift))
    return scope_of(node) is frame.function and is_skipped(program, node, frame)


def _through_a_class(culprit: ast.AST, edges: Sequence[Edge]) -> Edge | None:
    """An instance does not hold its class, and reading a property does not give its functions."""
    is_accessor = not decorator_names(culprit).isdisjoint(_ACCESSORS)
    for edge in edges:
        point, subject, path, _ = edge.state
        if point is Point.INSERTED and getattr(subject, "attr", "") == "__class__":
            return edge
        is_call = point is Point.EXPRESSION and isinstance(subject, ast.Call)
        if is_call and dotted(subject.func) == "classmethod":
            return edge
        # A class or function is saved by name, without what its decorator sets on it.
        if edge.trust is Trust.DECORATED and path and path[0].kind == "attribute":
            return edge
        if point is Point.FIELD and is_accessor and not path:
            return edge
    return None


def to_a_named_heir(culprit: ast.AST, edges: Sequence[Edge]) -> Edge | None:
    """Pickle names the class of an instance, and none of its bases."""
    if not isinstance(culprit, ast.ClassDef) or not inner_scope(culprit).is_local:
        return None
    before = State(Point.EVERY_INSTANCE, inner_scope(culprit))
    for edge in edges:
        point, cls, path, _ = edge.state
        is_heir = point is Point.EVERY_INSTANCE and (
            before.point is point or before.subject in cls.node.bases
        )
        if is_heir and not cls.is_local:
            return edge
        if path == HELD and not is_heir:
            return None  # from here on, other classes only hold it, or an instance
        before = edge.state
    return None


def _to_a_call_with_the_argument(
    program: Program, culprit: ast.AST, edges: Sequence[Edge]
) -> Edge | None:
    """What a decorator returns under `if fn is None:` does not reach a call that gives `fn`."""
    returned: ast.AST | None = None
    for before, edge in pairwise([Edge(State(Point.DEFINITION, culprit)), *edges]):
        if edge.state.point is Point.RETURN and before.state.point is Point.EXPRESSION:
            returned = before.state.subject
        callee, after = before.state.subject, edge.state.subject
        call = after if isinstance(after, ast.Call) and after.func is callee else None
        if not returned or not (call or edge.trust is Trust.DECORATED):
            continue
        match program.values(callee):
            case [Function() as function] if function.scope is scope_of(returned):
                decide = partial(_by_presence, program, culprit, function, call)
                if is_ruled_out(returned, decide):
                    return edge
        returned = None
    return None


def _by_presence(
    program: Program, culprit: ast.AST, callee: Function, call: ast.Call | None, test: ast.expr
) -> bool | None:
    """Decides a test of a parameter that is given a function. With no call, `@` gives it."""
    function, shift = callee.scope.node, int(callee.bound)
    parameter, result = presence_test(test)
    if not parameter or not isinstance(function, Def) or function_of(parameter) is not function:
        return None
    if not call:
        return result if [parameter] == positional_parameters(function)[shift:][:1] else None
    given = argument_for(call, parameter, function, shift)
    # The returned decorator calls back with what it decorates.
    awaited = positional_parameters(culprit)[:1] if isinstance(culprit, Closure) else []
    if isinstance(given, ast.Name) and awaited and reaching_bindings(given) == awaited:
        return result
    # `lambda f: ...` under `if f is None:` only waits for arguments, and this call gives them.
    names = {each.arg for each in positional_parameters(function)}
    if given and not is_none(given) and any(each.arg in names for each in awaited):
        return result
    values = program.values(given) if given else ()
    return result if values and all(isinstance(v, Function | Class) for v in values) else None


def _to_another_caller(program: Program, edges: Sequence[Edge]) -> Edge | None:
    """The flow forgets calls in deep or recursive code, and then returns to every caller."""
    entered: dict[Scope, list[ast.AST]] = defaultdict(list)
    expected: list[ast.AST] = []
    for before, edge in pairwise(edges):
        point, subject, _, _ = edge.state
        if point not in _ON_THE_STACK or (point is Point.BINDING and not is_local_binding(subject)):
            entered, expected = defaultdict(list), []
        elif point is Point.BINDING and isinstance(call := edge.node, ast.Call):
            callees = program.values(call.func)
            if any(isinstance(callee, Function) for callee in callees):
                entered[scope_of(subject)].append(call)
        elif point is Point.DEFINITION and before.state.point is Point.RETURN:
            expected = entered[before.state.subject]
        elif isinstance(subject, ast.Call) and before.state.subject is subject.func:
            if expected and subject not in expected:
                return edge
            expected = []
    return None


def _to_another_construction(program: Program, edges: Sequence[Edge]) -> Edge | None:
    """The same for a constructor, after which every object of its class seems to hold the value."""
    entered: list[ast.Call] = []
    expected: list[ast.Call] = []
    for before, edge in pairwise(edges):
        point, subject, _, _ = edge.state
        if point is Point.BINDING and isinstance(edge.node, ast.Call):
            entered.append(edge.node)
        elif point is Point.EVERY_INSTANCE and entered:
            made = (call for call in entered if Class(subject) in program.values(call.func))
            entered, expected = [], list(made)
        elif point in (Point.FIELD, Point.SOME_INSTANCE):
            entered, expected = [], []
        elif isinstance(subject, ast.Call) and before.state.subject is subject.func:
            if expected and subject not in expected:
                return edge
            expected = []
    return None


def is_local_binding(binding: ast.AST) -> bool:
    """A def is where a returned value starts its way to the callers, wherever it stands."""
    return isinstance(binding, Def | ast.alias) or not variable_of(binding).is_global
