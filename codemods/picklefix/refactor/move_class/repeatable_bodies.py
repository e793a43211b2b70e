"""Whether the body of a class gives the same members when it runs again, in another process."""

from __future__ import annotations

import ast

from picklefix.analysis.flow.model import Point, State
from picklefix.analysis.project.class_summary import CONSTRUCTORS
from picklefix.analysis.project.symbols import Class
from picklefix.analysis.syntax.nodes import (
    Def,
    defaults_of,
    is_load,
    last_name,
    operands,
    targets_of,
)
from picklefix.analysis.syntax.scopes import Scope, inner_scope, scope_of, variable_of
from picklefix.analysis.values.final_names import is_final
from picklefix.analysis.values.kinds import is_module
from picklefix.analysis.values.mutation import Mutation
from picklefix.refactor.context import Check
from picklefix.refactor.move_class.class_bodies import (
    PLAIN_CALLS,
    has_plain_decorators,
    is_library_function,
)

_DISPLAYS = ast.List | ast.Set | ast.Dict
_OPERATIONS = ast.Tuple | ast.BinOp | ast.UnaryOp | ast.BoolOp | ast.Compare | ast.IfExp
_TEXTS = ast.JoinedStr | ast.FormattedValue


def is_repeatable(check: Check, node: ast.ClassDef) -> bool:
    cls = inner_scope(node)
    return has_plain_decorators(check, node) and all(_is_plain(check, cls, s) for s in node.body)


def _is_plain(check: Check, cls: Scope, statement: ast.stmt) -> bool:
    if isinstance(statement, Def):
        defaults = defaults_of(statement).values()
        is_shared = any(isinstance(default, _DISPLAYS) for default in defaults)
        is_plain = has_plain_decorators(check, statement) and not is_shared
        return is_plain and all(_gives_the_same(check, default) for default in defaults)
    if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr):
        return isinstance(statement, ast.Pass)
    targets = targets_of(statement)
    if not all(isinstance(target, ast.Name) for target in targets):
        return False
    if statement.value and any(isinstance(part, _DISPLAYS) for part in ast.walk(statement.value)):
        if (
            not operands(statement.value)
            and last_name(targets[0] if targets else statement) != "__slots__"
        ):
            return False  # it is there to be filled
        fields = (State(Point.FIELD, (cls, last_name(target))) for target in targets)
        uses = (use for f in fields for use in check.program.flow.expressions_reached(f).in_full())
        if Mutation(check.program, deep=False).among(uses):
            return False
    return not statement.value or _gives_the_same(check, statement.value)


def _gives_the_same(check: Check, value: ast.expr) -> bool:
    """What the class captures is saved with it, so a captured name does."""
    match value:
        case ast.Constant() | ast.Lambda(args=ast.arguments(defaults=[])):
            return True
        case ast.Name():
            variable = variable_of(value)
            return not variable.is_global or is_final(check.program, variable)
        case ast.Attribute(owner, name):
            stores = (use for use in _accesses(check, name) if not is_load(use))
            is_settled = all(scope_of(store).name in CONSTRUCTORS for store in stores)
            return is_settled and _is_saved_or_code(check, owner) and _gives_the_same(check, owner)
        case ast.Call(callee, given, keywords):
            parts = [*given, *(keyword.value for keyword in keywords)]
            is_plain = is_library_function(check, callee, PLAIN_CALLS)
            return is_plain and all(_gives_the_same(check, part) for part in parts)
    is_composed = isinstance(value, _DISPLAYS | _OPERATIONS | _TEXTS)
    return is_composed and all(_gives_the_same(check, part) for part in operands(value))


def _accesses(check: Check, name: str) -> list[ast.expr]:
    project = check.program.project
    modules = project.modules(project.paths_matching(name, r"\.%s *[-+*/|]?=[^=]"))
    return [access for module in modules for access in module.attributes_named(name)]


def _is_saved_or_code(check: Check, owner: ast.expr) -> bool:
    """Not a global object, such as parsed options: another process has its own."""
    if isinstance(owner, ast.Name) and variable_of(owner).is_global:
        values = check.program.values(owner)
        return all(isinstance(v, Class) for v in values) or is_module(check.program, owner)
    return True
