"""Plans the move of a local class to module level."""

from __future__ import annotations

import ast
from contextlib import suppress
from dataclasses import replace

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import PROVEN
from picklefix.analysis.limits import gathered
from picklefix.analysis.syntax.captures import (
    Capture,
    captures_of,
    globals_of,
    is_guarded,
    is_shadowed_inside,
)
from picklefix.analysis.syntax.control import control_of, foreign_bindings
from picklefix.analysis.syntax.nodes import Def, assigned_value, is_private, is_within, last_name
from picklefix.analysis.syntax.scopes import inner_scope, scope_of, variable_of
from picklefix.model.findings import Fix
from picklefix.model.plans import Change, ExtendCall, MoveClass, ReplaceStatement, Respelling
from picklefix.refactor import placement, replacing, respelling
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hazards import hazard
from picklefix.refactor.imports import repeated_imports
from picklefix.refactor.move_class import class_uses, kept_captures, named_tuples
from picklefix.refactor.move_class.class_bodies import require_stateless
from picklefix.refactor.move_class.init_parameters import instantiations, require_passable
from picklefix.refactor.move_class.prerequisites import PASS_TO_INIT, Prerequisites
from picklefix.refactor.move_class.remaking import plan_remaking
from picklefix.refactor.placement import MOVE_IT
from picklefix.refactor.saved_files import hoist_warning


def plan_move(check: Check, node: ast.ClassDef) -> Fix:
    return check.plan_once(node, lambda: _best_plan(check, node))


def _best_plan(check: Check, node: ast.ClassDef) -> Fix:
    """A class at module level is the plainer result. Remaking is for what cannot be one."""
    move = _ClassMove(check, node)
    move.require_curable()
    try:
        moved = gathered(move.plan)
    except NoFix:
        if remade := _remade(check, move):
            return remade
        raise
    if moved.seen.safe and not moved.cut_offs:
        return moved.seen
    with suppress(NoFix):
        other = gathered(lambda: _remade(check, move))
        if other.seen and other.seen.safe and not other.cut_offs:
            return other.seen
    return moved.in_full()


def _remade(check: Check, move: _ClassMove) -> Fix | None:
    is_stuck = move.is_name_reused() or move.globals_that_workers_lack()
    fix = None if is_stuck else plan_remaking(check, move.node)
    risks = [fix.risk, *move.saving_risks(), *move.task_risks()] if fix else []
    return fix and replace(fix, risk="; ".join(filter(None, risks)))


def _plan_for_binding(check: Check, binding: ast.AST) -> Fix | None:
    if isinstance(binding, ast.ClassDef):
        return plan_move(check, binding)
    value = assigned_value(binding)
    if isinstance(value, ast.Call) and named_tuples.is_named_tuple(check, value):
        return named_tuples.plan_move(check, value)
    return None


class _ClassMove:
    def __init__(self, check: Check, node: ast.ClassDef) -> None:
        self.check = check
        self.node = node
        self.variable = variable_of(node)
        self.instances = class_uses.instances_of(check, node)
        self.needs = Prerequisites(check, node, _plan_for_binding)
        self.parameters: list[str] = []
        self.prologues: list[tuple[str, str]] = []
        self.kept: dict[str, str] = {}  # a capture -> the attribute that takes its place

    def plan(self) -> Fix:
        check, node = self.check, self.node
        require_stateless(check, node, self.needs)
        for capture in captures_of(node):
            self._provide(capture)
        for capture in self.globals_that_workers_lack():
            self._provide_global(capture)
        self.needs.risks += class_uses.sharing_risks(check, node)
        self.needs.risks += self.saving_risks() + self.task_risks()
        warning, unloadable = hoist_warning(check, self.instances)
        self.needs.risks += unloadable
        name = self._name()
        return self.needs.fix(
            self._description(name) + warning, [self._move(name), *self._site(name)]
        )

    def require_curable(self) -> None:
        check, node = self.check, self.node
        placement.require_movable(check, node)
        class_uses.require_importable(check, self.instances)
        class_uses.require_unshared_task(check, inner_scope(node), self.instances)
        if scope_of(node).kind == "class":
            raise NoFix("it is part of another class", "Move that one to module level.")
        if is_private(node.name) or foreign_bindings(self.variable):
            raise NoFix(f"`{node.name}` would mean something else at module level", MOVE_IT)
        if self.variable.is_global and self.variable.bindings != [node]:
            raise NoFix(f"`{node.name}` has another meaning in this module", MOVE_IT)

    def task_risks(self) -> list[str]:
        return class_uses.task_risks(self.check, inner_scope(self.node), self.instances)

    def saving_risks(self) -> list[str]:
        return class_uses.saving_risks(self.check, self.node, self.instances)

    def _provide(self, capture: Capture) -> None:
        """Finds another way for the class to get a variable of the enclosing function."""
        if capture.variable is self.variable:
            if self.is_name_reused():
                raise NoFix(f"its methods use `{capture.name}`, which is assigned again", MOVE_IT)
        elif self.needs.bring(capture.variable) or self._repeat_import(capture):
            pass
        elif self._is_for_the_constructor(capture) and self.variable.bindings == [self.node]:
            self.needs.risks += require_passable(self.check, self.node, capture)
            self.parameters.append(capture.name)
        elif self.variable.bindings == [self.node] and self._can_keep(capture):
            self._keep(capture)
        else:
            raise NoFix(f"its methods use `{capture.name}` of the enclosing function", PASS_TO_INIT)

    def _can_keep(self, capture: Capture) -> bool:
        has_constructor = "__init__" in inner_scope(self.node).variables
        is_free = has_constructor or capture.name not in ("args", "kwargs")
        return is_free and kept_captures.can_keep(self.check, self.node, capture)

    def _keep(self, capture: Capture) -> None:
        check, node = self.check, self.node
        kept_captures.require_picklable(check, capture)
        self.needs.risks += require_passable(check, node, capture)
        self.needs.risks += kept_captures.keeping_risks(check, node, capture, self.instances)
        self.parameters.append(capture.name)
        self.kept[capture.name] = f"self.{kept_captures.attribute_for(check, node, capture)}"
        self.prologues.append(("__init__", kept_captures.keeping_line(check, node, capture)))

    def is_name_reused(self) -> bool:
        """Whether its methods name the class, and would later find something else there."""
        node = self.node
        if not any(capture.variable is self.variable for capture in captures_of(node)):
            return False
        later = control_of(self.variable.scope).following(node, self.variable)
        return any(binding is not node for binding in later)

    def globals_that_workers_lack(self) -> list[Capture]:
        guarded = [
            capture
            for capture in globals_of(self.node)
            if is_guarded(capture.variable) and capture.variable is not self.variable
        ]
        sent = guarded and hazard(self.check, self.instances, [Sink.SENT], trusted=PROVEN)
        return guarded if sent else []

    def _provide_global(self, capture: Capture) -> None:
        if self.needs.bring(capture.variable) or self._repeat_import(capture):
            return
        if not self._is_for_the_constructor(capture):  # which runs in the parent
            raise NoFix(
                f"its methods use `{capture.name}`, which is set under the `__main__` guard: "
                "a spawned worker would not see that value",
                PASS_TO_INIT,
            )

    def _repeat_import(self, capture: Capture) -> bool:
        methods = [self._method_of(use) for use in capture.uses]
        if None in methods:
            return False
        lines = repeated_imports(self.check, self.node, capture) or []
        self.prologues += [(m, line) for m in dict.fromkeys(methods) if m for line in lines]
        match capture.variable.bindings:
            case [ast.alias() as alias] if lines:
                self.needs.drop_if_unused(alias)
        return bool(lines)

    def _is_for_the_constructor(self, capture: Capture) -> bool:
        return all(self._method_of(use) == "__init__" for use in capture.uses)

    def _method_of(self, use: ast.AST) -> str | None:
        cls = inner_scope(self.node)
        member = next((scope for scope in scope_of(use).chain() if scope.parent is cls), None)
        return member.name if member and isinstance(member.node, Def) else None

    def _name(self) -> str:
        check, node = self.check, self.node
        if self.variable.is_global:
            return node.name
        if self._can_keep_name():
            return check.namer.take(node.name)
        mangles = any(is_private(last_name(inner)) for inner in ast.walk(node))
        printed = respelling.prints_its_source(check, node, [node.name])
        if mangles or printed or is_shadowed_inside(node, node.name):
            raise NoFix(f"the name `{node.name}` is taken at module level", MOVE_IT)
        return named_tuples.fresh_class_name(check, node, node.name)

    def _can_keep_name(self) -> bool:
        node = self.node
        if node.name.startswith("Test") or named_tuples.is_hidden(node, node.name):
            return False  # pytest would collect it, or the function would not see it
        reads = [read for read in self.variable.reads if not is_within(read, node)]
        return self.check.namer.is_free(node.name) and replacing.can_rename(self.check, node, reads)

    def _description(self, name: str) -> str:
        description = "Move it to module level"
        if name != self.node.name:
            description += f" as `{name}`"
        if self.parameters:
            passed = ", ".join(f"`{parameter}`" for parameter in self.parameters)
            description += f", and pass {passed} to `__init__`"
        return f"{description}."

    def _move(self, name: str) -> MoveClass:
        old_name = self.node.name
        is_renamed = name != old_name
        constructor = []
        if self.kept and "__init__" not in inner_scope(self.node).variables:
            lines = [line for method, line in self.prologues if method == "__init__"]
            constructor = kept_captures.new_constructor(self.node, self.parameters, lines)
        return MoveClass(
            replacing.whole_span(self.check, self.node),
            name,
            self.needs.before,
            Respelling(((old_name, name),) if is_renamed else ()),
            init_parameters=tuple(self.parameters),
            method_prologues=tuple(self.prologues),
            preamble=tuple(dict.fromkeys(self.needs.preamble)),
            method_renames=tuple(self.kept.items()),
            constructor=tuple(constructor),
            shown_as=old_name if is_renamed else "",
        )

    def _site(self, name: str) -> list[Change]:
        check, node = self.check, self.node
        lines: tuple[str, ...] = ()
        if name != node.name:
            lines = (f"{node.name} = {name}",)
        elif not replacing.is_removable(check, node):
            lines = ("pass",)
        keywords = tuple((parameter, parameter) for parameter in self.parameters)
        calls = instantiations(node) if keywords else []
        return [
            ReplaceStatement(replacing.whole_span(check, node), lines, with_comments=True),
            *(ExtendCall(check.module.span(call), keywords) for call in calls),
        ]
