"""Searches the flow graph."""

from __future__ import annotations

import ast
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, count
from typing import TYPE_CHECKING, Any, NamedTuple

from picklefix.analysis import limits
from picklefix.analysis.flow.graph import Graph, Node
from picklefix.analysis.flow.model import Edge, Event, Point, Sink, State, Trust
from picklefix.analysis.limits import Answer, Answers, Limit, gathered
from picklefix.analysis.syntax.nodes import Closure
from picklefix.analysis.syntax.scopes import Scope

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

PROVEN = frozenset({Trust.EXACT, Trust.DECORATED})
SUSPECTED = PROVEN | {Trust.GUESSED}
_INSTANCES = (Point.SOME_INSTANCE, Point.EVERY_INSTANCE)
_RECENT_SEARCHES = 256  # kept to be resumed; the questions about one file's culprits come together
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


class _Search:
    """Breadth first from one culprit, and no further than the questions so far have needed."""

    def __init__(
        self,
        graph: Graph,
        starts: Iterable[State],
        trusted: frozenset[Trust],
        *,
        holders: bool,
        closed: frozenset[Edge],
    ) -> None:
        self._closed = {(edge.state, edge.node) for edge in closed}
        self._came_from: dict[Node, Node | None] = dict.fromkeys(map(graph.node, starts))
        self._trusted = trusted
        self._first: dict[Sink, tuple[Node, Event]] = {}  # in the order of discovery
        self._cut_offs: set[Limit] = set()
        self._queue = list(self._came_from)
        self._with_events: list[Node] = []
        self._pending = self._visit(graph, holders)

    def _visit(self, graph: Graph, holders: bool) -> Iterator[None]:
        """Pauses at each kind of sink that is new."""
        came_from, first, queue = self._came_from, self._first, self._queue
        limit = limits.HOLDERS if holders else limits.INDIRECT_USES
        left, places, is_open = limit.most, set[object](), not self._closed
        for node in queue:
            successors = node.successors
            if successors is None:
                successors = graph.expand(node)
            # A dead end is free, and so is the value's own first visit to a place: no number of
            # harmless uses, and no chain of calls, is too long.
            if successors:
                left -= node.is_holder or not _is_first_visit(node.state, places)
                if left < 0:
                    self._cut_offs.add(limit)
                    del queue[queue.index(node) :]
                    return
                for after in successors if node.is_exact and is_open else self._allowed(node):
                    if after not in came_from and (holders or not after.is_holder):
                        came_from[after] = node
                        queue.append(after)
            if node.cut_offs:
                if not self._cut_offs and (not holders or Trust.GUESSED in self._trusted):
                    left = min(left, limits.AFTER_A_GAP.most)
                self._cut_offs.update(node.cut_offs)
            if node.events:
                self._with_events.append(node)
                for event in node.events:
                    if event.sink not in first:
                        first[event.sink] = node, event
                        yield

    def _allowed(self, node: Node) -> list[Node]:
        successors, trusted = node.successors or (), self._trusted
        if self._closed:
            return [n for n, e in zip(successors, node.edges(), strict=True) if self._takes(e)]
        return [n for n, label in zip(successors, node.labels, strict=True) if label[2] in trusted]

    def _takes(self, edge: Edge) -> bool:
        return edge.trust in self._trusted and (edge.state, edge.node) not in self._closed

    def route_to(self, sinks: Collection[Sink]) -> Answer[Route | None]:
        found = self._nearest(sinks)
        if found:
            return Answer(Route(self._edges_to(found[0]), found[1]))
        return Answer(None, frozenset(self._cut_offs))

    def _nearest(self, sinks: Collection[Sink]) -> tuple[Node, Event] | None:
        for _ in chain([None], self._pending):
            if not self._first.keys().isdisjoint(sinks):
                return next(found for sink, found in self._first.items() if sink in sinks)
        return None

    def routes_to(
        self, sinks: Collection[Sink], among: Callable[[Event], object]
    ) -> Iterator[Route]:
        """One for each such event, nearest first."""
        nodes = self._with_events
        for index in count() if self._nearest(sinks) else ():
            while index == len(nodes) and next(self._pending, self) is not self:
                pass
            if index == len(nodes):
                break
            for event in nodes[index].events:
                if event.sink in sinks and among(event):
                    yield Route(self._edges_to(nodes[index]), event)
        self._finish()

    def _finish(self) -> None:
        deque(self._pending, maxlen=0)
        for limit in self._cut_offs:
            limits.reached(limit)

    def nodes(self) -> list[Node]:
        """All of them, nearest first."""
        self._finish()
        return self._queue

    def nodes_with_events(self) -> list[Node]:
        self._finish()
        return self._with_events

    def _edges_to(self, node: Node) -> tuple[Edge, ...]:
        edges = []
        while before := self._came_from[node]:
            edges.append(next(filter(self._takes, before.edges_to(node))))
            node = before
        return tuple(reversed(edges))


def _is_first_visit(state: State, places: set[object]) -> bool:
    """Of the value itself. Without a call string, it can come to a place only once."""
    _, place, path, context = state
    if path or (context and place in places):
        return False
    places.add(place)
    return True


class Flow:
    def __init__(self, program: Program) -> None:
        self._graph = Graph(program)
        self._answers = Answers()
        self._search = lru_cache(_RECENT_SEARCHES)(self._start)

    def _start(
        self,
        starts: tuple[State, ...],
        trusted: frozenset[Trust],
        holders: bool,
        closed: frozenset[Edge] = frozenset(),
    ) -> _Search:
        return _Search(self._graph, starts, trusted, holders=holders, closed=closed)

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
        among: Callable[[Event], object] = bool,
    ) -> Answer[Route | None]:
        """As `find`, for the routes that pass a test and take no edge that is `closed`.

        `among` is a test of the event alone, which spares building its route.
        """
        search = self._search(tuple(starts), trusted, True, *[closed] if closed else [])
        routes = search.routes_to(sinks, among)
        found = gathered(lambda: next(filter(accepts, routes), None))
        return Answer(found.seen) if found.seen else found

    def holding_classes(self, starts: Iterable[State]) -> Answer[list[Scope]]:
        """The project's classes of which some instance has the value in its pickle."""
        key, every_instance = tuple(starts), Point.EVERY_INSTANCE

        def compute() -> Iterator[Scope]:
            for node in self._search(key, PROVEN, True).nodes():
                if node.is_holder and node.state.point is every_instance:
                    yield node.state.subject
                for event in node.events:
                    if event.owner and event.sink is Sink.ESCAPES:
                        yield event.owner

        return self._answers.get((key, "holders"), lambda: list(dict.fromkeys(compute())))

    def events(self, starts: Iterable[State], sink: Sink) -> Answer[list[Event]]:
        """All of one kind, where `find` gives the nearest."""
        nodes = gathered(self._search(tuple(starts), PROVEN, True).nodes_with_events)
        return Answer([e for n in nodes.seen for e in n.events if e.sink is sink], nodes.cut_offs)

    def moves(self, state: State) -> Answer[list[Edge | Event]]:
        node = self._graph.expanded(state)
        return Answer([*node.edges(), *node.events], frozenset(node.cut_offs))

    def events_at(self, node: ast.AST) -> Sequence[Event]:
        """What the code right around an expression does with it."""
        return self._graph.expanded(State(Point.EXPRESSION, node)).events

    def uses(self, start: State, trusted: frozenset[Trust] = SUSPECTED) -> Answer[Uses]:
        """What is done with the value itself, as opposed to the objects that hold it."""

        def compute() -> Uses:
            found: Uses = {}
            for node in self._search((start,), trusted, False).nodes_with_events():
                for event in node.events:
                    found.setdefault(event.sink, []).append(event)
            return found

        return self._answers.get((start, trusted), compute)

    def expressions_reached(
        self, start: State, trusted: frozenset[Trust] = SUSPECTED
    ) -> Answer[list[ast.expr]]:
        """Those that may evaluate to the value itself."""
        return self._reached(start, Point.EXPRESSION, trusted)

    def bindings_reached(
        self, start: State, trusted: frozenset[Trust] = PROVEN
    ) -> Answer[list[ast.AST]]:
        return self._reached(start, Point.BINDING, trusted)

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
