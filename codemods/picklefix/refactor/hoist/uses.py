"""What is done with a function, also by code that walks over all the attributes of its owner."""

from __future__ import annotations

from picklefix.analysis.flow.model import ENTRY, ITEM, Point, Selector, Sink, State
from picklefix.analysis.flow.search import Uses, start_at
from picklefix.analysis.project.reflection import on_instances
from picklefix.analysis.syntax.nodes import Closure
from picklefix.refactor.context import Check

_PATHS = {"vars": (ENTRY,), "__dict__": (ENTRY,), "getmembers": (ITEM, Selector("item", 1))}
_TELL_FORMS_APART = (Sink.NAME_READ, Sink.INSPECTED)


def uses_of(check: Check, node: Closure) -> Uses:
    program = check.program
    uses = dict(program.flow.uses(start_at(node)).in_full())
    owners = dict.fromkeys(event.owner for event in uses.get(Sink.STORED, ()) if event.owner)
    for walk in (found for owner in owners for found in on_instances(program, owner, *_PATHS)):
        # Only what the walk is seen to do counts: its other values may go anywhere.
        walked = program.flow.uses(State(Point.EXPRESSION, walk.node, _PATHS[walk.kind])).seen
        uses |= {s: [*uses.get(s, ()), *walked[s]] for s in _TELL_FORMS_APART if s in walked}
    return uses
