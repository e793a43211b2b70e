"""Every bound of the analysis, what follows from reaching it, and answers that say so.

A query that a bound can cut short returns an `Answer`. Its caller has to choose:

    callers.seen        any one of them will do, as for a report
    callers.in_full()   I rely on there being no others

`in_full` passes the cut-offs on to the nearest `gathered` around it. Each fix is planned inside
one, and is unsafe if anything arrives there.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, NoReturn, TypeVar

Result = TypeVar("Result")


@dataclass(eq=False)
class Limit:
    most: int
    excuse: str = ""  # for users; a limit without one loses nothing but precision


# Reaching one of these makes an answer incomplete. A fix that rests on that answer is unsafe, and
# a culprit that it leaves without evidence is counted in the summary.

# The states of one search that have something around the value. Longer routes are mostly spurious.
HOLDERS = Limit(2_500, "the objects that hold it go too far to follow")
# The states of the value itself that lie in containers, or that are reached again by other calls.
INDIRECT_USES = Limit(5_000, "it has too many uses to check them all")
# The containers and factories around a value, as in `[{"make": lambda: value}]`.
ACCESS_PATH = Limit(5, "it lies too deep in containers or factories to follow")
# The files that import a class or function. Beyond this, only those that pickle or copy are read,
# and subclasses are sought in the class's own file alone.
IMPORTERS = Limit(40, "too many files use a class or function on its way to check them all")
# The files with `x.name`. Beyond this, only those of the class and its users are read.
ATTRIBUTE_USERS = Limit(12, "too many files use an attribute of that name to check them all")
# The same for the function itself, also in a container or as a method's result. Files that only
# call `x.name` count for a result alone.
FUNCTION_USERS = Limit(60, "too many files pass on an attribute of that name to check them all")
# The files that define a method which is called on an object of unknown type.
NAMESAKES = Limit(6, "it is passed to a method whose name too many classes have")
# The expressions and bindings in one backward search.
DEFINITIONS = Limit(2_000, "a value that it needs has too many sources to check them all")
# The functions that one task may run.
CALLEES = Limit(300, "it calls too many functions to check them all")
# What one expression may be, and how deep such questions nest.
VALUES = Limit(40, "an expression on its way can be too many things to check them all")
RESOLVER_DEPTH = Limit(1_500, "an expression on its way is defined in too many steps to follow")

# Reaching one of these gives a vaguer answer, which is still a true one.

# The further states of a search for uses or hazards, once another limit has made it incomplete.
AFTER_A_GAP = Limit(600)
# The calls that a state remembers. A value returns from a forgotten call to every caller.
CALL_STRING = Limit(3)
# The states of a function within one turn of a loop. Beyond this it may outlive the turn.
LOOP_STATES = Limit(200)
# The states of an object that may be made only to be used. Beyond this it counts as kept.
HOLDER_STATES = Limit(200)
# The searches for a way round the branches that a value cannot take. Beyond this there is none.
DETOURS = Limit(6)
# The doubts about a route, a guess counting twice. With more, it is no evidence.
DOUBTS = Limit(3)
# The same, with one more for each further file, and each place where values meet.
DISTANCE = Limit(4)
# The passes over one file and the rounds over a project. What is left is reported as fixable.
PASSES = Limit(60)
ROUNDS = Limit(5)

_gathering: ContextVar[set[Limit] | None] = ContextVar("cut_offs", default=None)


@dataclass(slots=True)
class Answer(Generic[Result]):
    seen: Result
    cut_offs: frozenset[Limit] = frozenset()

    def in_full(self) -> Result:
        for limit in self.cut_offs:
            reached(limit)
        return self.seen

    def __bool__(self) -> NoReturn:
        raise TypeError("an Answer may be incomplete: use `.seen` or `.in_full()`")


def reached(limit: Limit) -> None:
    """Marks the answer that is being gathered as incomplete."""
    if (cut_offs := _gathering.get()) is not None:
        cut_offs.add(limit)


def gathered(compute: Callable[[], Result]) -> Answer[Result]:
    """The result, with every limit that was reached on the way to it."""
    cut_offs: set[Limit] = set()
    token = _gathering.set(cut_offs)
    try:
        result = compute()
    finally:
        _gathering.reset(token)
    return Answer(result, frozenset(cut_offs)) if cut_offs else Answer(result)


def exceeds(items: Iterable[object], limit: Limit) -> bool:
    """Reads no more of them than it must."""
    return any(True for _ in islice(items, limit.most, None))


def excuses(cut_offs: Iterable[Limit]) -> list[str]:
    return sorted(limit.excuse for limit in cut_offs)


class Answers:
    """Remembers answers together with their cut-offs, so the second to ask learns of them too."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Answer[Any]] = {}

    def get(self, key: Hashable, compute: Callable[[], Result]) -> Answer[Result]:
        answer = self._known.get(key)
        if answer is None:
            answer = self._known[key] = gathered(compute)
        return answer

    def once(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        return self.get(key, compute).in_full()
