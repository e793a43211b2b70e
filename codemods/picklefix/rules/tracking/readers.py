"""Finds the code that could tell that a function now pops from a copy of its argument."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.syntax.arguments import argument_for
from picklefix.analysis.syntax.captures import loops_around
from picklefix.analysis.syntax.control import control_of, reaching_bindings
from picklefix.analysis.syntax.nodes import (
    assigned_value,
    dotted,
    function_of,
    is_load,
    is_within,
    method_call_on,
    parent,
    targets_of,
    text_constant,
)
from picklefix.analysis.syntax.scopes import module_of, scope_of, variable_of
from picklefix.analysis.values.containers import part_of, subscript_of
from picklefix.refactor.context import Check
from picklefix.rules.tracking.wrappers import whole_of

Key = str | None  # None stands for any key
Keys = tuple[Key, ...]

_CHANGES = ("pop", "popitem", "setdefault", "update", "clear")


def key_used(mapping: ast.AST) -> Key:
    """The one key that the code right around a dict is concerned with."""
    above = parent(mapping)
    if item := subscript_of(mapping):
        return text_constant(item.slice)
    if isinstance(above, ast.Compare) and mapping in above.comparators:
        return text_constant(above.left)
    match method_call_on(mapping):
        case ("get" | "pop" | "setdefault", ast.Call(args=[key, *_])):
            return text_constant(key)
    return None


def is_changed(mapping: ast.AST) -> bool:
    if item := subscript_of(mapping):
        return not is_load(item)
    method = method_call_on(mapping)
    return method is not None and method[0] in _CHANGES


class Readers:
    def __init__(self, check: Check, changed: set[Key]) -> None:
        """`changed`: the keys that the function removes or sets."""
        self._check = check
        self._changed = changed
        self._seen: set[tuple[ast.AST, Keys]] = set()

    def of_parameter(self, parameter: ast.arg, path: Keys = ()) -> Iterator[ast.AST]:
        """`path` leads from the parameter to the dict."""
        passed = self._check.program.references.passed_for(parameter).in_full()
        for given in dict.fromkeys([*passed, *self._passed_indirectly(parameter)]):
            if _is_given_again(given):
                yield given
            yield from self._of_value(given, path, given)

    def _passed_indirectly(self, parameter: ast.arg) -> Iterator[ast.expr]:
        """To a constructor, by code that got the class from a registry or as an argument."""
        method = scope_of(parameter)
        if method.name != "__init__" or not method.owner_class:
            return
        uses = self._check.program.flow.uses(start_at(method.owner_class.node)).in_full()
        for event in uses.get(Sink.CALLED, ()):
            if isinstance(event.node, ast.Call) and not event.note:
                yield from filter(
                    None, [argument_for(event.node, parameter, function_of(parameter), 1)]
                )

    def _of_value(self, node: ast.expr, path: Keys, call: ast.expr) -> Iterator[ast.AST]:
        """The other ways to the value of `node`, which is passed on at `call`."""
        if (node, path) in self._seen:
            return
        self._seen.add((node, path))
        if whole := whole_of(node):
            yield from self._of_value(whole, (key_used(whole), *path), call)
        elif isinstance(node, ast.BoolOp):
            yield from self._of_value(node.values[0], path, call)
        elif isinstance(node, ast.Attribute):
            yield from self._of_attribute(node, path, call)
        elif isinstance(node, ast.Name):
            yield from self._of_name(node, path, call)

    def _of_name(self, name: ast.Name, path: Keys, call: ast.expr) -> Iterator[ast.AST]:
        for read in variable_of(name).reads:
            if read is not name:
                yield from self._of_read(read, path, call)
        for binding in reaching_bindings(name):
            above = parent(binding)
            if isinstance(binding, ast.arg):
                yield from self.of_parameter(binding, path)
            elif value := assigned_value(binding):
                yield from self._of_value(value, path, call)
            elif isinstance(above, ast.For | ast.comprehension):
                yield from self._of_value(above.iter, (None, *path), call)

    def _of_attribute(self, node: ast.Attribute, path: Keys, call: ast.expr) -> Iterator[ast.AST]:
        for other in module_of(node).attributes_named(node.attr):
            if other is node or not is_load(other) or dotted(other) != dotted(node):
                continue
            if scope_of(other).parent is scope_of(node).parent:
                yield from self._of_read(other, path, call)

    def _of_read(self, read: ast.expr, path: Keys, call: ast.expr) -> Iterator[ast.AST]:
        if (read, path) in self._seen or scope_of(read).name == "get_config":
            return
        self._seen.add((read, path))
        key, part = key_used(read), part_of(read)
        if targets := targets_of(parent(read)):
            for target in targets:
                yield from self._of_alias(target, path, call)
        elif path and part:
            if None in (key, path[0]) or key == path[0]:
                yield from self._of_read(part, path[1:], call)
        elif _follows(read, call) and self._could_tell(read, key):
            yield read

    def _of_alias(self, target: ast.expr, path: Keys, call: ast.expr) -> Iterator[ast.AST]:
        if isinstance(target, ast.Attribute):
            yield from self._of_attribute(target, path, call)
        elif isinstance(target, ast.Name):
            for read in variable_of(target).reads:
                yield from self._of_read(read, path, call)
        else:
            yield target

    def _could_tell(self, read: ast.expr, key: Key) -> bool:
        """A change counts under any key: it would no longer reach the function's dict."""
        return bool(self._changed & {key, None}) or key is None or is_changed(read)


def _follows(read: ast.expr, call: ast.expr) -> bool:
    if is_within(read, call):
        return False
    scope = scope_of(call)
    if scope_of(read) is not scope or scope.kind == "comprehension":
        return True
    position = module_of(call).position
    if not isinstance(read, ast.Name) or not isinstance(call, ast.Name):
        return position(read) > position(call) or bool(loops_around(call))
    return bool(control_of(scope).leads_to(call, [read]))


def _is_given_again(given: ast.expr) -> bool:
    """Whether a loop passes the same dict each time, so that only the first call finds the keys."""
    scope = scope_of(given)
    loops = [scope.node] if scope.kind == "comprehension" else loops_around(given)
    if not loops or not (whole_of(given) or dotted(given)):
        return False
    names = (node for node in ast.walk(given) if isinstance(node, ast.Name))
    bindings = (binding for name in names for binding in reaching_bindings(name))
    return not any(is_within(binding, loops[0]) for binding in bindings)
