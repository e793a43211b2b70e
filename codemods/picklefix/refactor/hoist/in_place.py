"""`name = lambda` at module or class level becomes `def name`, which pickle finds by name."""

from __future__ import annotations

import ast

from picklefix.analysis.syntax.captures import runs_once
from picklefix.analysis.syntax.control import control_of, foreign_bindings
from picklefix.analysis.syntax.nodes import Closure, parent, under_main_guard
from picklefix.analysis.syntax.scopes import scope_of, variable_of
from picklefix.model.findings import Fix
from picklefix.model.plans import Hoist
from picklefix.refactor import placement, replacing
from picklefix.refactor.annotating.signatures import annotated, annotations_for
from picklefix.refactor.context import Check
from picklefix.refactor.hoist.free_variables import bindings_for
from picklefix.refactor.hoist.hazards import renaming_risks
from picklefix.refactor.hoist.worker_globals import stale_state_risks


def plan_in_place(check: Check, node: Closure) -> Fix | None:
    match statement := parent(node):
        case ast.Assign(targets=[ast.Name() as target]):
            if not _names_it_for_good(check, node, target):
                return None
        case _:
            return None
    own, whole = check.module.span(node), check.module.span(statement)
    around = check.module.text[whole.start : own.start] + check.module.text[own.end : whole.end]
    if "#" in around or not replacing.has_own_lines(check, statement):
        return None
    bound = bindings_for(check, node, [node])
    if bound.captures or bound.imported:
        return None
    risks = bound.risks + stale_state_risks(check, node, bound.provided)
    risks += renaming_risks(check, node, target.id)
    plan = Hoist(own, target.id, before=None, statement=whole)
    types = annotations_for(check, node, {}, placement.placement(check, node))
    return Fix(
        f"Write it as `def {target.id}`.",
        "; ".join(risks),
        (annotated(plan, types), *types.imports),
    )


def _names_it_for_good(check: Check, node: Closure, target: ast.Name) -> bool:
    variable, scope = variable_of(target), scope_of(node)
    if not runs_once(node) or under_main_guard(node):
        return False
    if variable.scope is not scope or variable.name != target.id or foreign_bindings(variable):
        return False
    if any(binding is not target for binding in control_of(scope).following(node, variable)):
        return False
    return not (variable.is_global and check.program.imports.assigned_elsewhere(variable))
