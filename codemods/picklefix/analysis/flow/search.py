"""Searches the flow graph, which is built only as far as questions reach."""

from __future__ import annotations

import ast
from collections import defaultdict, deque
from collections.abc import Callable, Container, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from picklefix.analysis.flow import expressions, functions, insertions, instances, variables
from picklefix.analysis.flow.model import Edge, Event, Moves, Point, Sink, State, Trust, is_lost
from picklefix.analysis.syntax.nodes import Closure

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
    Point.EVERY_INSTANCE: instances.from_every_instance,
    Point.SOME_INSTANCE: instances.from_some_instance,
}
PROVEN = frozenset({Trust.EXACT, Trust.DECORATED})
SUSPECTED = PROVEN | {Trust.GUESSED}
_MANY_EDGES = 16
_MOST_HOLDERS = 2_500  # places of objects around the value; routes beyond this are spurious
_CUT_OFFS_BEFORE_WIDENING = 16
_MOST_INDIRECT_USES = 5_000  # in containers, and again through other calls


class Route(NamedTuple):
    edges: tuple[Edge, ...]
    event: Event


def start_at(node: ast.AST) -> State:
    is_definition = isinstance(node, Closure | ast.ClassDef)
    return State(Point.DEFINITION if is_definition else Point.EXPRESSION, node)


class _Budget:
    """The value's own first visit to a place is free, so that no chain of calls is too long."""

    def __init__(self, states: int) -> None:
        self._left = states
        self._visited: set[object] = set()

    def covers(self, state: State) -> bool:
        if state.path or (state.context and state.subject in self._visited):
            self._left -= 1
        else:
            self._visited.add(state.subject)
        return self._left >= 0


class _DeadEnds:
    """The states from which none of some sinks can be reached. Only a whole search finds them."""

    def __init__(self) -> None:
        self.states: set[State] = set()
        self.cut_offs = 0
        self._widening = 1

    def next_budget(self) -> int:
        """Wider now and then, or every culprit in a large dead end would run to the bound."""
        if self.cut_offs < _CUT_OFFS_BEFORE_WIDENING * self._widening:
            return _MOST_HOLDERS
        self._widening *= 2
        return _MOST_HOLDERS * self._widening


class Flow:
    """What follows a state depends on that state alone, so answers never depend on their order."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._expanded: dict[State, tuple[list[Edge], list[Event]]] = {}
        self._uses: dict[tuple[State, frozenset[Trust]], dict[Sink, list[Event]]] = {}
        self._live: dict[State, list[Edge]] = {}
        self._dead_ends: dict[Any, _DeadEnds] = defaultdict(_DeadEnds)

    def _expand(self, state: State) -> tuple[list[Edge], list[Event]]:
        found = self._expanded.get(state)
        if found is None:
            moves = [] if is_lost(state.path) else [*_MOVES[state.point](self._program, state)]
            edges = [step for step in moves if isinstance(step, Edge)]
            found = self._expanded[state] = edges, [s for s in moves if isinstance(s, Event)]
        return found

    def _edges(self, state: State) -> list[Edge]:
        """Most reads of `self` lead nowhere. Dropping them once spares every later search."""
        edges = self._expand(state)[0]
        if len(edges) > _MANY_EDGES:
            if state not in self._live:
                self._live[state] = [edge for edge in edges if any(self._expand(edge.state))]
            return self._live[state]
        return edges

    def find(
        self, starts: Iterable[State], sinks: Iterable[Sink], trusted: frozenset[Trust] = PROVEN
    ) -> Route | None:
        """The shortest route to one of the sinks."""
        origins, wanted = list(starts), frozenset(sinks)
        dead_ends = self._dead_ends[wanted, trusted]
        route = self._search(origins, wanted, trusted, dead_ends)
        # Earlier searches save time, but must not let this one get further than it would alone.
        if route and (dead_ends.states or dead_ends.cut_offs):
            return self._search(origins, wanted, trusted, _DeadEnds())
        return route

    def _search(
        self,
        starts: list[State],
        wanted: Container[Sink],
        trusted: Container[Trust],
        dead_ends: _DeadEnds,
    ) -> Route | None:
        came_by: dict[State, tuple[State, Edge] | None] = dict.fromkeys(starts)
        pending, budget = deque(came_by), _Budget(dead_ends.next_budget())
        while pending:
            state = pending.popleft()
            if not budget.covers(state):
                dead_ends.cut_offs += 1
                return None
            for event in self._expand(state)[1]:
                if event.sink in wanted:
                    return Route(_trail(state, came_by), event)
            for edge in self._edges(state):
                after = edge.state
                if edge.trust in trusted and after not in came_by and after not in dead_ends.states:
                    came_by[after] = state, edge
                    pending.append(after)
        dead_ends.states.update(came_by)
        return None

    def moves(self, state: State) -> list[Edge | Event]:
        edges, events = self._expand(state)
        return [*edges, *events]

    def events_at(self, node: ast.AST) -> list[Event]:
        """What the code right around an expression does with it."""
        return self._expand(State(Point.EXPRESSION, node))[1]

    def uses(self, start: State, trusted: frozenset[Trust] = SUSPECTED) -> dict[Sink, list[Event]]:
        """What is done with the value itself, as opposed to the objects that hold it."""
        if (start, trusted) not in self._uses:
            found = self._uses[start, trusted] = {}
            states, is_complete = self._direct_states(start, trusted, self._edges)
            for state in states:
                for event in self._expand(state)[1]:
                    found.setdefault(event.sink, []).append(event)
            if not is_complete:
                found[Sink.TOO_WIDESPREAD] = []
        return self._uses[start, trusted]

    def expressions_reached(self, start: State) -> list[ast.expr]:
        """Those that may evaluate to the value itself."""
        states, _ = self._direct_states(start, SUSPECTED, self._all_edges)
        return [
            state.subject for state in states if state.point is Point.EXPRESSION and not state.path
        ]

    def uses_elsewhere(self, node: ast.expr) -> list[ast.expr]:
        """The other expressions that have the value, if it is returned or stored from here."""
        start = start_at(node)
        leaves = not self.uses(start).keys().isdisjoint({Sink.ESCAPES, Sink.STORED})
        return self.expressions_reached(start)[1:] if leaves else []

    def bindings_reached(self, start: State) -> list[ast.AST]:
        states, _ = self._direct_states(start, PROVEN, self._all_edges)
        return [
            state.subject for state in states if state.point is Point.BINDING and not state.path
        ]

    def _all_edges(self, state: State) -> list[Edge]:
        return self._expand(state)[0]

    def _direct_states(
        self, start: State, trusted: frozenset[Trust], edges: Callable[[State], list[Edge]]
    ) -> tuple[list[State], bool]:
        """Nearest first, and whether they are all."""
        seen, states, budget = {start}, [start], _Budget(_MOST_INDIRECT_USES)
        for done, state in enumerate(states):
            if not budget.covers(state):
                return states[:done], False
            for edge in edges(state):
                if edge.trust in trusted and edge.state not in seen and not edge.state.is_holder:
                    seen.add(edge.state)
                    states.append(edge.state)
        return states, True


def _trail(end: State, came_by: dict[State, tuple[State, Edge] | None]) -> tuple[Edge, ...]:
    edges = []
    while step := came_by[end]:
        end, edge = step
        edges.append(edge)
    return tuple(reversed(edges))
