"""Could this expression have made that object? It rules out lines that did not run."""

from __future__ import annotations

import ast
import builtins
import functools
import io
import sys
import threading
import types
from typing import Any

from .definitions import module_file
from .protocol import attributes_of

_LITERALS: dict[type, type] = {
    **dict.fromkeys((ast.List, ast.ListComp), list),
    **dict.fromkeys((ast.Dict, ast.DictComp), dict),
    **dict.fromkeys((ast.Set, ast.SetComp), set),
    ast.Tuple: tuple,
    ast.JoinedStr: str,
    ast.Lambda: types.FunctionType,
}
# Functions, by id, and the class of what they return.
_FACTORIES = {id(make): type(make()) for make in (threading.Lock, threading.RLock)}


def could_make(value: ast.AST, obj: Any, file: str) -> bool:
    """False only if `value`, an expression in `file`, gives something else than `obj`."""
    cls = type(obj)
    if isinstance(value, (ast.IfExp, ast.BoolOp)):
        options = value.values if isinstance(value, ast.BoolOp) else [value.body, value.orelse]
        return any(could_make(option, obj, file) for option in options)
    if isinstance(value, ast.Constant):
        return False
    if isinstance(value, ast.GeneratorExp):
        return cls is types.GeneratorType and obj.gi_code.co_firstlineno == value.lineno
    if type(value) in _LITERALS:
        return issubclass(cls, _LITERALS[type(value)])
    if not isinstance(value, ast.Call):
        named = _resolve(value, file)
        return named is obj or type(named) is not types.ModuleType
    maker = _resolve(value.func, file)
    if maker is open:
        return issubclass(cls, io.IOBase) and _could_open(value, obj)
    made = _FACTORIES.get(id(maker), maker)
    return not issubclass(type(made), type) or made is type or made in cls.__mro__


def _could_open(call: ast.Call, file: Any) -> bool:
    given: dict[object, ast.expr] = {keyword.arg: keyword.value for keyword in call.keywords}
    given.update(enumerate(call.args))
    if None in given or any(isinstance(argument, ast.Starred) for argument in call.args):
        return True
    name, mode = given.get(0, given.get("file")), given.get(1, given.get("mode", ast.Constant("r")))
    if isinstance(name, ast.Constant) and name.value != getattr(file, "name", name.value):
        return False
    # "w+b" reads back as "rb+".
    if not isinstance(mode, ast.Constant) or "+" in str(mode.value):
        return True
    return set(str(mode.value)) - {"t"} == set(str(getattr(file, "mode", mode.value))) - {"t"}


def _resolve(node: ast.AST, file: str) -> object:
    """What a dotted name is at the top of `file`, if it leads through modules alone."""
    if isinstance(node, ast.Name):
        return attributes_of(_module_at(file)).get(node.id, vars(builtins).get(node.id))
    if isinstance(node, ast.Attribute):
        owner = _resolve(node.value, file)
        return vars(owner).get(node.attr) if type(owner) is types.ModuleType else None
    return None


@functools.lru_cache(maxsize=64)
def _module_at(file: str) -> object:
    return next(
        (sys.modules[name] for name in list(sys.modules) if module_file(name) == file), None
    )
