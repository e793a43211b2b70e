"""Whether a captured variable can be read once, when the function is made."""

from __future__ import annotations

import ast

from picklefix.analysis.flow.timing import Timing, timing
from picklefix.analysis.syntax.captures import Capture
from picklefix.analysis.syntax.control import foreign_bindings
from picklefix.analysis.syntax.nodes import Closure, assigned_value, is_within
from picklefix.analysis.syntax.scopes import scope_of
from picklefix.refactor.context import Check, NoFix

BIND_BY_HAND = "Move the function to module level and pass it the value that it should use."


def require_settled(check: Check, node: Closure | ast.ClassDef, capture: Capture) -> list[str]:
    """The risks of taking the variable's value at creation. Raises where that would be wrong."""
    name, variable = capture.name, capture.variable
    if scope_of(node).lookup(name) is not variable:
        reason = f"the class has a `{name}` of its own, which hides the captured one"
        raise NoFix(reason, BIND_BY_HAND)
    when = timing(check.program, node, variable)
    if when is Timing.LOOP:
        return [f"each function would keep its own `{name}`; today all see the loop's last value"]
    if when is Timing.UNBOUND and any(_is_part_of_value(node, b) for b in variable.bindings):
        raise NoFix(
            f"it reads `{name}`, the very object that it is made for",
            "Use a subclass with a method in its place: for a `defaultdict`, `__missing__`.",
        )
    if when is Timing.UNBOUND:
        raise NoFix(
            f"`{name}` may have no value yet when the function is made",
            f"Assign `{name}` before that point on every path, then run picklefix again.",
        )
    if when is Timing.REBOUND:
        raise NoFix(
            f"`{name}` is assigned or deleted again after the function is made, and the function "
            "sees that",
            f"Make the function after the last assignment to `{name}`, then run picklefix again.",
        )
    if when is Timing.SHARED:
        writer = check.where(foreign_bindings(variable)[0])
        raise NoFix(
            f"`{name}` is shared with other code and assigned at {writer}",
            "Keep the shared state in a module-level class, and use its methods.",
        )
    return []


def _is_part_of_value(node: ast.AST, binding: ast.AST) -> bool:
    value = assigned_value(binding)
    return isinstance(value, ast.Call) and is_within(node, value)


def listed(captures: list[Capture]) -> str:
    return ", ".join(f"`{capture.name}`" for capture in captures)


def loop_message(looped: list[Capture]) -> str:
    return f"This lambda is kept, and will read {listed(looped)} after the loop has moved on."
