"""Whether an expression is a tracking wrapper, or the container inside one.

A change through the wrapper is seen by TensorFlow. A change to the container itself never is.
"""

from __future__ import annotations

import ast
from collections.abc import Callable

from picklefix.analysis.syntax.control import control_of, reaching_bindings
from picklefix.analysis.syntax.nodes import (
    is_load,
    last_name,
    loop_of,
    parent,
    receiving_call,
    targets_of,
)
from picklefix.analysis.syntax.scopes import scope_of, variable_of
from picklefix.analysis.values.definitions import Ruling
from picklefix.refactor.context import Check
from picklefix.rules.tracking.owners import Tracking, keepers, tracked_attribute, unseen_keeper


def copied(check: Check, node: ast.AST | None) -> ast.expr | None:
    """`x` in `x.copy()`, `copy.copy(x)` and `copy.deepcopy(x)`. A wrapper's copy is a wrapper."""
    match node:
        case ast.Call(func=ast.Attribute(original, "copy"), args=[], keywords=[]):
            return original
        case ast.Call(func, [original]) if last_name(node) in ("copy", "deepcopy"):
            is_standard = any(name.startswith("copy.") for name in check.program.names(func))
            return original if is_standard else None
    return None


def whole_of(node: ast.AST) -> ast.expr | None:
    """`x` in `x[key]`, `x.get(key)` and `x.pop(key)`."""
    match node:
        case ast.Subscript(whole, key) if not isinstance(key, ast.Slice):
            return whole
        case ast.Call(func=ast.Attribute(whole, "get" | "pop" | "setdefault")):
            return whole
    return None


def earlier_reads(name: ast.Name, wanted: Callable[[ast.Name], bool]) -> list[ast.Name]:
    """The wanted reads of the same value, in the same scope, that can run before this one."""
    scope = scope_of(name)
    reads = [read for read in variable_of(name).reads if read is not name and wanted(read)]
    if not reads or scope.kind == "comprehension":
        return []
    control, bindings = control_of(scope), set(reaching_bindings(name))
    same = (r for r in reads if control.knows(r) and not bindings.isdisjoint(reaching_bindings(r)))
    return [read for read in same if control.leads_to(read, [name])]


def earlier_keepers(check: Check, name: ast.Name) -> list[Tracking]:
    """The tracking objects that this function has already given the value to."""
    twins = (target for b in reaching_bindings(name) for target in attributes_beside(b))
    found = [*filter(None, (tracked_attribute(check, target) for target in twins))]
    for read in earlier_reads(name, is_handed_on):
        found += keepers(check, read) or filter(None, [unseen_keeper(check, read)])
    return found


def attributes_beside(binding: ast.AST) -> list[ast.expr]:
    """`self.sizes` for the name in `self.sizes = sizes = []`."""
    return [target for target in targets_of(parent(binding)) if isinstance(target, ast.Attribute)]


def is_handed_on(read: ast.expr) -> bool:
    """To an attribute or to a constructor."""
    above = parent(read)
    if isinstance(above, ast.BoolOp | ast.IfExp):
        return is_handed_on(above)
    if targets := targets_of(above):
        return any(isinstance(target, ast.Attribute) for target in targets)
    callee = last_name(receiving_call(read) or above)
    return callee == "__init__" or callee[:1].isupper()


def wrapper_behind(check: Check, node: ast.expr) -> Tracking | None:
    """Why the value may be a wrapper."""
    return _tracking_behind(check, node, wrappers=True, originals=False)


def original_behind(check: Check, node: ast.expr) -> Tracking | None:
    """Why the value may be the container that a wrapper was made of."""
    return _tracking_behind(check, node, wrappers=False, originals=True)


def _tracking_behind(
    check: Check, start: ast.expr, *, wrappers: bool, originals: bool
) -> Tracking | None:
    found: list[Tracking] = []
    # Tracking a container replaces those inside it, so the items of either kind are wrappers.
    containers: set[ast.AST] = set()

    def judge(node: ast.AST) -> Ruling:
        is_container = node in containers
        if isinstance(node, ast.Attribute) and wrappers:
            found.extend(filter(None, [tracked_attribute(check, node)]))
        elif isinstance(node, ast.Name) and is_load(node) and (originals or is_container):
            found.extend(earlier_keepers(check, node))
        if found or isinstance(node, ast.Attribute):
            return bool(found)
        whole = wrappers and (whole_of(node) or _looped_over(node))
        same = wrappers and (copied(check, node) or (is_container and _shallow_copied(node)))
        before = [near] if (near := whole or same) else check.program.definitions.of(node).in_full()
        containers.update(before if whole or is_container else ())
        return before

    return found[0] if check.program.definitions.find(start, judge).in_full() else None


def _shallow_copied(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.Call(ast.Name("dict"), [inner]) | ast.Dict([None], [inner]):
            return inner
    return None


def _looped_over(binding: ast.AST) -> ast.expr | None:
    """The container whose items a loop gives the name."""
    loop = None if is_load(binding) else loop_of(binding)
    match source := loop.iter if loop else None:
        case ast.Call(ast.Attribute(inner, "values" | "items")) | ast.Call(
            ast.Name("enumerate"), [inner]
        ):
            return inner
    return source
