"""Reads the `get_config` and `from_config` that a class has."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field

from picklefix.analysis.program import Program
from picklefix.analysis.syntax.nodes import (
    Def,
    assigned_value,
    is_load,
    last_name,
    method_call_on,
    parent,
    text_constant,
    walk_body,
)
from picklefix.analysis.syntax.scopes import Scope, methods_of, variable_of

_REARRANGERS = ("dict", "list", "tuple", "OrderedDict", "items", "copy")


@dataclass
class WrittenConfig:
    """What the project's `get_config` methods write, the bases' included."""

    entries: dict[str, ast.expr] = field(default_factory=dict)
    removed: set[str] = field(default_factory=set)
    methods: list[Def] = field(default_factory=list)  # the most derived first
    has_base_keys: bool = True  # it takes in the config of the Keras base
    is_readable: bool = True  # else there may be more keys, or fewer


def written_config(program: Program, cls: Scope) -> WrittenConfig:
    config = WrittenConfig()
    for owner in reversed(program.classes.definers(cls, "get_config")):
        methods = [m.node for m in methods_of(owner, "get_config") if isinstance(m.node, Def)]
        reader = _Reader(methods[-1]) if methods else None
        if not reader or not reader.inherits:
            config = WrittenConfig(has_base_keys=False, is_readable=bool(reader))
        if reader:
            inherited = {k: v for k, v in config.entries.items() if k not in reader.removed}
            config.entries = inherited | reader.entries
            config.removed |= reader.removed
            config.methods.insert(0, methods[-1])
            config.is_readable &= reader.is_readable
    return config


class _Reader:
    """Goes back from what a method returns, through every way of building a dict."""

    def __init__(self, method: Def) -> None:
        self.entries: dict[str, ast.expr] = {}
        self.removed: set[str] = set()
        self.inherits = False
        self._seen: set[str] = set()
        returns = [node for node in walk_body(method) if isinstance(node, ast.Return)]
        self.is_readable = len(returns) == 1
        for statement in returns:
            self._read(statement.value)

    def _read(self, node: ast.expr | None) -> None:
        match node:
            case ast.Dict():
                for key, value in zip(node.keys, node.values, strict=True):
                    self._add(text_constant(key), value) if key else self._read(value)
            case ast.BinOp(op=ast.Add() | ast.BitOr()):
                self._read(node.left)
                self._read(node.right)
            case ast.Call(func=ast.Attribute(owner, "get_config")):
                is_base = last_name(owner) == "super" or bool(node.args)
                self.inherits |= is_base
                self.is_readable &= is_base
            case ast.Call(func=ast.Attribute(owner, "items" | "copy")):
                self._read(owner)
            case ast.Call() if last_name(node) in _REARRANGERS:
                self._read_arguments(node)
            case ast.Name() if not variable_of(node).is_global:
                self._read_variable(node)
            case _:
                self.is_readable = False

    def _read_arguments(self, call: ast.Call) -> None:
        for given in call.args:
            self._read(given)
        for keyword in call.keywords:
            self._add(keyword.arg, keyword.value) if keyword.arg else self._read(keyword.value)

    def _add(self, key: str | None, value: ast.expr | None) -> None:
        if key and value:
            self.entries[key] = value
        else:
            self.is_readable = False

    def _read_variable(self, name: ast.Name) -> None:
        if name.id in self._seen:
            return
        self._seen.add(name.id)
        for binding in variable_of(name).bindings:
            self._read(assigned_value(binding) or getattr(parent(binding), "value", None))
        for read in variable_of(name).reads:
            above, method = parent(read), method_call_on(read)
            if method and method[0] == "update":
                self._read_arguments(method[1])
            elif method and method[0] == "pop":
                self._remove(method[1].args[0])
            elif isinstance(above, ast.Subscript) and isinstance(above.ctx, ast.Del):
                self._remove(above.slice)
            elif isinstance(above, ast.Subscript) and not is_load(above):
                self._add(text_constant(above.slice), assigned_value(above))
            elif isinstance(above, ast.Call) and last_name(above) not in (*_REARRANGERS, "update"):
                self.is_readable = False

    def _remove(self, key: ast.expr) -> None:
        self.removed.add(text_constant(key) or "")
        self.is_readable &= text_constant(key) is not None


def restoring_methods(program: Program, cls: Scope) -> list[Def]:
    """The project's `from_config` methods that do more than `cls(**config)`."""
    owners = program.classes.definers(cls, "from_config")
    methods = (method.node for owner in owners for method in methods_of(owner, "from_config"))
    return [method for method in methods if isinstance(method, Def) and not _is_trivial(method)]


def _is_trivial(method: Def) -> bool:
    match method.body[bool(ast.get_docstring(method)) :]:
        case [ast.Return(ast.Call(args=[] | [ast.Name()], keywords=keywords))]:
            return all(not k.arg and isinstance(k.value, ast.Name) for k in keywords)
    return False


def keys_named_in(methods: list[Def]) -> set[str]:
    nodes = (node for method in methods for node in walk_body(method))
    return {key for node in nodes if (key := text_constant(node) or getattr(node, "arg", None))}


def keys_taken_out(methods: list[Def]) -> set[str]:
    """Those that never reach the constructor under their own name."""
    nodes = [node for method in methods for node in walk_body(method)]
    pops = (node for node in nodes if isinstance(node, ast.Call) and last_name(node) == "pop")
    deletions = (n for n in nodes if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Del))
    keys = [*(key for call in pops for key in call.args[:1]), *(item.slice for item in deletions)]
    return set(filter(None, map(text_constant, keys)))
