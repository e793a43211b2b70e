"""The one step backwards from a value to what gives it, and the searches made of that step.

    def build(rate=0.1):        the read of `scale` -> its binding -> `rate or 1` -> the read of
        scale = rate or 1       `rate`, and `1`; that read -> the parameter -> `0.1`, and what
        return scale            each caller passes

A search takes a `Judge`, which says what is special about its question and leaves the rest to the
step.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from picklefix.analysis import limits
from picklefix.analysis.limits import Answer, Answers, gathered, reached
from picklefix.analysis.project.receivers import AttributeUse
from picklefix.analysis.project.symbols import (
    Class,
    Instance,
    Parameter,
    ProjectModule,
    Value,
    Values,
)
from picklefix.analysis.syntax.control import reaching_bindings
from picklefix.analysis.syntax.nodes import (
    accessed_object,
    assigned_value,
    defaults_of,
    function_of,
    is_load,
    parent,
)
from picklefix.analysis.syntax.scopes import Scope, member_bindings, module_of, scope_of

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

# Of an expression or binding: yes, no, the nodes on which that depends, or None to step back.
Ruling = bool | Iterable[ast.AST] | None
Judge = Callable[[ast.AST], Ruling]


class Definitions:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._answers = Answers()

    def of(self, node: ast.AST) -> Answer[list[ast.AST]]:
        """The expressions and bindings one step back. None for a node that makes its value."""
        return self._answers.get(node, lambda: list(self._step(node)))

    def _step(self, node: ast.AST) -> Iterator[ast.AST]:
        program = self._program
        match node:
            case ast.arg():
                yield from filter(None, [defaults_of(function_of(node)).get(node)])
                yield from program.references.passed_for(node).in_full()
            case ast.alias() if isinstance(statement := parent(node), ast.ImportFrom):
                source = program.imports.source_of(module_of(node), statement)
                yield from program.imports.bindings(source, node.name)
            case ast.Name() | ast.Attribute() if not is_load(node):
                yield from filter(None, [assigned_value(node)])
            case ast.Name():
                own = reaching_bindings(node)
                yield from own or program.imports.bindings(module_of(node), node.id)
            case ast.Attribute():
                for owner in program.values(node.value):
                    yield from self.stores(owner, node.attr)
            case ast.IfExp():
                yield from (node.body, node.orelse)
            case ast.BoolOp():
                yield from node.values
            case ast.NamedExpr():
                yield node.value

    def stores(self, owner: Value, name: str) -> list[ast.AST]:
        """The bindings by which a module, or a class with its bases, defines an attribute."""
        program = self._program
        if isinstance(owner, ProjectModule):
            return program.imports.bindings(program.project.source_of(owner.place), name)
        if not isinstance(owner, Instance | Class):
            return []
        definer = program.classes.owner_of(owner.scope, name)
        own = program.classes.stores(owner.scope, name) if isinstance(owner, Instance) else []
        return [*own, *(member_bindings(definer, name) if definer else ())]

    def sources(self, node: ast.AST) -> Answer[list[ast.expr]]:
        """The expression, and all that may give it its value."""

        def compute() -> list[ast.expr]:
            found = (each for each, _ in self._search([node], lambda _: None))
            return [each for each in found if isinstance(each, ast.expr) and is_load(each)]

        return self._answers.get((node, "sources"), compute)

    def find(self, node: ast.AST, judge: Judge) -> Answer[ast.AST | None]:
        """The nearest node of which the judge says yes."""
        rulings = self._search([node], judge)
        found = gathered(lambda: next((each for each, ruling in rulings if ruling is True), None))
        return Answer(found.seen) if found.seen else found

    def proves(self, nodes: Iterable[ast.AST], judge: Judge) -> bool:
        """Whether every way back ends in a yes. A search that is cut off proves nothing."""
        rulings = self._search(nodes, judge)
        proof = gathered(lambda: all(ruling is not False for _, ruling in rulings))
        return proof.seen and not proof.cut_offs

    def _search(
        self, starts: Iterable[ast.AST], judge: Judge
    ) -> Iterator[tuple[ast.AST, bool | None]]:
        """Each node once, with its ruling; None where that depends on others."""
        nodes = list(starts)
        seen, steps = set(nodes), 0
        for node in nodes:
            ruling = judge(node)
            if ruling is None:
                if (steps := steps + 1) > limits.DEFINITIONS.most:
                    return reached(limits.DEFINITIONS)
                ruling = self.of(node).in_full() or False
            yield node, ruling if isinstance(ruling, bool) else None
            for other in () if isinstance(ruling, bool) else ruling:
                if other not in seen:
                    seen.add(other)
                    nodes.append(other)

    def origins(self, node: ast.AST, depth: int = 3) -> Answer[Values]:
        """What the resolver gives, and for a parameter what the callers pass, so many calls back.

        The `Parameter` stays among them, for the callers that are not seen.
        """

        def compute() -> Iterator[Value]:
            for value in values:
                yield value
                if isinstance(value, Parameter):
                    yield from self._passed(value.node, depth - 1)

        values = self._program.values(node)
        if not depth or not any(isinstance(value, Parameter) for value in values):
            return Answer(values)
        return gathered(lambda: tuple(dict.fromkeys(compute())))

    def _passed(self, parameter: ast.arg, depth: int) -> list[Value]:
        def compute() -> Iterator[Value]:
            for given in self.of(parameter).in_full():
                yield from self.origins(given, depth).in_full()
            for definition in self._program.references.decorated_by(scope_of(parameter)).in_full():
                yield from self._program.resolver.of_binding(definition)

        return self._answers.once((parameter, depth), lambda: list(dict.fromkeys(compute())))

    def confirms(self, use: AttributeUse, cls: Scope) -> Answer[bool]:
        """Whether the receiver is of the class's family; for a parameter, going by callers."""
        found = Answer(()) if use.exact else self.origins(accessed_object(use.access))
        related = self._program.classes.related
        if use.exact or any(isinstance(v, Instance) and related(v.scope, cls) for v in found.seen):
            return Answer(True)
        return Answer(False, found.cut_offs)
