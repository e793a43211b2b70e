"""What a given pickler does with one object, without writing anything."""

from __future__ import annotations

import array
import copyreg
import io
import pickle
import sys
import types
from collections.abc import Mapping
from typing import Any

ATOMS = frozenset(
    {type(None), bool, int, float, complex, str, bytes, bytearray, array.array, pickle.PickleBuffer}
)
CONTAINERS = frozenset({tuple, list, dict, set, frozenset})

# The C pickler has no way to ask about one name.
_PythonPickler: Any = pickle._Pickler
_SHARING_REDUCERS = ("reduce_connection", "_reduce_socket", "reduce_arena")
_SINGLETON_TYPES = (type(None), type(NotImplemented), type(...))


class NameLookupError(Exception):
    """An object is saved by name, and its name does not lead back to it."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name


def is_a(obj: object, module: str, name: str) -> bool:
    """isinstance(), for a class of a module that must not be imported just to ask."""
    base = getattr(sys.modules.get(module), name, None)
    return isinstance(base, type) and issubclass(type(obj), base)


def attributes_of(obj: object) -> Mapping[str, Any]:
    """vars(), past any `__getattribute__`, such as that of a module which loads on first use."""
    try:
        attributes: Mapping[str, Any] = object.__getattribute__(obj, "__dict__")
    except (AttributeError, TypeError):
        return {}
    return attributes


def is_script_module(obj: object) -> bool:
    return is_a(obj, "torch.jit", "ScriptModule") or is_a(obj, "torch.jit", "ScriptFunction")


def is_bulk_data(obj: Any) -> bool:
    """Whether `obj` is only numbers, which a reducer would copy or move to shared memory."""
    if is_a(obj, "numpy", "ndarray"):
        cls, plain = type(obj), sys.modules["numpy"].ndarray
        inherited = cls.__reduce__ is plain.__reduce__ and cls.__reduce_ex__ is plain.__reduce_ex__
        return inherited and cls.__module__.startswith("numpy") and not obj.dtype.hasobject
    if is_a(obj, "torch", "Tensor"):
        # In main memory a tensor reduces to its storage; elsewhere reducing may move it.
        return obj.device.type != "cpu" and not vars(obj)
    return is_a(obj, "torch.storage", "_StorageBase") or is_a(obj, "torch.storage", "TypedStorage")


class Protocol:
    """The steps of `Pickler.save`, with the reducers of `pickler` if there is one."""

    def __init__(self, version: int | None = None, pickler: Any = None) -> None:
        if version is None:
            version = pickle.DEFAULT_PROTOCOL
        self.version = pickle.HIGHEST_PROTOCOL if version < 0 else version
        self._pickler = pickler
        self._persistent_id = getattr(pickler, "persistent_id", None)
        self._override = getattr(pickler, "reducer_override", None)
        self._table = getattr(pickler, "dispatch_table", copyreg.dispatch_table)
        self._savers = pickler.dispatch if isinstance(pickler, _PythonPickler) else {}

    def skips(self, obj: Any) -> bool:
        """Whether the pickler saves `obj` without looking inside."""
        if self._persistent_id is not None and self._persistent_id(obj) is not None:
            return True
        if type(obj) is dict and self._own_saver(dict):
            # dill saves a module's namespace as a reference to it.
            return getattr(sys.modules.get(str(obj.get("__name__"))), "__dict__", None) is obj
        return type(obj) not in CONTAINERS and is_bulk_data(obj)

    def reduce(self, obj: Any) -> tuple[Any, ...]:
        """The parts that are saved in place of `obj`, laid out as `__reduce__` returns them.

        Raises what pickling `obj` itself would raise, or NameLookupError.
        """
        cls = type(obj)
        value = self._override(obj) if self._override else NotImplemented
        if value is NotImplemented:
            if saver := self._own_saver(cls):
                return (None, self._saved_by(saver, obj))
            value = self._default_reduction(obj)
        if isinstance(value, str):
            self._look_up(obj, value)
            return ()
        if not isinstance(value, tuple) or (value and not _is_well_formed(value)):
            raise pickle.PicklingError(
                "__reduce__ must return a string, or a callable and a tuple of its arguments"
            )
        return value

    def _default_reduction(self, obj: Any) -> object:
        cls = type(obj)
        if cls is type and obj in _SINGLETON_TYPES:
            return ()
        if cls is type or cls is types.FunctionType:
            return obj.__qualname__
        if reducer := self._table.get(cls):
            # Reducing a pipe or a socket for another process would duplicate its descriptor.
            return () if getattr(reducer, "__name__", "") in _SHARING_REDUCERS else reducer(obj)
        if issubclass(cls, type):
            return obj.__qualname__
        if is_a(obj, "torch", "Tensor") and obj.device.type != "cpu":
            return (cls, (), vars(obj))
        if is_script_module(obj) and _reduces_as_an_object(cls):
            # Dozens of its parts fail, and none is the program's to change.
            raise pickle.PicklingError("TorchScript cannot be pickled")
        return obj.__reduce_ex__(self.version)

    def _look_up(self, obj: object, name: str) -> None:
        try:
            _PythonPickler(io.BytesIO(), self.version).save_global(obj, name)
        except Exception as error:
            raise NameLookupError(name) from error

    def _own_saver(self, cls: type) -> Any:
        """How a pure-Python pickler, such as dill's, saves `cls` where the standard one differs."""
        saver = self._savers.get(cls)
        return None if getattr(saver, "__module__", None) == "pickle" else saver

    def _saved_by(self, saver: Any, obj: object) -> tuple[object, ...]:
        """Run `saver` on a mute copy of the pickler, and collect what it asks to have saved."""
        saved: list[object] = []
        mute: Any = object.__new__(type(self._pickler))
        for name, value in vars(self._pickler).items():
            setattr(mute, name, type(value)() if type(value) is dict else value)
        mute.save = lambda part, save_persistent_id=True: saved.append(part)
        mute.write = mute._write_large_bytes = lambda *data: None
        saver(mute, obj)
        return tuple(saved)


def _reduces_as_an_object(cls: type) -> bool:
    own = [base for base in cls.__mro__[:-1] if not base.__module__.startswith("torch")]
    return not any(vars(b).keys() & {"__reduce__", "__reduce_ex__", "__getstate__"} for b in own)


def _is_well_formed(value: tuple[Any, ...]) -> bool:
    return 2 <= len(value) <= 6 and callable(value[0]) and isinstance(value[1], tuple)
