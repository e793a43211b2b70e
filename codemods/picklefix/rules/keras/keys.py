"""JSON gives every key of a dict back as a string, and a lookup by number then finds nothing."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from picklefix.analysis.program import Program
from picklefix.analysis.project.symbols import literals
from picklefix.analysis.syntax.nodes import is_load, last_name, method_call_on, parent, whole_given
from picklefix.analysis.syntax.scopes import is_linked, variable_of
from picklefix.analysis.values.containers import entries
from picklefix.analysis.values.definitions import Ruling

_REORDERING = ("sorted", "set", "list", "tuple", "reversed", "unique", "array")
_NUMBERING = ("range", "arange", "enumerate", "int", "len")


def has_numbered_keys(program: Program, node: ast.expr) -> bool:
    if any(isinstance(each, ast.List | ast.ListComp) for each in literals(program.values(node))):
        return False
    return any(program.definitions.find(key, _is_number).in_full() for key in _keys(program, node))


def _keys(program: Program, node: ast.expr) -> Iterator[ast.expr]:
    """Keys and collections of keys: those that it is made with, and those that it is asked for."""
    yield from (entry.key for entry in entries(program, node) if entry.key and is_linked(entry.key))
    for source in program.definitions.sources(node).in_full():
        match source:
            case ast.Call(ast.Name("dict"), [ast.Call(ast.Name("zip"), [keys, *_])]):
                yield keys
            case ast.Call(args=[keys, *_]) if last_name(source) in ("dict", "Counter", "fromkeys"):
                yield keys
    for read in variable_of(node).reads if isinstance(node, ast.Name) else ():
        match method_call_on(read):
            case ("get", ast.Call(args=[key, *_])):
                yield key


def _is_number(node: ast.AST) -> Ruling:
    match node:
        case ast.Name() if not is_load(node) and (whole := whole_given(node)):
            return _unpacked(node, whole)
        case ast.Constant(value):
            return not isinstance(value, str)
        case ast.Tuple(items) if isinstance(parent(node), ast.List):  # a key with its value
            return items[:1]
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return items
        case ast.Call(args=given):
            return given[:1] if last_name(node) in _REORDERING else last_name(node) in _NUMBERING
    return None


def _unpacked(target: ast.Name, whole: ast.expr) -> Ruling:
    if not isinstance(group := parent(target), ast.Tuple):
        return [whole]
    place = group.elts.index(target)
    match whole:
        case ast.Call(ast.Name("enumerate"), given):
            return place == 0 or given[:1]
        case ast.Call(ast.Name("zip"), given):
            return given[place : place + 1]
    return False
