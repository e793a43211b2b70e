"""Plans the move of a local class to module level."""

from __future__ import annotations

import ast

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import PROVEN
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
from picklefix.refactor.hoist.by_value import by_value_risks
from picklefix.refactor.imports import repeated_imports
from picklefix.refactor.move_class import class_uses, named_tuples
from picklefix.refactor.move_class.class_bodies import require_stateless
from picklefix.refactor.move_class.init_parameters import instantiations, require_passable
from picklefix.refactor.move_class.prerequisites import PASS_TO_INIT, Prerequisites
from picklefix.refactor.placement import MOVE_IT
from picklefix.refactor.saved_files import hoist_warning


def plan_move(check: Check, node: ast.ClassDef) -> Fix:
    return check.plan_once(node, lambda: _ClassMove(check, node).plan())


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

    def plan(self) -> Fix:
        check, node = self.check, self.node
        self._require_movable()
        require_stateless(check, node, self.needs)
        for capture in captures_of(node):
            self._provide(capture)
        for capture in self._globals_that_workers_lack():
            self._provide_global(capture)
        self.needs.risks += class_uses.sharing_risks(check, node)
        self.needs.risks += by_value_risks(check, self.instances)
        warning, unloadable = hoist_warning(check, self.instances)
        self.needs.risks += unloadable
        name = self._name()
        return self.needs.fix(
            self._description(name) + warning, [self._move(name), *self._site(name)]
        )

    def _require_movable(self) -> None:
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

    def _provide(self, capture: Capture) -> None:
        """Finds another way for the class to get a variable of the enclosing function."""
        if capture.variable is self.variable:
            self._require_own_name_settled()
        elif self.needs.bring(capture.variable) or self._repeat_import(capture):
            pass
        elif self._is_for_the_constructor(capture) and self.variable.bindings == [self.node]:
            self.needs.risks += require_passable(self.check, self.node, capture)
            self.parameters.append(capture.name)
        else:
            raise NoFix(f"its methods use `{capture.name}` of the enclosing function", PASS_TO_INIT)

    def _require_own_name_settled(self) -> None:
        node = self.node
        later = control_of(self.variable.scope).following(node, self.variable)
        if any(binding is not node for binding in later):
            raise NoFix(f"its methods use `{node.name}`, which is assigned again", MOVE_IT)

    def _globals_that_workers_lack(self) -> list[Capture]:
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
        return MoveClass(
            replacing.whole_span(self.check, self.node),
            name,
            self.needs.before,
            Respelling(((old_name, name),) if is_renamed else ()),
            init_parameters=tuple(self.parameters),
            method_prologues=tuple(self.prologues),
            preamble=tuple(dict.fromkeys(self.needs.preamble)),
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
