"""Whether code changes an object, or any part of it, in place."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from picklefix.analysis.project.symbols import Function, Instance, external_names, is_uncertain
from picklefix.analysis.syntax.arguments import parameters_for, slot_of
from picklefix.analysis.syntax.control import reads_reached
from picklefix.analysis.syntax.nodes import (
    Closure,
    assigned_value,
    call_of,
    defaults_of,
    is_load,
    last_name,
    parent,
    receiving_call,
    targets_of,
)
from picklefix.analysis.syntax.scopes import Scope, receiver_reads, variable_of
from picklefix.analysis.values.kinds import is_module

if TYPE_CHECKING:
    from picklefix.analysis.program import Program
    from picklefix.frameworks import Patterns

_PART_GETTERS = ("get", "values", "items")
_MAPS = re.compile(r"^(?:i?map|starmap|filter|\w*apply(?:map)?|for_?each|transform)$")
_COUNTING = ("len", "next", "random", "rand", "randn", "normal", "uniform")


def _may_change_in_place(read: ast.Name) -> bool:
    """`n += 1` may only rebind a number, but not if nothing reads the result."""
    return is_load(read) or all(later is read for later in reads_reached(read))


def works_in_place(call: ast.Call) -> bool:
    """As `frame.fillna(0, inplace=True)` and `solve(a, b, overwrite_a=True)` may."""
    names = ("inplace", "in_place", "overwrite_")
    flags = (keyword.value for keyword in call.keywords if (keyword.arg or "").startswith(names))
    return any(getattr(flag, "value", True) is not False for flag in flags)


def is_mapped(method: ast.Attribute) -> bool:
    """Whether it is handed to a call that runs it at once, as by `map(vocabulary.add, words)`."""
    call = receiving_call(method)
    return call is not None and call.args[:1] == [method] and bool(_MAPS.search(last_name(call)))


def assigns_on_lookup(program: Program, table: ast.expr) -> bool:
    """As `defaultdict(lambda: len(ids))` does, where what a key gets depends on when it came."""
    if "collections.defaultdict()" not in program.names(table):
        return False
    sources = program.definitions.sources(table).in_full()
    factories = [f for made in sources if isinstance(made, ast.Call) for f in made.args[:1]]
    if isinstance(table, ast.Name):
        parts = map(parent, variable_of(table).reads)
        stores = (part for part in parts if last_name(part) == "default_factory")
        factories += filter(None, map(assigned_value, stores))
    code = (node for factory in factories for node in ast.walk(factory))
    return any(last_name(node).strip("_") in _COUNTING for node in code)


def default_reads(default: ast.AST) -> list[ast.Name]:
    """If the expression is the default of a parameter, the reads of that."""
    function = parent(parent(default)) if isinstance(parent(default), ast.arguments) else None
    pairs = defaults_of(function).items() if isinstance(function, Closure) else ()
    return [read for each, given in pairs if given is default for read in reads_reached(each)]


class Mutation:
    """One search. It visits each expression once, so ask a new one each question."""

    def __init__(self, program: Program, *, deep: bool = True) -> None:
        """`deep`: a change to an item or attribute of the object counts too."""
        self._program = program
        self._deep = deep
        self._shared = program.known.shared
        self._seen: set[ast.AST] = set()
        # Reads of a parameter, in a function that the search has entered with the object.
        self._given: set[ast.AST] = set()

    def among(self, nodes: Iterable[ast.AST]) -> ast.AST | None:
        """The first place that changes what one of the expressions refers to."""
        return next(filter(None, map(self._through, nodes)), None)

    def made_by(self, method: Scope) -> ast.AST | None:
        """The first place where a method changes its own object."""
        return self.among(receiver_reads(method))

    def _through(self, node: ast.AST) -> ast.AST | None:
        if node in self._seen:
            return None
        self._seen.add(node)
        if self._deep and node not in self._given and self._is_listed(node, self._shared):
            return None
        above = parent(node)
        if isinstance(above, ast.Attribute | ast.Subscript) and above.value is node:
            return self._through_part(above)
        if isinstance(above, ast.AugAssign) and above.target is node:
            return above
        if isinstance(above, ast.IfExp | ast.BoolOp):
            return self._through(above)
        if call := call_of(node):
            return call if self._deep and self._changes_when_called(node) else None
        if (call := receiving_call(node)) and last_name(call) == "vars":
            return self._through(call)
        if call := receiving_call(node):
            return call if self._changes_argument(call, node) else None
        reads = (read for name in self._names_given(node) for read in reads_reached(name))
        return self.among(read for read in reads if _may_change_in_place(read))

    def _changes_when_called(self, node: ast.AST) -> bool:
        """For an object with `__call__`, and for a method that was taken from its object."""
        program = self._program
        for callee in program.definitions.origins(node).in_full():
            if isinstance(callee, Instance):
                method = program.classes.method(callee.scope, "__call__")
                if method and self.made_by(method):
                    return True
            elif isinstance(callee, Function) and callee.bound and self.made_by(callee.scope):
                return True
        return any(
            isinstance(source, ast.Attribute)
            and source.attr in program.known.mutating_methods
            and not self._is_listed(source.value, self._shared)
            and not is_module(program, source.value)
            for source in program.definitions.sources(node).in_full()
        )

    def _through_part(self, part: ast.Attribute | ast.Subscript) -> ast.AST | None:
        if not is_load(part):
            return part
        if isinstance(part, ast.Attribute) and (call := call_of(part)):
            return self._through_method(part, call)
        if isinstance(part, ast.Subscript) and assigns_on_lookup(self._program, part.value):
            return part
        if isinstance(part, ast.Attribute) and is_mapped(part):
            return part if self._changes_when_called(part) else None
        return self._through(part) if self._deep else None

    def _through_method(self, method: ast.Attribute, call: ast.Call) -> ast.AST | None:
        callees = self._program.definitions.origins(method).in_full()
        if defined := [callee.scope for callee in callees if isinstance(callee, Function)]:
            return call if any(map(self.made_by, defined)) else None
        name = method.attr
        if name in self._program.known.mutating_methods or (
            name.endswith("_") and not name.startswith("_")
        ):
            return call
        if works_in_place(call) or self._is_listed(method.value, self._program.known.stateful):
            return call
        if name in self._program.known.drawing_methods and is_uncertain(callees):
            return call
        return self._through(call) if self._deep and name in _PART_GETTERS else None

    def _changes_argument(self, call: ast.Call, node: ast.AST) -> bool:
        slot = slot_of(node, call)
        if slot.keyword in ("out", "file"):
            return True
        if slot.position == 0 and last_name(call) in self._program.known.mutating_functions:
            return True
        for callee in self._program.values(call.func):
            if isinstance(callee, Function) and isinstance(callee.scope.node, Closure):
                parameters = parameters_for(callee.scope.node, slot.shifted(callee.bound))
                reads = [read for parameter in parameters for read in variable_of(parameter).reads]
                self._given.update(reads)
                if self.among(read for read in reads if _may_change_in_place(read)):
                    return True
        return False

    def _names_given(self, node: ast.AST) -> list[ast.Name]:
        """The variables that get the object or, in a deep search, its items."""
        above = parent(node)
        targets = targets_of(above) if getattr(above, "value", None) is node else []
        if self._deep and isinstance(above, ast.For) and above.iter is node:
            targets = getattr(above.target, "elts", [above.target])
        return [target for target in targets if isinstance(target, ast.Name)]

    def _is_listed(self, node: ast.AST, table: Patterns[bool]) -> bool:
        if not isinstance(node, ast.expr):
            return False
        makers = external_names(self._program.definitions.origins(node, depth=1).in_full())
        return any(table.get(name.removesuffix("()")) for name in makers)
