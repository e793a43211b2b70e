"""Follow pickle without running any of the program's code.

A program that catches a failure goes on, and must not find that its `__getstate__` has run once
more, or on an object that pickle never came to.
"""

from __future__ import annotations

import functools
import pickle
import sys
import traceback
import types
import weakref
from typing import Any

from .causes import message_of
from .definitions import module_file
from .installs import STANDARD_LIBRARY, distribution_of
from .protocol import NameLookupError, Protocol, attributes_of, is_script_module
from .search import Hit, SearchLimitError

# Besides the standard library, packages whose reducers only read.
_HARMLESS = ("cloudpickle", "dill", "joblib", "numpy", "pandas", "scipy", "sklearn", "torch")
_REDUCERS = ("__reduce_ex__", "__reduce__", "__getstate__", "__getnewargs_ex__", "__getnewargs__")
_LOOKUPS = ("__getattr__", "__getattribute__", "__class__", "__torch_function__")
_READERS = ("__iter__", "__len__", "__getitem__", "items", "keys")  # of a container's subclass


@functools.lru_cache(maxsize=None)  # noqa: UP033 (Python 3.8 has no functools.cache)
def _is_harmless(module: str) -> bool:
    if module.partition(".")[0] in _HARMLESS:
        return True
    file = module_file(module)
    return distribution_of(file) == STANDARD_LIBRARY if file else module in sys.builtin_module_names


def _may_call(function: object) -> bool:
    function = getattr(function, "__func__", function)
    is_python = isinstance(function, types.FunctionType)
    built_in = function is None or isinstance(function, types.BuiltinFunctionType)
    return _is_harmless(str(function.__module__)) if is_python else built_in


class Passive(Protocol):
    """Takes an object with hooks of its own for its attributes, which is only a guess."""

    def __init__(self, version: int | None, pickler: Any, error: Exception) -> None:
        super().__init__(version, pickler)
        self._error = error
        self._guessed: set[int] = set()
        self._hooks: dict[type, list[object]] = {}
        self._is_blind = not (_may_call(self._persistent_id) and _may_call(self._override))
        if self._is_blind:
            self._persistent_id = self._override = None
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        reducers = [frame for frame in frames if frame.f_code.co_name in _REDUCERS]
        self._refusing = {id(frame.f_locals.get("self")) for frame in reducers}

    @property
    def has_guessed(self) -> bool:
        return self._is_blind or bool(self._guessed)

    def is_guess(self, hit: Hit) -> bool:
        node = hit.node.parent
        while node and id(node.obj) not in self._guessed:
            node = node.parent
        return self._is_blind or node is not None

    def believes(self, hit: Hit) -> bool:
        """A guess counts only if it fails as the real pickler did."""
        if isinstance(hit.error, SearchLimitError):
            return False
        if not self.is_guess(hit) or is_script_module(hit.node.obj):
            return True
        said = hit.error.name if isinstance(hit.error, NameLookupError) else message_of(hit.error)
        return said in message_of(self._error)

    def reduce(self, obj: Any) -> tuple[Any, ...]:
        cls = type(obj)
        if id(obj) in self._refusing and not is_script_module(obj):
            # The search clears the traceback of what it is given, so not the error itself.
            name = type(self._error).__name__
            raise type(name, (Exception,), {})(message_of(self._error))
        by_name = cls is types.FunctionType or issubclass(cls, type)
        hooks = [] if by_name else self._hooks_of(cls)
        is_plain = not hooks and cls not in weakref.ProxyTypes  # a proxy has its target's hooks
        if is_plain and _may_call(self._table.get(cls)) and _may_call(self._own_saver(cls)):
            return super().reduce(obj)
        self._guessed.add(id(obj))
        # `del state["lock"]` spells the name as a string, and never as an attribute.
        codes = [hook.__code__ for hook in hooks if isinstance(hook, types.FunctionType)]
        dropped = {word for code in codes for word in _strings(code.co_consts)}
        dropped.difference_update(*(code.co_names for code in codes))
        state = {key: value for key, value in attributes_of(obj).items() if key not in dropped}
        sequence = next((base for base in (list, tuple) if issubclass(cls, base)), None)
        items = sequence.__iter__(obj) if sequence else None
        return cls, (), state, items, dict.items(obj) if issubclass(cls, dict) else None

    def _hooks_of(self, cls: type) -> list[object]:
        """The methods that reducing an instance may run, other than harmless ones."""
        if cls not in self._hooks:
            bases = [base for base in cls.__mro__ if not _is_harmless(str(base.__module__))]
            is_container = any(
                "__iter__" in vars(base) and base.__module__ in ("builtins", "collections")
                for base in cls.__mro__
            )
            names = (*_REDUCERS, *_LOOKUPS, *(_READERS if is_container else ()))
            self._hooks[cls] = [vars(b)[name] for b in bases for name in names if name in vars(b)]
        return self._hooks[cls]

    def _look_up(self, obj: object, name: str) -> None:
        module = getattr(obj, "__module__", None)
        if module is not None and module not in sys.modules:  # pickle would import it
            if isinstance(self._error, pickle.PicklingError) and name in message_of(self._error):
                raise NameLookupError(name)
            self._guessed.add(id(obj))
        else:
            super()._look_up(obj, name)


def _strings(constants: tuple[object, ...] | frozenset[object]) -> list[str]:
    nested = [c.co_consts if isinstance(c, types.CodeType) else c for c in constants]
    inner = [word for c in nested if isinstance(c, (tuple, frozenset)) for word in _strings(c)]
    return [c for c in constants if isinstance(c, str)] + inner
