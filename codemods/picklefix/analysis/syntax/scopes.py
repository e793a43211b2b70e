"""Scopes and variables, by the compiler's rules."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal

from picklefix.analysis.syntax.nodes import Def, decorator_names, mangle

if TYPE_CHECKING:
    from picklefix.analysis.syntax.control import ControlFlow
    from picklefix.analysis.syntax.modules import Module

Kind = Literal["module", "function", "class", "comprehension"]


class Variable:
    """A binding is the node that names the variable: a Name, arg, alias, def, class or pattern."""

    __slots__ = ("_bindings", "_reads", "foreign", "name", "readers", "scope")

    def __init__(self, name: str, scope: Scope) -> None:
        self.name = name
        self.scope = scope
        self._bindings: list[ast.AST] = []
        self._reads: list[ast.Name] = []
        # Kept by `control`, once asked for.
        self.foreign: list[ast.AST] | None = None
        self.readers: dict[ast.AST, list[ast.Name]] | None = None

    @property
    def is_global(self) -> bool:
        return self.scope.parent is None

    @property
    def bindings(self) -> list[ast.AST]:
        if self.is_global:
            self.scope.module.load_writers(self.name, self._bindings)
        return self._bindings

    @property
    def reads(self) -> list[ast.Name]:
        if self.scope.kind in ("module", "class"):
            self.scope.module.load_mentions(self.name, self._reads, self.scope)
        return self._reads


class Scope:
    def __init__(self, kind: Kind, node: ast.AST, parent: Scope | None, module: Module) -> None:
        self.kind = kind
        self.node = node
        self.parent = parent
        self.module = module
        self.name: str = getattr(node, "name", "<lambda>")
        self.class_name: str = self.name if kind == "class" else parent.class_name if parent else ""
        self.variables: dict[str, Variable] = {}
        self.free: dict[str, Variable] = {}  # of enclosing functions, used here or further in
        self.declared: dict[str, type[ast.stmt]] = {}  # name -> ast.Global or ast.Nonlocal
        self._children: list[Scope] = []
        self.returns: list[ast.expr] = []
        self.is_generator = False
        self.control: ControlFlow | None = None

    @property
    def children(self) -> list[Scope]:
        if self.kind == "class":
            self.module.load_members(self.node)
            self._children.sort(key=lambda child: self.module.position(child.node))
        return self._children

    def chain(self) -> Iterator[Scope]:
        """This scope and those around it, without the module."""
        scope = self
        while scope.parent:
            yield scope
            scope = scope.parent

    def descendants(self) -> list[Scope]:
        """This scope and all those inside it."""
        scopes = [self]
        for scope in scopes:
            scopes += scope.children
        return scopes

    @property
    def is_local(self) -> bool:
        """Whether it is defined somewhere inside a function."""
        return any(scope.kind == "function" for scope in self.chain() if scope is not self)

    @property
    def qualified_name(self) -> str:
        return ".".join(reversed([s.name for s in self.chain() if s.kind != "comprehension"]))

    @property
    def label(self) -> str:
        """How a message refers to it."""
        return "a lambda" if isinstance(self.node, ast.Lambda) else f"`{self.name}`"

    @property
    def owner_class(self) -> Scope | None:
        """The class of which this function is a method."""
        is_method = self.kind == "function" and self.parent and self.parent.kind == "class"
        return self.parent if is_method and isinstance(self.node, Def) else None

    @property
    def receiver(self) -> ast.arg | None:
        """The `self` or `cls` of a method."""
        if not self.owner_class or "staticmethod" in decorator_names(self.node):
            return None
        assert isinstance(self.node, Def)
        return next(iter(self.node.args.posonlyargs + self.node.args.args), None)

    @property
    def is_class_method(self) -> bool:
        implicit = self.name in ("__new__", "__init_subclass__", "__class_getitem__")
        names = decorator_names(self.node)
        return implicit or any(n.strip("_") in ("classmethod", "classproperty") for n in names)

    def declare(self, name: str) -> Variable:
        variable = self.variables.get(name)
        if variable is None:
            variable = self.variables[name] = Variable(name, self)
        return variable

    def lookup(self, name: str) -> Variable:
        """The variable that `name` means here. Builtins are globals without a binding."""
        scope = self
        while scope.parent:
            if scope is self or scope.kind != "class":
                if name in scope.variables:
                    return scope.variables[name]
                if scope.declared.get(name) is ast.Global:
                    break
            scope = scope.parent
        return self.module.scope.declare(name)


def scope_of(node: ast.AST) -> Scope:
    """The scope in which `node` is evaluated."""
    return node.scope  # type: ignore[attr-defined,no-any-return]


def is_linked(node: ast.AST) -> bool:
    """Annotations that can capture nothing are skipped, and have no scope or variables."""
    return hasattr(node, "scope")


def module_of(node: ast.AST) -> Module:
    return scope_of(node).module


def inner_scope(node: ast.AST) -> Scope:
    """The scope that a def, class, lambda or comprehension opens."""
    if not hasattr(node, "inner"):
        module_of(node).load(node)
    return node.inner  # type: ignore[attr-defined,no-any-return]


def variable_of(node: ast.AST) -> Variable:
    """The variable that a Name or another binding refers to."""
    return node.variable  # type: ignore[attr-defined,no-any-return]


def runs_inside(node: ast.AST, function: ast.AST) -> bool:
    """Whether the node is in the function's body, as opposed to its defaults or annotations."""
    return inner_scope(function) in scope_of(node).chain()


def enclosing_function(node: ast.AST) -> Scope | None:
    return next((s for s in scope_of(node).chain() if s.kind == "function"), None)


def enclosing_method(node: ast.AST) -> Scope | None:
    return next((s for s in scope_of(node).chain() if s.owner_class), None)


def method_received_by(node: ast.AST) -> Scope | None:
    """The method whose `self` this expression is."""
    if not isinstance(node, ast.Name):
        return None
    variable = variable_of(node)
    method = variable.scope
    is_receiver = method.owner_class and method.receiver in variable.bindings
    return method if is_receiver and not method.is_class_method else None


def methods_of(cls: Scope, name: str | None = None) -> list[Scope]:
    """With a name, the other methods need not be parsed."""
    if name is None:
        return [child for child in cls.children if child.owner_class]
    return [inner_scope(each) for each in member_bindings(cls, name) if isinstance(each, Def)]


def member_bindings(cls: Scope, name: str) -> Sequence[ast.AST]:
    """Those in the class's own body. The name is as code spells it: `__row`, not `_Net__row`."""
    variable = cls.variables.get(mangle(name, cls.name))
    return variable.bindings if variable else ()


def receiver_reads(method: Scope) -> list[ast.Name]:
    return variable_of(method.receiver).reads if method.receiver else []
