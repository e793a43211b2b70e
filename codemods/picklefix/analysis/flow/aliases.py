"""Every way in which the project can reach the object that an expression evaluates to."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import TYPE_CHECKING

from picklefix.analysis.flow.model import Point, State
from picklefix.analysis.project.references import DISTINCTIVE
from picklefix.analysis.project.symbols import (
    Class,
    Function,
    Instance,
    ProjectModule,
    is_uncertain,
)
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.control import reaching_bindings
from picklefix.analysis.syntax.nodes import (
    assigned_value,
    call_of,
    defaults_of,
    function_of,
    is_load,
    last_name,
    parent,
)
from picklefix.analysis.syntax.scopes import Scope, inner_scope, module_of

if TYPE_CHECKING:
    from picklefix.analysis.program import Program
    from picklefix.analysis.syntax.modules import Module


class Aliases:
    """Follows an expression back to where its object comes from, and from there forwards."""

    def __init__(self, program: Program, node: ast.expr) -> None:
        self._program = program
        self._starts: dict[State, None] = {}
        self.route: list[ast.expr] = []  # the expressions that hand the object on towards `node`
        self.handovers: list[ast.expr] = [node]  # those of them by which it leaves a scope
        self.makers: list[ast.expr] = []  # those of them that make it
        self.containers: list[ast.expr] = []  # what it is taken out of
        self._follow([node])

    def expressions(self) -> list[ast.expr]:
        flow = self._program.flow
        found = (node for start in self._starts for node in flow.expressions_reached(start))
        return list(dict.fromkeys(found))

    def _follow(self, nodes: Iterable[ast.expr | None], *, handed_over: bool = False) -> None:
        for node in nodes:
            if node is None or node in self.route:
                continue
            self.route.append(node)
            if handed_over:
                self.handovers.append(node)
            self._starts[State(Point.EXPRESSION, node)] = None
            self._expression(node)

    def _expression(self, node: ast.expr) -> None:
        match node:
            case ast.Name() if bindings := reaching_bindings(node):
                self._bindings(bindings)
            case ast.Name():
                self._global(module_of(node), node.id)
            case ast.Attribute():
                self._attribute(node)
            case ast.IfExp():
                self._follow([node.body, node.orelse])
            case ast.BoolOp():
                self._follow(node.values)
            case ast.NamedExpr():
                self._follow([node.value])
            case ast.Subscript(value=whole):
                self.containers.append(whole)
            case ast.Call(func=ast.Attribute(whole, "get" | "setdefault" | "values" | "items")):
                self.containers.append(whole)
            case ast.Call() if functions := self._functions(node.func):
                self._results(functions)
            case _:
                self.makers.append(node)

    def _functions(self, node: ast.expr) -> list[Scope]:
        return [v.scope for v in self._program.values(node) if isinstance(v, Function)]

    def _results(self, functions: Iterable[Scope]) -> None:
        for function in functions:
            self._follow(function.returns, handed_over=True)

    def _global(self, module: Module | None, name: str) -> None:
        for variable in self._program.imports.visible(module, name) if module else ():
            self._bindings(variable.bindings)

    def _bindings(self, bindings: Iterable[ast.AST]) -> None:
        for binding in bindings:
            if (start := State(Point.BINDING, binding)) not in self._starts:
                self._starts[start] = None
                self._binding(binding)

    def _binding(self, binding: ast.AST) -> None:
        above = parent(binding)
        loop = parent(above) if isinstance(above, ast.Tuple) else above
        if isinstance(binding, ast.arg):
            self._follow(self._program.references.passed_for(binding), handed_over=True)
            self._follow([defaults_of(function_of(binding)).get(binding)])
        elif isinstance(binding, ast.alias) and isinstance(above, ast.ImportFrom):
            self._global(self._program.imports.source_of(module_of(binding), above), binding.name)
        elif isinstance(loop, ast.For | ast.comprehension):
            self.containers.append(loop.iter)
        elif isinstance(binding, ast.FunctionDef):  # a property
            self._results([inner_scope(binding)])
        else:
            self._follow([assigned_value(binding)])

    def _attribute(self, node: ast.Attribute) -> None:
        owners = self._program.references.origins(node.value)
        for owner in owners:
            if isinstance(owner, Instance | Class):
                self._field(owner.scope, node.attr)
            elif isinstance(owner, ProjectModule):
                self._global(self._program.project.source_of(owner.place), node.attr)
        is_known = all(isinstance(owner, Instance | Class | ProjectModule) for owner in owners)
        if is_uncertain(owners) or not is_known:
            self._namesakes(node)

    def _field(self, cls: Scope, name: str) -> None:
        classes = self._program.classes
        self._starts[State(Point.FIELD, (cls, name))] = None
        writes = (use.access for use in self._program.references.accesses(cls, name))
        self._follow(assigned_value(write) for write in writes if not is_load(write))
        if owner := classes.owner_of(cls, name):
            self._bindings(owner.variables[name].bindings)
        fields = [last_name(field.target) for field in classes.fields(cls)]
        if classes.is_record(cls) and name in fields:
            calls = filter(None, map(call_of, self._program.references.class_reads(cls)))
            wanted = f"{name} {fields.index(name)}"
            self._follow((argument(call, wanted) for call in calls), handed_over=True)

    def _namesakes(self, node: ast.Attribute) -> None:
        """With an object of unknown type, any attribute of that name may be the same one."""
        project = self._program.project
        paths = project.paths_mentioning(node.attr)
        modules = project.modules(paths) if len(paths) <= DISTINCTIVE else [module_of(node)]
        for access in (a for module in modules for a in module.attributes_named(node.attr)):
            if is_load(access):
                self._starts[State(Point.EXPRESSION, access)] = None
            else:
                self._follow([assigned_value(access)])
