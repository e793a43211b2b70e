"""Moves a stored module to the class, where it reads the same and stays out of the pickle."""

from __future__ import annotations

import ast

from picklefix.analysis.project.classes import definition_of
from picklefix.analysis.syntax.nodes import (
    Def,
    assigned_value,
    dotted,
    is_load,
    parent,
    root_of,
    statement_of,
    targets_of,
)
from picklefix.analysis.syntax.scopes import Scope, method_received_by, scope_of, variable_of
from picklefix.analysis.values.kinds import is_module
from picklefix.model.findings import Fix
from picklefix.model.plans import InsertLines, ReplaceStatement
from picklefix.refactor import placement, replacing
from picklefix.refactor.context import Check, NoFix

_BY_HAND = "Store the module's name and import it where it is used, for instance in a property."
_ATTRIBUTE_HOOKS = ("__slots__", "__setattr__", "__getattribute__")


def plan_class_attribute(check: Check, value: ast.expr) -> Fix:
    statement = statement_of(value)
    name, constructor = _require_movable(check, statement, value)
    assert constructor.owner_class and isinstance(constructor.node, Def)
    body, span = constructor.node.body, check.module.span(statement)
    moved = [other for other in body if _is_movable(check, other)]

    comment = check.module.text[span.end : check.module.line_end(span.end)].rstrip().lstrip(";")
    line = f"{name} = {check.module.source(value)}{comment}"
    is_last = statement is moved[-1]
    first_method = next(
        s for s in definition_of(constructor.owner_class).body if isinstance(s, Def)
    )
    changes = (
        InsertLines(replacing.whole_span(check, first_method), (line, "") if is_last else (line,)),
        ReplaceStatement(span, ("pass",) if is_last and moved == body else ()),
    )
    return Fix(f"Make `{name}` an attribute of the class.", "", changes)


def _is_movable(check: Check, statement: ast.stmt) -> bool:
    value = getattr(statement, "value", None)
    if not targets_of(statement) or not value or not is_module(check.program, value):
        return False
    try:
        _require_movable(check, statement, value)
    except NoFix:
        return False
    return True


def _require_movable(check: Check, statement: ast.stmt, value: ast.expr) -> tuple[str, Scope]:
    """The attribute's name and the constructor that stores it."""
    match targets_of(statement):
        case [ast.Attribute() as target] if _is_unconditional(statement, target, value):
            constructor = scope_of(statement)
        case _:
            raise NoFix("it is not stored unconditionally by the constructor", _BY_HAND)
    cls = constructor.owner_class
    assert cls
    if not _is_imported_at_the_top(check, value):
        raise NoFix("it is not a module that the file imports once, at the top", _BY_HAND)
    if _has_another_source(check, cls, target):
        raise NoFix(f"`{target.attr}` is also defined or assigned elsewhere", _BY_HAND)
    if _would_be_confused(cls, target, value):
        raise NoFix("the name would mean something else in the body of the class", _BY_HAND)
    if not replacing.has_own_lines(check, statement):
        raise NoFix("it shares its line with another statement", _BY_HAND)
    return target.attr, constructor


def _is_unconditional(statement: ast.stmt, target: ast.Attribute, value: ast.expr) -> bool:
    method = method_received_by(target.value)
    if not method or method.name != "__init__" or parent(statement) is not method.node:
        return False
    returns = (node for node in ast.walk(method.node) if isinstance(node, ast.Return))
    leaves_early = any(scope_of(r) is method and r.lineno < statement.lineno for r in returns)
    return parent(value) is statement and not leaves_early


def _is_imported_at_the_top(check: Check, value: ast.expr) -> bool:
    root = root_of(value)
    if not isinstance(root, ast.Name) or not dotted(value):
        return False
    variable = variable_of(root)
    if not variable.is_global or check.program.imports.assigned_elsewhere(variable):
        return False
    tops = (parent(parent(binding)) for binding in variable.bindings)
    imported = all(isinstance(binding, ast.alias) for binding in variable.bindings)
    if not imported or not all(isinstance(top, ast.Module) for top in tops):
        return False
    return placement.is_ready_before(check, variable, placement.placement(check, value))


def _has_another_source(check: Check, cls: Scope, target: ast.Attribute) -> bool:
    """Today the instance's attribute wins over all of these. The class's might not."""
    classes, references = check.program.classes, check.program.references
    uses = references.accesses(cls, target.attr).in_full()
    if [use.access for use in uses if use.exact and not is_load(use.access)] != [target]:
        return True
    related = references.family(cls).in_full()
    names = (target.attr, *_ATTRIBUTE_HOOKS)
    return classes.is_record(cls) or any(n in owner.variables for owner in related for n in names)


def _would_be_confused(cls: Scope, target: ast.Attribute, value: ast.expr) -> bool:
    """In a class body, an attribute hides the global of the same name."""
    root = root_of(value)
    assert isinstance(root, ast.Name)
    stores = (node for node in ast.walk(cls.node) if isinstance(node, ast.Attribute))
    rivals = [assigned_value(s) for s in stores if s.attr == root.id and not is_load(s)]
    if root.id in cls.variables or any(rival and dotted(rival) != root.id for rival in rivals):
        return True
    return dotted(value) != target.attr and target.attr in _names_in_class_body(cls)


def _names_in_class_body(cls: Scope) -> set[str]:
    """With the decorators, defaults and annotations of its methods, but not their bodies."""
    parts: list[ast.AST | None] = []
    for statement in definition_of(cls).body:
        if isinstance(statement, Def):
            parts += [*statement.decorator_list, statement.args, statement.returns]
        else:
            parts.append(statement)
    nodes = (node for part in parts if part for node in ast.walk(part))
    return {node.id for node in nodes if isinstance(node, ast.Name)}
