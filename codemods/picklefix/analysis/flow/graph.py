"""The flow graph, which is built only as far as searches reach."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from picklefix.analysis import limits
from picklefix.analysis.flow import calls, expressions, functions, insertions, instances, variables
from picklefix.analysis.flow.model import Edge, Event, Moves, Point, State, Trust, is_lost
from picklefix.analysis.limits import Limit, gathered

if TYPE_CHECKING:
    import ast

    from picklefix.analysis.program import Program

_MOVES: dict[Point, Callable[[Program, State], Moves]] = {
    Point.EXPRESSION: expressions.from_expression,
    Point.TARGET: variables.from_target,
    Point.BINDING: variables.from_binding,
    Point.DEFINITION: functions.from_definition,
    Point.RETURN: functions.from_return,
    Point.INSERTED: insertions.from_inserted,
    Point.INSERTED_AT_BINDING: insertions.from_inserted_at_binding,
    Point.FIELD: instances.from_field,
    Point.BY_NAME: calls.from_by_name,
    Point.EVERY_INSTANCE: instances.from_every_instance,
    Point.SOME_INSTANCE: instances.from_some_instance,
}
_PLAIN = (None, "", Trust.EXACT)  # an edge that is no step of a trail


class Node:
    """A state with what follows it. Searches visit these by the million, so each is small."""

    __slots__ = ("cut_offs", "events", "is_exact", "is_holder", "labels", "state", "successors")

    def __init__(self, state: State) -> None:
        self.state = state
        self.is_holder = state.is_holder
        self.successors: Sequence[Node] | None = None  # until it is expanded
        # The rest of each edge. Empty if all are plain.
        self.labels: Sequence[tuple[ast.AST | None, str, Trust]] = ()
        self.is_exact = True  # every edge is
        self.events: Sequence[Event] = ()
        self.cut_offs: Collection[Limit] = ()

    def edges(self) -> Iterator[Edge]:
        return map(self._edge, range(len(self.successors or ())))

    def edges_to(self, other: Node) -> Iterator[Edge]:
        successors, number = self.successors or (), -1
        for _ in range(successors.count(other)):
            yield self._edge(number := successors.index(other, number + 1))

    def _edge(self, number: int) -> Edge:
        assert self.successors
        return Edge(
            self.successors[number].state, *(self.labels[number] if self.labels else _PLAIN)
        )


class Graph:
    """What follows a state depends on that state alone, so answers never depend on their order."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._nodes: dict[State, Node] = {}
        self._labels: dict[object, tuple[ast.AST | None, str, Trust]] = {}

    def node(self, state: State) -> Node:
        node = self._nodes.get(state)
        if node is None:
            node = self._nodes[state] = Node(state)
        return node

    def expanded(self, state: State) -> Node:
        node = self.node(state)
        if node.successors is None:
            self.expand(node)
        return node

    def expand(self, node: Node) -> Sequence[Node]:
        state, successors, labels, events = node.state, [], [], []
        if is_lost(state.path):
            node.successors, node.cut_offs = (), [limits.ACCESS_PATH]
            return ()
        moves = gathered(lambda: [*_MOVES[state.point](self._program, state)])
        for move in moves.seen:
            if isinstance(move, Event):
                events.append(move)
            else:
                successors.append(self.node(move.state))
                labels.append(move[1:])
        if labels.count(_PLAIN) < len(labels):
            node.labels = tuple([self._labels.setdefault(label, label) for label in labels])
            node.is_exact = all(trust is Trust.EXACT for _, _, trust in labels)
        node.events, node.cut_offs = tuple(events), moves.cut_offs
        node.successors = tuple(successors)
        return node.successors
