"""Instances of the project's classes that keep the value, and what becomes of them."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from picklefix.analysis import limits
from picklefix.analysis.flow.model import (
    HELD,
    INSTANCES,
    Edge,
    Event,
    Frame,
    Moves,
    Point,
    Sink,
    State,
    Trust,
    frame_of,
    instances,
)
from picklefix.analysis.lazy.mentions import may_annotate
from picklefix.analysis.limits import reached
from picklefix.analysis.project.annotations import annotated_values
from picklefix.analysis.project.class_summary import SAVING_HOOKS
from picklefix.analysis.project.symbols import Class, Instance
from picklefix.analysis.syntax.nodes import (
    accessed_object,
    all_parameters,
    dotted,
    is_load,
    last_name,
    parent,
    text_constant,
    walk,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    methods_of,
    receiver_reads,
    scope_of,
    variable_of,
)

if TYPE_CHECKING:
    from picklefix.analysis.program import Program


def is_pickled_with(program: Program, cls: Scope, name: str | None) -> bool:
    classes = program.classes
    return not classes.is_unpickled(cls) and (name is None or classes.summary(cls).saves(name))


def stored_on_instance(
    program: Program,
    cls: Scope,
    name: str | None,
    node: ast.AST,
    value: State,
    label: str = "",
    *,
    made_by: ast.Call | None = None,
) -> Moves:
    """What follows from the class alone, whichever of its instances it is."""
    note = f"stored in `{label or (f'{cls.name}.{name}' if name else cls.name)}`"
    if name:
        yield value.with_context(()).to(Point.FIELD, (cls, name), note, where=node)
    if value.holds and not value.is_holder:
        yield Event(Sink.STORED, node, owner=cls, attribute=name or "")
    if not value.holds or not is_pickled_with(program, cls, name):
        return
    yield Event(Sink.ESCAPES, node, note, owner=cls, attribute=name or "", made_by=made_by)
    yield instances(Point.SOME_INSTANCE, cls, note, node)
    yield instances(Point.EVERY_INSTANCE, cls, note, node)._replace(trust=Trust.SIBLING)


def into_self(program: Program, method: Scope, value: State) -> Iterator[Edge]:
    """The instance that runs `method` holds the value: which instance is that?"""
    assert method.owner_class
    frame = frame_of(value.context, method)
    if not frame:
        yield instances(Point.EVERY_INSTANCE, method.owner_class)
    if not frame or not (call := frame.call):
        return
    holder = value.held.with_context(value.context[:-1])
    is_construction = any(isinstance(callee, Class) for callee in program.values(call.func))
    if is_construction or not isinstance(call.func, ast.Attribute):
        yield holder.to(Point.EXPRESSION, call)
    elif frame.shift:
        yield holder.to(Point.INSERTED, call.func.value)
    elif call.args:
        yield holder.to(Point.INSERTED, call.args[0])


def from_field(program: Program, value: State) -> Moves:
    cls, name = value.subject
    is_returned = bool(value.inside("result"))
    # Any `x.copy()` or `x.expand()` would seem to give a holder that such a method returns.
    may_guess = not (value.is_holder and is_returned)
    accesses = program.references.accesses(cls, name)
    if accesses.cut_offs and not value.is_holder:
        yield from [Event(Sink.CALLED, cls.node, "in files that were not read")] * value.is_bare
        accesses = program.references.function_accesses(cls, name, calls=is_returned)
    for use in accesses.in_full():
        if not is_load(use.access) and not isinstance(parent(use.access), ast.AugAssign):
            continue
        note = f"read as `{dotted(accessed_object(use.access)) or '...'}.{name}`"
        if program.definitions.confirms(use, cls).seen:
            yield value.to(Point.EXPRESSION, use.access, note)
        elif may_guess:
            yield value.to(Point.EXPRESSION, use.access, note, trust=Trust.GUESSED)


def from_every_instance(program: Program, holder: State) -> Moves:
    yield instances(Point.SOME_INSTANCE, holder.subject)
    for chosen in program.chosen:  # spares finding the way down to it, which may be cut off
        if holder.subject in program.classes.lineage(chosen).classes[1:]:
            yield instances(Point.EVERY_INSTANCE, chosen)
    for read in program.references.name_reads(holder.subject.node).in_full():
        above = parent(read)
        is_generic = isinstance(above, ast.Subscript) and above.value is read
        yield holder.with_path(INSTANCES).to(Point.EXPRESSION, above if is_generic else read)


def from_some_instance(program: Program, holder: State) -> Moves:
    cls: Scope = holder.subject
    if cls in program.chosen:
        yield Event(Sink.CHOSEN, cls.node, f"kept by `{cls.name}`, named by `--for`", owner=cls)
    if kind := program.classes.saved_kind(cls):
        note = f"kept by `{cls.name}`, a `{kind}`: a kind of object that people save"
        yield Event(Sink.KEPT, cls.node, note, owner=cls)
    for method in methods_of(cls):
        if method.receiver and method.name not in SAVING_HOOKS and _may_pass_itself_on(method):
            path = INSTANCES if method.is_class_method else HELD
            yield Edge(State(Point.BINDING, method.receiver, path, (Frame(method),)))
    yield from (instances(Point.SOME_INSTANCE, base) for base in program.classes.bases(cls))
    for parameter in _parameters_annotated(program, cls):
        function = scope_of(parameter)
        given = holder.with_context((Frame(function),))
        yield given.to(Point.BINDING, parameter, f"`{function.name}` takes a `{cls.name}`")


def _may_pass_itself_on(method: Scope) -> bool:
    """Not if it only assigns attributes. Every search through the class would walk those."""
    return any(
        scope_of(read) is not method or not _is_stored_into(read) for read in receiver_reads(method)
    )


def _is_stored_into(read: ast.Name) -> bool:
    return isinstance(parent(read), ast.Attribute) and not is_load(parent(read))


def _parameters_annotated(program: Program, cls: Scope) -> Iterator[ast.arg]:
    if not variable_of(cls.node).is_global:
        return
    if program.imports.is_widely_used(variable_of(cls.node)):
        return reached(limits.IMPORTERS)
    project, test = program.project, partial(may_annotate, cls.name)
    modules = dict.fromkeys([cls.module, *project.modules(project.paths_mentioning(cls.name))])
    units = [unit for module in modules for unit in module.units_passing(cls.name, test)]
    for function in (function for unit in units for function in unit.functions()):
        for parameter in all_parameters(function):
            annotation = parameter.annotation
            if parameter.arg == "cls" or not annotation or not _spells(annotation, cls.name):
                continue
            if Instance(cls) in annotated_values(program.resolver, annotation, scope_of(function)):
                yield parameter


def _spells(annotation: ast.expr, name: str) -> bool:
    return any(name in (last_name(part) or text_constant(part) or "") for part in walk(annotation))
