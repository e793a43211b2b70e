"""Functions and classes that workers use by name, and that a spawned worker never defines."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from picklefix.analysis.project.call_chains import import_of, is_in_package
from picklefix.analysis.syntax.nodes import Def, under_main_guard
from picklefix.analysis.syntax.scopes import enclosing_function, inner_scope, module_of, variable_of
from picklefix.analysis.values.module_state import runs_after_import
from picklefix.model.findings import Fix
from picklefix.refactor.context import Check, declined
from picklefix.refactor.hazards import sent_route
from picklefix.refactor.hoist.planner import plan_hoist
from picklefix.refactor.move_class.planner import plan_move
from picklefix.rules.rule import Candidate, Verdict
from picklefix.rules.workers.launches import STOPGAP, Launch
from picklefix.rules.workers.needs import reads_in
from picklefix.rules.workers.tasks import worker_code


def missing_in(check: Check, site: ast.AST, launch: Launch) -> Iterator[Candidate]:
    program, code = check.program, worker_code(check.program, launch)
    if launch.launcher.by_value or not launch.launcher.imports_script:
        return
    tasks = [
        function.owner_class.node if function.owner_class else function.node
        for function in code.entered
        if function.module is check.module and len(code.way_to(_first_node(function.node))) == 1
    ]
    used = [binding for need in reads_in(program, code) for binding in need.variable.bindings]
    for node in dict.fromkeys([*tasks, *used]):
        if not isinstance(node, Def | ast.ClassDef) or module_of(node) is not check.module:
            continue
        if not variable_of(node).is_global or node in code:
            continue
        verdict = Verdict(launch.evidence(), [(site, f"used by the workers of {launch.label}")])
        message = f"A spawned worker cannot find `{node.name}`"
        if enclosing_function(node):
            if runs_after_import(program, node):
                message += ", which is global only once the function around it has run."
                yield Candidate(node, message, verdict, partial(_plan_nested, check, node))
        elif under_main_guard(node):
            if node not in tasks and not sent_route(
                check, node
            ):  # else it is an unpicklable function or class
                message += " under the `__main__` guard."
                yield Candidate(node, message, verdict, partial(_plan, check, node))
        elif node in tasks and (home := _never_imported(check)):
            advice = f"Move it to a module of its own, and import it from there. {STOPGAP}"
            plan = declined(f"workers do not import {home}", advice)
            yield Candidate(node, f"{message} in {home}.", verdict, plan)


def _first_node(function: ast.AST) -> ast.AST:
    body = function.body if isinstance(function, Def | ast.Lambda) else function
    return body[0] if isinstance(body, list) else body


def _never_imported(check: Check) -> str:
    module = check.module
    if module.document.is_notebook:
        return "a notebook"
    is_main = module.path.name == "__main__.py" and is_in_package(check.program, module)
    return "a package's `__main__.py`" if is_main and not import_of(check.program, module) else ""


def _plan(check: Check, node: Def | ast.ClassDef) -> Fix:
    return plan_move(check, node) if isinstance(node, ast.ClassDef) else plan_hoist(check, node)


def _plan_nested(check: Check, node: Def | ast.ClassDef) -> Fix:
    fix = _plan(check, node)
    captures = ", ".join(f"`{name}`" for name in inner_scope(node).free)
    risk = f"{captures} would be pickled with each task, also under fork" if captures else ""
    return replace(fix, risk=fix.risk or risk)
