"""Works out, backwards, what an expression may evaluate to."""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from picklefix.analysis import limits
from picklefix.analysis.project.annotations import annotated_values
from picklefix.analysis.project.imports import star_statements
from picklefix.analysis.project.symbols import (
    UNKNOWN,
    Class,
    External,
    Function,
    Instance,
    Literal,
    Parameter,
    Partial,
    ProjectModule,
    Super,
    Unknown,
    Value,
    Values,
    external_names,
)
from picklefix.analysis.syntax.arguments import argument, argument_for, has_unpacking
from picklefix.analysis.syntax.conditions import is_ruled_out, presence_test
from picklefix.analysis.syntax.control import reaching_bindings
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    ancestors,
    assigned_value,
    decorator_names,
    defaults_of,
    function_of,
    getattr_name,
    parent,
    positional_parameters,
    targets_of,
    walk_body,
)
from picklefix.analysis.syntax.scopes import (
    Variable,
    enclosing_method,
    inner_scope,
    module_of,
    scope_of,
    variable_of,
)
from picklefix.frameworks.schema import Given, Variant

if TYPE_CHECKING:
    from picklefix.analysis.program import Program


_NO_CYCLE = sys.maxsize
_TOO_MANY: Values = (Unknown(limits.VALUES),)
_LONGEST_NAME = 10  # in dots and calls: no table has a longer one


class Resolver:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._known = program.known
        self._done: dict[Hashable, Values] = {}
        self._externals: dict[str, Value] = {}
        self._active: dict[Hashable, int] = {}
        self._provisional: dict[Hashable, tuple[Values, int]] = {}
        self._cycle_start = _NO_CYCLE  # the depth of the outermost question that came up again
        self.was_too_deep = False  # if so, class hierarchies and the like may have gaps

    def _memo(self, key: Hashable, compute: Callable[[], Iterable[Value]]) -> Values:
        """Memoises, and only provisionally within a cycle.

        With `a = b or 1` and `b = a` in a loop, asking for `a` leads to `b` and back to `a`, which
        for now gives nothing. So that answer for `b` is too small, and is dropped once `a` is done.
        """
        if key in self._done:
            return self._done[key]
        depth = len(self._active)
        if depth >= limits.RESOLVER_DEPTH.most:
            self._cycle_start, self.was_too_deep = 0, True
            return UNKNOWN
        if key in self._active or key in self._provisional:
            found, start = self._provisional.get(key, ((), self._active.get(key, 0)))
            self._cycle_start = min(self._cycle_start, start)
            return found
        self._active[key] = depth
        outer, self._cycle_start = self._cycle_start, _NO_CYCLE
        try:
            found = tuple(compute())
        finally:
            del self._active[key]
        if len(found) > 1:
            found = tuple(dict.fromkeys(found))
        if len(found) > limits.VALUES.most:
            kept, dropped = found[: limits.VALUES.most], found[limits.VALUES.most :]
            found = kept + _in_place_of(getattr(value, "node", None) for value in dropped)
        if self._cycle_start >= depth:
            self._done[key], self._cycle_start = found, outer
        else:
            self._provisional[key] = found, self._cycle_start
            self._cycle_start = min(outer, self._cycle_start)
        if not depth:
            self._provisional.clear()
        return found

    def values(self, node: ast.AST) -> Values:
        return self._done.get(node) or self._memo(node, partial(self._evaluate, node))

    def values_in_full(self, node: ast.AST) -> Values:
        """Passes a cut-off on, as `Answer.in_full` does."""
        found = self.values(node)
        for value in found:
            if type(value) is Unknown and value.cut_off:
                limits.reached(value.cut_off)
        return found

    def _union(self, nodes: Iterable[ast.AST]) -> Iterator[Value]:
        return (value for node in nodes for value in self.values(node))

    def _evaluate(self, node: ast.AST) -> Iterable[Value]:
        match node:
            case ast.Name():
                variable = variable_of(node)
                if not variable.bindings:
                    return self.of_variable(variable)
                return [v for binding in reaching_bindings(node) for v in self.of_binding(binding)]
            case ast.Attribute():
                return [v for base in self.values(node.value) for v in self.member(base, node.attr)]
            case ast.Call():
                return self._call(node)
            case ast.Lambda():
                return [Function(inner_scope(node))]
            case ast.IfExp():
                return self._union([node.body, node.orelse])
            case ast.BoolOp():
                return self._union(node.values)
            case ast.NamedExpr() | ast.Await():
                return self.values(node.value)
            case ast.Subscript(slice=ast.Slice()):
                return self.values(node.value)
            case ast.Subscript():
                return self.items(node.value, node.slice)
            case ast.Yield() | ast.YieldFrom() | ast.Starred():
                return UNKNOWN
        return [Literal(node)]

    def of_variable(self, variable: Variable) -> Values:
        return self._memo(variable, lambda: self._variable(variable))

    def _variable(self, variable: Variable) -> Iterator[Value]:
        for binding in variable.bindings:
            yield from self.of_binding(binding)
        if variable.is_global and not variable.bindings:
            starred = self._starred(variable.scope.module, variable.name)
            builtin = hasattr(builtins, variable.name)
            yield from (
                [self.external(f"builtins.{variable.name}")] if builtin else starred or UNKNOWN
            )
            yield from (value for value in starred if builtin and not isinstance(value, External))

    def _starred(self, module: Module, name: str) -> Values:
        def compute() -> Iterator[Value]:
            for source in self._program.imports.star_sources(module, name):
                variable = source.scope.declare(name)
                yield from (
                    self.of_variable(variable) if variable.bindings else self._starred(source, name)
                )
            for statement in star_statements(module):
                if self._is_external(module, statement.module or "", statement):
                    yield self.external(f"{statement.module}.{name}")

        return self._memo((module, name), compute)

    def of_binding(self, binding: ast.AST) -> Values:
        return self._memo((binding, "bound"), lambda: self._binding(binding))

    def _binding(self, binding: ast.AST) -> Iterable[Value]:
        if isinstance(binding, Def):
            return [Function(inner_scope(binding))]
        if isinstance(binding, ast.ClassDef):
            return [Class(inner_scope(binding))]
        if isinstance(binding, ast.alias):
            return self._import(binding)
        if isinstance(binding, ast.arg):
            return self._parameter(binding)
        above = parent(binding)
        if value := assigned_value(binding):
            declared = getattr(above, "annotation", None)
            return [*annotated_values(self, declared, scope_of(above)), *self.values(value)]
        if isinstance(above, ast.withitem):
            return self.values(above.context_expr)
        if isinstance(above, ast.For | ast.comprehension):
            return self.items(above.iter, None)
        if isinstance(above, ast.AugAssign):
            return [Literal(above)]
        if isinstance(above, ast.Tuple) and (whole := assigned_value(above)):
            parts = (self._unpacked(each, binding, above.elts) for each in self.values(whole))
            return [value for part in parts for value in part] or UNKNOWN
        return () if isinstance(above, ast.Delete) else UNKNOWN

    def _unpacked(self, whole: Value, target: ast.AST, targets: list[ast.expr]) -> Values:
        """One of several results, as in `model, optimizer = build()`."""
        match whole:
            case External():
                return self._aliased(whole, "next") or UNKNOWN
            case Literal(ast.Tuple(items)) if len(items) == len(targets):
                if not any(isinstance(each, ast.Starred) for each in (*items, *targets)):
                    return self.values(items[[each is target for each in targets].index(True)])
        return UNKNOWN

    def _aliased(self, whole: External, special: str) -> Values:
        """A table can name the items, as an alias of its `__next__()` or `__getitem__()`."""
        name = f"{whole.name}.__{special}__()"
        return (self.external(name),) if self._known.canonical(name) != name else ()

    def _parameter(self, parameter: ast.arg) -> Iterator[Value]:
        scope, function = scope_of(parameter), function_of(parameter)
        if scope.receiver is parameter and scope.owner_class:
            yield Class(scope.owner_class) if scope.is_class_method else Instance(scope.owner_class)
            return
        if parameter not in (function.args.vararg, function.args.kwarg):
            yield from annotated_values(self, parameter.annotation, scope_of(function))
        if default := defaults_of(function).get(parameter):
            yield from self.values(default)
        yield Parameter(parameter)

    def _is_external(self, module: Module, name: str, statement: ast.AST) -> bool:
        """A framework keeps its table when it is itself part of the project."""
        if getattr(statement, "level", 0):
            return False
        in_tables = name.partition(".")[0] in self._known.packages
        return in_tables or not self._program.project.imported_place(module, name)

    def _import(self, alias: ast.alias) -> Iterable[Value]:
        module, statement, project = module_of(alias), parent(alias), self._program.project
        found: list[Value] = []
        if isinstance(statement, ast.ImportFrom):
            source, name = statement.module or "", f"{statement.module}.{alias.name}"
            if place := project.from_place(module, statement):
                found += self.member(ProjectModule(place), alias.name)
        else:
            source = name = alias.name if alias.asname else alias.name.partition(".")[0]
            if place := project.imported_place(module, name):
                found.append(ProjectModule(place))
        if self._is_external(module, source, statement):
            found = [value for value in found if value not in UNKNOWN] + [self.external(name)]
        return found or UNKNOWN

    def external(self, name: str) -> Value:
        if name not in self._externals:
            is_long = name.count(".") + name.count("(") > _LONGEST_NAME
            self._externals[name] = UNKNOWN[0] if is_long else External(self._known.canonical(name))
        return self._externals[name]

    def member(self, base: Value, name: str) -> Values:
        if isinstance(base, External):
            return (self.external(f"{base.name}.{name}"),)
        if isinstance(base, ProjectModule):
            return self._memo((base, name), lambda: self._module_member(base.place, name))
        if isinstance(base, Instance | Class | Super):
            return self._memo((base, name), lambda: self._program.classes.member(base, name))
        return _derived(base)

    def _module_member(self, place: str, name: str) -> Iterable[Value]:
        project = self._program.project
        found: Values = ()
        if module := project.source_of(place):
            variable = module.scope.declare(name)
            found = self.of_variable(variable) if variable.bindings else self._starred(module, name)
        child = project.child(place, name)
        if not child or (module and self._hides_submodule(module, name, child)):
            return found or UNKNOWN
        return (*found, ProjectModule(child))

    def _hides_submodule(self, package: Module, name: str, submodule: str) -> bool:
        """`from .trunk import trunk` imports the submodule first, and then takes its name."""
        statements = map(parent, package.scope.declare(name).bindings)
        return any(
            isinstance(statement, ast.ImportFrom)
            and parent(statement) is package.tree
            and self._program.project.from_place(package, statement) == submodule
            for statement in statements
        )

    def items(self, container: ast.expr, key: ast.expr | None) -> Values:
        """What subscripting gives; or, with no key, iterating."""
        return self._memo((container, key), lambda: self._items(container, key))

    def _items(self, container: ast.expr, key: ast.expr | None) -> Iterator[Value]:
        for value in self.values(container):
            node = value.node if isinstance(value, Literal) else None
            parts: list[Any] = []
            if isinstance(node, ast.Dict) and key and not node.keys:
                parts = _registered(node)
                yield from UNKNOWN
            elif isinstance(node, ast.Dict) and key:
                wanted = getattr(key, "value", None) if isinstance(key, ast.Constant) else ...
                pairs = zip(node.keys, node.values, strict=True)
                parts = [v for k, v in pairs if k and wanted in (..., getattr(k, "value", None))]
            elif isinstance(node, ast.List | ast.Tuple | ast.Set):
                parts = node.elts
            elif isinstance(node, ast.ListComp | ast.GeneratorExp):
                parts = [node.elt]
            if isinstance(value, Class | External) and isinstance(
                parent(parent(container)), ast.ClassDef
            ):
                yield value  # a generic base class
            elif isinstance(value, External) and key and (part := self._aliased(value, "getitem")):
                yield from part
            elif len(parts) > limits.VALUES.most:
                yield from _in_place_of(parts)
            else:
                yield from self._union(parts) if parts else _derived(value)

    def _call(self, call: ast.Call) -> Iterator[Value]:
        function = call.func
        if name := getattr_name(call):
            yield from (v for base in self.values(call.args[0]) for v in self.member(base, name))
            return
        if isinstance(function, ast.Attribute):
            receivers = self.values(function.value)
            if function.attr in self._known.fluent_methods:
                yield from (v for v in receivers if isinstance(v, Instance) or _is_result(v))
            if (
                function.attr == "get"
                and call.args
                and any(isinstance(v, Literal) for v in receivers)
            ):
                yield from self.items(function.value, call.args[0])
        for callee in self.values(function):
            yield from self._result(callee, call)

    def _result(self, callee: Value, call: ast.Call) -> Iterable[Value]:
        match callee:
            case Class(cls) if call.args and self._program.classes.is_a_partial(cls):
                return [Instance(cls), Partial(call)]
            case Class():
                return [Instance(callee.scope)]
            case Function():
                return self._returned(callee, call)
            case Partial(call=made):
                targets = [v for v in self.values(made.args[0]) if isinstance(v, Class | External)]
                return [r for target in targets for r in self._result(target, call)] or UNKNOWN
            case External(name="functools.partial") if call.args:
                return [Partial(call)]
            case External(name="builtins.super") if method := enclosing_method(call):
                named = self.values(call.args[0]) if call.args else ()
                spelled = [Super(value.scope) for value in named if isinstance(value, Class)]
                return spelled or [Super(scope) for scope in [method.owner_class] if scope]
            case External(name="builtins.type") if len(call.args) == 1:
                found = self.values(call.args[0])
                return [Class(v.scope) for v in found if isinstance(v, Instance)] or UNKNOWN
            case External(name=name) if name in self._known.pass_through and call.args:
                return self.values(call.args[0])
            case External(name=name):
                variants = self._known.variants.get(name, ())
                chosen = next((v.result for v in variants if self._is_variant(v, call)), name)
                return [self.external(f"{chosen}()")]
        return _derived(callee)

    def _returned(self, callee: Function, call: ast.Call) -> Iterator[Value]:
        scope, function = callee.scope, callee.scope.node
        assert isinstance(function, Closure)
        if "contextmanager" in decorator_names(function):
            yields = [n.value for n in walk_body(function) if isinstance(n, ast.Yield) and n.value]
            yield from self._union(yields)
        elif scope.is_generator:
            yield Literal(function)
        else:
            yield from annotated_values(
                self, getattr(function, "returns", None), scope_of(function)
            )
            returns = self._possible_returns(callee, call)
            for value in self._union(returns) if returns else UNKNOWN:
                if isinstance(value, Parameter) and scope_of(value.node) is scope:
                    given = argument_for(call, value.node, function, callee.bound)
                    yield from self.values(given) if given else UNKNOWN
                else:
                    yield value

    def _possible_returns(self, callee: Function, call: ast.Call) -> list[ast.expr]:
        """A decorator that is given a function does not return from under `if fn is None:`."""
        function, returns = callee.scope.node, callee.scope.returns
        if len(returns) < 2 or not isinstance(function, Def) or has_unpacking(call):
            return returns
        first = positional_parameters(function)[callee.bound :][:1]
        if not first or first[0] not in defaults_of(function):
            return returns

        def decide(test: ast.expr) -> bool | None:
            parameter, result = presence_test(test)
            given = parameter is first[0] and argument_for(call, first[0], function, callee.bound)
            values = self.values(given) if given else ()
            return result if values and all(isinstance(v, Function) for v in values) else None

        return [value for value in returns if not is_ruled_out(value, decide)]

    def _is_variant(self, variant: Variant, call: ast.Call) -> bool:
        if not variant.under:
            return self.holds(variant.when, call)
        blocks = (above for above in ancestors(call) if isinstance(above, ast.With))
        return any(
            self.holds(variant.when, context)
            for block in blocks
            for item in block.items
            if isinstance(context := item.context_expr, ast.Call)
            if {*external_names(self.values(context.func))} & {*variant.under.split()}
        )

    def _maker(self, node: ast.AST | None) -> ast.Call | None:
        """The one call that a value comes from, through variables and attributes."""
        seen = set()
        while node and node not in seen and not isinstance(node, ast.Call):
            seen.add(node)
            if isinstance(item := parent(node), ast.withitem) and node is item.optional_vars:
                node = item.context_expr
            else:
                sources = self._program.definitions.of(node).seen
                node = sources[0] if len(sources) == 1 else None
        return node if isinstance(node, ast.Call) else None

    def holds(self, given: Given, call: ast.Call, shift: int = 0) -> bool:
        """Whether an argument certainly has one of the given values."""
        *outer, last = given.argument.split("/")
        for step in outer:
            receiver = call.func.value if isinstance(call.func, ast.Attribute) else call.func
            made = self._maker(receiver if step == "self" else argument(call, step, shift))
            if not made:
                return None in given.values
            call, shift = made, 0
        passed = argument(call, last, shift)
        if passed is None:
            return None in given.values and (bool(outer) or not has_unpacking(call))
        found = self.values(passed)
        return bool(found) and all(_spelling(value) in given.values for value in found)


def _in_place_of(dropped: Iterable[ast.AST | None]) -> Values:
    """Constants lead nowhere, so nothing is cut off with them."""
    return UNKNOWN if all(isinstance(node, ast.Constant) for node in dropped) else _TOO_MANY


def _derived(whole: Value) -> Values:
    """A part or result of something opaque is unknown, and for the same reason."""
    return (whole,) if isinstance(whole, Unknown) else UNKNOWN


def _registered(registry: ast.Dict) -> list[ast.expr]:
    """What the code of its own file assigns to the items of `registry = {}`."""
    names = [target for target in targets_of(parent(registry)) if isinstance(target, ast.Name)]
    items = (parent(read) for name in names for read in variable_of(name).reads)
    return [v for item in items if isinstance(item, ast.Subscript) and (v := assigned_value(item))]


def _spelling(value: Value) -> object:
    if isinstance(value, Literal) and isinstance(value.node, ast.Constant):
        return value.node.value
    return value.name if isinstance(value, External) else ...


def _is_result(value: Value) -> bool:
    return isinstance(value, External) and value.name.endswith("()")
