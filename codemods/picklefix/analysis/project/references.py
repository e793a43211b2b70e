"""Finds who reads an attribute and who calls a function."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

from picklefix.analysis import limits
from picklefix.analysis.lazy.mentions import Mentions
from picklefix.analysis.limits import Answer, Answers, exceeds, reached
from picklefix.analysis.project.receivers import AttributeUse, Receivers
from picklefix.analysis.project.symbols import Class, Function
from picklefix.analysis.project.testing import is_test_file
from picklefix.analysis.syntax.arguments import argument, argument_for, parameters_for, slot_of
from picklefix.analysis.syntax.control import reads_reached
from picklefix.analysis.syntax.nodes import (
    Access,
    Closure,
    Def,
    call_of,
    function_of,
    is_load,
    is_private,
    parent,
    positional_parameters,
    receiving_call,
    targets_of,
)
from picklefix.analysis.syntax.recursion import find_recursion
from picklefix.analysis.syntax.scopes import (
    Scope,
    inner_scope,
    methods_of,
    module_of,
    scope_of,
    variable_of,
)
from picklefix.frameworks.schema import Effect

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_ANY_ACCESS = r"\.\s*%s"
_OUTSIDE_ACCESS = r"""(?:(?<!\bself)(?<!\bsuper\(\))\.\s*|attr\((?!self,).*["'])%s"""
_METHOD = r"\sdef +%s"
_RARE_EFFECTS = Effect.PICKLES | Effect.SENDS | Effect.COPIES


class Caller(NamedTuple):
    call: ast.Call
    shift: int  # 1 when the call leaves `self` implicit


class References:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._project = program.project
        self._answers = Answers()
        self._receivers: dict[tuple[str, str, bool], Receivers] = {}
        self._recursive: dict[Scope, bool] = {}

    def reads(self, binding: ast.AST) -> list[ast.expr]:
        """The expressions, in any file, that may read what a binding gives its variable."""
        return [*reads_reached(binding), *self._program.imports.references(variable_of(binding))]

    def name_reads(self, definition: ast.AST) -> Answer[list[ast.expr]]:
        """As `reads`, for a def or class, which may be used all over a project."""
        return self._answers.get(definition, lambda: self._name_reads(definition))

    def _name_reads(self, definition: ast.AST) -> list[ast.expr]:
        variable, imports = variable_of(definition), self._program.imports
        if imports.is_widely_used(variable):
            reached(limits.IMPORTERS)
            return [*reads_reached(definition), *imports.references(variable, self._may_pickle)]
        is_nested = variable.scope.kind == "class" and isinstance(definition, ast.ClassDef)
        uses = self.accesses(variable.scope, variable.name).in_full() if is_nested else []
        return self.reads(definition) + [use.access for use in uses]

    def _may_pickle(self, path: str) -> bool:
        """Whether the file spells a call that pickles or copies."""
        return any(
            path in mentioning and all(self._project.matches(path, word) for word in words)
            for words, mentioning in self._pickling_words.items()
        )

    @cached_property
    def _pickling_words(self) -> dict[tuple[str, ...], set[str]]:
        mentioning = self._project.paths_mentioning
        return {
            words: paths
            for words in self._program.known.spellings(_RARE_EFFECTS)
            if (paths := set.intersection(*(set(mentioning(word)) for word in words)))
        }

    def subclasses(self, cls: Scope) -> Answer[list[Scope]]:
        """The direct ones. Of a class that is used all over a project, those in its own file."""

        def compute() -> list[Scope]:
            return [*filter(None, map(_heir_by, self._few_reads(cls.node)))]

        return self._answers.get((cls, "subclasses"), compute)

    def _few_reads(self, definition: ast.AST) -> Sequence[ast.expr]:
        """As `name_reads`, but only those of its own file if it is used all over a project."""
        if self._program.imports.is_widely_used(variable_of(definition)):
            reached(limits.IMPORTERS)
            return reads_reached(definition)
        return self.name_reads(definition).in_full()

    def family(self, cls: Scope) -> Answer[list[Scope]]:
        """The class, all that inherit from it, and all that any of those inherits from."""

        def compute() -> list[Scope]:
            heirs, seen = [cls], {cls}
            for heir in heirs:
                heirs += [other for other in self.subclasses(heir).in_full() if other not in seen]
                seen.update(heirs[len(seen) :])
            bases = (base for heir in heirs for base in self._program.classes.bases(heir))
            others = [self._program.classes.lineage(b).classes for b in bases if b not in seen]
            return list(dict.fromkeys(chain(heirs, *others)))

        return self._answers.get((cls, "family"), compute)

    def accesses(self, cls: Scope, name: str) -> Answer[list[AttributeUse]]:
        """Reads and writes of `.name` that may be on the class or on one of its instances."""

        def compute() -> list[AttributeUse]:
            # `_Net__row` is spelled `__row` inside its class.
            inside = name.removeprefix(f"_{cls.name.lstrip('_')}")
            names = [inside, name] if inside != name and is_private(inside) else [name]
            near = (each for spelled in names for each in self._receivers_near(cls, spelled))
            return [use for each in near for use in each.uses_on(cls)]

        return self._answers.get((cls, name, "accesses"), compute)

    def function_accesses(
        self, cls: Scope, name: str, *, calls: bool
    ) -> Answer[list[AttributeUse]]:
        """As `accesses`, but complete more often. Without `calls` it may leave out `x.name()`."""

        def compute() -> list[AttributeUse]:
            paths = self._users(name, _OUTSIDE_ACCESS + ("" if calls else r"(?! *\()"))
            passing = list(islice(paths, limits.FUNCTION_USERS.most + 1))
            if len(passing) > limits.FUNCTION_USERS.most:
                reached(limits.FUNCTION_USERS)
                return near.seen
            self.family(cls).in_full()
            found = (self._receivers_in(path, name, on_self=False) for path in passing)
            return [*dict.fromkeys(chain(near.seen, *(each.uses_on(cls) for each in found)))]

        near = self.accesses(cls, name)
        return self._answers.get((cls, name, calls), compute) if near.cut_offs else near

    def namesakes(self, access: ast.Attribute) -> Answer[list[Access]]:
        """With an object of unknown type, any attribute of that name may be the same one."""

        def compute() -> list[Access]:
            paths = self._project.paths_mentioning(access.attr)
            if self._is_common(access.attr, _ANY_ACCESS):
                reached(limits.ATTRIBUTE_USERS)
                paths = [str(module_of(access).path)]
            return [
                a for m in self._project.modules(paths) for a in m.attributes_named(access.attr)
            ]

        return self._answers.get((module_of(access), access.attr), compute)

    def _is_common(self, name: str, template: str) -> bool:
        project, limit = self._project, limits.ATTRIBUTE_USERS
        return self._answers.once(
            (name, template),
            lambda: (
                exceeds(project.paths_mentioning(name), limit)
                and exceeds(self._users(name, template), limit)
            ),
        )

    def _users(self, name: str, template: str) -> Iterator[str]:
        """The files that have such an access."""
        way = Mentions.accesses if template is _ANY_ACCESS else Mentions.accesses_outside
        return self._project.paths_matching(name, template, way)

    def _receivers_near(self, cls: Scope, name: str) -> list[Receivers]:
        """Where `.name` may be used on an instance of the class."""
        paths = self._project.paths_mentioning(name)
        family = self.family(cls) if self._is_common(name, _ANY_ACCESS) else None
        if family is None or (family.cut_offs and not exceeds(paths, limits.FUNCTION_USERS)):
            return [self._receivers_in(path, name, on_self=True) for path in paths]
        # On `self`, only the family can mean this attribute.
        own = {str(relative.module.path) for relative in family.in_full()}
        if self._is_common(name, _OUTSIDE_ACCESS):
            reached(limits.ATTRIBUTE_USERS)
            reads = self.name_reads(cls.node).seen
            own.update(str(module_of(read).path) for read in reads if _heir_by(read))
            near = own.union(str(module_of(read).path) for read in reads)
        else:
            near = own.union(self._users(name, _OUTSIDE_ACCESS))
        return [self._receivers_in(p, name, on_self=p in own) for p in paths if p in near]

    def _receivers_in(self, path: str, name: str, *, on_self: bool) -> Receivers:
        key = path, name, on_self
        if key not in self._receivers:
            accesses: list[Access] = []
            if module := self._project.module(path):
                accesses = (module.attributes_named if on_self else module.attributes_outside)(name)
            self._receivers[key] = Receivers(self._program, accesses, name)
        return self._receivers[key]

    def methods_named(self, name: str) -> Answer[list[Scope]]:
        """The project's methods with a distinctive name; none for a common one."""

        def compute() -> list[Scope]:
            defining = self._project.paths_matching(name, _METHOD, Mentions.defines)
            paths = list(islice(defining, limits.NAMESAKES.most + 1))
            if len(paths) > limits.NAMESAKES.most:
                reached(limits.NAMESAKES)
                return []
            return [
                scope
                for module in self._project.modules(paths)
                for unit in module.units_mentioning(name)
                for node in unit.functions()
                if node.name == name and (scope := inner_scope(node)).owner_class
            ]

        return self._answers.get(name, compute)

    def is_recursive(self, function: Scope) -> bool:
        """Whether a function or method can reach itself through others of its file or class."""
        if function not in self._recursive:
            self._recursive |= find_recursion(function, self._recursive)
        return self._recursive[function]

    def is_called(self, function: Scope) -> bool:
        """By more than tests. For a method, a call on an object of any type counts."""
        if function.owner_class:
            paths = self._project.paths_matching(function.name, r"\.\s*%s\s*\(", Mentions.accesses)
        else:
            callers = self.callers(function)
            if callers.cut_offs:
                return True
            paths = (str(module_of(caller.call).path) for caller in callers.seen)
        return not all(is_test_file(self._project, path) for path in paths)

    def callers(self, function: Scope) -> Answer[list[Caller]]:
        return self._answers.get(
            (function, "callers"), lambda: list(dict.fromkeys(self._find_callers(function)))
        )

    def _find_callers(self, function: Scope) -> Iterator[Caller]:
        cls, node = function.owner_class, function.node
        if cls and function.name in ("__init__", "__new__"):
            yield from self._constructions(cls, set())
        elif cls:
            for use in self.accesses(cls, function.name).in_full():
                call = call_of(use.access) if is_load(use.access) else None
                if call and (use.exact or self.methods_named(function.name).seen == [function]):
                    callees = self._program.values(use.access)
                    shifts = [int(v.bound) for v in callees if isinstance(v, Function)]
                    yield Caller(call, shifts[0] if shifts else int(bool(function.receiver)))
        else:
            names = [t for t in targets_of(parent(node)) if isinstance(t, ast.Name)]
            bindings: list[ast.AST] = [node] if isinstance(node, Def) else [*names]
            reads = (read for binding in bindings for read in self._few_reads(binding))
            yield from (Caller(call, 0) for read in reads if (call := call_of(read)))

    def _constructions(self, cls: Scope, seen: set[Scope]) -> Iterator[Caller]:
        seen.add(cls)
        for read in self._few_reads(cls.node):
            above = parent(read)
            if call := call_of(read):
                yield Caller(call, 1)
            elif getattr(above, "attr", None) == "__init__" and (call := call_of(above)):
                yield Caller(call, 0)
        for subclass in self.subclasses(cls).in_full():
            if "__init__" in subclass.variables:
                for constructor in methods_of(subclass, "__init__"):
                    yield from (Caller(call, 1) for call in super_init_calls(constructor.node))
            elif subclass not in seen:
                yield from self._constructions(subclass, seen)

    def passed_for(self, parameter: ast.arg) -> Answer[list[ast.expr]]:
        """The arguments that the project's calls give a parameter."""
        function = function_of(parameter)

        def compute() -> list[ast.expr]:
            callers = self.callers(scope_of(parameter)).in_full()
            given = (argument_for(c.call, parameter, function, c.shift) for c in callers)
            return [*filter(None, given), *self._given_at_start(parameter, function)]

        return self._answers.get((parameter, "passed"), compute)

    def receiving_parameters(self, call: ast.Call, node: ast.AST) -> Iterator[ast.arg]:
        """Those that receive the argument, in the project's own functions and classes."""
        program = self._program
        for callee in program.values(call.func):
            if isinstance(callee, Class):
                scope, shift = program.classes.method(callee.scope, "__init__"), 1
            elif isinstance(callee, Function):
                scope, shift = callee.scope, int(callee.bound)
            else:
                continue
            if scope and isinstance(function := scope.node, Closure):
                parameters = parameters_for(function, slot_of(node, call).shifted(shift))
                yield from (
                    p for p in parameters if p not in (function.args.vararg, function.args.kwarg)
                )

    def _given_at_start(self, parameter: ast.arg, function: Closure) -> Iterator[ast.expr]:
        """By `Process(target=function, args=(...))`, and likewise by a thread."""
        if not isinstance(function, Def) or inner_scope(function).owner_class:
            return
        for read in self._few_reads(function):
            call = receiving_call(read)
            if call and argument(call, "target") is read:
                values = getattr(argument(call, "args"), "elts", [])
                pairs = zip(positional_parameters(function), values, strict=False)
                yield from (value for each, value in pairs if each is parameter)

    def decorated_by(self, decorator: Scope) -> Answer[list[ast.AST]]:
        """The definitions under `@decorator`, or under `@factory(...)` if it is local to one."""

        def compute() -> Iterator[ast.AST]:
            outermost = [*decorator.chain()][-1].node
            for read in self._few_reads(outermost) if isinstance(outermost, Def) else ():
                applied = call_of(read) or read
                is_applied = applied in getattr(parent(applied), "decorator_list", ())
                if is_applied and Function(decorator) in self._program.values(applied):
                    yield parent(applied)

        return self._answers.get((decorator, "decorated"), lambda: list(compute()))


def _heir_by(read: ast.expr) -> Scope | None:
    """The class that has it as a base."""
    base = parent(read) if isinstance(parent(read), ast.Subscript) else read
    return inner_scope(parent(base)) if base in getattr(parent(base), "bases", ()) else None


def super_init_calls(node: ast.AST) -> Iterator[ast.Call]:
    for call in ast.walk(node):
        match call:
            case ast.Call(func=ast.Attribute(ast.Call(ast.Name("super")), "__init__")):
                yield call
