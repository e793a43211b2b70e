"""Assignment targets and variables that get the value."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from picklefix.analysis.flow.effects import of_item_assignment
from picklefix.analysis.flow.instances import stored_on_instance
from picklefix.analysis.flow.model import (
    ENTRY,
    ITEM,
    Event,
    Moves,
    Point,
    Selector,
    Sink,
    State,
    instances,
)
from picklefix.analysis.flow.narrowing import possible_reads, trust_in
from picklefix.analysis.project.classes import is_field
from picklefix.analysis.project.symbols import literals
from picklefix.analysis.syntax.conditions import known_text
from picklefix.analysis.syntax.nodes import (
    assigned_value,
    is_dunder,
    last_name,
    parent,
    text_constant,
    under_main_guard,
)
from picklefix.analysis.syntax.scopes import Scope, scope_of, variable_of

if TYPE_CHECKING:
    from picklefix.analysis.program import Program


def from_target(program: Program, value: State) -> Moves:
    target = value.subject
    trust = trust_in(program, getattr(parent(target), "annotation", None), value)
    match target:
        case ast.Name():
            yield value.to(Point.BINDING, target, trust=trust)
        case ast.Attribute():
            yield value.to(Point.INSERTED, target, trust=trust)
        case ast.Subscript():
            yield from _item_assignment(program, target, value)
        case ast.Tuple() | ast.List():
            yield from _unpacked(target.elts, value)


def _item_assignment(program: Program, target: ast.Subscript, value: State) -> Moves:
    yield from of_item_assignment(program, target, value)
    if value.is_bare and is_dunder(text_constant(target.slice)):
        yield Event(Sink.CLASS_ATTRIBUTE, target)  # the mapping is the namespace of a class
    shapes = literals(program.values(target.value))
    is_list = any(isinstance(shape, ast.List | ast.ListComp | ast.BinOp) for shape in shapes)
    is_state = last_name(target.value) == "__dict__"
    if name := known_text(target.slice) if is_state else text_constant(target.slice):
        value = value.within(Selector("entry", name))
    elif not isinstance(target.slice, ast.Slice):
        value = value.within(ITEM if is_list else ENTRY)
    elif value.is_bare:
        return  # `rows[:] = generator` keeps only what that yields
    yield value.to(Point.INSERTED, target.value)


def _unpacked(targets: list[ast.expr], value: State) -> Moves:
    has_star = any(isinstance(target, ast.Starred) for target in targets)
    for index, target in enumerate(targets):
        item = value.inside("item", key=... if has_star else index)
        if item and isinstance(target, ast.Starred):
            yield item.within(ITEM).to(Point.TARGET, target.value)
        elif item:
            yield item.to(Point.TARGET, target)


def from_binding(program: Program, value: State) -> Moves:
    binding = value.subject
    variable = variable_of(binding)
    if variable.scope.kind == "class":
        yield from _class_variable(program, binding, value)
    elif variable.is_global:
        value = value.with_context(())
        yield from _global(binding, value)
    elif value.holds and isinstance(binding, ast.arg):
        # It drops what does not pickle, be that a function or a whole model.
        sink = Sink.RECORDED if value.is_bare else Sink.TRIED
        yield from (Event(sink, call) for call in _recorders(program, binding))
    for read in possible_reads(program, program.references.reads(binding), value):
        yield value.to(Point.EXPRESSION, read)
        yield from () if variable.is_global else _captured(read, variable.scope, value)


def _global(binding: ast.AST, value: State) -> Moves:
    name = variable_of(binding).name
    if value.holds and not value.is_holder:
        yield Event(Sink.ESCAPES, binding, f"kept in the global `{name}`")
    target = parent(binding) if isinstance(parent(binding), ast.Tuple) else binding
    is_made = value.is_bare and isinstance(assigned_value(target), ast.Call)
    if is_made and not name.startswith("_") and not under_main_guard(binding):
        yield Event(Sink.PUBLISHED, binding)


def _captured(read: ast.expr, owner: Scope, value: State) -> Moves:
    """Once it is hoisted, a closure's pickle has all that it captures."""
    for scope in scope_of(read).chain() if value.holds else ():
        if scope is owner or scope.kind == "class" or scope.owner_class:
            return
        if scope.kind == "function":
            yield value.held.to(
                Point.DEFINITION, scope.node, f"captured by {scope.label}", where=read
            )


def _class_variable(program: Program, binding: ast.AST, value: State) -> Moves:
    variable, statement = variable_of(binding), parent(binding)
    cls, value = variable.scope, value.with_context(())
    is_declared = isinstance(statement, ast.AnnAssign) and is_field(statement)
    if is_declared and program.classes.is_record(cls):
        yield from stored_on_instance(program, cls, variable.name, binding, value)
        if value.holds:
            yield instances(Point.EVERY_INSTANCE, cls)
        return
    if value.is_bare and last_name(assigned_value(binding) or binding) != "staticmethod":
        yield Event(Sink.CLASS_ATTRIBUTE, binding)
    yield value.to(Point.FIELD, (cls, variable.name))


def _recorders(program: Program, parameter: ast.arg) -> Iterator[ast.Call]:
    """Lightning's `save_hyperparameters()` reads the constructor's arguments from its frame."""
    scope, methods = scope_of(parameter), program.known.records_arguments
    if scope.name != "__init__" or not scope.owner_class or parameter is scope.receiver:
        return
    # It takes those of the subclasses' constructors too.
    owners = program.classes.lineage(scope.owner_class).classes
    recording = (cls for cls in owners if cls.module.contains(*methods))
    constructors = (program.classes.method(cls, "__init__") for cls in recording)
    for call in (n for made in dict.fromkeys(constructors) if made for n in ast.walk(made.node)):
        if isinstance(call, ast.Call) and last_name(call) in methods:
            lists = (keyword for keyword in call.keywords if keyword.arg == "ignore")
            ignored = {text_constant(node) for listed in lists for node in ast.walk(listed)}
            is_named = not call.args or parameter.arg in map(text_constant, call.args)
            if is_named and parameter.arg not in ignored:
                yield call
