"""Finds who reads an attribute and who calls a function."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from picklefix.analysis.project.classes import definition_of
from picklefix.analysis.project.receivers import AttributeUse, Receivers
from picklefix.analysis.project.symbols import Function, Instance, Parameter, Value, Values
from picklefix.analysis.syntax.arguments import argument, argument_for
from picklefix.analysis.syntax.control import reaching_bindings, reads_reached
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    accessed_object,
    assigned_value,
    call_of,
    defaults_of,
    function_of,
    is_load,
    parent,
    positional_parameters,
    receiving_call,
    targets_of,
)
from picklefix.analysis.syntax.recursion import find_recursion
from picklefix.analysis.syntax.scopes import Scope, inner_scope, scope_of, variable_of

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

# A name in more files than this says nothing about an object of unknown type.
DISTINCTIVE = 12
# A parameter of a function that more files than this mention is not traced back to callers.
WIDELY_USED = 40
_MOST_SOURCES = 40
_PICKLING_WORDS = ("pickle", "joblib", "multiprocessing", "futures", "DataLoader", "deepcopy")


class Caller(NamedTuple):
    call: ast.Call
    shift: int  # 1 when the call leaves `self` implicit


class References:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._project = program.project
        self._accesses: dict[tuple[Scope, str], list[AttributeUse]] = {}
        self._receivers: dict[tuple[Module, str], Receivers] = {}
        self._callers: dict[Scope, list[Caller]] = {}
        self._reads: dict[ast.AST, list[ast.expr]] = {}
        self._origins: dict[tuple[ast.arg, int], Values] = {}
        self._recursive: dict[Scope, bool] = {}
        self._methods: dict[str, list[Scope]] = {}

    def reads(self, binding: ast.AST) -> list[ast.expr]:
        """The expressions, in any file, that may read what a binding gives its variable."""
        if binding not in self._reads:
            variable = variable_of(binding)
            elsewhere = self._program.imports.references(variable) if variable.is_global else []
            self._reads[binding] = [*reads_reached(binding), *elsewhere]
        return self._reads[binding]

    def class_reads(self, cls: Scope) -> list[ast.expr]:
        """For a class that is used all over a project: only in files that pickle or copy."""
        variable = variable_of(cls.node)
        if variable.is_global and self.spread(cls.name) > WIDELY_USED:
            elsewhere = self._program.imports.references(variable, self._pickling_paths)
            return [*reads_reached(cls.node), *elsewhere]
        if cls.parent and cls.parent.kind == "class":
            return self.reads(cls.node) + [u.access for u in self.accesses(cls.parent, cls.name)]
        return self.reads(cls.node)

    @cached_property
    def _pickling_paths(self) -> frozenset[str]:
        mentioning = self._project.paths_mentioning
        paths = {path for word in _PICKLING_WORDS for path in mentioning(word)}
        saving = (p for p in mentioning("save") if b"torch.save(" in self._project.contents[p])
        return frozenset(paths.union(saving))

    def subclasses(self, cls: Scope) -> list[Scope]:
        users = (
            parent(r) if isinstance(parent(r), ast.Subscript) else r for r in self.class_reads(cls)
        )
        return [
            inner_scope(above)
            for user in users
            if isinstance(above := parent(user), ast.ClassDef) and user in above.bases
        ]

    def spread(self, name: str) -> int:
        return len(self._project.paths_mentioning(name))

    def _modules_near(self, cls: Scope, name: str) -> list[Module]:
        """Where `.name` may be used on an instance of the class."""
        paths = self._project.paths_mentioning(name)
        if len(paths) > DISTINCTIVE:
            family = {str(c.module.path) for c in self._program.classes.lineage(cls).classes}
            if self.spread(cls.name) <= WIDELY_USED or len(paths) <= WIDELY_USED:
                family.update(self._project.paths_mentioning(cls.name))
            paths = [path for path in paths if path in family]
        return self._project.modules(paths)

    def accesses(self, cls: Scope, name: str) -> list[AttributeUse]:
        """Reads and writes of `.name` that may be on the class or on one of its instances."""
        if (cls, name) not in self._accesses:
            near = (self._receivers_in(module, name) for module in self._modules_near(cls, name))
            self._accesses[cls, name] = [use for each in near for use in each.uses_on(cls)]
        return self._accesses[cls, name]

    def _receivers_in(self, module: Module, name: str) -> Receivers:
        if (module, name) not in self._receivers:
            self._receivers[module, name] = Receivers(self._program, module, name)
        return self._receivers[module, name]

    def confirms(self, use: AttributeUse, cls: Scope) -> bool:
        """Whether the receiver is of the class's family; for a parameter, going by callers."""
        values = () if use.exact else self.origins(accessed_object(use.access))
        related = self._program.classes.related
        return use.exact or any(isinstance(v, Instance) and related(v.scope, cls) for v in values)

    def methods_named(self, name: str) -> list[Scope]:
        """The project's methods with a distinctive name; none for a common one."""
        if name not in self._methods:
            paths = self._project.paths_defining(name) if self.spread(name) <= WIDELY_USED else []
            self._methods[name] = [
                scope
                for module in self._project.modules(paths if len(paths) <= 3 else [])
                for unit in module.units_mentioning(name)
                for node in unit.functions()
                if node.name == name and (scope := inner_scope(node)).owner_class
            ]
        return self._methods[name]

    def is_recursive(self, function: Scope) -> bool:
        """Whether a function or method can reach itself through others of its file or class."""
        if function not in self._recursive:
            self._recursive |= find_recursion(function, self._recursive)
        return self._recursive[function]

    def is_called(self, function: Scope) -> bool:
        """For a method, a call on an object of any type counts."""
        if function.owner_class:
            return self._project.any_mention_matches(function.name, rb"\.%s\(")
        return bool(self.callers(function))

    def callers(self, function: Scope) -> list[Caller]:
        if function not in self._callers:
            self._callers[function] = list(dict.fromkeys(self._find_callers(function)))
        return self._callers[function]

    def _find_callers(self, function: Scope) -> Iterator[Caller]:
        cls, node = function.owner_class, function.node
        if cls and function.name == "__init__":
            yield from self._constructions(cls, set())
        elif cls:
            unique = self.methods_named(function.name) == [function]
            for use in self.accesses(cls, function.name):
                if is_load(use.access) and (call := call_of(use.access)):
                    callees = self._program.values(use.access)
                    shifts = [int(v.bound) for v in callees if isinstance(v, Function)]
                    if use.exact or unique:
                        yield Caller(call, shifts[0] if shifts else int(bool(function.receiver)))
        else:
            names = [t for t in targets_of(parent(node)) if isinstance(t, ast.Name)]
            bindings: list[ast.AST] = [node] if isinstance(node, Def) else [*names]
            reads = (read for binding in bindings for read in self.reads(binding))
            yield from (Caller(call, 0) for read in reads if (call := call_of(read)))

    def _constructions(self, cls: Scope, seen: set[Scope]) -> Iterator[Caller]:
        seen.add(cls)
        for read in self.class_reads(cls):
            above = parent(read)
            if call := call_of(read):
                yield Caller(call, 1)
            elif getattr(above, "attr", None) == "__init__" and (call := call_of(above)):
                yield Caller(call, 0)
        for subclass in self.subclasses(cls):
            if "__init__" in subclass.variables:
                yield from (Caller(call, 1) for call in super_init_calls(definition_of(subclass)))
            elif subclass not in seen:
                yield from self._constructions(subclass, seen)

    def passed_for(self, parameter: ast.arg) -> list[ast.expr]:
        """The arguments that the project's calls give a parameter."""
        scope = scope_of(parameter)
        owner = scope.owner_class if scope.name == "__init__" else None
        if self.spread((owner or scope).name) > WIDELY_USED:
            return []
        function: Closure = function_of(parameter)
        given = (argument_for(c.call, parameter, function, c.shift) for c in self.callers(scope))
        return [*filter(None, given), *self._given_at_start(parameter, function)]

    def _given_at_start(self, parameter: ast.arg, function: Closure) -> Iterator[ast.expr]:
        """By `Process(target=function, args=(...))`, and likewise by a thread."""
        if not isinstance(function, Def) or inner_scope(function).owner_class:
            return
        for read in self.reads(function):
            call = receiving_call(read)
            if call and argument(call, "target") is read:
                values = getattr(argument(call, "args"), "elts", [])
                pairs = zip(positional_parameters(function), values, strict=False)
                yield from (value for each, value in pairs if each is parameter)

    def sources(self, node: ast.AST) -> list[ast.AST]:
        """The expression, and those that give it its value: assigned, passed, or as a default."""
        found = [node]
        for each in found:
            if len(found) > _MOST_SOURCES:
                break
            found += [source for source in self._direct_sources(each) if source not in found]
        return found

    def _direct_sources(self, node: ast.AST) -> Iterator[ast.expr]:
        if isinstance(node, ast.IfExp):
            yield from (node.body, node.orelse)
        elif isinstance(node, ast.BoolOp):
            yield from node.values
        for binding in reaching_bindings(node) if isinstance(node, ast.Name) else ():
            if isinstance(binding, ast.arg):
                yield from filter(None, [defaults_of(function_of(binding)).get(binding)])
                yield from self.passed_for(binding)
            elif value := assigned_value(binding):
                yield value

    def _decorated_by(self, decorator: Scope) -> Iterator[Value]:
        """The definitions under `@decorator`, or under `@factory(...)` if it is local to one."""
        outermost = [*decorator.chain()][-1]
        if not isinstance(outermost.node, Def) or self.spread(outermost.name) > WIDELY_USED:
            return
        for read in self.reads(outermost.node):
            applied = call_of(read) or read
            is_applied = applied in getattr(parent(applied), "decorator_list", ())
            if is_applied and Function(decorator) in self._program.values(applied):
                yield from self._program.resolver.of_binding(parent(applied))

    def origins(self, node: ast.AST, depth: int = 3) -> Values:
        """Like `values`, and for a parameter also what callers pass."""
        found: list[Value] = []
        for value in self._program.values(node):
            found.append(value)
            if isinstance(value, Parameter) and depth:
                key = value.node, depth
                if key not in self._origins:
                    passed = self.passed_for(value.node)
                    given = (v for p in passed for v in self.origins(p, depth - 1))
                    self._origins[key] = (*given, *self._decorated_by(scope_of(value.node)))
                found += self._origins[key]
        return tuple(dict.fromkeys(found))


def super_init_calls(node: ast.AST) -> Iterator[ast.Call]:
    for call in ast.walk(node):
        match call:
            case ast.Call(func=ast.Attribute(ast.Call(ast.Name("super")), "__init__")):
                yield call
