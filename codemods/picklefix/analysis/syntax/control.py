"""Control flow inside one scope: which bindings reach a point, and which can still follow it."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, lru_cache

from picklefix.analysis.syntax.control_graph import Graph
from picklefix.analysis.syntax.nodes import top_statement
from picklefix.analysis.syntax.scopes import Scope, Variable, scope_of, variable_of


class ControlFlow:
    """Each binding is one bit of an integer, and so is the unbound state of each variable."""

    def __init__(self, scope: Scope) -> None:
        graph = Graph(scope)
        self._successors = [_shared(tuple(each)) for each in graph.successors]
        self._points = {node: _shared(tuple(each)) for node, each in graph.points.items()}
        self._writes, self._unlikely = graph.writes, graph.unlikely
        self._bit: dict[ast.AST | Variable, int] = {}
        self._mask: dict[Variable, int] = defaultdict(int)
        self._subjects: list[ast.AST | Variable] = []
        for binding, _ in self._writes.values():
            variable = variable_of(binding)
            for subject in (variable, binding):
                if subject not in self._bit:
                    self._bit[subject] = 1 << len(self._subjects)
                    self._subjects.append(subject)
                    self._mask[variable] |= self._bit[subject]

    def knows(self, node: ast.AST) -> bool:
        return node in self._points

    @cached_property
    def _reaching(self) -> list[int]:
        state = [0] * len(self._successors)
        state[0] = sum(self._bit[variable] for variable in self._mask)
        changed = True
        while changed:
            changed = False
            for point, successors in enumerate(self._successors):
                bits = self._leaving(point, state[point])
                for successor in successors:
                    if bits & ~state[successor]:
                        state[successor] |= bits
                        changed |= successor <= point
        return state

    def _leaving(self, point: int, entering: int) -> int:
        if not entering or point in self._unlikely:
            return 0
        if point not in self._writes:
            return entering
        binding, deletes = self._writes[point]
        variable = variable_of(binding)
        return entering & ~self._mask[variable] | self._bit[variable if deletes else binding]

    @cached_property
    def _following(self) -> list[int]:
        state = [0] * len(self._successors)
        for point, (binding, _) in self._writes.items():
            state[point] = self._bit[binding]
        changed = True
        while changed:
            changed = False
            for point in reversed(range(len(state))):
                for successor in self._successors[point]:
                    if state[successor] & ~state[point]:
                        state[point] |= state[successor]
                        changed = True
        return state

    def _at(self, state: list[int], node: ast.AST, variable: Variable) -> list[ast.AST | Variable]:
        bits = 0
        for point in self._points[node]:
            bits |= state[point] & self._mask.get(variable, 0)
        found = []
        while bits:
            found.append(self._subjects[(bits & -bits).bit_length() - 1])
            bits &= bits - 1
        return found

    def reaching(self, node: ast.AST, variable: Variable) -> list[ast.AST]:
        return [s for s in self._at(self._reaching, node, variable) if isinstance(s, ast.AST)]

    def is_bound(self, node: ast.AST, variable: Variable) -> bool:
        return variable in self._mask and variable not in self._at(self._reaching, node, variable)

    def following(self, node: ast.AST, variable: Variable) -> list[ast.AST]:
        """The bindings and deletions that can run after `node`."""
        return [s for s in self._at(self._following, node, variable) if isinstance(s, ast.AST)]

    def leads_to(
        self, node: ast.AST, others: Iterable[ast.AST], short_of: Iterable[ast.AST] = ()
    ) -> list[ast.AST]:
        """Those of `others` that can run after `node`, with none of `short_of` in between."""
        points, others = self._points, list(others)
        barrier = {point for each in short_of for point in points.get(each, ())}
        after = _reachable(self._successors, points[node] if others else (), barrier)
        return [other for other in others if after.intersection(points.get(other, ()))]

    def rebinds_between(self, start: ast.AST, uses: Iterable[ast.AST], variable: Variable) -> bool:
        """Whether the variable can change on the way from `start` to a use, short of `start`."""
        points, writes = self._points, self._writes
        ends = [point for use in uses for point in points[use]]
        between = _reachable(self._predecessors, ends, barrier=points[start])
        changes = set(self.following(start, variable))
        return any(writes[point][0] in changes for point in between if point in writes)

    @cached_property
    def _predecessors(self) -> list[list[int]]:
        predecessors: list[list[int]] = [[] for _ in self._successors]
        for point, successors in enumerate(self._successors):
            for successor in successors:
                predecessors[successor].append(point)
        return predecessors


@lru_cache(4096)
def _shared(points: tuple[int, ...]) -> tuple[int, ...]:
    """Nearly every point leads to the next, so a few tuples serve all functions."""
    return points


def _reachable(
    edges: Sequence[Sequence[int]], starts: Iterable[int], barrier: Collection[int] = ()
) -> set[int]:
    seen: set[int] = set()
    pending = list(starts)
    while pending:
        for point in edges[pending.pop()]:
            if point not in seen and point not in barrier:
                seen.add(point)
                pending.append(point)
    return seen


def control_of(scope: Scope) -> ControlFlow:
    scope.control = scope.control or ControlFlow(scope)
    return scope.control


def foreign_bindings(variable: Variable) -> list[ast.AST]:
    """Bindings made from inner scopes: through `nonlocal`, `global` or a comprehension's walrus."""
    if variable.foreign is None:
        variable.foreign = [b for b in variable.bindings if scope_of(b) is not variable.scope]
    return variable.foreign


def anchor(node: ast.AST, scope: Scope) -> ast.AST | None:
    """The point of `scope` at which `node` is evaluated, or the closure around it is made."""
    while scope_of(node) is not scope:
        node = scope_of(node).node
    return node if scope.kind != "comprehension" and control_of(scope).knows(node) else None


def reaching_bindings(read: ast.Name) -> list[ast.AST]:
    """The bindings whose value the read may see."""
    variable = variable_of(read)
    if len(variable.bindings) <= 1:
        return variable.bindings
    if variable.is_global and hasattr(top_statement(read), "unit"):
        return variable.bindings  # without building the module's graph, which would say the same
    point = anchor(read, variable.scope)
    if point is None or hasattr(point, "unit"):
        return variable.bindings
    control = control_of(variable.scope)
    found = control.reaching(point, variable) + foreign_bindings(variable)
    if point is not read:
        found += control.following(point, variable)
    return list(dict.fromkeys(found))


def reads_reached(binding: ast.AST) -> list[ast.Name]:
    """The reads that may see the binding's value."""
    variable = variable_of(binding)
    if variable.readers is None:
        readers = defaultdict(list)
        for read in variable.reads:
            for source in reaching_bindings(read):
                readers[source].append(read)
        variable.readers = readers
    return list(variable.readers.get(binding, ()))


def is_bound_at(node: ast.AST, variable: Variable) -> bool:
    point = anchor(node, variable.scope)
    return point is not None and control_of(variable.scope).is_bound(point, variable)
