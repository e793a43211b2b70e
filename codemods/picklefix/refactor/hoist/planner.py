"""Puts the fix together: the new definition, its name, and the code at the old place."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.project.symbols import Class, Function, Instance
from picklefix.analysis.syntax.captures import own_variable
from picklefix.analysis.syntax.nodes import Closure, Def, is_load, under_main_guard
from picklefix.analysis.syntax.scopes import variable_of
from picklefix.model.findings import Fix
from picklefix.model.plans import Change, Wait
from picklefix.refactor import placement
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hoist import hazards
from picklefix.refactor.hoist.by_value import by_value_risks
from picklefix.refactor.hoist.callable_class import as_class
from picklefix.refactor.hoist.checkpoints import checkpoint_risks
from picklefix.refactor.hoist.forms import Form, choose_form
from picklefix.refactor.hoist.function import as_function, partial_of
from picklefix.refactor.hoist.groups import group_of, share_captures
from picklefix.refactor.hoist.in_place import plan_in_place
from picklefix.refactor.hoist.moved import MovedFunction
from picklefix.refactor.hoist.sharing import choose_binding
from picklefix.refactor.hoist.sites import can_keep_name, site_changes
from picklefix.refactor.hoist.tasks import require_unshared_task
from picklefix.refactor.move_class.planner import plan_move


def plan_hoist(check: Check, node: Closure) -> Fix:
    group = group_of(node)
    return check.plan_once(group[0], lambda: _plan(check, group))


def _plan(check: Check, group: Sequence[Closure]) -> Fix:
    for node in group:
        _require_hoistable(check, node)
    if fix := plan_in_place(check, group[0]):
        return fix
    members = [MovedFunction(check, node, group) for node in group]
    share_captures(members)
    changes: list[Change] = []
    for moved in members:
        choose_binding(moved)
        moved.risks += hazards.value_risks(check, moved.node, moved.values)
        moved.risks += by_value_risks(check, [start_at(moved.node)])
        moved.risks += checkpoint_risks(moved)
        changes += _wait_for_captured_definitions(moved)
    forms = [choose_form(moved) for moved in members]
    names = [_name(moved, form) for moved, form in zip(members, forms, strict=True)]
    if forms == [Form.CLASS]:
        hoist, code = as_class(members[0], names[0])
        changes += [hoist, *site_changes(members[0], code)]
        description = f"Move it to the callable class `{names[0]}`."
    else:
        changes += _as_functions(members, names, forms)
        description = _describe_functions(names, list(members[0].values))
    risks = dict.fromkeys(risk for moved in members for risk in moved.risks)
    return Fix(description + members[0].remark, "; ".join(risks), tuple(changes))


def _require_hoistable(check: Check, node: Closure) -> None:
    if isinstance(node, Def) and node.decorator_list:
        raise NoFix(
            "it is decorated, and at module level the decorators would run once, at import",
            "Move it to module level if that is acceptable; else write a class with `__call__`.",
        )
    placement.require_movable(check, node)
    hazards.require_unintended(check, node)
    hazards.require_loadable(check, node)
    require_unshared_task(check, node)


def _as_functions(
    members: list[MovedFunction], names: list[str], forms: list[Form]
) -> list[Change]:
    changes: list[Change] = []
    codes = []
    for moved, name, form in zip(members, names, forms, strict=True):
        code, imports = partial_of(moved, name) if form is Form.PARTIAL else (name, [])
        codes.append(code)
        changes += [*imports, *site_changes(moved, code)]
    group = {own_variable(s.node): code for s, code in zip(members, codes, strict=True)}
    hoists = [as_function(s, name, group) for s, name in zip(members, names, strict=True)]
    return [*hoists, *dict.fromkeys(changes)]


def _describe_functions(names: list[str], bound: list[str]) -> str:
    def listed(words: list[str]) -> str:
        return ", ".join(f"`{word}`" for word in words)

    if len(names) == 1:
        move = f"Move it to the module-level function {listed(names)}"
    else:
        move = f"Move the functions that call each other to module level as {listed(names)}"
    return f"{move}, and bind {listed(bound)} with `partial`." if bound else f"{move}."


def _wait_for_captured_definitions(moved: MovedFunction) -> Iterator[Wait]:
    """A captured function or class must move too, or the result would still not pickle."""
    check = moved.check
    for name, value in moved.values.items():
        for other in _local_definitions(moved, value):
            needs = f"it needs `{name}` ({check.where(other)})"
            try:
                if isinstance(other, ast.ClassDef):
                    fix = plan_move(check, other)
                else:
                    fix = plan_hoist(check, other)
            except NoFix as refusal:
                reason = f"{needs}, which cannot be moved"
                raise NoFix(reason, "Deal with that one first.") from refusal
            if not fix.safe:
                moved.risks.append(f"{needs}, whose fix is unsafe")
            yield Wait(check.module.span(other))


def _local_definitions(moved: MovedFunction, value: ast.expr) -> Iterator[Closure | ast.ClassDef]:
    """The local functions and classes of this file that a value may be, or be an instance of."""
    check = moved.check
    for found in check.program.values(value) if is_load(value) else ():
        if not isinstance(found, Function | Class | Instance):
            continue
        scope, node = found.scope, found.scope.node
        if scope.module is not check.module or scope.owner_class or node in moved.group:
            continue
        if scope.is_local or isinstance(node, ast.Lambda) or under_main_guard(node):
            assert isinstance(node, Closure | ast.ClassDef)
            yield node


def _name(moved: MovedFunction, form: Form) -> str:
    check, node = moved.check, moved.node
    if isinstance(node, Def) and form is Form.FUNCTION:
        matters = variable_of(node).is_global or moved.first(Sink.NAME_READ, Sink.INSPECTED)
        if matters and can_keep_name(moved):
            return check.namer.take(node.name)
    name = check.namer.for_closure(node, for_class=form is Form.CLASS)
    if isinstance(node, ast.Lambda):
        moved.risks += hazards.renaming_risks(check, node, name)
    return name
