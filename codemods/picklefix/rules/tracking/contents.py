"""What a tracked container is, and what it holds."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import Literal

from picklefix.analysis.project.annotations import alternatives
from picklefix.analysis.project.symbols import Instance, external_names, literals
from picklefix.analysis.syntax.control import reaching_bindings
from picklefix.analysis.syntax.nodes import assigned_value, is_load, last_name, parent
from picklefix.analysis.syntax.scopes import method_received_by, variable_of
from picklefix.analysis.values.containers import entries, insertions, part_of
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
    origins = check.program.references.origins(value, depth=1)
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


def _source(binding: ast.AST) -> ast.expr | None:
    """The value that a binding gives, or that it takes an item of."""
    above = parent(binding)
    if isinstance(above, ast.Tuple) and not assigned_value(binding):
        return _source(above)
    if isinstance(above, ast.For | ast.comprehension):
        return above.iter
    return above.value if isinstance(above, ast.AugAssign) else assigned_value(binding)


def _annotated_types(binding: ast.AST) -> set[str]:
    annotation = binding.annotation if isinstance(binding, ast.arg) else None
    return {last_name(member) for member in alternatives(annotation)}


def is_number(check: Check, key: ast.expr, depth: int = 3) -> bool:
    """Whether a dict key is visibly not a string."""
    match key:
        case ast.Constant():
            return not isinstance(key.value, str)
        case ast.Tuple() | ast.UnaryOp(op=ast.USub()):
            return True
        case ast.Call():
            return last_name(key) in _NUMBERS
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Pow() | ast.FloorDiv(), right):
            return is_number(check, left, depth) or is_number(check, right, depth)
        case ast.BinOp(left, ast.Mult(), right):
            return is_number(check, left, depth) and is_number(check, right, depth)
        case ast.Subscript(value=ast.Attribute(attr="shape")):
            return True
        case ast.Attribute() if depth and method_received_by(key.value):
            values = literals(check.program.values(key))
            return any(isinstance(v, ast.Constant) and type(v.value) is int for v in values)
        case ast.Name() if depth:
            return any(_binds_number(check, b, depth - 1) for b in reaching_bindings(key))
    return False


def _binds_number(check: Check, binding: ast.AST, depth: int) -> bool:
    if isinstance(binding, ast.arg):
        passed = check.program.references.passed_for(binding)
        is_declared = bool(_annotated_types(binding) & {"int", "float"})
        is_counter = binding.arg in _COUNTERS and not binding.annotation and not passed
        return is_declared or is_counter or any(is_number(check, p, depth) for p in passed)
    if value := assigned_value(binding):
        return is_number(check, value, depth)
    above, source = parent(binding), _source(binding)
    if source is None:
        return False
    if isinstance(above, ast.Tuple):
        return last_name(source) == "enumerate" and above.elts[0] is binding
    if not literals(check.program.values(source)):
        return last_name(source) == "range"
    items = [entry.key or entry.value for entry in entries(check.program, source)]
    return any(is_number(check, item, depth) for item in items)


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


class Plainness:
    """Decides whether a value provably holds no layer or variable, however deep."""

    def __init__(self, check: Check, given: Iterable[ast.AST]) -> None:
        """`given`: expressions that are plain if all the others are."""
        self._check = check
        self._seen = set(given)

    def of(self, node: ast.AST | None) -> bool:
        if node is None:
            return False
        if node in self._seen:
            return True
        self._seen.add(node)  # stays: a False anywhere decides the whole question
        match node:
            case ast.Constant() | ast.JoinedStr() | ast.Compare():
                return True
            case ast.List() | ast.Tuple() | ast.BinOp() | ast.UnaryOp() | ast.BoolOp():
                return self._all(n for n in ast.iter_child_nodes(node) if isinstance(n, ast.expr))
            case ast.Dict():
                return self._all(node.values)
            case ast.IfExp():
                return self._all([node.body, node.orelse])
            case ast.ListComp(elt=part) | ast.GeneratorExp(elt=part) | ast.DictComp(value=part):
                return self.of(part)
            case ast.Starred(value=whole) | ast.Subscript(value=whole, ctx=ast.Load()):
                return self.of(whole)
            case ast.Call():
                return self._of_call(node)
            case ast.Name():
                return self._of_name(node)
            case ast.Attribute():
                return self._of_attribute(node)
        return False

    def _all(self, nodes: Iterable[ast.AST | None]) -> bool:
        return all(map(self.of, nodes))

    def _of_call(self, call: ast.Call) -> bool:
        names = self._check.program.names(call.func)
        if not names or not all(name.startswith(("builtins.", "collections.")) for name in names):
            return False
        if last_name(call) in (*_CONVERSIONS, "range"):
            return True
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        return last_name(call) in (*_COLLECTIONS, *_SELECTIONS) and self._all(arguments)

    def _of_name(self, name: ast.Name) -> bool:
        bindings = reaching_bindings(name)
        added = (value for read in variable_of(name).reads for value in additions(read))
        return bool(bindings) and all(map(self._of_binding, bindings)) and self._all(added)

    def _of_binding(self, binding: ast.AST) -> bool:
        if types := _annotated_types(binding):
            return types <= SCALAR_TYPES
        return isinstance(binding, ast.Name) and self.of(_source(binding))

    def _of_attribute(self, node: ast.Attribute) -> bool:
        method = method_received_by(node.value)
        if not method or not method.owner_class:
            return False
        uses = [
            u.access for u in self._check.program.references.accesses(method.owner_class, node.attr)
        ]
        stores = [use for use in uses if not is_load(use)]
        added = (value for use in uses for value in additions(use))
        return bool(stores) and self._all(map(_source, stores)) and self._all(added)
