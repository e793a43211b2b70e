"""What the planner knows about the function that it is to move."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace

from picklefix.analysis.flow.model import Event, Sink
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.limits import gathered
from picklefix.analysis.syntax.captures import Capture, runs_once
from picklefix.analysis.syntax.control import foreign_bindings
from picklefix.analysis.syntax.nodes import Closure, defaults_of, is_load, mangle
from picklefix.analysis.syntax.scopes import method_received_by, scope_of
from picklefix.refactor import placement, respelling
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hazards import hazard
from picklefix.refactor.hoist.free_variables import bindings_for
from picklefix.refactor.hoist.uses import uses_of

WRITE_A_CLASS = "Write it as a module-level class with `__call__` and what that code needs."


class MovedFunction:
    """`group` has the functions that move together because they call each other, or this alone."""

    def __init__(self, check: Check, node: Closure, group: Sequence[Closure]) -> None:
        self.check, self.node, self.group = check, node, group
        self.uses = uses_of(check, node)
        self.before = placement.placement(check, node)
        # Those that must be evaluated at each creation, by the compiler's name for the parameter.
        self.defaults = {
            self.name_of(parameter): default
            for parameter, default in defaults_of(node).items()
            if not placement.is_constant(check, default, self.before)
        }
        self.bound = bindings_for(check, node, group, may_delay=not self.defaults)
        self.respelling = respelling.respelling(check, node, self.before)
        self.risks = list(self.bound.risks)
        self.attributes: dict[str, ast.expr] = {}  # of `self`, where they are bound in its place
        self.is_shared = False  # by copies of its holder, which a plain `partial` is not
        self.remark = ""

    def bind_attributes(self, this: Capture, reads: Mapping[str, ast.expr]) -> None:
        self.attributes = dict(reads)
        self.bound.captures.remove(this)
        renames = [(f"{this.name}.{name}", name) for name in reads]
        self.respelling = replace(self.respelling, renames=(*self.respelling.renames, *renames))

    @property
    def arguments(self) -> dict[str, str]:
        """Each new leading parameter, with the code that gives it at the old place."""
        attributes = {name: ast.unparse(read) for name, read in self.attributes.items()}
        return attributes | {capture.name: capture.name for capture in self.bound.captures}

    @property
    def this(self) -> Capture | None:
        """The `self` that it captures."""
        return next((c for c in self.bound.captures if method_received_by(c.uses[0])), None)

    def name_of(self, parameter: ast.arg) -> str:
        return mangle(parameter.arg, scope_of(self.node).class_name)

    @property
    def values(self) -> dict[str, ast.expr]:
        """What each new object will hold."""
        captures = {capture.name: capture.uses[0] for capture in self.bound.captures}
        return {**self.attributes, **captures, **self.defaults}

    @property
    def written(self) -> list[Capture]:
        """The captures that it assigns with `nonlocal`."""
        local = (capture for capture in self.bound.captures if not capture.variable.is_global)
        return [capture for capture in local if foreign_bindings(capture.variable)]

    @property
    def needs_identity(self) -> bool:
        """Whether anything could tell if all evaluations gave the same object."""
        if self.first(Sink.ATTRIBUTE_SET):
            return True
        return not runs_once(self.node) and self.is_compared

    @property
    def is_compared(self) -> bool:
        """By itself, or as a field of a dataclass or named tuple."""
        if self.first(Sink.COMPARED, Sink.HASHED):
            return True
        if not any(map(self._is_in_a_field, self.events(Sink.STORED, Sink.ESCAPES))):
            return False
        return hazard(self.check, [start_at(self.node)], [Sink.COMPARED, Sink.HASHED]) is not None

    def _is_in_a_field(self, store: Event) -> bool:
        """A record's generated `__eq__` does not look at its other attributes."""
        program, cls = self.check.program, store.owner
        if not cls or not program.classes.is_record(cls):
            return False
        family = program.references.family(cls).in_full()
        is_declared = any(store.attribute in relative.variables for relative in family)
        return is_declared or not store.attribute or bool(program.classes.lineage(cls).external)

    @property
    def scripted(self) -> Event | None:
        """TorchScript compiles a function that it is given, or a module's own attribute."""
        stores = (event.node for event in self.events(Sink.STORED))
        if all(isinstance(store, ast.Attribute) and is_load(store) for store in stores):
            return self.first(Sink.SCRIPTED)
        route = hazard(self.check, [start_at(self.node)], [Sink.SCRIPTED])
        return route.event if route else None

    @property
    def may_be_scripted(self) -> bool:
        """For a form that is only nicer than another: a doubt just rules it out."""
        found = gathered(lambda: self.scripted)
        return bool(found.seen or found.cut_offs)

    def events(self, *sinks: Sink) -> list[Event]:
        return [event for sink in sinks for event in self.uses.get(sink, ())]

    def first(self, *sinks: Sink) -> Event | None:
        return next((self.uses[sink][0] for sink in sinks if self.uses.get(sink)), None)

    def refusal(self, event: Event, what: str, by_hand: str = WRITE_A_CLASS) -> NoFix:
        return NoFix(f"{what} at {self.check.where(event.node)}", by_hand)
