"""Class hierarchies, members, and what an instance puts in its pickle."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from picklefix.analysis.lazy.mentions import may_store
from picklefix.analysis.project.annotations import alternatives, annotated_values
from picklefix.analysis.project.class_summary import ClassSummary
from picklefix.analysis.project.symbols import (
    UNKNOWN,
    Class,
    Function,
    Instance,
    Parameter,
    Super,
    Value,
    Values,
    external_names,
)
from picklefix.analysis.syntax.nodes import Def, decorator_names, last_name, mangle
from picklefix.analysis.syntax.scopes import Scope, inner_scope, member_bindings, scope_of

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

# The keyword by which a local class tells pickle the call that makes it again.
RECIPE = "recipe"
PROPERTIES = {"property", "cached_property"}
_EMPTY_BASES = {"builtins.object", "abc.ABC", "typing.Generic", "typing.Protocol"}
_RECORD_DECORATORS = {"dataclass", "define", "frozen", "attrs", "s"}


@dataclass(frozen=True)
class Lineage:
    classes: tuple[Scope, ...]  # the project's, in the order of lookup, the class itself first
    members: frozenset[Scope]
    external: tuple[str, ...]


def definition_of(cls: Scope) -> ast.ClassDef:
    assert isinstance(cls.node, ast.ClassDef)
    return cls.node


def has_recipe(node: ast.ClassDef) -> bool:
    return any(keyword.arg == RECIPE for keyword in node.keywords)


class Classes:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._lineages: dict[Scope, Lineage] = {}
        self._summaries: dict[Scope, ClassSummary] = {}
        self._definitions: dict[tuple[Scope, str], tuple[Scope, ...]] = {}
        self._named_stores: dict[tuple[Scope, str], list[ast.Attribute]] = {}

    def lineage(self, cls: Scope) -> Lineage:
        if cls not in self._lineages:
            self._lineages[cls] = Lineage((cls,), frozenset([cls]), ())  # against cycles
            order, external = [cls], []
            for base in definition_of(cls).bases:
                values = self._base_values(cls, base)
                external += external_names(values)
                for value in values:
                    if isinstance(value, Class) and value.scope is not cls:
                        inherited = self.lineage(value.scope)
                        order = [c for c in order if c is cls or c not in inherited.members]
                        order += inherited.classes
                        external += inherited.external
            names = tuple(name for name in dict.fromkeys(external) if name not in _EMPTY_BASES)
            self._lineages[cls] = Lineage(tuple(order), frozenset(order), names)
        return self._lineages[cls]

    def _base_values(self, cls: Scope, base: ast.expr) -> Values:
        """A class that a fix has put into a factory keeps the base that its one caller passes."""
        values = self._program.resolver.values(base)
        if not has_recipe(definition_of(cls)):
            return values
        passed = self._program.definitions.origins(base, depth=1).seen
        known = tuple(value for value in passed if not isinstance(value, Parameter))
        return known if len(known) == 1 else values

    def summary(self, cls: Scope) -> ClassSummary:
        if cls not in self._summaries:
            self._summaries[cls] = ClassSummary(self._program, cls)
        return self._summaries[cls]

    def bases(self, cls: Scope) -> list[Scope]:
        values = (v for base in definition_of(cls).bases for v in self._base_values(cls, base))
        return [value.scope for value in values if isinstance(value, Class)]

    def related(self, one: Scope, other: Scope) -> bool:
        return one in self.lineage(other).members or other in self.lineage(one).members

    def saved_kind(self, cls: Scope) -> str | None:
        """The base class, if any, that makes instances something people save."""
        known, lineage = self._program.known, self.lineage(cls)
        own = map(self._program.full_name, lineage.classes) if known.has_user_classes else ()
        configured = (name for name in own if known.is_user_class(name))
        return next(filter(self._is_saved, lineage.external), next(configured, None))

    def _is_saved(self, name: str) -> bool:
        known, project = self._program.known, self._program.project
        keyword = known.saved_under.get(name)
        return project.uses_name(keyword, r"%s\s*=\s*True") if keyword else known.is_saved(name)

    def is_unpickled(self, cls: Scope) -> bool:
        is_listed = any(map(self._program.known.is_unpickled, self.lineage(cls).external))
        return is_listed and not any(self.related(cls, other) for other in self._program.chosen)

    def is_a_partial(self, cls: Scope) -> bool:
        """As the sharing partial of a fix is. It binds its arguments as `partial` does."""
        is_heir = "functools.partial" in self.lineage(cls).external
        return is_heir and not self.method(cls, "__new__")

    def is_seldom_saved(self, cls: Scope) -> bool:
        return any(map(self._program.known.is_seldom_saved, self.lineage(cls).external))

    def stores(self, cls: Scope, name: str) -> list[ast.Attribute]:
        return [store for c in self.lineage(cls).classes for store in self._own_stores_of(c, name)]

    def _own_stores_of(self, cls: Scope, name: str) -> list[ast.Attribute]:
        if (cls, name) not in self._named_stores:
            cls.module.load_members(cls.node, name, partial(may_store, name))
            targets = cls.module.stores.get((cls, name), ())
            self._named_stores[cls, name] = sorted(targets, key=cls.module.position)
        return self._named_stores[cls, name]

    def definers(self, cls: Scope, name: str) -> tuple[Scope, ...]:
        """The classes of the lineage that define a name, in order."""
        if (cls, name) not in self._definitions:
            classes = self.lineage(cls).classes
            # With one line of descent the base's answer serves, which keeps long chains linear.
            single = len(classes) > 1 and len(self.lineage(classes[1]).classes) == len(classes) - 1
            own = [c for c in (classes[:1] if single else classes) if member_bindings(c, name)]
            inherited = self.definers(classes[1], name) if single else ()
            self._definitions[cls, name] = (*own, *inherited) if own else inherited
        return self._definitions[cls, name]

    def owner_of(self, cls: Scope, name: str, skip: int = 0) -> Scope | None:
        """`skip`: look past the class itself, as `super()` does."""
        return next((c for c in self.definers(cls, name) if not (skip and c is cls)), None)

    def method(self, cls: Scope, name: str, skip: int = 0) -> Scope | None:
        owner = self.owner_of(cls, name, skip)
        binding = member_bindings(owner, name)[-1] if owner else None
        return inner_scope(binding) if isinstance(binding, Def) else None

    def member(self, base: Instance | Class | Super, name: str) -> Iterable[Value]:
        cls, resolver = base.scope, self._program.resolver
        if name == "__class__" and isinstance(base, Instance):
            return [Class(cls)]
        found: list[Value] = []
        if isinstance(base, Instance):
            found += [v for store in self.stores(cls, name) for v in resolver.of_binding(store)]
            for field in self.fields(cls) if self.is_record(cls) else ():
                if last_name(field.target) == name:
                    found += [
                        *annotated_values(resolver, field.annotation, scope_of(field)),
                        *UNKNOWN,
                    ]
        if owner := self.owner_of(cls, name, skip=isinstance(base, Super)):
            for value in resolver.of_variable(owner.variables[mangle(name, owner.name)]):
                found += self._through_descriptor(value, base)
        if found:
            return found
        call = "" if isinstance(base, Class) else "()"
        external = self.lineage(cls).external
        return [resolver.external(f"{other}{call}.{name}") for other in external] or UNKNOWN

    def _through_descriptor(self, value: Value, base: Value) -> Iterator[Value]:
        if not isinstance(value, Function):
            yield value
        elif decorator_names(value.scope.node) & {"setter", "deleter"}:
            return
        elif decorator_names(value.scope.node) & PROPERTIES:
            annotation = getattr(value.scope.node, "returns", None)
            yield from annotated_values(
                self._program.resolver, annotation, scope_of(value.scope.node)
            )
            yield from (
                v
                for returned in value.scope.returns
                for v in self._program.resolver.values(returned)
            )
        else:
            static = "staticmethod" in decorator_names(value.scope.node)
            bound = value.scope.is_class_method or not (static or isinstance(base, Class))
            yield Function(value.scope, bound)

    def is_record(self, cls: Scope) -> bool:
        """Whether annotated class variables are fields of the instance, as in a dataclass."""
        lineage = self.lineage(cls)
        decorated = any(decorator_names(c.node) & _RECORD_DECORATORS for c in lineage.classes)
        return decorated or not self._program.known.record_bases.isdisjoint(lineage.external)

    def fields(self, cls: Scope) -> list[ast.AnnAssign]:
        return list(
            {
                last_name(statement.target): statement
                for owner in reversed(self.lineage(cls).classes)
                for statement in definition_of(owner).body
                if isinstance(statement, ast.AnnAssign) and is_field(statement)
            }.values()
        )


def is_field(statement: ast.AnnAssign) -> bool:
    members = (
        getattr(m, "value", m) if isinstance(m, ast.Subscript) else m
        for m in alternatives(statement.annotation)
    )
    return not any(last_name(member) in ("ClassVar", "KW_ONLY") for member in members)
