"""Code that reads the name or type of an object which no search could have followed there.

    json.dumps(config, default=lambda value: value.__name__)

A library calls the lambda, so nothing shows that `value` is a function out of `config`.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from picklefix.analysis.limits import gathered
from picklefix.analysis.project.rare_calls import references_to
from picklefix.analysis.project.symbols import external_names
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import (
    Def,
    accessed_object,
    call_of,
    function_of,
    is_load,
    last_name,
    method_call_on,
    parent,
    receiving_call,
    whole_given,
)
from picklefix.analysis.syntax.scopes import inner_scope, module_of, variable_of
from picklefix.analysis.values.definitions import Ruling

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_ATTRIBUTES = ("__name__", "__qualname__", "__module__", "__doc__", "__code__")
FUNCTION_TESTS = ("isfunction", "isroutine", "FunctionType", "LambdaType")
_TAKE_PARTS = ("items", "values", "get", "pop")
# Of futures, named tuples and chain maps. No search follows a value through these.
_GIVE_BACK = ("result", "_asdict", "_make", "_replace", "new_child")
_CALLED_BY_A_BASE = ("default", "encode", "represent_data", "persistent_id", "reducer_override")


def open_subjects(program: Program, module: Module) -> list[ast.expr]:
    """The expressions of a file that are looked at so, and may be any function."""

    def compute() -> list[ast.expr]:
        find = partial(program.definitions.find, judge=partial(_is_open, program, module))
        return [subject for subject in _subjects(program, module) if find(subject).seen]

    return program.once((module, "open subjects"), lambda: gathered(compute).seen)


def _subjects(program: Program, module: Module) -> Iterator[ast.expr]:
    for name in _ATTRIBUTES:
        yield from map(accessed_object, filter(is_load, module.attributes_named(name)))
    for word in (word for word in FUNCTION_TESTS if word in module.code):
        for test in references_to(program, word, within=module):
            group = parent(test) if isinstance(parent(test), ast.Tuple) else test
            yield from call.args[:1] if (call := call_of(test) or receiving_call(group)) else ()


def _is_open(program: Program, module: Module, node: ast.AST) -> Ruling:
    if module_of(node) is not module:
        return False
    if isinstance(node, ast.arg):
        return _is_given_unseen(program, node) or _passed_in_the_file(node)
    if not isinstance(node, ast.expr) or not is_load(node):
        return [whole] if (whole := whole_given(node)) else None
    match node:
        case ast.Subscript(whole):
            return [whole]
        case ast.List(items) | ast.Tuple(items):
            return items
        case ast.Call(ast.Attribute(attr=name)) if name in _GIVE_BACK:
            return True
        case ast.Attribute(ast.Call(ast.Attribute(attr=name))) if name in _GIVE_BACK:
            return True
        case ast.Call(ast.Attribute(whole, name)) if name in _TAKE_PARTS:
            return [whole]
        case ast.Attribute(owner, name):  # as `search.best_params_`, of a library's object
            kinds = [each.partition("(")[0] for each in external_names(program.values(owner))]
            is_kept = any(map(program.known.is_saved, kinds))
            return is_kept and not name.startswith("__") and not method_call_on(owner)
    return None


def _passed_in_the_file(parameter: ast.arg) -> list[ast.expr]:
    """All the arguments of the function's calls there: a hook often leaves the work to a helper."""
    function = function_of(parameter)
    reads = variable_of(function).reads if isinstance(function, Def) else []
    return [given for call in filter(None, map(call_of, reads)) for given in call.args]


def _is_given_unseen(program: Program, parameter: ast.arg) -> bool:
    """As to a callback, to a handler that a decorator registers, or to a decorator's wrapper."""
    function = function_of(parameter)
    scope = inner_scope(function)
    if parameter is scope.receiver or parameter.arg == "cls":
        return False
    if parameter in (function.args.vararg, function.args.kwarg) and scope.is_local:
        return True
    if not isinstance(function, Def):
        return _is_handed_on(program, function)
    if scope.owner_class:
        return function.name in _CALLED_BY_A_BASE
    is_registered = any("regist" in last_name(each) for each in function.decorator_list)
    return is_registered or any(_is_handed_on(program, r) for r in variable_of(function).reads)


def _is_handed_on(program: Program, function: ast.expr) -> bool:
    """Not to `map`, `sorted` or the like, where the search follows the items into it."""
    call = receiving_call(function)
    names = program.names(call.func) if call else []
    is_followed = any(name.startswith(("builtins.", "functools.")) for name in names)
    return call is not None and not is_followed
