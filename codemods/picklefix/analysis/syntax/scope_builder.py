"""Builds the scopes of a tree in one walk. This is the analysis's hot loop."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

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
            if type(access) is ast.Attribute and type(access.ctx) is not ast.Load:
                self._file_store(access)

    def _file_store(self, target: ast.Attribute) -> None:
        if type(target.value) is ast.Name:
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

    def visit(self, node: Any, above: ast.AST, scope: Scope, depth: int = 0) -> None:
        node.parent = above
        node.scope = scope
        kind = type(node)
        if kind is ast.Name:
            if type(node.ctx) is ast.Load:
                self._reads.append(node)
            else:
                self._writes.append((node.id, node, scope))
            return
        if kind is ast.Constant:
            return
        if depth > MAX_NESTING:
            raise SourceError(f"the code is nested more than {MAX_NESTING:,} levels deep")
        depth += 1
        if kind is ast.Attribute:
            self._attributes.append((node.attr, node))
            self.visit(node.value, node, scope, depth)
            return
        if kind in _INDEXED:
            self.by_type[kind].append(node)
        special = _SPECIAL.get(kind)
        if special and special(self, node, scope, depth):
            return
        fields = _FIELDS.get(kind)
        if fields is None:
            fields = _FIELDS[kind] = [name for name in kind._fields if name not in _LEAVES]
        for name in fields:
            child = getattr(node, name, None)
            if type(child) is list:
                for item in child:
                    if isinstance(item, ast.AST):
                        self.visit(item, node, scope, depth)
            elif isinstance(child, ast.AST):
                self.visit(child, node, scope, depth)

    def _visit_all(self, nodes: Iterable[Any], above: ast.AST, scope: Scope, depth: int) -> None:
        for node in nodes:
            if node is not None:
                self.visit(node, above, scope, depth)

    def _open(self, kind: Kind, node: Any, scope: Scope) -> Scope:
        inner = node.inner = Scope(kind, node, scope, self.module)
        scope._children.append(inner)
        self.by_type[type(node)].append(node)
        for parameter in getattr(node, "type_params", ()):
            self.module.type_parameters.add(parameter.name)
        return inner

    def _annotation(self, node: ast.expr | None, above: ast.AST, scope: Scope, depth: int) -> None:
        # FreeValues functions an annotation captures nothing, so there is no need to walk it.
        can_capture = node and (scope.kind == "function" or scope.is_local)
        if can_capture and not self.module.lazy_annotations:
            self.visit(node, above, scope, depth)

    def _definition(self, node: Def | ast.ClassDef, scope: Scope, depth: int) -> bool:
        self._writes.append((node.name, node, scope))
        if not hasattr(node, "unit"):
            self.enter(node, scope, depth)
        return True

    def enter(self, node: Closure | ast.ClassDef, scope: Scope, depth: int = 0) -> bool:
        self._visit_all(getattr(node, "decorator_list", ()), node, scope, depth)
        if isinstance(node, ast.ClassDef):
            self._visit_all([*node.bases, *node.keywords], node, scope, depth)
            self._visit_all(node.body, node, self._open("class", node, scope), depth)
            return True
        args: Any = node.args
        args.parent, args.scope = node, scope
        self._visit_all(args.defaults + args.kw_defaults, args, scope, depth)
        inner = self._open("function", node, scope)
        for parameter in all_parameters(node):
            vars(parameter).update(parent=args, scope=inner)
            self._writes.append((parameter.arg, parameter, inner))
            self._annotation(parameter.annotation, parameter, scope, depth)
        if isinstance(node, ast.Lambda):
            inner.returns.append(node.body)
            self.visit(node.body, node, inner, depth)
        else:
            self._annotation(node.returns, node, scope, depth)
            self._visit_all(node.body, node, inner, depth)
        return True

    def _comprehension(self, node: Any, scope: Scope, depth: int) -> bool:
        inner = self._open("comprehension", node, scope)
        for index, clause in enumerate(node.generators):
            clause.parent, clause.scope = node, inner
            self.visit(clause.iter, clause, inner if index else scope, depth)
            self._visit_all([clause.target, *clause.ifs], clause, inner, depth)
        parts = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        self._visit_all(parts, node, inner, depth)
        return True

    def _walrus(self, node: ast.NamedExpr, scope: Scope, depth: int) -> bool:
        owner = scope
        while owner.kind == "comprehension" and owner.parent:
            owner = owner.parent
        vars(node.target).update(parent=node, scope=scope)
        self._writes.append((node.target.id, node.target, owner))
        self.visit(node.value, node, scope, depth)
        return True

    def _annotated(self, node: ast.AnnAssign, scope: Scope, depth: int) -> bool:
        if node.value or node.simple or not isinstance(node.target, ast.Name):
            self._visit_all([node.value, node.target], node, scope, depth)
        else:  # `(x): int` neither binds nor reads
            vars(node.target).update(parent=node, scope=scope, variable=Variable("", scope))
        self._annotation(node.annotation, node, scope, depth)
        return True

    def _augmented(self, node: ast.AugAssign, scope: Scope, depth: int) -> bool:
        if isinstance(node.target, ast.Name):
            self._reads.append(node.target)
        self.by_type[ast.AugAssign].append(node)
        return False

    def _call(self, node: ast.Call, scope: Scope, depth: int) -> bool:
        if type(node.func) is ast.Name and (name := getattr_name(node)):
            self._attributes.append((name, node))
        return False

    def _declaration(self, node: ast.Global | ast.Nonlocal, scope: Scope, depth: int) -> bool:
        if scope.parent:
            scope.declared.update({mangle(n, scope.class_name): type(node) for n in node.names})
        if isinstance(node, ast.Nonlocal):
            self._nonlocals += [(name, node) for name in node.names]
        return True

    def _alias(self, node: ast.alias, scope: Scope, depth: int) -> bool:
        if node.name == "*":
            self.module.star_imports.append(node)
        else:
            self._writes.append((node.asname or node.name.partition(".")[0], node, scope))
        return True

    def _capture(self, node: Any, scope: Scope, depth: int) -> bool:
        name = node.rest if isinstance(node, ast.MatchMapping) else node.name
        if name:
            self._writes.append((name, node, scope))
        return False

    def _return(self, node: ast.Return, scope: Scope, depth: int) -> bool:
        if node.value:
            scope.returns.append(node.value)
        return False

    def _yield(self, node: ast.AST, scope: Scope, depth: int) -> bool:
        scope.is_generator = True
        return False


def _only_annotated(node: Any) -> bool:
    return type(node.parent) is ast.AnnAssign and node.parent.value is None


_FIELDS: dict[type[ast.AST], list[str]] = {}

# A handler returns True when it has visited the children itself.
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
