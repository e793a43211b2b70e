"""The code that runs when some statements or functions do, and the calls that lead to it."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator

from picklefix.analysis import limits
from picklefix.analysis.program import Program
from picklefix.analysis.project.callees import run_by
from picklefix.analysis.project.classes import PROPERTIES, definition_of
from picklefix.analysis.project.symbols import Class, Function, Instance, external_names
from picklefix.analysis.syntax.nodes import (
    Closure,
    ancestors,
    assigned_value,
    body_of,
    decorator_names,
    is_load,
    parent,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    enclosing_function,
    inner_scope,
    is_linked,
    variable_of,
)

Step = Callable[[Program, ast.AST], Iterable[Scope]]  # the functions that one node runs


def evaluated(root: ast.AST) -> Iterator[ast.AST]:
    """In source order, without the bodies of functions, which run only when they are called."""
    pending = [root]
    while pending:
        if is_linked(node := pending.pop()):
            yield node
            body = body_of(node) if isinstance(node, Closure) else []
            pending += reversed([part for part in ast.iter_child_nodes(node) if part not in body])


def body_nodes(function: Scope) -> list[ast.AST]:
    assert isinstance(function.node, Closure)
    return [node for part in body_of(function.node) for node in evaluated(part)]


def arguments_of(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def asks_for_main(test: ast.expr) -> bool:
    """Any spelling of the guard's question, also one that is kept in a variable."""
    for name in (n for n in ast.walk(test) if isinstance(n, ast.Name) and is_linked(n)):
        variable = variable_of(name)
        values = map(assigned_value, variable.bindings) if variable.is_global else ()
        compared = (part for v in values if isinstance(v, ast.Compare) for part in ast.walk(v))
        if any(getattr(part, "id", "") == "__name__" for part in (name, *compared)):
            return True
    return False


def is_under_guard(node: ast.AST) -> bool:
    return any(isinstance(a, ast.If) and asks_for_main(a.test) for a in ancestors(node))


def called_at(program: Program, node: ast.AST) -> list[Scope]:
    """The project's functions that the node itself runs."""
    if not isinstance(node, ast.Call | ast.Attribute | ast.Subscript | ast.Name):
        return []
    return program.once((node, "runs"), lambda: list(dict.fromkeys(_called_at(program, node))))


def _called_at(program: Program, node: ast.expr) -> Iterator[Scope]:
    if isinstance(node, ast.Call):
        callees = program.definitions.origins(node.func, depth=1).in_full()
        # A framework that is itself part of the project is still judged by its tables.
        if not (names := external_names(callees)):
            yield from (function for callee in callees for function in run_by(program, callee))
        for hooks in (hooks for name in names for hooks in program.known.drivers.get(name)):
            for given in arguments_of(node):
                yield from _methods(program, given, hooks.split())
    elif isinstance(node, ast.Subscript) and is_load(node):
        yield from _methods(program, node.value, ["__getitem__"])
    elif isinstance(node, ast.Attribute) and is_load(node):
        methods = _methods(program, node.value, [node.attr])
        yield from (method for method in methods if decorator_names(method.node) & PROPERTIES)
    above = parent(node)
    if node in getattr(above, "decorator_list", ()):
        yield from (f for value in program.values(node) for f in run_by(program, value))
    elif isinstance(above, ast.ClassDef) and node in above.bases[:1]:
        yield from _class_makers(program, inner_scope(above))
    elif getattr(above, "iter", None) is node:
        yield from _methods(program, node, ["__iter__", "__next__"])
    elif getattr(above, "context_expr", None) is node:
        yield from _methods(program, node, ["__enter__", "__exit__"])


def _class_makers(program: Program, cls: Scope) -> Iterator[Scope]:
    """What a subclass's `class` statement runs, which often enters it in a registry."""
    classes = program.classes
    yield from filter(None, [classes.method(cls, "__init_subclass__", skip=1)])
    keywords = (k for each in classes.lineage(cls).classes for k in definition_of(each).keywords)
    for keyword in (keyword for keyword in keywords if keyword.arg == "metaclass"):
        yield from (f for value in program.values(keyword.value) for f in run_by(program, value))


def _methods(program: Program, node: ast.expr, names: list[str]) -> Iterator[Scope]:
    for value in program.values(node):
        if isinstance(value, Instance):
            yield from filter(None, (program.classes.method(value.scope, name) for name in names))
        elif "__call__" in names and isinstance(value, Function | Class):
            yield from run_by(program, value)


class ReachedCode:
    """Breadth first, so that the way to each function is a shortest one."""

    def __init__(
        self,
        program: Program,
        nodes: Iterable[ast.AST] = (),
        functions: Iterable[tuple[Scope, ast.AST]] = (),
        *,
        step: Step = called_at,
        keep: Callable[[ast.AST], bool] = lambda _: True,
    ) -> None:
        """`functions`: each with the node that runs it. `keep` is asked of each calling node."""
        self.nodes = list(nodes)
        self.entered: dict[Scope, ast.AST] = {}
        for function, site in functions:
            self._enter(function, site)
        self._roots = {enclosing_function(node) for node in self.nodes} - self.entered.keys()
        self._first = set(self.entered)
        for node in self.nodes:
            callees = [callee for callee in step(program, node) if callee not in self.entered]
            for callee in callees if callees and keep(node) else ():
                self._enter(callee, node)
        self._members = set(self.nodes)

    def _enter(self, function: Scope, site: ast.AST) -> None:
        if len(self.entered) >= limits.CALLEES.most:
            limits.reached(limits.CALLEES)
        elif function not in self.entered:
            self.entered[function] = site
            self.nodes += body_nodes(function)

    def __contains__(self, node: object) -> bool:
        return node in self._members

    def calls(self) -> list[ast.Call]:
        return [node for node in self.nodes if isinstance(node, ast.Call)]

    def way_to(self, node: ast.AST) -> list[tuple[ast.AST, Scope]]:
        """The calls that lead to the node, outermost first, each with the function it enters."""
        way: list[tuple[ast.AST, Scope]] = []
        function = enclosing_function(node)
        while function and function in self.entered and function not in self._roots:
            way.insert(0, (self.entered[function], function))
            is_first = function in self._first
            function = None if is_first else enclosing_function(self.entered[function])
        return way
