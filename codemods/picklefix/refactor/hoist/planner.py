"""Puts the fix together: the new definition, its name, and the code at the old place."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from functools import partial

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.project.classes import has_recipe
from picklefix.analysis.project.symbols import Class, Function, Instance
from picklefix.analysis.syntax.captures import own_variable
from picklefix.analysis.syntax.nodes import Closure, Def, is_load, under_main_guard
from picklefix.analysis.syntax.scopes import Scope, variable_of
from picklefix.model.findings import Fix
from picklefix.model.plans import Change, Hoist, Wait
from picklefix.refactor import placement, replacing
from picklefix.refactor.annotating.signatures import annotated
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hoist import decorators, hazards, private_method, twins
from picklefix.refactor.hoist.bare_wrappers import plan_wraps
from picklefix.refactor.hoist.by_value import by_value_risks
from picklefix.refactor.hoist.callable_class import as_class
from picklefix.refactor.hoist.checkpoints import checkpoint_risks
from picklefix.refactor.hoist.existing import Existing, existing_callable
from picklefix.refactor.hoist.forms import Form, choose_form
from picklefix.refactor.hoist.function import (
    annotations_of,
    as_function,
    bound_defaults,
    leading_parameters,
    partial_of,
)
from picklefix.refactor.hoist.groups import group_of, share_captures
from picklefix.refactor.hoist.in_place import plan_in_place
from picklefix.refactor.hoist.moved import WRITE_A_CLASS, MovedFunction
from picklefix.refactor.hoist.reloading import reloading_risks
from picklefix.refactor.hoist.sharing import choose_binding
from picklefix.refactor.hoist.sites import can_keep_name, is_reachable, site_changes
from picklefix.refactor.hoist.tasks import require_unshared_task, task_risks
from picklefix.refactor.hoist.worker_globals import stale_state_risks
from picklefix.refactor.move_class.planner import plan_move
from picklefix.refactor.saved_files import hoist_warning

Planned = tuple[str, list[Change]]  # the description of a fix, and its changes


def plan_hoist(check: Check, node: Closure) -> Fix:
    group = group_of(node)
    return check.plan_once(group[0], lambda: _plan(check, group))


def _plan(check: Check, group: Sequence[Closure]) -> Fix:
    for node in group:
        _require_hoistable(check, node)
    if len(group) == 1 and (fix := plan_wraps(check, group[0])):
        return fix
    if fix := plan_in_place(check, group[0]):
        warning, unloadable = hoist_warning(check, [start_at(group[0])])
        return Fix(fix.description + warning, fix.risk or "".join(unloadable), fix._plan)
    members = [MovedFunction(check, node, group) for node in group]
    share_captures(members)
    first = members[0]
    is_decorated = any(getattr(node, "decorator_list", ()) for node in group)
    existing = None if is_decorated else existing_callable(first)
    host = None if existing or is_decorated else private_method.host_of(first)
    waits: list[Change] = []
    for moved in members:
        if not (host and private_method.is_same_on_a_copy(moved, host)):
            choose_binding(moved, may_bind_attributes=not existing)
        moved.risks += hazards.value_risks(check, moved.node, moved.values)
        moved.risks += checkpoint_risks(moved)
        decorators.require_applied_by_hand(moved)
        waits += _wait_for_captured_definitions(moved)
        patches, patch_risks = hazards.wait_for_patches(check, moved.node)
        waits += patches
        moved.risks += patch_risks
    if existing:
        description, changes = _as_existing(first, existing)
    else:
        forms = [choose_form(moved) for moved in members]
        if is_decorated and Form.CLASS in forms:
            raise NoFix("it is decorated, and only a callable class would be exact", WRITE_A_CLASS)
        if forms == [Form.CLASS]:
            description, changes = _as_class(first)
        else:
            method = _as_method(first, host) if host and not first.attributes else None
            description, changes = method or _as_functions(members, forms)
    if any(isinstance(c, Hoist) and c.before is not None for c in changes):
        warning, unloadable = hoist_warning(check, [start_at(first.node)])
        description += warning
        first.risks += unloadable
    risks = dict.fromkeys(risk for moved in members for risk in (*moved.risks, *_far_risks(moved)))
    plan = (*waits, *dict.fromkeys(changes))
    return Fix(description + first.remark, "; ".join(risks), plan, bool(first.remark))


def _require_hoistable(check: Check, node: Closure) -> None:
    decorators.require_known(check, node)
    placement.require_movable(check, node)
    hazards.require_unintended(check, node)
    hazards.require_loadable(check, node)
    require_unshared_task(check, node)


def _far_risks(moved: MovedFunction) -> Iterator[str]:
    """These take long searches and never refuse, so they are asked last."""
    check, node = moved.check, moved.node
    yield from stale_state_risks(check, node, moved.bound.provided)
    yield from by_value_risks(check, node, [start_at(node)])
    yield from reloading_risks(moved)
    yield from task_risks(check, node)


def _as_existing(moved: MovedFunction, existing: Existing) -> Planned:
    code, changes = existing.callee, list[Change](existing.imports)
    if existing.arguments:
        code, needed = partial_of(moved, code, existing.arguments)
        changes += needed
    return f"Use `{code}` in its place.", [*changes, *site_changes(moved, code)]


def _as_class(moved: MovedFunction) -> Planned:
    name = _name(moved, Form.CLASS)
    changes, code = as_class(moved, name)
    return f"Move it to the callable class `{name}`.", [*changes, *site_changes(moved, code)]


def _as_method(moved: MovedFunction, host: Scope) -> Planned | None:
    assert moved.this
    others = private_method.other_captures(moved)
    arguments = [*others, *bound_defaults(moved)]
    needs_partial = arguments or moved.is_shared
    if not needs_partial and not private_method.can_stand_bare(moved, host):
        return None
    # Its twin may have become a method in an earlier pass, or be about to.
    types = annotations_of(moved, others)
    written = twins.written_twin(moved, types.codes, [moved.this.name, *others], host.owner_class)
    choose = partial(private_method.method_name, moved, host)
    if not (name := written or twins.shared_name(moved, types.codes, choose, host.owner_class)):
        return None
    hoist = annotated(private_method.as_method(moved, name, host), types)
    changes: list[Change] = [] if written else [hoist, *types.imports]
    code = f"{moved.this.name}.{name}"
    if needs_partial:
        code, needed = partial_of(moved, code, arguments)
        changes += needed
    description = _described(f"Make it the method `{name}`", [*others, *moved.defaults])
    return description, [*changes, *site_changes(moved, code)]


def _as_functions(members: list[MovedFunction], forms: list[Form]) -> Planned:
    first = members[0]
    types = [annotations_of(moved, leading_parameters(moved)) for moved in members]
    names = []
    changes: list[Change] = []
    inside = {}  # how the members now refer to each other
    written = twins.written_twin(first, types[0].codes, [*leading_parameters(first).values()])
    for moved, form, added in zip(members, forms, types, strict=True):
        name = written or twins.shared_name(moved, added.codes, partial(_name, moved, form))
        code = inner = name
        is_wrapped = decorators.wraps_at_the_site(moved)
        if form is Form.PARTIAL or (is_wrapped and decorators.is_wraps(moved)):
            defaults = bound_defaults(moved)
            code, needed = partial_of(moved, name, [*moved.arguments.values(), *defaults])
            inner = partial_of(moved, name, [*leading_parameters(moved).values(), *defaults])[0]
            changes += needed
        names.append(name)
        inside[own_variable(moved.node)] = inner
        if is_wrapped:
            code, needed = decorators.decorated(moved, code)
            changes += needed
        changes += site_changes(moved, code)
    for moved, name, added in zip(members, names, types, strict=True) if not written else ():
        changes += [annotated(as_function(moved, name, inside), added), *added.imports]
    if written:
        move = f"Use the module-level function `{written}`"
    elif len(names) == 1:
        move = f"Move it to the module-level function {_listed(names)}"
    else:
        move = f"Move the functions that call each other to module level as {_listed(names)}"
    return _described(move, list(first.values)), changes


def _described(move: str, bound: list[str]) -> str:
    return f"{move}, and bind {_listed(bound)} with `partial`." if bound else f"{move}."


def _listed(words: list[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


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
            yield Wait(replacing.whole_span(check, other))


def _local_definitions(moved: MovedFunction, value: ast.expr) -> Iterator[Closure | ast.ClassDef]:
    """The local functions and classes of this file that a value may be, or be an instance of."""
    check = moved.check
    for found in check.program.values(value) if is_load(value) else ():
        if not isinstance(found, Function | Class | Instance):
            continue
        scope, node = found.scope, found.scope.node
        if scope.module is not check.module or scope.owner_class or node in moved.group:
            continue
        if isinstance(node, ast.ClassDef) and has_recipe(node):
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
    if form is Form.CLASS:
        name = check.namer.for_closure(node, for_class=True)
    else:
        name = check.namer.for_closure(node, is_reachable=partial(is_reachable, moved))
    if isinstance(node, ast.Lambda):
        moved.risks += hazards.renaming_risks(check, node, name)
    return name
