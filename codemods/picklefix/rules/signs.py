"""Signs that users save or send objects of a class, where the project is not seen to."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from picklefix.analysis.flow.lifetimes import is_dropped
from picklefix.analysis.flow.model import Edge, Point
from picklefix.analysis.flow.search import Route
from picklefix.analysis.program import Program
from picklefix.analysis.project.symbols import Class, External
from picklefix.analysis.project.testing import is_in_test
from picklefix.analysis.syntax.nodes import (
    accessed_object,
    assigned_value,
    call_of,
    dotted,
    is_load,
    parent,
    root_of,
    targets_of,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    method_received_by,
    module_of,
    scope_of,
    variable_of,
)
from picklefix.analysis.values.kinds import GENERATOR, created_kind

_LAST_WORD = re.compile(r"([A-Z][a-z]+|[A-Z]+)(?:Base|Mixin|I|V?\d+)?$")
_CLOSING = ("close", "shutdown", "__aenter__")
_PARTS = 2  # how deep in an object a lock or thread is looked for


def saved_class(program: Program, route: Route, *, is_hinted: bool = False) -> Scope | None:
    """The public class, the owner of the store or an heir of it, that is likely to be saved.

    `is_hinted`: the caller has a sign already.
    """
    store = route.event
    if not (owner := store.owner) or is_in_a_passing_object(program, route):
        return None
    for cls in _public_classes(program, owner):
        if store.made_by and cls is not owner:
            continue  # that call makes the base itself
        if store.attribute and not program.classes.summary(cls).saves(store.attribute):
            continue
        if _is_left_out_by_its_owners(program, cls):
            continue
        if is_hinted or (not _is_running(program, cls) and _gives_a_sign(program, cls, route)):
            return cls
    return None


def is_in_a_passing_object(program: Program, route: Route) -> bool:
    """Such as a sampler or a callback, which only a visible dump is known to pickle."""
    for point, subject, _, _ in (edge.state for edge in route.edges if edge.state.is_holder):
        if point is Point.EVERY_INSTANCE and program.classes.is_seldom_saved(subject):
            return True
        is_made = point is Point.EXPRESSION and isinstance(subject, ast.Call)
        for callee in program.values(subject.func) if is_made else ():
            if isinstance(callee, Class) and program.classes.is_seldom_saved(callee.scope):
                return True
            if isinstance(callee, External) and program.known.is_seldom_saved(callee.name):
                return True
    return False


def _gives_a_sign(program: Program, cls: Scope, route: Route) -> bool:
    store, outer = route.event, _outside_the_first_holder(route)
    reads = (step.state.subject for e, step in pairwise(outer) if e.state.point is Point.FIELD)
    if not all(method_received_by(accessed_object(read)) for read in reads):
        return False  # a guess about the class, on top of one about the instance
    is_handed_over = any(_enters_a_function(edge) for edge in outer)
    known = program.known
    is_named_so = _is_named_as(program, cls, known.saved_words)
    if is_named_so or (not is_handed_over and _acts_saved(program, cls)):
        return not (store.made_by and is_dropped(program, store.made_by))
    # In an ML project any plain object may end up in a model or a dataset. That is too little for
    # what only one instance is given, which is mostly built for one call.
    is_from_outside = isinstance(store.node, ast.Attribute) and not method_received_by(
        store.node.value
    )
    is_passed_on = any(edge.state.point is Point.SOME_INSTANCE for edge in route.edges)
    if store.made_by or is_from_outside or is_passed_on or is_handed_over:
        return False
    is_foreign = any(e.node and module_of(e.node) is not cls.module for e in outer[:1])
    if (
        is_foreign
        or not program.is_machine_learning
        or _is_named_as(program, cls, known.tool_words)
    ):
        return False
    return not _is_an_optional_import(store.node) and not _is_tied_to_its_process(program, cls)


def _outside_the_first_holder(route: Route) -> Sequence[Edge]:
    """The steps that an object takes once the value is stored in it."""
    is_store = [isinstance(e.node, ast.Attribute) and not is_load(e.node) for e in route.edges]
    first = is_store.index(True) if any(is_store) else len(is_store)
    return [edge for edge in route.edges[first:] if edge.state.is_holder]


def _enters_a_function(edge: Edge) -> bool:
    point, subject, _, _ = edge.state
    is_parameter = point is Point.BINDING and isinstance(subject, ast.arg)
    return is_parameter and scope_of(subject).receiver is not subject


def _is_an_optional_import(store: ast.AST) -> bool:
    """A class that imports a library as it starts, and keeps that, is mostly a client of it."""
    value = assigned_value(store)
    root = root_of(value) if value and dotted(value) else None
    if not isinstance(root, ast.Name) or (variable := variable_of(root)).is_global:
        return False
    return any(isinstance(each, ast.alias) for each in variable.bindings)


def _public_classes(program: Program, cls: Scope) -> list[Scope]:
    if _is_public(program, cls):
        return [cls]
    family = program.references.family(cls).seen
    heirs = (other for other in family if cls in program.classes.lineage(other).members)
    return [heir for heir in heirs if _is_public(program, heir)]


def _is_public(program: Program, cls: Scope) -> bool:
    is_test = cls.name.startswith("Test") or cls.name.endswith(("Test", "Tests", "TestCase"))
    is_hidden = cls.is_local or cls.name.startswith("_")
    return not (is_hidden or is_test or is_in_test(program.project, cls.node))


def _last_word(name: str) -> str:
    found = _LAST_WORD.search(re.sub(r"(?<=[a-z])(?:Base|Mixin|I)$", "", name))
    return found[1] if found else ""


def _is_running(program: Program, cls: Scope) -> bool:
    """The nearest name that says anything decides: an `EvalModel(Script)` is a model."""
    known = program.known
    words = (_last_word(each.name) for each in program.classes.lineage(cls).classes)
    telling = next((w for w in words if w in known.running_words or w in known.saved_words), "")
    return telling in known.running_words or program.classes.is_seldom_saved(cls)


def _is_named_as(program: Program, cls: Scope, words: Collection[str]) -> bool:
    return any(_last_word(each.name) in words for each in program.classes.lineage(cls).classes)


def _acts_saved(program: Program, cls: Scope) -> bool:
    classes = program.classes
    methods = {name for name in program.known.saved_methods if classes.owner_of(cls, name)}
    # A running object has a `state_dict` because it cannot be saved whole.
    if methods - {"state_dict"} or (methods and not _must_be_closed(program, cls)):
        return True
    return program.is_machine_learning and bool(classes.summary(cls).hooks)


def _must_be_closed(program: Program, cls: Scope) -> bool:
    return any(program.classes.owner_of(cls, name) for name in _CLOSING)


def _is_tied_to_its_process(program: Program, cls: Scope, depth: int = _PARTS) -> bool:
    """Whether it has to be closed, or is built around a lock, thread, file or connection."""

    def compute() -> bool:
        if _must_be_closed(program, cls):
            return True
        summary = program.classes.summary(cls)
        values = (v for field in summary.fields if summary.saves(field.name) for v in field.values)
        calls = [value for value in values if isinstance(value, ast.Call)]
        if {created_kind(program, call) for call in calls} - {None, GENERATOR, "a cache wrapper"}:
            return True
        made = (callee for call in calls if depth for callee in program.values(call.func))
        parts = (callee.scope for callee in made if isinstance(callee, Class))
        return any(_is_tied_to_its_process(program, part, depth - 1) for part in parts)

    return program.once((cls, depth, "tied"), compute)


def _is_left_out_by_its_owners(program: Program, cls: Scope) -> bool:
    """Whether the project makes it only as a part of objects that do not save that part."""

    def is_left_out(made: ast.Call) -> bool:
        targets = [t for t in targets_of(parent(made)) if isinstance(t, ast.Attribute)]
        method = method_received_by(targets[0].value) if targets else None
        owner = method.owner_class if method else None
        return owner is not None and not program.classes.summary(owner).saves(targets[0].attr)

    def compute() -> bool:
        reads = program.references.name_reads(cls.node).seen
        own = (r for r in reads if not is_in_test(program.project, r))
        calls = list(filter(None, map(call_of, own)))
        return bool(calls) and all(map(is_left_out, calls))

    return program.once((cls, "left out"), compute)
