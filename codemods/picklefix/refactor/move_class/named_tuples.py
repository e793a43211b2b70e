"""Makes a namedtuple findable by pickle: under a second name, or by a move to module level."""

from __future__ import annotations

import ast
import keyword

from picklefix.analysis.project.classes import definition_of
from picklefix.analysis.syntax.arguments import argument, has_unpacking
from picklefix.analysis.syntax.captures import runs_once
from picklefix.analysis.syntax.nodes import (
    in_f_string,
    is_private,
    is_within,
    parent,
    targets_of,
    text_constant,
    top_statement,
    under_main_guard,
)
from picklefix.analysis.syntax.scopes import Variable, scope_of, variable_of
from picklefix.analysis.values.mutation import Mutation
from picklefix.frameworks.stdlib import NAMED_TUPLES
from picklefix.model.findings import Fix
from picklefix.model.plans import Change, InsertLines, MoveClass, ReplaceStatement
from picklefix.refactor import placement, replacing
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.move_class import class_uses
from picklefix.refactor.move_class.class_bodies import (
    has_plain_decorators,
    is_fixed,
    require_unchanged,
)
from picklefix.refactor.move_class.prerequisites import Prerequisites

_NAME_IT = "Define it at module level, in a variable of the same name as the type."


def is_named_tuple(check: Check, call: ast.Call) -> bool:
    return not NAMED_TUPLES.isdisjoint(check.program.names(call.func))


def type_name(call: ast.Call) -> str | None:
    name = text_constant(argument(call, "typename 0"))
    return name if name and name.isidentifier() and not keyword.iskeyword(name) else None


def is_hidden(node: ast.AST, name: str) -> bool:
    """Whether a function around the node's own scope has a variable of that name."""
    outer = [*scope_of(node).chain()][1:]
    return any(scope.kind != "class" and name in scope.variables for scope in outer)


def fresh_class_name(check: Check, node: ast.AST, name: str) -> str:
    if check.namer.is_new(private := f"_{name.lstrip('_')}") and not is_hidden(node, private):
        return check.namer.take(private)
    owners = [scope.name for scope in scope_of(node).chain() if scope.name.isidentifier()]
    return check.namer.fresh("_".join([*owners[-1:], name]), for_class=True)


def plan_fix(check: Check, call: ast.Call) -> Fix:
    variable = _lasting_variable(call)
    return _second_name(check, call, variable) if variable else plan_move(check, call)


def _lasting_variable(call: ast.Call) -> Variable | None:
    """The global, or attribute of a top-level class, that keeps the class for good."""
    statement, scope = parent(call), scope_of(call)
    if not runs_once(call) or under_main_guard(call) or not isinstance(statement, ast.stmt):
        return None
    if scope.kind == "class" and scope.node is not top_statement(call):
        return None
    match targets_of(statement):
        case [ast.Name(name) as target, *_] if not is_private(name):
            variable = variable_of(target)
            return variable if variable.bindings == [target] else None
    return None


def _second_name(check: Check, call: ast.Call, variable: Variable) -> Fix:
    """Renaming the type would change its `repr`, and renaming the variable would break imports."""
    class_uses.require_importable(check, class_uses.made_from(check, call))
    name, statement = type_name(call), parent(call)
    assert isinstance(statement, ast.stmt)
    path = variable.name
    if not variable.is_global:
        owner = definition_of(variable.scope)
        if not has_plain_decorators(check, owner):
            raise NoFix(f"a decorator may put something else in `{owner.name}`'s place", _NAME_IT)
        path, statement = f"{variable.scope.name}.{variable.name}", top_statement(call)
    if not replacing.has_own_lines(check, statement):
        raise NoFix("it shares its line with another statement", _NAME_IT)
    if name and check.namer.is_free(name):
        line = f"{check.namer.take(name)} = {path}"
    else:
        line = f'{path}.__qualname__ = "{path}"'
    explained = f"{line}  # for pickle to find it"
    lines = (explained,) if variable.is_global else ("", "", explained)
    change = InsertLines(replacing.whole_span(check, statement), lines, after=True)
    return Fix(f"Add `{line}`, so that pickle finds it.", "", (change,))


def plan_move(check: Check, call: ast.Call) -> Fix:
    return check.plan_once(call, lambda: _move(check, call))


def _move(check: Check, call: ast.Call) -> Fix:
    needs, shown = Prerequisites(check, call), type_name(call)
    instances = class_uses.made_from(check, call)
    class_uses.require_importable(check, instances)
    if in_f_string(call):
        raise NoFix("it is written inside an f-string", _NAME_IT)
    needs.require(call.func)
    if not shown or not _has_fixed_arguments(check, call, needs):
        raise NoFix(
            "its name or fields are computed at each call",
            "Use a dict or a `SimpleNamespace`, or fix the fields. " + _NAME_IT,
        )
    require_unchanged(check, call)
    needs.risks += class_uses.sharing_risks(check, call)
    needs.risks += class_uses.saving_risks(check, call, instances)
    name, site = _name_and_site(check, call, shown)
    move = MoveClass(
        check.module.span(call),
        name,
        needs.before,
        preamble=tuple(dict.fromkeys(needs.preamble)),
        shown_as=shown if name != shown else "",
    )
    return needs.fix(f"Move it to module level as `{name}`.", [move, site])


def _has_fixed_arguments(check: Check, call: ast.Call, needs: Prerequisites) -> bool:
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    try:
        for given in arguments:
            needs.require(given)
    except NoFix:
        return False
    return not has_unpacking(call) and all(_lists_fixed(check, a, needs) for a in arguments)


def _lists_fixed(check: Check, given: ast.expr, needs: Prerequisites) -> bool:
    """The factory copies the items out of an argument, so that may itself be a list."""
    match given:
        case ast.List():
            return all(is_fixed(check, item, needs) for item in given.elts)
        case ast.Call(func=ast.Attribute(ast.Constant(), "split")):
            return all(placement.is_constant(check, part, needs.before) for part in given.args)
        case ast.Name():
            bindings = variable_of(given).bindings
            reads = [read for b in bindings for read in check.program.references.reads(b)]
            is_imported = any(isinstance(binding, ast.alias) for binding in bindings)
            return not is_imported and not Mutation(check.program).among(reads)
    return is_fixed(check, given, needs)


def _name_and_site(check: Check, call: ast.Call, shown: str) -> tuple[str, Change]:
    """The name at module level, and what becomes of the place where the class was made."""
    variable, statement = scope_of(call).lookup(shown), parent(call)
    is_free = check.namer.is_free(shown) and not is_hidden(call, shown)
    if is_free and variable.is_global:
        return check.namer.take(shown), replacing.replacement(check, call, shown)
    if (is_free or variable.is_global) and _can_vanish(check, call, variable):
        return check.namer.take(shown), ReplaceStatement(check.module.span(statement))
    name = fresh_class_name(check, call, shown)
    return name, replacing.replacement(check, call, name)


def _can_vanish(check: Check, call: ast.Call, variable: Variable) -> bool:
    """Whether the statement is the variable's one assignment, which a global can stand in for."""
    statement = parent(call)
    if not isinstance(statement, ast.Assign) or variable.bindings != statement.targets:
        return False
    reads = [read for read in variable.reads if not is_within(read, call)]
    if not variable.is_global and not replacing.can_rename(check, statement.targets[0], reads):
        return False
    return replacing.is_removable(check, statement)
