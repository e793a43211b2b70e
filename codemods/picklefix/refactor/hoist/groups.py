"""Local functions that call each other, and so can only move together."""

from __future__ import annotations

from collections.abc import Sequence

from picklefix.analysis.syntax.captures import is_shadowed_inside, own_variable
from picklefix.analysis.syntax.nodes import Closure, Def, block_of, index_in_block, parent
from picklefix.analysis.syntax.scopes import inner_scope
from picklefix.refactor.context import NoFix
from picklefix.refactor.hoist.free_variables import in_reading_order
from picklefix.refactor.hoist.moved import MovedFunction
from picklefix.refactor.placement import MOVE_IT


def group_of(node: Closure) -> list[Closure]:
    """The defs in a cycle with this one, in source order, if nothing stands between them."""
    if not isinstance(node, Def):
        return [node]
    cycle = [other for other in _reached_from(node) if node in _reached_from(other)]
    cycle.sort(key=index_in_block)
    between = block_of(node)[index_in_block(cycle[0]) : index_in_block(cycle[-1]) + 1]
    return list(cycle) if between == cycle else [node]


def _reached_from(node: Def) -> list[Def]:
    """The def, and the defs beside it that it refers to, directly or through each other."""
    reached = [node]
    for function in reached:
        for variable in inner_scope(function).free.values():
            match variable.bindings:
                case [other] if isinstance(other, Def) and own_variable(other):
                    if parent(other) is parent(node) and other not in reached:
                        reached.append(other)
    return reached


def share_captures(members: Sequence[MovedFunction]) -> None:
    """Each member takes the captures of all, to pass them on to those that it calls."""
    every = {c.variable: c for moved in members for c in moved.bound.captures}
    shared = in_reading_order(members[0].check, list(every.values()))
    for moved in members:
        own = [capture.variable for capture in moved.bound.captures]
        for variable in every:
            if variable not in own and is_shadowed_inside(moved.node, variable.name):
                reason = f"it calls a function that needs `{variable.name}`, but has one of its own"
                raise NoFix(reason, MOVE_IT)
        moved.bound.captures = shared
