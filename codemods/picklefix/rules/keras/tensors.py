"""Tells the symbolic tensors of a model that is being built from the data around them."""

from __future__ import annotations

import ast
from functools import partial

from picklefix.analysis.project.symbols import functions_of
from picklefix.analysis.syntax.captures import values_at_creation
from picklefix.analysis.syntax.control import reaching_bindings
from picklefix.analysis.syntax.nodes import (
    is_load,
    last_name,
    operands,
    parent,
    receiving_call,
    whole_given,
)
from picklefix.analysis.syntax.scopes import variable_of
from picklefix.analysis.values.containers import entries
from picklefix.analysis.values.definitions import Ruling
from picklefix.analysis.values.keras_objects import made_by
from picklefix.frameworks import keras
from picklefix.refactor.context import Check
from picklefix.rules.keras.kinds import is_array, is_shape

_STATIC = ("get_shape", "ndim", "dtype", "name", "Model", "predict", "numpy", "len", "int", "float")


def may_be_symbolic(check: Check, node: ast.expr) -> bool:
    """Whether it is computed from a tensor of the model, even if by code that is out of sight."""
    return bool(check.program.definitions.find(node, partial(_judge, check, False)).in_full())


def is_symbolic(check: Check, node: ast.expr) -> bool:
    """Whether it is one tensor of the model."""
    found = check.program.definitions.find(node, partial(_judge, check, True))
    return not entries(check.program, node) and bool(found.in_full())


def _judge(check: Check, strict: bool, node: ast.AST) -> Ruling:
    if is_shape(node) or last_name(node) in _STATIC:
        return False
    if isinstance(node, ast.arg):
        return any(_is_fed_to_layer(check, read) for read in variable_of(node).reads) or None
    if not isinstance(node, ast.expr) or not is_load(node):
        return [whole] if (whole := whole_given(node)) else None
    match node:
        case ast.Call():
            return _of_call(check, node, strict)
        case ast.Name():
            # A layer is applied at once, so a later binding says nothing about its input.
            now = values_at_creation(node, variable_of(node)) if strict else reaching_bindings(node)
            return [*(entry.value for entry in entries(check.program, node)), *now]
        case ast.Attribute() | ast.IfExp():
            return last_name(node) in ("input", "output") or None
        case ast.Subscript():
            return [node.value]
        case ast.Lambda() | ast.Compare(ops=[ast.Is() | ast.IsNot()]):
            return False
    return operands(node)


def _of_call(check: Check, call: ast.Call, strict: bool) -> Ruling:
    names = check.program.names(call.func)
    if any(keras.spelling_in(name) and name.endswith(".Input") for name in names):
        return True
    if _applies_layer(check, call):
        return not any(is_array(check, given) for given in call.args[:1])
    if defined := functions_of(check.program.values(call.func)):
        return [result for function in defined for result in function.returns]
    is_operation = any(keras.spelling_in(n) or n.startswith(keras.BACKENDS) for n in names)
    if strict and (not is_operation or last_name(call) == "shape"):
        return False
    # Keras 3 gives a static shape here, and Keras 2 a tensor.
    if any(name.endswith(".ops.shape") for name in names):
        return False
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def _applies_layer(check: Check, call: ast.Call) -> bool:
    if any(map(keras.is_merge_function, check.program.names(call.func))):
        return True
    return any(map(keras.is_layer_class, made_by(check.program, call.func)))


def _is_fed_to_layer(check: Check, read: ast.expr) -> bool:
    inputs = parent(read) if isinstance(parent(read), ast.List) else read
    call = receiving_call(inputs)
    return call is not None and call.args[:1] == [inputs] and _applies_layer(check, call)
