"""Tells the symbolic tensors of a model that is being built from the data around them."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from picklefix.analysis.project.symbols import Function, Instance
from picklefix.analysis.syntax.captures import values_at_creation
from picklefix.analysis.syntax.control import reaching_bindings
from picklefix.analysis.syntax.nodes import assigned_value, last_name, parent, receiving_call
from picklefix.analysis.syntax.scopes import variable_of
from picklefix.analysis.values.containers import entries
from picklefix.analysis.values.keras_objects import made_by
from picklefix.frameworks import keras
from picklefix.refactor.context import Check
from picklefix.rules.keras.kinds import is_array, is_shape

_STATIC = ("get_shape", "ndim", "dtype", "name", "Model", "predict", "numpy", "len", "int", "float")


def may_be_symbolic(check: Check, node: ast.expr) -> bool:
    """Whether it is computed from a tensor of the model, even if by code that is out of sight."""
    return _Search(check, strict=False).of(node)


def is_symbolic(check: Check, node: ast.expr) -> bool:
    """Whether it is one tensor of the model."""
    return not entries(check.program, node) and _Search(check, strict=True).of(node)


class _Search:
    def __init__(self, check: Check, *, strict: bool) -> None:
        self._check = check
        self._program = check.program
        self._strict = strict
        self._seen: set[ast.AST] = set()

    def of(self, node: ast.AST) -> bool:
        if node in self._seen or is_shape(node) or last_name(node) in _STATIC:
            return False
        self._seen.add(node)
        match node:
            case ast.Call():
                return self._of_call(node)
            case ast.Name():
                return self._of_name(node)
            case ast.Attribute():
                return self._of_attribute(node)
            case ast.Subscript():
                return self.of(node.value)
            case ast.IfExp():
                return self._any([node.body, node.orelse])
            case ast.Lambda() | ast.Compare(ops=[ast.Is() | ast.IsNot()]):
                return False
        return self._any(n for n in ast.iter_child_nodes(node) if isinstance(n, ast.expr))

    def _any(self, nodes: Iterable[ast.AST | None]) -> bool:
        return any(self.of(node) for node in nodes if node)

    def _of_call(self, call: ast.Call) -> bool:
        names = self._program.names(call.func)
        if any(keras.spelling_in(name) and name.endswith(".Input") for name in names):
            return True
        if self._applies_layer(call):
            return not any(is_array(self._check, given) for given in call.args[:1])
        defined = [v.scope for v in self._program.values(call.func) if isinstance(v, Function)]
        if defined:
            return self._any(result for function in defined for result in function.returns)
        is_operation = any(keras.spelling_in(n) or n.startswith(keras.BACKENDS) for n in names)
        if self._strict and (not is_operation or last_name(call) == "shape"):
            return False
        # Keras 3 gives a static shape here, and Keras 2 a tensor.
        if any(name.endswith(".ops.shape") for name in names):
            return False
        return self._any([*call.args, *(keyword.value for keyword in call.keywords)])

    def _applies_layer(self, call: ast.Call) -> bool:
        if any(map(keras.is_merge_function, self._program.names(call.func))):
            return True
        return any(map(keras.is_layer_class, made_by(self._check.program, call.func)))

    def _of_name(self, name: ast.Name) -> bool:
        if self._any(entry.value for entry in entries(self._check.program, name)):
            return True
        # A layer is applied at once, so a later binding says nothing about its input.
        now = values_at_creation(name, variable_of(name))
        return any(map(self._of_binding, now if self._strict else reaching_bindings(name)))

    def _of_binding(self, binding: ast.AST) -> bool:
        if isinstance(binding, ast.arg):
            is_fed = any(map(self._is_fed_to_layer, variable_of(binding).reads))
            return is_fed or self._any(self._program.references.passed_for(binding))
        if not isinstance(binding, ast.Name):
            return False
        above = parent(binding)
        if isinstance(above, ast.For | ast.comprehension):
            return self.of(above.iter)
        is_unpacked = isinstance(above, ast.Tuple | ast.List) and not assigned_value(binding)
        return self._any([assigned_value(above if is_unpacked else binding)])

    def _is_fed_to_layer(self, read: ast.expr) -> bool:
        inputs = parent(read) if isinstance(parent(read), ast.List) else read
        call = receiving_call(inputs)
        return call is not None and call.args[:1] == [inputs] and self._applies_layer(call)

    def _of_attribute(self, node: ast.Attribute) -> bool:
        if node.attr in ("input", "output"):
            return True
        owners = [v.scope for v in self._program.values(node.value) if isinstance(v, Instance)]
        stores = (s for owner in owners for s in self._program.classes.stores(owner, node.attr))
        return self._any(map(assigned_value, stores))
