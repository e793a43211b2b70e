"""Every way in which the project can reach the object that an expression evaluates to."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, cast

from picklefix.analysis.flow.model import Point, State
from picklefix.analysis.project.symbols import Class, Instance, ProjectModule, functions_of
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.nodes import call_of, is_load, last_name, loop_of
from picklefix.analysis.syntax.scopes import Scope, inner_scope
from picklefix.analysis.values.definitions import Ruling

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_PASSING_ON = ast.Name | ast.Attribute | ast.IfExp | ast.BoolOp | ast.NamedExpr


class Aliases:
    """Follows an expression back to where its object comes from, and from there forwards."""

    def __init__(self, program: Program, node: ast.expr) -> None:
        self._program = program
        self._starts: dict[State, None] = {}
        self.route: list[ast.expr] = []  # the expressions that hand the object on towards `node`
        self.handovers: list[ast.expr] = [node]  # those of them by which it leaves a scope
        self.makers: list[ast.expr] = []  # those of them that make it
        self.containers: list[ast.expr] = []  # what it is taken out of
        program.definitions.find(node, self._step).in_full()

    def expressions(self) -> list[ast.expr]:
        flow = self._program.flow
        found = (
            node for start in self._starts for node in flow.expressions_reached(start).in_full()
        )
        return list(dict.fromkeys(found))

    def _step(self, node: ast.AST) -> Ruling:
        """Notes the node, and gives those before it."""
        is_binding = not isinstance(node, ast.expr) or not is_load(node)
        if not is_binding:
            self.route.append(cast(ast.expr, node))
        if not is_binding or not isinstance(node, ast.Attribute):
            self._starts[State(Point.BINDING if is_binding else Point.EXPRESSION, node)] = None
        if loop := is_binding and loop_of(node):
            self.containers.append(loop.iter)
        match node:
            case ast.arg():
                self.handovers += self._program.references.passed_for(node).in_full()
            case ast.FunctionDef():  # a property
                return self._handed_over(inner_scope(node).returns)
            case ast.Attribute() if not is_binding:
                return list(self._attribute(node))
            case ast.Subscript(value=whole):
                self.containers.append(whole)
            case ast.Call(func=ast.Attribute(whole, "get" | "setdefault" | "values" | "items")):
                self.containers.append(whole)
            case ast.Call() if functions := functions_of(self._program.values(node.func)):
                return self._handed_over(result for each in functions for result in each.returns)
            case ast.expr() if not isinstance(node, _PASSING_ON):
                self.makers.append(node)
        return None

    def _handed_over(self, nodes: Iterable[ast.expr | None]) -> list[ast.expr]:
        found = [node for node in nodes if node]
        self.handovers += found
        return found

    def _attribute(self, node: ast.Attribute) -> Iterator[ast.AST]:
        program, name = self._program, node.attr
        owners = program.definitions.origins(node.value).in_full()
        for owner in owners:
            yield from program.definitions.stores(owner, name)
            if isinstance(owner, Instance | Class):
                yield from self._field(owner.scope, name)
        if not owners or not all(isinstance(o, Instance | Class | ProjectModule) for o in owners):
            for access in program.references.namesakes(node).in_full():
                if is_load(access):
                    self._starts[State(Point.EXPRESSION, access)] = None
                else:
                    yield access

    def _field(self, cls: Scope, name: str) -> Iterator[ast.AST]:
        classes, references = self._program.classes, self._program.references
        self._starts[State(Point.FIELD, (cls, name))] = None
        accesses = (use.access for use in references.accesses(cls, name).in_full())
        yield from (access for access in accesses if not is_load(access))
        fields = [last_name(field.target) for field in classes.fields(cls)]
        if classes.is_record(cls) and name in fields:
            calls = filter(None, map(call_of, references.name_reads(cls.node).in_full()))
            yield from self._handed_over(argument(c, f"{name} {fields.index(name)}") for c in calls)
