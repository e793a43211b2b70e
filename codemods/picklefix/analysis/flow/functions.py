"""Definitions that are or hold the value, and functions that return it."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from picklefix.analysis import limits
from picklefix.analysis.flow.effects import of_decorators
from picklefix.analysis.flow.instances import stored_on_instance
from picklefix.analysis.flow.model import (
    RESULT,
    Event,
    Frame,
    Moves,
    Point,
    Sink,
    State,
    Trust,
    frame_of,
    is_sealed,
    shortened,
)
from picklefix.analysis.limits import reached
from picklefix.analysis.project.classes import PROPERTIES
from picklefix.analysis.project.symbols import Function
from picklefix.analysis.syntax.arguments import Slot, parameters_for
from picklefix.analysis.syntax.nodes import Closure, Def, decorator_names
from picklefix.analysis.syntax.scopes import Scope, inner_scope, variable_of
from picklefix.frameworks.schema import Effect

if TYPE_CHECKING:
    from picklefix.analysis.program import Program


def from_definition(program: Program, value: State) -> Moves:
    node = value.subject
    if isinstance(node, ast.Lambda):
        yield value.to(Point.EXPRESSION, node)
    elif (result := value.inside("result")) and decorator_names(node) & PROPERTIES:
        yield from _property(program, inner_scope(node), result.with_context(()))
    elif _is_compiled(program, node):
        yield from [Event(Sink.INSPECTED, node)] * value.is_bare
    else:
        yield value.to(Point.BINDING, node)
        yield from _decorated(program, node, value)


def _is_compiled(program: Program, definition: Def | ast.ClassDef) -> bool:
    names = (name for outer in definition.decorator_list[:1] for name in program.names(outer))
    return any(program.known.compilers.get(name.removesuffix("()")) for name in names)


def _property(program: Program, getter: Scope, result: State) -> Moves:
    if (cls := getter.owner_class) and "cached_property" in decorator_names(getter.node):
        yield from stored_on_instance(program, cls, getter.name, getter.node, result)
    elif cls:
        yield result.to(Point.FIELD, (cls, getter.name))


def _decorated(program: Program, definition: Def | ast.ClassDef, value: State) -> Moves:
    """A decorator is given what it decorates, and may put it in a registry."""
    if value.holds:
        yield from of_decorators(program, definition, Effect.BY_VALUE)
    for decorator in definition.decorator_list:
        for callee in program.values(decorator):
            if isinstance(callee, Function) and isinstance(callee.scope.node, Closure):
                given = value.with_context((Frame(callee.scope),))
                note = f"given to `{callee.scope.qualified_name}`"
                for parameter in parameters_for(callee.scope.node, Slot(int(callee.bound))):
                    yield given.to(Point.BINDING, parameter, note, where=decorator)


def from_return(program: Program, value: State) -> Moves:
    function: Scope = value.subject
    note = f"returned by {function.label}"
    if value.holds:
        yield from of_decorators(program, function.node, Effect.PICKLES_RESULT)
    if frame := frame_of(value.context, function):
        if frame.call:
            yield value.with_context(value.context[:-1]).to(Point.EXPRESSION, frame.call, note)
        elif is_sealed(value.context):
            yield value.with_context(()).to(Point.RETURN, function, trust=Trust.GUESSED)
    elif function.kind == "function" and not function.name.endswith("__"):
        yield from _to_every_caller(program, function, value, note)
    elif function.name == "__iter__" and not value.inside("item"):
        return  # an iterator stays where it is: `map(f, indices)` does not send `f`
    elif function.owner_class and value.holds:
        yield from _from_special_method(program, function, function.owner_class)


def _from_special_method(program: Program, method: Scope, cls: Scope) -> Moves:
    if method.name in ("__reduce__", "__reduce_ex__"):
        yield Event(Sink.PICKLED, method.node, f"pickled in place of a `{cls.name}`")
    elif method.name in ("__getitem__", "__iter__") and _is_dataset(program, cls):
        note = f"a sample of `{cls.name}`, pickled by the workers of a `DataLoader`"
        yield Event(Sink.PICKLED, method.node, note)
    elif method.name == "__iter__" and _is_sampler(program, cls):
        note = f"an index from `{cls.name}`, pickled for the workers of a `DataLoader`"
        yield Event(Sink.PICKLED, method.node, note)


def _is_sampler(program: Program, cls: Scope) -> bool:
    bases = program.classes.lineage(cls).external
    return any(base.endswith(program.known.sampler_classes) for base in bases)


def _is_dataset(program: Program, cls: Scope) -> bool:
    return (program.classes.saved_kind(cls) or "").endswith(program.known.sampled_classes)


def _to_every_caller(program: Program, function: Scope, value: State, note: str) -> Moves:
    if _is_common_decorator(program, function):
        yield Event(Sink.DECORATES, function.node, "its result")
        reached(limits.IMPORTERS)
        return
    if program.references.is_recursive(function):
        value = value.with_path(shortened(value.path))
    if value.holds:
        yield Event(Sink.ESCAPES, function.node, note)
        if is_public(program, function) and not program.references.is_called(function):
            yield Event(Sink.RETURNED_TO_PUBLIC, function.node, f"{note}, which only users call")
    yield value.within(RESULT).to(Point.DEFINITION, function.node, note)


def _is_common_decorator(program: Program, function: Scope) -> bool:
    """Following one to each of its hundreds of uses would mean parsing the whole project."""
    is_wide = isinstance(function.node, Def) and program.imports.is_widely_used(
        variable_of(function.node)
    )
    return is_wide and program.project.uses_name(function.name, r"@[\w.]*%s")


def is_public(program: Program, function: Scope) -> bool:
    """Whether users call it themselves, and are free to keep what it returns."""
    if function.is_local or function.is_generator or function.name in program.known.call_methods:
        return False
    if any(scope.name.startswith(("_", "<", "test_")) for scope in function.chain()):
        return False
    decorators = getattr(function.node, "decorator_list", ())
    transformed = any(program.known.is_unpickled(n) for d in decorators for n in program.names(d))
    return not transformed and not decorator_names(function.node) & program.known.implicit_callers
