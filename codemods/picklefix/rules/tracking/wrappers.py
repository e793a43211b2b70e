"""Whether an expression is a tracking wrapper, or the container inside one.

A change through the wrapper is seen by TensorFlow. A change to the container itself never is.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator

from picklefix.analysis.syntax.control import control_of, reaching_bindings
from picklefix.analysis.syntax.nodes import (
    assigned_value,
    last_name,
    parent,
    receiving_call,
    targets_of,
)
from picklefix.analysis.syntax.scopes import scope_of, variable_of
from picklefix.refactor.context import Check
from picklefix.rules.tracking.owners import Tracking, keepers, tracked_attribute, unseen_keeper


def _first(found: Iterable[Tracking | None]) -> Tracking | None:
    return next(filter(None, found), None)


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


class Search:
    """Follows a value backwards, through variables and callers."""

    def __init__(self, check: Check) -> None:
        self._check = check
        self._seen: set[tuple[str, ast.AST]] = set()

    def wrapper(self, node: ast.expr) -> Tracking | None:
        """Why the value may be a wrapper."""
        if not self._is_new("wrapper", node):
            return None
        if whole := whole_of(node):
            return self._holder_of_wrappers(whole)
        if original := copied(self._check, node):
            return self.wrapper(original)
        if isinstance(node, ast.Attribute):
            return tracked_attribute(self._check, node)
        looped = map(self._holder_of_wrappers, _looped_over(node))
        return _first(map(self.wrapper, self._sources(node))) or _first(looped)

    def original(self, node: ast.expr) -> Tracking | None:
        """Why the value may be the container that a wrapper was made of."""
        if not self._is_new("original", node):
            return None
        kept = earlier_keepers(self._check, node) if isinstance(node, ast.Name) else []
        return _first(kept) or _first(map(self.original, self._sources(node)))

    def _holder_of_wrappers(self, node: ast.expr) -> Tracking | None:
        """Tracking a container replaces those inside it, and a shallow copy shares them."""
        if not self._is_new("holder", node):
            return None
        if found := self.wrapper(node) or self.original(node):
            return found
        match node:
            case ast.Call(ast.Name("dict"), [inner]) | ast.Dict([None], [inner]):
                return self._holder_of_wrappers(inner)
        return _first(map(self._holder_of_wrappers, self._sources(node)))

    def _is_new(self, question: str, node: ast.AST) -> bool:
        is_new = (question, node) not in self._seen
        self._seen.add((question, node))
        return is_new

    def _sources(self, node: ast.expr) -> Iterator[ast.expr]:
        if isinstance(node, ast.BoolOp):
            yield from node.values
        elif isinstance(node, ast.IfExp):
            yield from (node.body, node.orelse)
        for binding in reaching_bindings(node) if isinstance(node, ast.Name) else ():
            if isinstance(binding, ast.arg):
                yield from self._check.program.references.passed_for(binding)
            elif value := assigned_value(binding):
                yield value


def _looped_over(node: ast.expr) -> Iterator[ast.expr]:
    """The containers whose items a loop gives the name."""
    for binding in reaching_bindings(node) if isinstance(node, ast.Name) else ():
        above = parent(binding)
        loop = parent(above) if isinstance(above, ast.Tuple) else above
        if not isinstance(loop, ast.For | ast.comprehension):
            continue
        match loop.iter:
            case ast.Call(func=ast.Attribute(container, "values" | "items")):
                yield container
            case ast.Call(ast.Name("enumerate"), [container]) | container:
                yield container
