"""Plain data: numbers, text and arrays, in containers. It is no layer, and holds no function."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING

from picklefix.analysis.project.symbols import External, Function, Value
from picklefix.analysis.syntax.nodes import (
    defaults_of,
    function_of,
    is_load,
    is_none,
    last_name,
    operands,
    parent,
    text_constant,
    whole_given,
)
from picklefix.analysis.values.definitions import Ruling
from picklefix.analysis.values.kinds import Immutability, is_immutable

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_CONTAINER_TYPES = {
    *("list", "tuple", "set", "dict", "List", "Tuple", "Set", "Dict", "Sequence", "Mapping"),
    *("Iterable", "Collection", "Optional", "Union", "Namespace", "None", "Ellipsis"),
}
_NAMES_DATA = re.compile(r"(?:^|_)(?:names|indices|idcs|ids|sizes|shape|columns|labels)$")
_PARTS = ("copy", "get", "pop", "items", "values", "keys", "detach", "clone", "to", "cpu")


class PlainData:
    """A judge. A parameter that nobody is seen to pass goes by its default, or by its name."""

    def __init__(self, program: Program, types: frozenset[str]) -> None:
        """`types`: the annotations that count as plain, besides the immutable ones."""
        self._program = program
        self._types = types | Immutability.types | _CONTAINER_TYPES

    def __call__(self, node: ast.AST) -> Ruling:
        if not isinstance(node, ast.expr) or not is_load(node):
            return self._of_binding(node)
        match node:
            case ast.Name() | ast.Attribute() if is_immutable(self._program, node):
                return True
            case ast.Attribute() if not self._program.definitions.of(node).in_full():
                return [node.value]
            case ast.Name() | ast.Attribute() | ast.IfExp() | ast.BoolOp() | ast.NamedExpr():
                return None
            case ast.Subscript() | ast.Starred():
                return [node.value]
            case ast.DictComp():
                return [node.value]
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                return [node.elt]
            case ast.Call():
                return self._of_call(node)
            case ast.Constant() | ast.JoinedStr() | ast.Compare():
                return True
        return not isinstance(node, ast.Lambda | ast.Yield | ast.YieldFrom) and operands(node)

    def _of_binding(self, binding: ast.AST) -> Ruling:
        holder = binding if isinstance(binding, ast.arg) else parent(binding)
        if self._is_plain_type(getattr(holder, "annotation", None)):
            return True
        if isinstance(binding, ast.arg):
            default = defaults_of(function_of(binding)).get(binding)
            is_shown = (default and not is_none(default)) or _NAMES_DATA.search(binding.arg)
            passed = self._program.references.passed_for(binding).in_full()
            return None if passed or (is_shown and default) else bool(is_shown)
        if isinstance(holder, ast.AugAssign):
            return [holder.value]
        whole = whole_given(binding)
        return [whole] if whole else None

    def _is_plain_type(self, annotation: ast.expr | None) -> bool:
        match annotation:
            case ast.Subscript(ast.Name("Literal")):
                return True
            case ast.Subscript() | ast.Tuple() | ast.BinOp():
                return all(map(self._is_plain_type, operands(annotation)))
            case ast.Constant():
                return text_constant(annotation) in (None, *self._types)
        return annotation is not None and last_name(annotation) in self._types

    def _of_call(self, call: ast.Call) -> Ruling:
        program, name = self._program, last_name(call)
        given = [*call.args, *(keyword.value for keyword in call.keywords)]
        callees = program.values(call.func)
        if callees and all(isinstance(callee, Function) for callee in callees):
            scopes = [callee.scope for callee in callees if isinstance(callee, Function)]
            if all(self._is_plain_type(getattr(s.node, "returns", None)) for s in scopes):
                return True
            is_lazy = any(scope.is_generator for scope in scopes)
            return not is_lazy and [result for scope in scopes for result in scope.returns]
        if is_immutable(program, call):
            return True
        if isinstance(call.func, ast.Attribute) and program.known.plain_data.get(f"?.{name}"):
            return True
        if callees and all(self._makes_plain_data(callee) for callee in callees):
            return not any(keyword.arg == "requires_grad" for keyword in call.keywords) and given
        return isinstance(call.func, ast.Attribute) and name in _PARTS and [call.func.value]

    def _makes_plain_data(self, callee: Value) -> bool:
        return isinstance(callee, External) and bool(
            self._program.known.plain_data.get(callee.name)
        )
