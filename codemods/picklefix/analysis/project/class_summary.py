"""One record for each class: how an instance is built, what it stores, and what it saves."""

from __future__ import annotations

import ast
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from picklefix.analysis.project.saving import is_saved_by_value, is_used_up, registered_reducer
from picklefix.analysis.project.symbols import Instance, literals
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    all_parameters,
    assigned_value,
    is_load,
    last_name,
    parent,
    text_constant,
    walk,
    walk_body,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    is_linked,
    method_received_by,
    methods_of,
    receiver_reads,
)

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

CONSTRUCTORS = ("__init__", "__post_init__")
_BUILDERS = (*CONSTRUCTORS, "__new__", "__setstate__")  # each is given a blank instance
SAVING_HOOKS = ("__reduce_ex__", "__reduce__", "__getstate__")  # in the order that pickle tries
_WHOLE_STATE = ("__dict__", "vars", "__slots__", "super", "__getstate__")
_OTHER_HOOKS = ("__setstate__", "__getnewargs__", "__getnewargs_ex__", "__copy__", "__deepcopy__")


class Field(NamedTuple):
    """An attribute that methods set on `self`."""

    name: str
    stores: list[ast.Attribute]  # with each `del`

    @property
    def values(self) -> list[ast.expr]:
        return [value for store in self.stores if (value := assigned_value(store))]


class ClassSummary:
    """Each part counts the project's bases in, and is worked out when first asked for."""

    def __init__(self, program: Program, cls: Scope) -> None:
        self._program = program
        self._classes = program.classes
        self.scope = cls

    @cached_property
    def constructor(self) -> Scope | None:
        method = partial(self._classes.method, self.scope)
        return method("__init__") or method("__new__")

    @cached_property
    def parameters(self) -> list[ast.arg]:
        """Those of the constructor, without `self`."""
        node = self.constructor.node if self.constructor else None
        return all_parameters(node)[1:] if isinstance(node, Def) else []

    @cached_property
    def construction(self) -> list[Scope]:
        """The constructors, and the methods that they use."""
        owners = self._classes.lineage(self.scope).classes
        methods = [m for owner in owners for name in CONSTRUCTORS for m in methods_of(owner, name)]
        return self.used_by(methods)

    @cached_property
    def is_built_again(self) -> bool:
        """Whether a method runs a constructor once more, as `reset` may with `self.__init__()`."""
        owners = self._classes.lineage(self.scope).classes
        methods = (m for owner in owners for m in methods_of(owner) if m.name not in _BUILDERS)
        nodes = (node for method in methods for node in walk(method.node))
        return any(isinstance(n, ast.Attribute) and n.attr in CONSTRUCTORS for n in nodes)

    def used_by(self, starts: list[Scope]) -> list[Scope]:
        """These methods, and those that they use through `self`."""
        methods = list(starts)
        for method in methods:
            members = (
                m for m in map(parent, receiver_reads(method)) if isinstance(m, ast.Attribute)
            )
            used = (self._classes.method(self.scope, m.attr) for m in members if is_load(m))
            methods += [other for other in dict.fromkeys(used) if other and other not in methods]
        return methods

    @cached_property
    def receiver_uses(self) -> list[ast.AST]:
        """The code right around each `self`."""
        owners = self._classes.lineage(self.scope).classes
        methods = (method for owner in owners for method in methods_of(owner))
        return [parent(read) for method in methods for read in receiver_reads(method)]

    @cached_property
    def fields(self) -> list[Field]:
        """This parses every method; `Classes.stores` is cheaper for one name."""
        targets = (u for u in self.receiver_uses if isinstance(u, ast.Attribute) and not is_load(u))
        names = dict.fromkeys(target.attr for target in targets)
        return [Field(name, self._classes.stores(self.scope, name)) for name in names]

    @cached_property
    def hooks(self) -> dict[str, Scope]:
        """The methods by which it takes part in pickling and copying."""
        found = {n: self._classes.method(self.scope, n) for n in (*SAVING_HOOKS, *_OTHER_HOOKS)}
        return {name: method for name, method in found.items() if method}

    @cached_property
    def _savers(self) -> list[Scope]:
        """The saving hooks, an override before what it overrides. `copyreg` outranks them all."""
        if reducer := registered_reducer(self._program, self.scope):
            return [reducer]
        owners = ((c, n) for n in SAVING_HOOKS for c in self._classes.definers(self.scope, n))
        return [*filter(None, (self._classes.method(owner, name) for owner, name in owners))]

    def saves(self, attribute: str) -> bool:
        """Whether the attribute is in the pickled state."""
        program = self._program
        for saver in self._savers:
            if saver.returns and all(is_saved_by_value(program, each) for each in saver.returns):
                return False
            nodes = list(walk_body(saver.node)) if isinstance(saver.node, Closure) else []
            if not any(last_name(node) in _WHOLE_STATE for node in nodes):
                reads = (node for node in nodes if getattr(node, "attr", None) == attribute)
                return not all(is_used_up(program, read) for read in reads)
            if self._filters_out(nodes, attribute):
                return False
        return True

    def _filters_out(self, nodes: list[ast.AST], attribute: str) -> bool:
        """Whether a method that copies the instance's dictionary singles the attribute out."""
        for node in nodes:
            if isinstance(node, ast.Attribute) and node.attr == attribute and not is_load(node):
                return True
            if isinstance(node, ast.keyword) and node.arg == attribute:  # `update(file=None)`
                return True
            if isinstance(node, ast.Call) and last_name(node) in ("callable", "isfunction"):
                return True
            if isinstance(node, ast.Call) and last_name(node) in ("startswith", "endswith"):
                affixes = tuple(filter(None, map(text_constant, ast.walk(node))))
                if getattr(attribute, last_name(node))(affixes):
                    return True
            lists = self._displays(node)
            texts = [text_constant(n) or "" for part in [node, *lists] for n in _constants(part)]
            if any(text == attribute or text.endswith(f"__{attribute[2:]}") for text in texts):
                return True
        return False

    def _displays(self, node: ast.AST) -> list[ast.AST]:
        """What a name stands for. A base's `self.transient` is that of this very class."""
        resolver = self._program.resolver
        if not isinstance(node, ast.Name | ast.Attribute) or not is_linked(node):
            return []
        if isinstance(node, ast.Attribute) and method_received_by(node.value):
            return literals(resolver.member(Instance(self.scope), node.attr))
        return literals(resolver.values(node))


def _constants(node: ast.AST) -> list[ast.expr | ast.AST]:
    return list(node.elts) if isinstance(node, ast.List | ast.Tuple | ast.Set) else [node]
