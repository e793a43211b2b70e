"""The last resort: a class with `__call__`, whose instances hold the captures."""

from __future__ import annotations

import ast
import keyword
from dataclasses import replace

from picklefix.analysis.flow.model import Event, Sink
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.syntax.control import foreign_bindings
from picklefix.analysis.syntax.nodes import parent, walk_body
from picklefix.analysis.syntax.scopes import inner_scope, scope_of
from picklefix.model.plans import Change, Hoist
from picklefix.refactor import respelling
from picklefix.refactor.annotating.signatures import annotated, any_type, must_be_typed
from picklefix.refactor.hoist.function import annotations_of
from picklefix.refactor.hoist.moved import MovedFunction


def class_obstacle(moved: MovedFunction) -> str:
    """Why the function cannot become a class; empty if it can."""
    check, node, written = moved.check, moved.node, moved.written
    if len(moved.group) > 1:
        return "it is one of several functions that call each other"
    if isinstance(node, ast.AsyncFunctionDef):
        return "`inspect` would not take one for a coroutine function"
    noticed = moved.first(Sink.LABELLED, Sink.SIGNATURE_READ, Sink.NAME_READ)
    if event := noticed or moved.scripted or _slot_access(moved):
        return f"the code at {check.where(event.node)} would notice one"
    if respelling.has_private_names(node) and not scope_of(node).class_name.strip("_"):
        return "a class would mangle its private names"
    if any(isinstance(n, ast.Name) and n.id in ("super", "__class__") for n in walk_body(node)):
        return "it uses `super`"
    if _returns_a_closure(moved):
        return "the local function that it returns could not be followed out of `__call__`"
    for capture in written:
        is_plain = all(map(_takes_an_attribute, foreign_bindings(capture.variable)))
        if not is_plain or not respelling.can_respell(check, node, capture):
            return f"`{capture.name}` cannot be written as an attribute"
    return ""


def _returns_a_closure(moved: MovedFunction) -> bool:
    node, flow = moved.node, moved.check.program.flow
    inner = (scope.node for scope in inner_scope(node).descendants() if scope.kind == "function")
    uses = (flow.uses(start_at(closure)).in_full() for closure in inner if closure is not node)
    return any(event.node is node for found in uses for event in found.get(Sink.ESCAPES, ()))


def _slot_access(moved: MovedFunction) -> Event | None:
    slots = _slots(moved).values()
    events = moved.events(Sink.ATTRIBUTE_READ, Sink.ATTRIBUTE_SET)
    return next((event for event in events if event.attribute in slots), None)


def _takes_an_attribute(binding: ast.AST) -> bool:
    is_target = isinstance(binding, ast.Name)
    return is_target and not isinstance(parent(binding), ast.NamedExpr | ast.Delete)


def as_class(moved: MovedFunction, name: str) -> tuple[list[Change], str]:
    """The definition with its imports, and the code that makes an instance."""
    check, node, captures = moved.check, moved.node, moved.bound.captures
    slots = _slots(moved)
    renamed = [c.name for c in captures if respelling.can_respell(check, node, c)]
    this = _receiver(moved, renamed)
    renames = [(variable, f"{this}.{slots[variable]}") for variable in renamed]
    prologue = [f"{c.name} = {this}.{slots[c.name]}" for c in captures if c.name not in renamed]
    prologue += [f"{own.name} = {this}" for own in moved.bound.recursive]
    hoist = Hoist(
        check.module.span(node),
        name,
        moved.before,
        respelling=replace(moved.respelling, renames=(*moved.respelling.renames, *renames)),
        prologue=(*moved.bound.imports, *prologue),
        slots=tuple(slots.values()),
        receiver=this,
        is_shared=moved.is_shared or bool(moved.written),
        default_slots=tuple((parameter, slots[parameter]) for parameter in moved.defaults),
    )
    arguments = [*(c.name for c in captures), *map(check.module.source, moved.defaults.values())]
    types = annotations_of(moved, {value: f"self.{slot}" for value, slot in slots.items()})
    if moved.defaults and must_be_typed(check, node):
        types.codes["self._UNSET"], needed = any_type(check, node, moved.before)
        types.imports.extend(needed)
    return [annotated(hoist, types), *types.imports], f"{name}({', '.join(arguments)})"


def _slots(moved: MovedFunction) -> dict[str, str]:
    """The attribute for each capture and default."""
    slots: dict[str, str] = {}
    for variable in moved.values:
        slot = "owner" if variable == "self" else variable.lstrip("_") or "value"
        if not slot.isidentifier():
            slot = f"value_{slot}"
        while slot in slots.values() or slot == "self" or keyword.iskeyword(slot):
            slot += "_"
        slots[variable] = slot
    return slots


def _receiver(moved: MovedFunction, renamed: list[str]) -> str:
    """A name for the instance that the body has no other use for."""
    taken = {part.id for part in ast.walk(moved.node) if isinstance(part, ast.Name)}
    for scope in inner_scope(moved.node).descendants():
        taken.update(scope.variables, scope.declared)
    taken.difference_update(renamed)
    name = "this" if "self" in taken else "self"
    while name in taken:
        name += "_"
    return name
