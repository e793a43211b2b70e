"""Searches the flow graph, which is built only as far as questions reach."""

from __future__ import annotations

import ast
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, count
from typing import TYPE_CHECKING, Any, NamedTuple

from picklefix.analysis import limits
from picklefix.analysis.flow import calls, expressions, functions, insertions, instances, variables
from picklefix.analysis.flow.model import Edge, Event, Moves, Point, Sink, State, Trust, is_lost
from picklefix.analysis.limits import Answer, Answers, Limit, gathered
from picklefix.analysis.syntax.nodes import Closure
from picklefix.analysis.syntax.scopes import Scope

if TYPE_CHECKING:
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
PROVEN = frozenset({Trust.EXACT, Trust.DECORATED})
SUSPECTED = PROVEN | {Trust.GUESSED}
_INSTANCES = (Point.SOME_INSTANCE, Point.EVERY_INSTANCE)
_RECENT_SEARCHES = 64  # kept to be resumed; the questions about one culprit come together
Uses = dict[Sink, list[Event]]


class Route(NamedTuple):
    edges: tuple[Edge, ...]
    event: Event

    @property
    def holders(self) -> list[Scope]:
        """The classes whose instances take the value there, innermost first."""
        classes = [edge.state.subject for edge in self.edges if edge.state.point in _INSTANCES]
        return list(dict.fromkeys(filter(None, [*classes, self.event.owner])))


def start_at(node: ast.AST) -> State:
    is_definition = isinstance(node, Closure | ast.ClassDef)
    return State(Point.DEFINITION if is_definition else Point.EXPRESSION, node)


class _Node:
    """A state as one object, so that a search need not hash its path and its calls again."""

    __slots__ = ("cut_offs", "edges", "events", "is_expanded", "is_holder", "state")

    def __init__(self, state: State) -> None:
        self.state = state
        self.is_holder = state.is_holder
        self.is_expanded = False
        self.edges: Sequence[tuple[_Node, Trust, ast.AST | None, str]] = ()
        self.events: Sequence[Event] = ()
        self.cut_offs: Collection[Limit] = ()


class _Search:
    """Breadth first from one culprit, and no further than the questions so far have needed."""

    def __init__(
        self,
        expand: Callable[[_Node], _Node],
        starts: Iterable[_Node],
        trusted: frozenset[Trust],
        *,
        holders: bool,
        closed: frozenset[Edge],
    ) -> None:
        self._closed = {(edge.state, edge.node) for edge in closed}
        self._came_from: dict[_Node, _Node | None] = dict.fromkeys(starts)
        self._trusted = trusted
        self._first: dict[Sink, tuple[_Node, Event]] = {}  # in the order of discovery
        self._cut_offs: set[Limit] = set()
        self._visited: list[_Node] = []
        self._pending = self._visit(expand, holders)

    def _visit(self, expand: Callable[[_Node], _Node], holders: bool) -> Iterator[None]:
        """Pauses at each kind of sink that is new."""
        came_from, trusted, first = self._came_from, self._trusted, self._first
        limit = limits.HOLDERS if holders else limits.INDIRECT_USES
        queue, left, places = list(came_from), limit.most, set()
        for node in queue:
            if not node.is_expanded:
                expand(node)
            # A dead end is free, and so is the value's own first visit to a place: no number of
            # harmless uses, and no chain of calls, is too long.
            if node.edges:
                _, place, path, context = node.state
                if not (path or (context and place in places)):
                    places.add(place)
                elif (left := left - 1) < 0:
                    self._cut_offs.add(limit)
                    return
            self._visited.append(node)
            if node.cut_offs:
                self._cut_offs.update(node.cut_offs)
            for after, trust, where, _ in node.edges:
                if trust not in trusted or after in came_from:
                    continue
                if self._closed and (after.state, where) in self._closed:
                    continue
                if holders or not after.is_holder:
                    came_from[after] = node
                    queue.append(after)
            for event in node.events:
                if event.sink not in first:
                    first[event.sink] = node, event
                    yield

    def route_to(self, sinks: Collection[Sink]) -> Answer[Route | None]:
        for _ in chain([None], self._pending):
            for sink, (node, event) in self._first.items():
                if sink in sinks:
                    return Answer(Route(self._edges_to(node), event))
        return Answer(None, frozenset(self._cut_offs))

    def routes_to(self, sinks: Collection[Sink]) -> Iterator[Route]:
        """One for each such event, nearest first."""
        if not self.route_to(sinks).in_full():
            return
        for index in count():
            while index == len(self._visited):
                if next(self._pending, self) is self and index == len(self._visited):
                    return Answer(None, frozenset(self._cut_offs)).in_full()
            node = self._visited[index]
            yield from (Route(self._edges_to(node), e) for e in node.events if e.sink in sinks)

    def nodes(self) -> list[_Node]:
        """All of them, nearest first."""
        deque(self._pending, maxlen=0)
        return Answer(self._visited, frozenset(self._cut_offs)).in_full()

    def _edges_to(self, node: _Node) -> tuple[Edge, ...]:
        edges = []
        while before := self._came_from[node]:
            _, trust, where, note = next(
                edge
                for edge in before.edges
                if edge[0] is node and edge[1] in self._trusted
                if (node.state, edge[2]) not in self._closed
            )
            edges.append(Edge(node.state, where, note, trust))
            node = before
        return tuple(reversed(edges))


class Flow:
    """What follows a state depends on that state alone, so answers never depend on their order."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._nodes: dict[State, _Node] = {}
        self._answers = Answers()
        self._search = lru_cache(_RECENT_SEARCHES)(self._start)

    def _node(self, state: State) -> _Node:
        node = self._nodes.get(state)
        if node is None:
            node = self._nodes[state] = _Node(state)
        return node

    def _expand(self, node: _Node) -> _Node:
        state = node.state
        if not node.is_expanded:
            if is_lost(state.path):
                node.cut_offs = [limits.ACCESS_PATH]
            else:
                moves = gathered(lambda: [*_MOVES[state.point](self._program, state)])
                edges = (move for move in moves.seen if isinstance(move, Edge))
                node.edges = tuple((self._node(e.state), e.trust, e.node, e.note) for e in edges)
                node.events = tuple(move for move in moves.seen if isinstance(move, Event))
                node.cut_offs = moves.cut_offs
            node.is_expanded = True
        return node

    def _start(
        self,
        starts: tuple[State, ...],
        trusted: frozenset[Trust],
        holders: bool,
        closed: frozenset[Edge] = frozenset(),
    ) -> _Search:
        nodes = map(self._node, starts)
        return _Search(self._expand, nodes, trusted, holders=holders, closed=closed)

    def find(
        self, starts: Iterable[State], sinks: Collection[Sink], trusted: frozenset[Trust] = PROVEN
    ) -> Answer[Route | None]:
        """The shortest route to one of the sinks, for the value or for anything that holds it."""
        return self._search(tuple(starts), trusted, True).route_to(sinks)

    def find_where(
        self,
        starts: Iterable[State],
        sinks: Collection[Sink],
        accepts: Callable[[Route], object],
        trusted: frozenset[Trust] = PROVEN,
        closed: frozenset[Edge] = frozenset(),
    ) -> Answer[Route | None]:
        """As `find`, among the routes that pass a test and take no edge that is `closed`."""
        search = self._search(tuple(starts), trusted, True, *[closed] if closed else [])
        routes = search.routes_to(sinks)
        found = gathered(lambda: next(filter(accepts, routes), None))
        return Answer(found.seen) if found.seen else found

    def holding_classes(self, starts: Iterable[State]) -> Answer[list[Scope]]:
        """The project's classes of which some instance has the value in its pickle."""

        key = tuple(starts)

        def compute() -> Iterator[Scope]:
            for node in self._search(key, PROVEN, True).nodes():
                if node.state.point is Point.EVERY_INSTANCE:
                    yield node.state.subject
                for event in node.events:
                    if event.owner and event.sink is Sink.ESCAPES:
                        yield event.owner

        return self._answers.get((key, "holders"), lambda: list(dict.fromkeys(compute())))

    def events(self, starts: Iterable[State], sink: Sink) -> Answer[list[Event]]:
        """All of one kind, where `find` gives the nearest."""
        nodes = gathered(self._search(tuple(starts), PROVEN, True).nodes)
        return Answer([e for n in nodes.seen for e in n.events if e.sink is sink], nodes.cut_offs)

    def moves(self, state: State) -> Answer[list[Edge | Event]]:
        node = self._expand(self._node(state))
        edges = (Edge(after.state, where, note, trust) for after, trust, where, note in node.edges)
        return Answer([*edges, *node.events], frozenset(node.cut_offs))

    def events_at(self, node: ast.AST) -> Sequence[Event]:
        """What the code right around an expression does with it."""
        return self._expand(self._node(State(Point.EXPRESSION, node))).events

    def uses(self, start: State, trusted: frozenset[Trust] = SUSPECTED) -> Answer[Uses]:
        """What is done with the value itself, as opposed to the objects that hold it."""

        def compute() -> Uses:
            found: Uses = {}
            for node in self._search((start,), trusted, False).nodes():
                for event in node.events:
                    found.setdefault(event.sink, []).append(event)
            return found

        return self._answers.get((start, trusted), compute)

    def expressions_reached(
        self, start: State, trusted: frozenset[Trust] = SUSPECTED
    ) -> Answer[list[ast.expr]]:
        """Those that may evaluate to the value itself."""
        return self._reached(start, Point.EXPRESSION, trusted)

    def bindings_reached(self, start: State) -> Answer[list[ast.AST]]:
        return self._reached(start, Point.BINDING, PROVEN)

    def _reached(self, start: State, point: Point, trusted: frozenset[Trust]) -> Answer[list[Any]]:
        def compute() -> list[Any]:
            states = (node.state for node in self._search((start,), trusted, False).nodes())
            return [state.subject for state in states if state.point is point and state.is_bare]

        return gathered(compute)

    def uses_elsewhere(self, node: ast.expr) -> Answer[list[ast.expr]]:
        """The other expressions that have the value, if it is returned or stored from here."""
        uses = self.uses(start_at(node))
        leaves = not uses.seen.keys().isdisjoint({Sink.ESCAPES, Sink.STORED})
        found = self.expressions_reached(start_at(node)).seen[1:] if leaves else []
        return Answer(found, uses.cut_offs)
