"""Traces an object back to where it was made, to tell whether a forward search could miss it."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING

from picklefix.analysis.project.receivers import may_be_any_object
from picklefix.analysis.project.symbols import functions_of, instance_classes
from picklefix.analysis.syntax.nodes import is_load, last_name, operands, root_of, whole_given
from picklefix.analysis.syntax.scopes import Scope, scope_of, variable_of
from picklefix.analysis.values.definitions import Ruling
from picklefix.analysis.values.kinds import is_module

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_PASS_ON = ("copy", "deepcopy", "cast", "type", "list", "tuple", "dict", "next", "map", "vars")
_MAKES_BY_NAME = re.compile(
    r"^_?[A-Z]|load|build|create|make|instantiate|^from_|^get|import|eval|locate|resolve|restore"
)
_WHOLES = ast.Subscript | ast.List | ast.Tuple | ast.Dict | ast.Starred


def classes_behind(program: Program, subject: ast.expr, *, callers: int) -> list[Scope] | None:
    """The classes whose instances it may be, or be taken out of; None if that may be any.

    So it is for `getattr(models, name)()`, `MODELS[name]()` and `torch.load(path)`. Parameters are
    followed through those of so many functions.
    """
    classes: dict[Scope, None] = {}
    entered: dict[Scope, None] = {}

    def judge(node: ast.AST) -> Ruling:
        if isinstance(node, ast.arg):
            function = scope_of(node)
            is_lambda = isinstance(function.node, ast.Lambda)
            if is_lambda and not program.references.callers(function).seen:
                return True  # it is handed on, to be called with anything
            if function.receiver is not node and len(entered) < callers:
                entered[function] = None
            return None if function in entered else False
        if not isinstance(node, ast.expr) or not is_load(node):
            return [whole] if (whole := whole_given(node)) else None
        classes.update(dict.fromkeys(instance_classes(program.values(node))))
        if isinstance(node, ast.Call):
            return _of_call(program, node)
        if isinstance(node, ast.ListComp | ast.GeneratorExp):
            return [node.elt]
        return operands(node) if isinstance(node, _WHOLES) else None

    found = program.definitions.find(subject, judge)
    return None if found.seen or found.cut_offs else list(classes)


def _of_call(program: Program, call: ast.Call) -> Ruling:
    values = program.values(call)
    if instance_classes(values) and not may_be_any_object(program, values):
        return False
    if functions := functions_of(program.values(call.func)):
        return [*call.args, *(result for function in functions for result in function.returns)]
    if is_module(program, call):
        return False
    if isinstance(call.func, ast.Call | ast.Subscript):
        return may_be_any_object(program, values)
    if last_name(call) in _PASS_ON:
        return [*call.args, *operands(call.func)]
    if not may_be_any_object(program, values):
        return False
    if program.names(call.func) and not _MAKES_BY_NAME.search(last_name(call)):
        return [*call.args, *operands(call.func)]  # a library can only hand back what it is given
    root = root_of(call.func)
    is_global = isinstance(root, ast.Name) and variable_of(root).is_global
    return is_global or is_module(program, root) or [root]
