"""One class replaces one per call, so nothing about it may differ between calls."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress

from picklefix.analysis.flow.model import Point, Sink, State
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.project.classes import definition_of, has_recipe
from picklefix.analysis.project.symbols import Class, External, ProjectModule
from picklefix.analysis.syntax.nodes import (
    Def,
    all_parameters,
    defaults_of,
    is_load,
    last_name,
    parent,
    receiving_call,
    root_of,
    targets_of,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    inner_scope,
    methods_of,
    receiver_reads,
    scope_of,
    variable_of,
)
from picklefix.analysis.values.mutation import Mutation
from picklefix.frameworks.stdlib import NAMED_TUPLES
from picklefix.refactor import placement
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.move_class.class_uses import class_expressions, instances_of
from picklefix.refactor.move_class.prerequisites import PASS_TO_INIT, Prerequisites
from picklefix.refactor.placement import MOVE_IT

# Library decorators and calls that keep no state, and leave no trace outside their result.
_PLAIN_DECORATORS = """
    dataclass define frozen s total_ordering final unique property staticmethod classmethod
    cached_property abstractmethod contextmanager override overload no_grad inference_mode
    export ignore unused
"""
PLAIN_CALLS = "field ib auto property staticmethod float int str frozenset range"
_PROPERTY_PARTS = ("getter", "setter", "deleter")
_LISTINGS = ("__slots__", "__constants__")
_TYPING = ("typing.", "collections.abc.", "builtins.", "torch.")


def require_stateless(check: Check, node: ast.ClassDef, needs: Prerequisites) -> None:
    _require_plain_header(check, node, needs)
    for statement in node.body:
        _require_plain_statement(check, statement, inner_scope(node), needs)
    require_unchanged(check, node)


def require_unchanged(check: Check, node: ast.AST) -> None:
    for write in writes_to(check, node):
        raise NoFix(
            f"the class itself is changed at {check.where(write)}, and all calls would share that",
            PASS_TO_INIT,
        )


def writes_to(check: Check, node: ast.AST) -> Iterator[ast.AST]:
    yield from filter(_is_written_to, class_expressions(check, node))
    if isinstance(node, ast.ClassDef):
        passed = (v for base in node.bases for v in check.program.definitions.origins(base).seen)
        for cls in [inner_scope(node), *(v.scope for v in passed if isinstance(v, Class))]:
            yield from _writes_through_instances(check, cls)
        flow = check.program.flow
        for taken in flow.events(instances_of(check, node)[1:], Sink.TYPE_READ).seen:
            yield from filter(_is_written_to, flow.expressions_reached(start_at(taken.node)).seen)


def _writes_through_instances(check: Check, cls: Scope) -> Iterator[ast.AST]:
    """`cls.x = ...` and `type(self).x = ...`, also in inherited methods."""
    for owner in check.program.classes.lineage(cls).classes:
        for method in methods_of(owner):
            for read in receiver_reads(method):
                above = parent(read)
                if method.is_class_method and _is_written_to(read):
                    yield read
                elif last_name(above) in ("type", "__class__") and _is_written_to(above):
                    yield above


def _is_written_to(node: ast.AST) -> bool:
    if call := receiving_call(node):
        return last_name(call) in ("setattr", "delattr") and call.args[:1] == [node]
    return isinstance(parent(node), ast.Attribute) and not is_load(parent(node))


def _require_plain_header(check: Check, node: ast.ClassDef, needs: Prerequisites) -> None:
    if not has_plain_decorators(check, node) or is_watched(check, inner_scope(node)):
        raise NoFix("a decorator, metaclass or base class notices each new class", MOVE_IT)
    for part in (*node.decorator_list, *node.bases, *(k.value for k in node.keywords)):
        needs.require(part)
    for base in node.bases:
        if not _is_fixed_base(check, base):
            raise NoFix(f"its base class at {check.where(base)} is computed at each call", MOVE_IT)


def has_plain_decorators(check: Check, node: Def | ast.ClassDef) -> bool:
    for decorator in node.decorator_list:
        function = decorator.func if isinstance(decorator, ast.Call) else decorator
        is_plain = is_library_function(check, function, _PLAIN_DECORATORS)
        if not is_plain and last_name(function) not in _PROPERTY_PARTS:
            return False
    return True


def is_library_function(check: Check, function: ast.expr, names: str) -> bool:
    return last_name(function) in names.split() and bool(check.program.names(function))


def is_watched(check: Check, cls: Scope) -> bool:
    """Whether it matters to other code when, or how often, the class is made."""
    lineage = check.program.classes.lineage(cls)
    definitions = map(definition_of, lineage.classes)
    keywords = (k for node in definitions if not has_recipe(node) for k in node.keywords)
    if any(last_name(keyword.value) != "ABCMeta" for keyword in keywords):
        return True
    if any(name.endswith("TestCase") for name in lineage.external):
        return True
    return any(
        "__init_subclass__" in base.variables
        or check.program.references.accesses(base, "__subclasses__").in_full()
        for base in lineage.classes[1:]
    )


def _is_fixed_base(check: Check, base: ast.expr) -> bool:
    if isinstance(base, ast.Call):
        return not NAMED_TUPLES.isdisjoint(check.program.names(base.func))
    if isinstance(base, ast.Subscript):
        return is_generic(check, base)
    if isinstance(base, ast.Attribute):
        return _is_namespace(check, base.value)
    return isinstance(base, ast.Name)


def is_generic(check: Check, node: ast.Subscript) -> bool:
    return all(
        isinstance(value, Class) or (isinstance(value, External) and _names_a_type(value.name))
        for value in check.program.values(node.value)
    )


def _names_a_type(name: str) -> bool:
    return name.startswith(_TYPING) and not name.endswith(")")


def _is_namespace(check: Check, node: ast.expr) -> bool:
    """A module or a class, as opposed to an object whose attributes come and go."""
    return all(
        isinstance(value, Class | ProjectModule)
        or (isinstance(value, External) and "(" not in value.name)
        for value in check.program.values(node)
    )


def _require_plain_statement(
    check: Check, statement: ast.stmt, cls: Scope, needs: Prerequisites
) -> None:
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            _require_plain_method(check, statement, needs)
        case ast.ClassDef():
            require_stateless(check, statement, needs)
        case ast.Assign() | ast.AnnAssign() | ast.Expr():
            _require_annotation(check, getattr(statement, "annotation", None), statement, needs)
            if statement.value and not _is_constant_table(check, statement, cls, needs):
                _require_fixed(check, statement.value, needs)
            if not all(isinstance(target, ast.Name) for target in targets_of(statement)):
                raise NoFix(f"its body runs code at {check.where(statement)}", MOVE_IT)
        case ast.Pass():
            pass
        case _:
            raise NoFix(f"its body runs code at {check.where(statement)}", MOVE_IT)


def _require_plain_method(check: Check, method: Def, needs: Prerequisites) -> None:
    if not has_plain_decorators(check, method):
        raise NoFix(f"the decorator of `{method.name}` would run once, not for each call", MOVE_IT)
    for decorator in method.decorator_list:
        needs.require(decorator)
    for default in defaults_of(method).values():
        _require_fixed(check, default, needs)
    for annotation in (method.returns, *(p.annotation for p in all_parameters(method))):
        _require_annotation(check, annotation, method, needs)


def _require_annotation(
    check: Check, annotation: ast.expr | None, member: ast.stmt, needs: Prerequisites
) -> None:
    if annotation is None or placement.is_evaluable(check, annotation, member, needs.before):
        return
    if scope_of(member).is_local:  # only there are the names in annotations resolved
        with suppress(NoFix):
            needs.require(annotation)
            return
    raise NoFix(
        f"an annotation at {check.where(member)} names something that module level lacks",
        "Quote the annotation, then run picklefix again.",
    )


def _require_fixed(check: Check, value: ast.expr, needs: Prerequisites) -> None:
    needs.require(value)
    if not is_fixed(check, value, needs):
        raise NoFix(
            f"the value at {check.where(value)} is made anew for each call, "
            "and one class would share it",
            PASS_TO_INIT,
        )


def is_fixed(check: Check, value: ast.expr, needs: Prerequisites) -> bool:
    """Whether one evaluation can stand for all, once `needs` has accepted the names in it."""

    def all_fixed(parts: list[ast.expr]) -> bool:
        return all(is_fixed(check, part, needs) for part in parts)

    match value:
        case ast.Name():
            return True
        case ast.Lambda():
            return not defaults_of(value)
        case ast.Tuple():
            return all_fixed(value.elts)
        case ast.Subscript():
            return is_generic(check, value)
        case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult()) if _is_own(value.left):
            return all_fixed([value.right])
        case ast.Attribute() if _is_provided(root_of(value), needs):
            return _is_namespace(check, value.value)
        case ast.Call() if is_library_function(check, value.func, PLAIN_CALLS):
            return all_fixed([*value.args, *(keyword.value for keyword in value.keywords)])
    return placement.is_constant(check, value, needs.before)


def _is_own(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and variable_of(node).scope.kind == "class"


def _is_provided(node: ast.expr, needs: Prerequisites) -> bool:
    return isinstance(node, ast.Name) and variable_of(node) in needs.provided


def _is_constant_table(check: Check, statement: ast.stmt, cls: Scope, needs: Prerequisites) -> bool:
    """A list, set or dict of constants that nothing changes. An empty one is there to be filled."""
    items = _items_of(getattr(statement, "value", None))
    match targets_of(statement):
        case [ast.Name(name)] if items is not None:
            pass
        case _:
            return False
    if not all(placement.is_constant(check, item, needs.before) for item in items):
        return False
    if name in _LISTINGS:
        return True
    field, flow = State(Point.FIELD, (cls, name)), check.program.flow
    if not items or not flow.uses(field).in_full().keys().isdisjoint({Sink.ESCAPES, Sink.STORED}):
        return False
    return not Mutation(check.program).among(flow.expressions_reached(field).in_full())


def _items_of(display: ast.AST | None) -> list[ast.expr] | None:
    if isinstance(display, ast.List | ast.Set):
        return display.elts
    if isinstance(display, ast.Dict) and all(display.keys):
        return [*filter(None, display.keys), *display.values]
    return None
