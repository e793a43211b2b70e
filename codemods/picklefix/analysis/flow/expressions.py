"""Where a value goes from the expression that has it."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from picklefix.analysis.flow import calls
from picklefix.analysis.flow.members import attribute_of
from picklefix.analysis.flow.model import (
    ENTRY,
    HELD,
    INSTANCES,
    ITEM,
    Event,
    Moves,
    Point,
    Selector,
    Sink,
    State,
    Trust,
    instances,
    key_of,
)
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    decorator_names,
    defaults_of,
    is_dunder,
    is_load,
    parent,
    targets_of,
    text_constant,
)
from picklefix.analysis.syntax.scopes import inner_scope, scope_of

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_MANAGERS = ("contextmanager", "asynccontextmanager")


def from_expression(program: Program, value: State) -> Moves:
    node = value.subject
    match above := parent(node):
        case ast.Call() if above.func is node:
            yield from calls.called(program, above, value)
        case ast.Call() | ast.keyword():
            yield from calls.passed(program, node, value)
        case ast.Starred() if isinstance(parent(above), ast.Call):
            yield from calls.passed(program, above, value)
        case ast.Attribute():
            yield from attribute_of(program, above, above.attr, value)
        case ast.Subscript():
            yield from _subscripted(above, value)
        case ast.IfExp() if above.test is node:
            return
        case ast.IfExp() | ast.BoolOp() | ast.Await():
            yield value.to(Point.EXPRESSION, above)
        case ast.YieldFrom() if not value.inside("item"):
            return
        case ast.Return() | ast.Lambda() | ast.YieldFrom():
            yield value.to(Point.RETURN, scope_of(node))
        case ast.Yield() if not decorator_names(scope_of(node).node).isdisjoint(_MANAGERS):
            yield value.to(Point.RETURN, scope_of(node))  # the `with` hands it on as it is
        case ast.Yield():
            yield value.within(ITEM).to(Point.RETURN, scope_of(node))
        case ast.arguments():
            yield from _default(node, value)
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield from _in_header(above, value)
        case ast.Compare() | ast.BinOp() | ast.FormattedValue() | ast.Match():
            yield from _operand(above, value)
        case _:
            yield from _assigned(above, value)
            yield from _collected(above, value)


def _hashed(value: State) -> Moves:
    if value.path in ((), HELD):
        yield Event(Sink.HASHED, value.subject)


def _reordered(value: State) -> State | None:
    """A container whose items may have moved, so that their keys are no longer known."""
    inner = value.inside("item", "entry")
    return inner and inner.within(Selector(value.path[0].kind))


def _subscripted(subscript: ast.Subscript, value: State) -> Moves:
    if subscript.value is not value.subject:
        yield from _hashed(value)
    elif is_load(subscript):
        is_slice = isinstance(subscript.slice, ast.Slice)
        part = (
            _reordered(value)
            if is_slice
            else value.inside("item", "entry", key=key_of(subscript.slice))
        )
        if part:
            yield part.to(Point.EXPRESSION, subscript)


def _assigned(statement: ast.AST, value: State) -> Moves:
    match statement:
        case ast.Assign() | ast.AnnAssign() | ast.NamedExpr() if statement.value is value.subject:
            yield from (value.to(Point.TARGET, target) for target in targets_of(statement))
            if isinstance(statement, ast.NamedExpr):
                yield value.to(Point.EXPRESSION, statement)
        case ast.AugAssign() if joined := _reordered(value):
            yield joined.to(Point.TARGET, statement.target)
        case ast.withitem() if statement.optional_vars:
            yield value.to(Point.TARGET, statement.optional_vars)
        case ast.For() | ast.AsyncFor() | ast.comprehension() if statement.iter is value.subject:
            if item := value.inside("item"):
                yield item.to(Point.TARGET, statement.target)


def _collected(display: ast.AST, value: State) -> Moves:
    node = value.subject
    match display:
        case ast.Starred() if item := value.inside("item"):
            yield item.within(ITEM).to(Point.EXPRESSION, parent(display))
        case ast.Tuple() if not any(isinstance(item, ast.Starred) for item in display.elts):
            yield value.within(Selector("item", display.elts.index(node))).to(
                Point.EXPRESSION, display
            )
        case ast.DictComp() if display.value is node:
            yield value.within(ENTRY).to(Point.EXPRESSION, display)
        case ast.Dict() if node in display.values:
            if key := display.keys[display.values.index(node)]:
                if value.is_bare and is_dunder(text_constant(key)):
                    yield Event(Sink.CLASS_ATTRIBUTE, node)  # the dict is the namespace of a class
                yield value.within(Selector("entry", key_of(key))).to(Point.EXPRESSION, display)
            elif value.inside("entry"):
                yield value.to(Point.EXPRESSION, display)
        case ast.Set() | ast.SetComp() | ast.Dict() | ast.DictComp():
            yield from _hashed(value)
            yield value.within(ITEM).to(Point.EXPRESSION, display)
        case ast.Tuple() | ast.List() | ast.ListComp() | ast.GeneratorExp():
            yield value.within(ITEM).to(Point.EXPRESSION, display)


def _operand(operation: ast.AST, value: State) -> Moves:
    match operation:
        case ast.Compare() if _observes_identity(operation, value):
            yield Event(Sink.COMPARED, operation)
        case ast.FormattedValue() if value.is_bare:
            yield Event(Sink.FORMATTED, value.subject)
        case ast.Match():
            yield Event(Sink.UNKNOWN_CODE, value.subject)
        case ast.BinOp() if joined := _reordered(value):
            yield joined.to(Point.EXPRESSION, operation)
        case ast.BinOp() if value.is_bare:
            yield Event(Sink.OPERAND, operation)


def _observes_identity(comparison: ast.Compare, value: State) -> bool:
    operands = [comparison.left, *comparison.comparators]
    if not value.holds or any(isinstance(operand, ast.Constant) for operand in operands):
        return False
    searched = (
        isinstance(comparison.ops[0], ast.In | ast.NotIn) and value.subject is not operands[0]
    )
    # A search compares the items of a sequence, and only the keys of a mapping.
    return not searched or bool(value.inside("item"))


def _default(node: ast.expr, value: State) -> Moves:
    function = parent(parent(node))
    assert isinstance(function, Closure)
    parameter = next(p for p, default in defaults_of(function).items() if default is node)
    note = f"the default of `{parameter.arg}`"
    yield value.with_context(()).to(Point.BINDING, parameter, note, where=node)
    if value.holds and (isinstance(function, ast.Lambda) or inner_scope(function).is_local):
        yield value.held.to(Point.DEFINITION, function)


def _in_header(definition: Def | ast.ClassDef, value: State) -> Moves:
    node = value.subject
    if node in definition.decorator_list:
        yield Event(Sink.DECORATES, node, "" if value.is_bare else "its result")
        if result := value.with_context(()).inside("result"):
            note = f"takes the place of `{definition.name}`"
            yield result.to(Point.BINDING, definition, note, where=node, trust=Trust.DECORATED)
    elif value.path == INSTANCES and node in getattr(definition, "bases", ()):
        yield instances(Point.EVERY_INSTANCE, inner_scope(definition))
