"""Whether a value is a layer, a module or a variable, and so has weights that must be tracked."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING

from picklefix.analysis.project.symbols import Instance, external_names
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    is_load,
    parent,
    positional_parameters,
    root_of,
)
from picklefix.analysis.syntax.scopes import inner_scope, is_linked, module_of, variable_of
from picklefix.analysis.values.containers import entries
from picklefix.analysis.values.definitions import Ruling
from picklefix.frameworks import keras, tensorflow

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_LOSS_NAME = re.compile("loss|metric")


def made_by(program: Program, node: ast.expr) -> list[str]:
    """The outside calls whose result an expression may be; for an instance, its outside bases."""
    values = program.definitions.origins(node, depth=2).in_full()
    names = [name.removesuffix("()") for name in external_names(values) if name.endswith("()")]
    for value in values:
        if isinstance(value, Instance):
            names += program.classes.lineage(value.scope).external
    return names


def with_items(program: Program, node: ast.expr) -> list[ast.expr]:
    return [node, *(entry.value for entry in entries(program, node))]


def is_stateful(program: Program, node: ast.expr) -> bool:
    """A layer, a module or a variable, or a container of them."""
    parts = with_items(program, node)
    makers = (name for part in parts for name in made_by(program, part))
    return any(map(_makes_state, makers)) or any(_is_weight(program, part) for part in parts)


def _makes_state(name: str) -> bool:
    is_module = makes_layer(name) or name in tensorflow.TRACKING_CLASSES
    return is_module or name.endswith(keras.VARIABLE_MAKERS)


def makes_layer(name: str) -> bool:
    return keras.is_layer_class(name) or _is_pretrained_model(name)


def _is_weight(program: Program, node: ast.expr) -> bool:
    """`layer.kernel`, `model.weights[0]`, and the names and attributes that are given those."""

    def judge(each: ast.AST) -> Ruling:
        if isinstance(each, ast.Attribute) and each.attr in keras.WEIGHT_ATTRIBUTES:
            return program.definitions.of(each).in_full() or is_load(each)
        return [each.value] if isinstance(each, ast.Subscript) else None

    return bool(program.definitions.find(node, judge).in_full())


def _is_pretrained_model(name: str) -> bool:
    is_built = ".applications." in name and name.rpartition(".")[2][:1].isupper()
    return "(" not in name and (is_built or name.endswith(".load_model"))


def looks_like_a_loss(program: Program, function: Closure) -> bool:
    """Or like a metric. It computes with Keras, and its names say so."""
    names = tuple(parameter.arg for parameter in positional_parameters(function))
    is_named = any(_LOSS_NAME.search(scope.name) for scope in inner_scope(function).chain())
    is_like = names[:2] == keras.LOSS_PARAMETERS or (is_named and len(names) == 2)
    return is_like and computes_with_keras(program, function)


def computes_with_keras(program: Program, function: Closure) -> bool:
    """Itself, or through the functions of its file."""
    module, functions = module_of(function), list[ast.AST]([function])
    if not program.project.mentioned_in(module, frozenset(keras.PACKAGES)):
        return False
    for caller in functions:
        calls = (n for n in ast.walk(caller) if isinstance(n, ast.Call) and is_linked(n))
        roots = (root for call in calls if isinstance(root := root_of(call.func), ast.Name))
        for binding in (binding for root in roots for binding in variable_of(root).bindings):
            if isinstance(binding, Def) and binding not in functions:
                functions.append(inner_scope(binding).node)
            elif isinstance(binding, ast.alias) and _is_of_keras(binding):
                return True
    return False


def _is_of_keras(alias: ast.alias) -> bool:
    source = getattr(parent(alias), "module", None) or alias.name
    return source.partition(".")[0] in keras.PACKAGES
