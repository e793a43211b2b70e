"""A script's own function or class in a file that another script loads."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial

from picklefix.analysis.flow.model import State
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.project.symbols import Class, Function
from picklefix.analysis.syntax.nodes import Def, call_of
from picklefix.analysis.syntax.scopes import inner_scope, module_of, variable_of
from picklefix.refactor.context import Check
from picklefix.refactor.move_class.class_uses import instances_of
from picklefix.refactor.saved_files import Transfer, may_be_run, saves_of, transfers
from picklefix.rules.rule import Candidate, Rule, Verdict
from picklefix.rules.workers.sibling import Definition, plan_sibling

_REDIRECTS = re.compile(r"find_class|import __main__|modules\[.__main__")


def _screen(check: Check) -> list[int]:
    """A class, or a function that is more than called."""
    module = check.module
    if not may_be_run(check):
        return []
    if not module.outline:
        return [0]
    for section in module.outline.sections:
        passed = rf"{section.name}(?<!\w{section.name})(?![\w(])"
        if section.keyword == "class" or re.search(passed, module.code):
            return [0]
    return []


def _starts(check: Check, node: Definition) -> list[State]:
    if isinstance(node, ast.ClassDef):
        if check.program.references.subclasses(inner_scope(node)).seen:  # a pickle names no base
            return [start_at(call) for call in map(call_of, variable_of(node).reads) if call]
        return [start_at(node), *instances_of(check, node)]
    return [] if all(map(call_of, variable_of(node).reads)) else [start_at(node)]


def find(check: Check, units: list[Unit]) -> Iterator[Candidate]:
    if not may_be_run(check):
        return
    found: dict[Definition, Transfer] = {}
    for node in check.module.tree.body:
        if isinstance(node, Def | ast.ClassDef) and (starts := _starts(check, node)):
            loads = transfers(check, saves_of(check, starts))
            judged = [t for each in loads if (t := _unprepared(check, node, each))]
            if judged:
                found[node] = max(judged, key=lambda transfer: transfer.is_certain)
    shows_all = check.settings.min_evidence == "possible"
    moving = [node for node, transfer in found.items() if transfer.is_certain or shows_all]
    for node, transfer in found.items():
        group = moving if node in moving else [node]
        plan = partial(check.plan_once, check.module.tree if group is moving else node)
        yield Candidate(
            node,
            _message(check, node, transfer),
            Verdict(
                "certain" if transfer.is_certain else "possible",
                [(transfer.save, "saved to a file"), (transfer.load, "loaded by another script")],
            ),
            partial(plan, partial(plan_sibling, check, group)),
        )


def _unprepared(check: Check, node: Definition, transfer: Transfer) -> Transfer | None:
    """None if the loading script finds the name. An exact copy of its own works, for now."""
    program, script = check.program, transfer.script
    if script.search(_REDIRECTS) or module_of(transfer.load).search(_REDIRECTS):
        return None
    values = program.resolver.of_variable(script.scope.declare(node.name))
    found = [value.scope.node for value in values if isinstance(value, Function | Class)]
    if node in found:
        return None
    is_copied = any(ast.dump(each) == ast.dump(node) for each in found)
    return transfer._replace(is_certain=False) if is_copied else transfer


def _message(check: Check, node: Definition, transfer: Transfer) -> str:
    loader, home = transfer.script.path.name, check.module.path.stem
    saved = f"`{node.name}` is saved as `__main__.{node.name}`"
    if check.program.imports.bindings(transfer.script, node.name):
        return f"{saved}, so {loader} silently loads it as its own `{node.name}`."
    if home.isidentifier() and check.module.path.suffix == ".py":
        return f"{saved}, which {loader} cannot load without `from {home} import {node.name}`."
    return f"{saved}, which {loader} cannot load."


RULE = Rule(
    "SavedFromMain",
    "A script's own function or class goes into a file that another script loads.",
    _screen,
    find,
)
