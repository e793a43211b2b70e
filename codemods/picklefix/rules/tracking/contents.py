"""What a tracked container is, and what it holds."""

from __future__ import annotations

import ast
from collections.abc import Container, Iterable, Sequence
from functools import partial
from typing import Literal

from picklefix.analysis.project.annotations import alternatives
from picklefix.analysis.project.symbols import Instance, external_names, literals
from picklefix.analysis.syntax.control import reaching_bindings
from picklefix.analysis.syntax.nodes import (
    assigned_value,
    is_load,
    is_loop_counter,
    last_name,
    loop_of,
    operands,
    parent,
    text_constant,
    whole_given,
)
from picklefix.analysis.syntax.scopes import method_received_by, variable_of
from picklefix.analysis.values.containers import entries, insertions, part_of
from picklefix.analysis.values.definitions import Ruling
from picklefix.analysis.values.keras_objects import is_stateful
from picklefix.analysis.values.kinds import SCALAR_TYPES
from picklefix.refactor.context import Check

_DICTS = ("builtins.dict()", "collections.OrderedDict()")
_LISTS = ("builtins.list()", "builtins.sorted()")
_NUMBERS = ("int", "float", "len", "round")
_CONVERSIONS = (*_NUMBERS, "str", "bool")
_COLLECTIONS = ("list", "tuple", "dict", "sorted", "range", "OrderedDict", "enumerate", "zip")
_COUNTERS = ("epoch", "idx", "index", "step")
_SELECTIONS = ("min", "max", "sum", "abs")


def is_untracked(value: ast.expr) -> bool:
    return last_name(value) in ("NoDependency", "_no_dependency")


def container_type(check: Check, value: ast.expr) -> Literal["dict", "list", "other"] | None:
    """Only an exact dict, OrderedDict or list is wrapped. None when the type is unknown."""
    origins = check.program.definitions.origins(value, depth=1).in_full()
    names = external_names(origins)
    displays = [node.left if isinstance(node, ast.BinOp) else node for node in literals(origins)]
    if (
        any(isinstance(origin, Instance) for origin in origins)
        or any(isinstance(node, ast.Set | ast.SetComp) for node in displays)
        or any(map(_is_other_class, names))
    ):
        return "other"
    if any(isinstance(node, ast.Dict | ast.DictComp) for node in displays) or {*names} & {*_DICTS}:
        return "dict"
    if any(isinstance(node, ast.List | ast.ListComp) for node in displays) or {*names} & {*_LISTS}:
        return "list"
    return None


def _is_other_class(name: str) -> bool:
    """Whether the result of an outside call is known to be no plain dict or list."""
    last = name.rpartition(".")[2]
    if not name.endswith("()") or name in _DICTS:
        return False
    is_class = last[:1].isupper() or last in ("defaultdict()", "deque()", "set()")
    return is_class or name.startswith(("pandas.", "numpy."))


def is_trackable(check: Check, value: ast.expr) -> bool:
    """Whether a value is visibly a container, a layer, a module or a variable."""
    return container_type(check, value) in ("dict", "list") or any(
        is_stateful(check.program, part) or container_type(check, part) in ("dict", "list")
        for part in (value, *(entry.value for entry in entries(check.program, value)))
    )


def _sources(binding: ast.AST) -> Ruling:
    """The value that a binding gives, or that it takes an item of."""
    above = parent(binding)
    source = above.value if isinstance(above, ast.AugAssign) else assigned_value(binding)
    return [found] if (found := source or whole_given(binding)) else False


def _annotated_types(binding: ast.AST) -> set[str]:
    annotation = binding.annotation if isinstance(binding, ast.arg) else None
    return {last_name(member) for member in alternatives(annotation)}


def is_number(check: Check, key: ast.expr) -> bool:
    """Whether a dict key is visibly not a string."""
    return bool(check.program.definitions.find(key, partial(_judge_number, check)).in_full())


def _judge_number(check: Check, key: ast.AST) -> Ruling:
    match key:
        case ast.Constant():
            return not isinstance(key.value, str) and key.value is not None
        case ast.Tuple() | ast.UnaryOp(ast.USub()) | ast.Subscript(ast.Attribute(attr="shape")):
            return True
        case ast.Call():
            return last_name(key) in _NUMBERS
        case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Pow() | ast.FloorDiv()):
            return operands(key)
        case ast.BinOp(left, ast.Mult(), right):  # `"-" * n` is a string
            return not any(map(text_constant, (left, right))) and operands(key)
        case ast.arg():
            is_counter = key.arg in _COUNTERS and not key.annotation
            return (
                bool(_annotated_types(key) & {"int", "float"})
                or check.program.references.passed_for(key).in_full()
                or is_counter
            )
        case ast.Name() if not is_load(key) and (loop := loop_of(key)):
            items = entries(check.program, loop.iter) if loop.target is key else []
            return is_loop_counter(key) or [entry.key or entry.value for entry in items]
    return None


def additions(use: ast.AST) -> list[ast.expr]:
    """What is put into a container, at any depth, through an expression or a name for it."""
    found, uses = [], [use]
    for each in uses:
        found += [entry.value for entry in insertions(each)]
        followers = [*_aliases(each), *filter(None, [part_of(each)])]
        uses += [follower for follower in followers if follower not in uses]
    return found


def _aliases(use: ast.AST) -> list[ast.Name]:
    """The reads of the names that an assignment or a loop gives the value or its items."""
    above = parent(use)
    targets: list[ast.expr] = []
    if isinstance(above, ast.Attribute) and above.attr in ("values", "items"):
        return _aliases(parent(above))
    if isinstance(above, ast.Assign) and above.value is use:
        targets = above.targets
    elif isinstance(above, ast.For | ast.comprehension) and above.iter is use:
        targets = [above.target]
    names = (node for target in targets for node in ast.walk(target) if isinstance(node, ast.Name))
    return [read for name in names if not is_load(name) for read in variable_of(name).reads]


def is_plain(check: Check, value: ast.expr, given: Container[ast.AST]) -> bool:
    """Whether it provably holds no layer or variable, however deep, if those `given` hold none."""
    return check.program.definitions.proves([value], lambda n: n in given or _judge_plain(check, n))


def _judge_plain(check: Check, node: ast.AST) -> Ruling:
    if types := _annotated_types(node):
        return types <= SCALAR_TYPES
    if not is_load(node):
        return _sources(node)
    match node:
        case ast.Constant() | ast.JoinedStr() | ast.Compare():
            return True
        case ast.List() | ast.Tuple() | ast.BinOp() | ast.UnaryOp():
            return operands(node)
        case ast.Dict():
            return node.values
        case ast.IfExp() | ast.BoolOp():
            return None
        case ast.ListComp(elt=part) | ast.GeneratorExp(elt=part) | ast.DictComp(value=part):
            return [part]
        case ast.Starred(value=whole) | ast.Subscript(value=whole):
            return [whole]
        case ast.Call():
            return _judge_call(check, node)
        case ast.Name():
            return _with_additions(reaching_bindings(node), variable_of(node).reads)
        case ast.Attribute() if (method := method_received_by(node.value)) and method.owner_class:
            found = check.program.references.accesses(method.owner_class, node.attr).in_full()
            uses = [use.access for use in found]
            return _with_additions([use for use in uses if not is_load(use)], uses)
    return False


def _with_additions(bindings: Sequence[ast.AST], uses: Iterable[ast.AST]) -> Ruling:
    return bool(bindings) and [*bindings, *(value for use in uses for value in additions(use))]


def _judge_call(check: Check, call: ast.Call) -> Ruling:
    names = check.program.names(call.func)
    if not names or not all(name.startswith(("builtins.", "collections.")) for name in names):
        return False
    if last_name(call) in (*_CONVERSIONS, "range"):
        return True
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    return last_name(call) in (*_COLLECTIONS, *_SELECTIONS) and arguments
