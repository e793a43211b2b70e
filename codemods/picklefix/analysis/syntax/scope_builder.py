"""Builds the scopes of a tree in one walk. This is the analysis's hot loop."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from picklefix.analysis.syntax.compact import COMPACT
from picklefix.analysis.syntax.nodes import Closure, Def, all_parameters, getattr_name, mangle
from picklefix.analysis.syntax.scopes import Kind, Scope, Variable, scope_of, variable_of
from picklefix.sources.errors import SourceError
from picklefix.sources.nesting import MAX_NESTING

if TYPE_CHECKING:
    from picklefix.analysis.syntax.modules import Module


_LEAVES = {"ctx", "op", "ops", "type_comment", "kind", "type_ignores", "type_params"}

_INDEXED = frozenset(
    {ast.Call, ast.Assign, ast.AnnAssign, ast.Import, ast.ImportFrom, ast.Dict, ast.Delete}
)


class ScopeBuilder:
    """Links each node to its parent, scope and variable, and indexes the nodes that rules seek."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.by_type: dict[type[ast.AST], list[Any]] = defaultdict(list)
        self._attributes: list[tuple[str, ast.Attribute | ast.Call]] = []
        self._nonlocals: list[tuple[str, ast.Nonlocal]] = []
        self._reads: list[ast.Name] = []
        self._writes: list[tuple[str, ast.AST, Scope]] = []

    def finish(self) -> None:
        for name, _, scope in self._writes:
            name = mangle(name, scope.class_name)
            if name not in scope.declared:
                scope.declare(name)
        for name, node, scope in self._writes:
            variable = self._resolve(name, node, scope)
            if not _only_annotated(node):
                variable._bindings.append(node)
        for read in self._reads:
            variable = self._resolve(read.id, read, scope_of(read))
            variable._reads.append(read)
            if variable.scope.kind == "class":
                self.module.read_in_classes.add(variable.name)
        for name, statement in self._nonlocals:
            self._resolve(name, statement, scope_of(statement))
        for name, access in self._attributes:
            self.module.attributes[name].append(access)
            if isinstance(access, ast.Attribute) and type(access.ctx) is not ast.Load:
                self._file_store(access)

    def _file_store(self, target: ast.Attribute) -> None:
        if isinstance(target.value, ast.Name):
            variable = variable_of(target.value)
            if (cls := variable.scope.owner_class) and variable.scope.receiver in variable.bindings:
                self.module.stores[cls, target.attr].append(target)

    def _resolve(self, name: str, node: Any, scope: Scope) -> Variable:
        if name[:2] == "__":
            name = mangle(name, scope.class_name)
        variable = node.variable = scope.variables.get(name) or scope.lookup(name)
        user: Scope | None = node.scope
        if variable.scope.parent:
            while user and user is not variable.scope:
                user.free[name] = variable
                user = user.parent
        return variable

    def visit(self, node: Any, above: ast.AST, scope: Scope, depth: int = 0) -> Any:
        """Gives the node that is to stand in its place."""
        kind = type(node)
        if compact := COMPACT.get(kind):
            node = compact(**node.__dict__)
        node.parent = above
        node.scope = scope
        if kind is ast.Name:
            if type(node.ctx) is ast.Load:
                self._reads.append(node)
            else:
                self._writes.append((node.id, node, scope))
            return node
        if kind is ast.Constant:
            return node
        if depth > MAX_NESTING:
            raise SourceError(f"the code is nested more than {MAX_NESTING:,} levels deep")
        depth += 1
        if kind is ast.Attribute:
            self._attributes.append((node.attr, node))
            node.value = self.visit(node.value, node, scope, depth)
            return node
        if kind in _INDEXED:
            self.by_type[kind].append(node)
        if special := _SPECIAL.get(kind):
            special(self, node, scope, depth)
        else:
            self._children(node, _FIELDS[kind], scope, depth)
        return node

    def _children(self, node: ast.AST, fields: Sequence[str], scope: Scope, depth: int) -> None:
        for field in fields:
            child = getattr(node, field, None)
            if type(child) is list:
                for number, item in enumerate(child):
                    if isinstance(item, ast.AST):
                        child[number] = self.visit(item, node, scope, depth)
            elif isinstance(child, ast.AST):
                setattr(node, field, self.visit(child, node, scope, depth))

    def _open(self, kind: Kind, node: Any, scope: Scope) -> Scope:
        inner = node.inner = Scope(kind, node, scope, self.module)
        scope._children.append(inner)
        self.by_type[type(node)].append(node)
        for parameter in getattr(node, "type_params", ()):
            self.module.type_parameters.add(parameter.name)
        return inner

    def _annotation(self, node: ast.AST, field: str, scope: Scope, depth: int) -> None:
        # Outside functions an annotation captures nothing, so there is no need to walk it.
        can_capture = getattr(node, field) and (scope.kind == "function" or scope.is_local)
        if can_capture and not self.module.lazy_annotations:
            self._children(node, [field], scope, depth)

    def _definition(self, node: Def | ast.ClassDef, scope: Scope, depth: int) -> None:
        self._writes.append((node.name, node, scope))
        if not hasattr(node, "unit"):
            self.enter(node, scope, depth)

    def enter(self, node: Closure | ast.ClassDef, scope: Scope, depth: int = 0) -> None:
        if isinstance(node, ast.ClassDef):
            self._children(node, ("decorator_list", "bases", "keywords"), scope, depth)
            self._children(node, ["body"], self._open("class", node, scope), depth)
            return
        self._children(node, ["decorator_list"], scope, depth)
        args: Any = node.args
        args.parent, args.scope = node, scope
        self._children(args, ("defaults", "kw_defaults"), scope, depth)
        inner = self._open("function", node, scope)
        for parameter in all_parameters(node):
            vars(parameter).update(parent=args, scope=inner)
            self._writes.append((parameter.arg, parameter, inner))
            self._annotation(parameter, "annotation", scope, depth)
        if not isinstance(node, ast.Lambda):
            self._annotation(node, "returns", scope, depth)
        self._children(node, ["body"], inner, depth)
        if isinstance(node, ast.Lambda):
            inner.returns.append(node.body)

    def _comprehension(self, node: Any, scope: Scope, depth: int) -> None:
        inner = self._open("comprehension", node, scope)
        for index, clause in enumerate(node.generators):
            clause.parent, clause.scope = node, inner
            self._children(clause, ["iter"], inner if index else scope, depth)
            self._children(clause, ("target", "ifs"), inner, depth)
        self._children(node, ("key", "value", "elt"), inner, depth)

    def _walrus(self, node: ast.NamedExpr, scope: Scope, depth: int) -> None:
        owner = scope
        while owner.kind == "comprehension" and owner.parent:
            owner = owner.parent
        vars(node.target).update(parent=node, scope=scope)
        self._writes.append((node.target.id, node.target, owner))
        self._children(node, ["value"], scope, depth)

    def _annotated(self, node: ast.AnnAssign, scope: Scope, depth: int) -> None:
        if node.value or node.simple or not isinstance(node.target, ast.Name):
            self._children(node, ("value", "target"), scope, depth)
        else:  # `(x): int` neither binds nor reads
            vars(node.target).update(parent=node, scope=scope, variable=Variable("", scope))
        self._annotation(node, "annotation", scope, depth)

    def _augmented(self, node: ast.AugAssign, scope: Scope, depth: int) -> None:
        self.by_type[ast.AugAssign].append(node)
        self._children(node, ["target"], scope, depth)
        if isinstance(node.target, ast.Name):
            self._reads.append(node.target)
        self._children(node, ["value"], scope, depth)

    def _call(self, node: ast.Call, scope: Scope, depth: int) -> None:
        if type(node.func) is ast.Name and (name := getattr_name(node)):
            self._attributes.append((name, node))
        self._children(node, ("func", "args", "keywords"), scope, depth)

    def _declaration(self, node: ast.Global | ast.Nonlocal, scope: Scope, depth: int) -> None:
        if scope.parent:
            scope.declared.update({mangle(n, scope.class_name): type(node) for n in node.names})
        if isinstance(node, ast.Nonlocal):
            self._nonlocals += [(name, node) for name in node.names]

    def _alias(self, node: ast.alias, scope: Scope, depth: int) -> None:
        if node.name == "*":
            self.module.star_imports.append(node)
        else:
            self._writes.append((node.asname or node.name.partition(".")[0], node, scope))

    def _capture(self, node: Any, scope: Scope, depth: int) -> None:
        name = node.rest if isinstance(node, ast.MatchMapping) else node.name
        if name:
            self._writes.append((name, node, scope))
        self._children(node, _FIELDS[type(node)], scope, depth)

    def _return(self, node: ast.Return, scope: Scope, depth: int) -> None:
        if node.value:
            node.value = self.visit(node.value, node, scope, depth)
            scope.returns.append(node.value)

    def _yield(self, node: ast.AST, scope: Scope, depth: int) -> None:
        scope.is_generator = True
        self._children(node, ["value"], scope, depth)


def _only_annotated(node: Any) -> bool:
    return type(node.parent) is ast.AnnAssign and node.parent.value is None


_FIELDS = {
    kind: [name for name in kind._fields if name not in _LEAVES]
    for kind in vars(ast).values()
    if isinstance(kind, type) and issubclass(kind, ast.AST)
}

# Each visits the children too.
_SPECIAL: dict[type[ast.AST], Any] = {
    kind: handler
    for kinds, handler in [
        ((ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef), ScopeBuilder._definition),
        ((ast.Lambda,), ScopeBuilder.enter),
        ((ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp), ScopeBuilder._comprehension),
        ((ast.NamedExpr,), ScopeBuilder._walrus),
        ((ast.AnnAssign,), ScopeBuilder._annotated),
        ((ast.AugAssign,), ScopeBuilder._augmented),
        ((ast.Global, ast.Nonlocal), ScopeBuilder._declaration),
        ((ast.Call,), ScopeBuilder._call),
        ((ast.alias,), ScopeBuilder._alias),
        ((ast.ExceptHandler, ast.MatchAs, ast.MatchStar, ast.MatchMapping), ScopeBuilder._capture),
        ((ast.Return,), ScopeBuilder._return),
        ((ast.Yield, ast.YieldFrom), ScopeBuilder._yield),
    ]
    for kind in kinds
}
