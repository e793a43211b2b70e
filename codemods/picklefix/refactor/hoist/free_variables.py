"""How a hoisted function gets each name that it used to find in the scopes around it."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field

from picklefix.analysis.syntax.captures import (
    Capture,
    captures_of,
    first_use,
    globals_of,
    is_only_user,
    is_settled_at,
    own_variable,
)
from picklefix.analysis.syntax.control import foreign_bindings
from picklefix.analysis.syntax.nodes import Closure, Def, is_within
from picklefix.analysis.syntax.scopes import Variable
from picklefix.refactor import replacing
from picklefix.refactor.context import Check
from picklefix.refactor.hoist import worker_globals
from picklefix.refactor.imports import repeated_imports
from picklefix.refactor.settled import require_settled


@dataclass
class Bindings:
    captures: list[Capture] = field(default_factory=list)  # become arguments
    imported: dict[Variable, list[str]] = field(default_factory=dict)  # by these statements
    recursive: list[Capture] = field(default_factory=list)  # its own name, and those of its group
    provided: list[Variable] = field(default_factory=list)  # the globals that are seen to
    delayed_to: ast.stmt | None = None  # the object is made before this, not where the def stood
    risks: list[str] = field(default_factory=list)

    @property
    def imports(self) -> list[str]:
        return [line for lines in self.imported.values() for line in lines]


def bindings_for(
    check: Check, node: Closure, group: Sequence[Closure], *, may_delay: bool = False
) -> Bindings:
    found, members = Bindings(), [own_variable(member) for member in group]
    for capture in captures_of(node):
        if capture.variable in members:
            found.recursive.append(capture)
        elif imports := repeated_imports(check, node, capture):
            found.imported[capture.variable] = imports
        else:
            found.captures.append(capture)
    if may_delay and len(group) == 1:
        found.delayed_to = _delay(check, node, found.captures)
    if not found.delayed_to:
        for capture in found.captures:
            if not _is_private_state(node, capture.variable):
                found.risks += require_settled(check, node, capture)
    for capture in globals_of(node):
        access = worker_globals.provide(check, node, capture)
        found.provided += [capture.variable] if any(access) else []
        found.risks += access.risks
        found.captures += [capture] if access.is_bound else []
        if access.imports:
            found.imported[capture.variable] = list(access.imports)
    found.captures = in_reading_order(check, found.captures)
    return found


def in_reading_order(check: Check, captures: list[Capture]) -> list[Capture]:
    """`self` first, then as the enclosing function introduces them, as a person lists them."""
    return sorted(captures, key=lambda capture: check.module.position(capture.variable.bindings[0]))


def _is_private_state(node: Closure, variable: Variable) -> bool:
    writes = any(is_within(binding, node) for binding in foreign_bindings(variable))
    return writes and is_only_user(node, variable)


def _delay(check: Check, node: Closure, captures: list[Capture]) -> ast.stmt | None:
    """The statement that first uses a def, if only by then its captures have their last values."""
    variables = [capture.variable for capture in captures]
    if not isinstance(node, Def) or all(is_settled_at(node, v) for v in variables):
        return None
    use = first_use(node)
    if not use or not all(is_settled_at(use, variable) for variable in variables):
        return None
    fits = replacing.has_own_lines(check, use) and replacing.is_removable(check, node)
    return use if fits else None
