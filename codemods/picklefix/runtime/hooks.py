"""Watch saving and loading, and the places where a failure ends up, in a traced process.

This runs at the start of every traced interpreter. So it imports next to nothing, patches a module
only once the program imports it, and loads the search only when something has failed.
"""

from __future__ import annotations

import atexit
import sys

from . import notes, worker_hooks
from .notes import disguise, follow, hide_frame, receiving, watched

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    from .notes import Function

_KERAS_MODULES = (
    *("keras.src.saving.saving_lib", "keras.src.legacy.saving.legacy_h5_format"),
    *(
        f"{package}.saving.{module}"
        for package in ("tf_keras.src", "keras.src", "keras")
        for module in ("saving_lib", "legacy.hdf5_format", "legacy.saved_model.load", "hdf5_format")
    ),
)
_KERAS_FUNCTIONS = {
    "save": ("save_model", "_save_model_to_fileobj", "save_model_to_hdf5"),
    "load": ("load_model", "_load_model_from_fileobj", "load_model_from_hdf5", "load"),
}


def install(folder: str) -> None:
    """Start to record failures in `folder`."""
    if notes.folder:  # a trace within a trace: the inner one has the process
        return
    notes.folder = folder
    notes.leave(notes.STARTED, "")
    atexit.register(_at_exit)
    for name, patch in _PATCHES.items():
        if name in sys.modules:
            patch(sys.modules[name])
    sys.meta_path.insert(0, _Finder())


def _at_exit() -> None:
    """The interpreter keeps an uncaught exception, whoever has replaced sys.excepthook."""
    error = getattr(sys, "last_value", None)
    start = getattr(error, "__traceback__", None)
    # pytest keeps its last exception in the same place, even an expected one.
    if start and not start.tb_frame.f_globals.get("__name__", "").startswith("_pytest."):
        follow("final", error)


def _is_failure(error: BaseException) -> bool:
    return isinstance(error, Exception) and not isinstance(error, MemoryError)


def _save_failed(error: BaseException, obj: object, protocol: object, pickler: object) -> None:
    if _is_failure(error):
        notes.tell("record_save_failure", error, obj, protocol, pickler)


def _load_failed(error: BaseException, /, *args: Any, **kwargs: Any) -> None:
    # Reading until EOFError is how a file of several pickles ends.
    if _is_failure(error) and not isinstance(error, EOFError):
        notes.tell("record_load_failure", error, args[0] if args else None)


class _Builtin:
    """Stands in for `dump`, `loads` and their like. It does not bind as a class attribute."""

    def __init__(self, original: Function, failed: Function) -> None:
        self._original = original
        self._failed = failed
        disguise(self, original)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._original(*args, **kwargs)
        except BaseException as error:
            self._failed(error, *args, **kwargs)
            hide_frame(error)
            raise

    def __reduce__(self) -> str:
        return self._original.__name__

    def __repr__(self) -> str:
        return repr(self._original)


def _watched_function(original: Function, protocol_position: int) -> _Builtin:
    def failed(error: BaseException, /, *args: Any, **kwargs: Any) -> None:
        protocol = (*args[protocol_position:], kwargs.get("protocol"))[0]
        _save_failed(error, args[0] if args else kwargs.get("obj"), protocol, None)

    return _Builtin(original, failed)


def _watched_dump(original: Function, protocol_attribute: str) -> Any:
    def dump(self: Any, obj: object) -> Any:
        try:
            return original(self, obj)
        except BaseException as error:
            _save_failed(error, obj, getattr(self, protocol_attribute, None), self)
            hide_frame(error)
            raise

    return disguise(dump, original)


def _replace_class(module: Any, base: Any, method: str, body: dict[str, Any]) -> None:
    """A C class cannot be changed, so a subclass with `body` takes its name."""
    for early in base.__subclasses__():  # made by a .pth file, before this ran
        if method not in vars(early):
            setattr(early, method, body[method])
    body = {"__slots__": (), "__module__": base.__module__, "__doc__": base.__doc__, **body}
    setattr(module, base.__name__, type(base.__name__, (base,), body))


def _patch_c_pickle(module: Any) -> None:
    """torch.save, multiprocessing, shelve and cloudpickle all use or subclass this Pickler."""
    if isinstance(module.dumps, _Builtin):
        return
    pickler, unpickler = module.Pickler, module.Unpickler

    def initialize(self: Any, /, *args: Any, **kwargs: Any) -> None:
        pickler.__init__(self, *args, **kwargs)
        self._picklefix_protocol = args[1] if len(args) > 1 else kwargs.get("protocol")

    body = {
        "__slots__": ("_picklefix_protocol",),  # the C class does not tell its protocol
        "__init__": initialize,
        "dump": _watched_dump(pickler.dump, "_picklefix_protocol"),
    }
    _replace_class(module, pickler, "dump", body)
    _replace_class(module, unpickler, "load", {"load": watched(unpickler.load, _load_failed)})
    module.dump = _watched_function(module.dump, 2)
    module.dumps = _watched_function(module.dumps, 1)
    module.load = _Builtin(module.load, _load_failed)
    module.loads = _Builtin(module.loads, _load_failed)


def _patch_pickle(module: Any) -> None:
    # joblib and dill subclass the pure-Python classes.
    module._Pickler.dump = _watched_dump(module._Pickler.dump, "proto")
    module._Unpickler.load = watched(module._Unpickler.load, _load_failed)
    if "_pickle" in sys.modules:
        for name in ("Pickler", "dump", "dumps", "Unpickler", "load", "loads"):
            setattr(module, name, getattr(sys.modules["_pickle"], name))


def _patch_weights_only(module: Any) -> None:
    module.Unpickler.load = watched(module.Unpickler.load, _load_failed)


def _patch_keras(module: Any) -> None:
    """These lie beneath `save` and `load_model`, which take Keras's frames out of tracebacks."""

    def failed(verb: str) -> Function:
        def tell(error: BaseException, /, *args: Any, **kwargs: Any) -> None:
            if _is_failure(error):
                notes.tell("record_keras_failure", error, verb, args[0] if args else None)

        return tell

    for verb, names in _KERAS_FUNCTIONS.items():
        for name in vars(module).keys() & names:
            setattr(module, name, watched(getattr(module, name), failed(verb)))


def _patch_traceback(module: Any) -> None:
    module.print_exception = receiving("printed", module.print_exception)
    original = module.format_exc

    def format_exc(*args: Any, **kwargs: Any) -> Any:
        # Its worker sends the text to the parent, and exits.
        if sys._getframe(1).f_globals.get("__name__") == "torch.multiprocessing.spawn":
            follow("final", sys.exc_info()[1])
        return original(*args, **kwargs)

    module.format_exc = disguise(format_exc, original)


def _patch_unittest(module: Any) -> None:
    for name in ("addError", "addFailure", "addSubTest"):
        setattr(module.TestResult, name, receiving("final", getattr(module.TestResult, name)))


def _patch_pytest(module: Any) -> None:
    # The module is a built-in plugin. pytest calls this hook for real failures, not expected ones.
    def pytest_exception_interact(call: Any) -> None:
        follow("final", call.excinfo.value)

    vars(module).setdefault("pytest_exception_interact", pytest_exception_interact)


_PATCHES: dict[str, Callable[[Any], None]] = {
    "_pickle": _patch_c_pickle,
    "pickle": _patch_pickle,
    "traceback": _patch_traceback,
    "torch._weights_only_unpickler": _patch_weights_only,
    **dict.fromkeys(_KERAS_MODULES, _patch_keras),
    **worker_hooks.PATCHES,
    "unittest.result": _patch_unittest,
    "_pytest.main": _patch_pytest,
}


class _Finder:
    """Lets the other finders find a module of _PATCHES, and patches it once it has run."""

    def __init__(self) -> None:
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _PATCHES or name in self._finding:  # another finder may delegate too
            return None
        self._finding.add(name)
        try:
            for finder in list(sys.meta_path):
                spec = (
                    finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
                )
                if spec is not None:
                    if hasattr(spec.loader, "exec_module"):
                        spec.loader = _Loader(spec)  # type: ignore[assignment]
                    return spec
            return None
        finally:
            self._finding.discard(name)


class _Loader:
    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        try:
            _PATCHES[self._spec.name](module)
        except AttributeError:  # a version laid out otherwise, or the program's module of that name
            return
