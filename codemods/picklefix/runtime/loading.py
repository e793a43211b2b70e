"""Why a pickle did not load, from the exception alone: none of the program's code runs again."""

from __future__ import annotations

import ast
import contextlib
import io
import re
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from . import notes, workers
from .bindings import bindings
from .causes import message_of, summary_of
from .culprits import Culprit, listed
from .definitions import (
    Place,
    absolute,
    definitions_named,
    module_file,
    place_of_class,
    place_of_code,
    tree_of,
)
from .protocol import attributes_of
from .stacks import blame, doubt, is_own, own_call, own_files, own_lines, package_of, passed

_MAIN = ("__main__", "__mp_main__")
_UNPICKLERS = ("pickle", "copyreg", "importlib", "_frozen_importlib", "_frozen_importlib_external")
_WEIGHTS_ONLY = "torch._weights_only_unpickler"
_MISSING_NAME = (
    r"Can't get attribute '(?P<name>[\w.]+)' on <module '(?P<module>[\w.]+)'",
    r"module '(?P<module>[\w.]+)' has no attribute '(?P<name>\w+)'",
    r"Can't resolve path '(?P<name>[\w.]+)' on module '(?P<module>[\w.]+)'",
)
_BAD_CALL = re.compile(r"(?:[\w.<>]*?(\w+)\.)?(__init__|__new__)\(\) (?:missing|takes|got)")
_WRONG_ARGUMENT = re.compile(r"bytes-like object is required|file must have|^loads?\(\)")
_FILLED_FIRST = "Pickle puts the items back before the attributes. Define __reduce__."
_HASHED_FIRST = (
    "In a cycle, pickle uses an object as a key before it has restored its attributes. "
    "Define __reduce__, and pass what the hash reads to the constructor."
)
_REPLAYED = (
    "Pickle calls it again, with other arguments than the first time: an exception's `args`, a "
    "tuple's items, or what __reduce__ or __getnewargs__ gave. Define a __reduce__ that fits it."
)
_ADVICE = {
    "__getattr__": (
        "Pickle asks the new, still empty object for __setstate__, and this method must answer "
        "with AttributeError. Raise that for the attributes which it reads itself."
    ),
    "__init__": _REPLAYED,
    "__new__": _REPLAYED,
    "__setstate__": "It must accept the state that was saved, and __init__ has not run.",
    "__getstate__": "Its state is not a dict, so the class needs a __setstate__.",
    "__setattr__": "Pickle sets slots through it, before __init__ has run. Define __setstate__.",
    **dict.fromkeys(("__hash__", "__eq__"), _HASHED_FIRST),
    **dict.fromkeys(("__setitem__", "append", "extend"), _FILLED_FIRST),
}


class Fault(NamedTuple):
    culprit: Culprit
    concerns: Callable[[Any], bool] = lambda obj: False  # whether a saved object has this fault


def faults(error: Exception, source: object) -> list[Fault]:
    """None for what is not the data's fault, such as a missing device or a wrong argument.

    `source` is what was being read: the bytes, a file or an unpickler.
    """
    if workers.starts_workers_again(error) and (culprits := workers.blame_script(error)):
        return [Fault(culprit) for culprit in culprits]
    message = message_of(error)
    if match := re.search(r"GLOBAL (\S+) (was not an allowed|whose module)", message):
        return [Fault(_refused(name)) for name in dict.fromkeys([match[1], *_all_refused(source)])]
    called = [frame for frame, _ in reversed(passed(error)) if not _is_unpickler(frame)]
    # The two lookups that pickle makes itself may pass through a __getattr__ that is not at fault.
    looks_up = all(frame.f_code.co_name == "__getattr__" for frame in called)
    fault = _in_lookup(error, message) if looks_up else None
    if not fault and called:
        fault = _in_method(error, called[0])
    elif not (fault or isinstance(error, OSError) or _WRONG_ARGUMENT.search(message)):
        reason = f"{summary_of(error).rstrip('.')}. It is damaged, or no longer fits the code."
        unknown = Fault(blame(own_call(), "load", "data that does not load", reason))
        fault = _in_call(error, message, source) or unknown
    return [fault] if fault else []


def _is_unpickler(frame: types.FrameType) -> bool:
    name = frame.f_code.co_name
    overrides = name == "find_class" or (package_of(frame) == "joblib" and name == "load_build")
    return (
        overrides
        or frame.f_globals.get("__name__") == _WEIGHTS_ONLY
        or package_of(frame) in _UNPICKLERS
    )


def _in_lookup(error: Exception, message: str) -> Fault | None:
    if isinstance(error, ModuleNotFoundError):
        reason = (
            "The pickle names it, and it cannot be imported here. It was renamed or moved, is not "
            "installed, or its folder is not on sys.path."
        )
        return Fault(blame(own_call(), "missing name", f"module {error.name}", reason))
    if not isinstance(error, AttributeError):
        return None
    for pattern in _MISSING_NAME:
        if match := re.match(pattern, message):
            return Fault(_missing_name(match["module"], match["name"]))
    match = re.match(r"'[\w.]+' object has no attribute '([\w<>]+)'$", message)
    return _patched_method(match[1]) if match else None


def _missing_name(module: str, name: str) -> Culprit:
    first, file = name.partition(".")[0], module_file(module)
    found = bindings(file, first) if first not in attributes_of(sys.modules.get(module)) else []
    saved_as = f"Pickle saved it by name, as {'__main__' if module in _MAIN else module}.{name}"
    if found and notes.is_worker():
        reason = f"{saved_as}. It is defined {workers.why_unbound(found[0])}. "
        reason += "Define it at the top level, before the workers start."
        return blame(found[0].place, "worker name", f"{name}, which workers lack", reason)
    if found:
        reason = f"{saved_as}. It is defined {found[0].in_words()}, which has not run yet."
    elif module not in _MAIN:
        reason = f"{saved_as}, and that module has no such name now. It was renamed or moved."
    elif file is None and notes.is_worker():
        reason = (
            f"{saved_as}, but a worker that is not forked runs neither a notebook, nor "
            "`python -c`, nor a package's __main__.py. Move it to a module."
        )
        return blame(
            None, "worker name", f"{name}, which workers lack", reason, wanted=(module, first)
        )
    else:
        reason = (
            f"{saved_as}, in the script that defines it. Here __main__ is another script. "
            f"Move it to a module and save again, or import {first} by name in the loading script."
        )
    wanted = None if found or module not in _MAIN else (module, first)
    place, call = found[0].place if found else own_call(), own_call()
    return blame(
        place, "missing name", f"{name}, not found on loading", reason, also=[call], wanted=wanted
    )


def _patched_method(name: str) -> Fault | None:
    """`obj.step = MethodType(patch, obj)` is saved as `getattr(obj, "patch")`."""
    files = own_files()
    patches = [
        Place(file, node.lineno)
        for file in files
        for node in ast.walk(tree_of(file))
        if isinstance(node, ast.Call) and _binds_as_method(node) == name
    ]
    functions = [place for file in files for place in definitions_named(file, name, nested=True)]
    if not (places := patches or functions):
        return None
    reason = (
        f"Pickle saves a bound method as its object and the name {name}, which the object's class "
        "does not have. Use functools.partial(function, obj), or a method without a leading __."
    ) + doubt(places, "made it")
    culprit = blame(places[0], "load", f"bound method {name}", reason, also=[*patches, *functions])
    return Fault(culprit, lambda obj: type(obj) is types.MethodType and obj.__name__ == name)


def _binds_as_method(call: ast.Call) -> str | None:
    """The name of the function in `MethodType(function, obj)` or `function.__get__(obj)`."""
    called = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    if called == "MethodType" and call.args:
        function = call.args[0]
    elif called == "__get__" and isinstance(call.func, ast.Attribute):
        function = call.func.value
    else:
        return None
    if isinstance(function, ast.Lambda):
        return "<lambda>"
    return getattr(function, "attr", None) or getattr(function, "id", None)


def _in_method(error: Exception, frame: types.FrameType) -> Fault | None:
    """`frame` is that of the code which pickle called."""
    code = frame.f_code
    if code.co_name == "<module>":
        reason = f"Loading imports it, and that fails with {summary_of(error)}"
        place = next(iter(own_lines(error)), Place(absolute(code.co_filename), frame.f_lineno))
        return Fault(blame(place, "load", f"module {frame.f_globals.get('__name__')}", reason))
    first = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
    cls = first if code.co_name == "__new__" and isinstance(first, type) else type(first)
    # `__getattr__ = lookup` is found by its code, not its name.
    for base in cls.__mro__:
        for name in _ADVICE:
            if _code_of(base, name) is code:
                return _method_fault(error, base, name, cls)
    if not is_own(code.co_filename):  # a missing device or a closed connection
        return None
    reason = f"Pickle calls it to rebuild an object, and it fails with {summary_of(error)}"
    return Fault(blame(place_of_code(code), "load", f"function {code.co_name}", reason))


def _in_call(error: Exception, message: str, source: object) -> Fault | None:
    """No frame tells the class when the call itself is refused, so ask which one would fail so."""
    owner, words = None, re.findall(r"argument(?:s?:)? '(\w+)'", message)
    if match := _BAD_CALL.match(message):
        owner, method = match[1], match[2]  # Python 3.10 began to name the class
    elif "object is not callable" in message:
        method = "__getattr__"
    elif "state is not a dictionary" in message:
        method = "__getstate__"
    elif isinstance(error, KeyError):  # __getattr__ = dict.__getitem__
        method = "__getattr__"
    else:
        return None
    suspects = [cls for cls in _classes() if method in vars(cls)]
    if owner:
        suspects = [cls for cls in suspects if owner in (cls.__name__, _owner_of(cls, method))]
    else:
        suspects = [cls for cls in suspects if is_own(module_file(cls.__module__))]
    if not match:
        suspects = [cls for cls in suspects if not hasattr(cls, "__setstate__")]
    elif "missing" in message:
        suspects = [c for c in suspects if set(words) <= set(_parameters(c, method) or words)]
    if len(suspects) > 1 and isinstance(source, (bytes, memoryview)):
        data = bytes(source)
        suspects = [
            cls for cls in suspects if any(c.__name__.encode() in data for c in _classes(cls))
        ] or suspects
    # `__getattr__ = dict.get` is likelier than a function, which would mostly be in the traceback.
    suspects.sort(key=lambda c: (not is_own(module_file(c.__module__)), bool(_code_of(c, method))))
    if not suspects:
        return None
    places = [place for cls in suspects if (place := _place_of_method(cls, method))]
    return _method_fault(error, suspects[0], method, None, doubt(places, "failed"))


def _method_fault(
    error: Exception, owner: type, method: str, cls: type | None, doubted: str = ""
) -> Fault:
    """`cls` is the class of the object that failed, if that is known: `owner` or an heir."""
    what = "It calls itself without end" if isinstance(error, RecursionError) else summary_of(error)
    reason = f"{what.rstrip('.')}. {_ADVICE[method]}{doubted}"
    place, also = _place_of_method(owner, method), map(place_of_class, {owner, cls or owner})
    culprit = blame(place, "load", f"{owner.__qualname__}.{method}", reason, also=also)

    def concerns(obj: object) -> bool:
        runs = next((base for base in type(obj).__mro__ if method in vars(base)), None)
        return type(obj) is cls if cls else runs is owner

    return Fault(culprit, concerns)


def _code_of(cls: type, method: str) -> types.CodeType | None:
    function = vars(cls).get(method)
    function = function.__func__ if isinstance(function, staticmethod) else function
    return function.__code__ if isinstance(function, types.FunctionType) else None


def _parameters(cls: type, method: str) -> tuple[str, ...]:
    code = _code_of(cls, method)
    return code.co_varnames if code else ()


def _owner_of(cls: type, method: str) -> str | None:
    """The class in the method's own name, which stays when a class is renamed."""
    parts = str(getattr(vars(cls)[method], "__qualname__", "")).split(".")
    return parts[-2] if len(parts) > 1 else None


def _place_of_method(cls: type, method: str) -> Place | None:
    code = _code_of(cls, method)  # a dataclass's has no source
    return (place_of_code(code) if code else None) or place_of_class(cls)


def _classes(root: type = object) -> Iterator[type]:
    pending, seen = [root], {id(root)}
    for cls in pending:
        yield cls
        heirs: list[type] = type.__subclasses__(cls)
        heirs = [heir for heir in heirs if id(heir) not in seen]
        seen.update(map(id, heirs))
        pending += heirs


def _refused(full_name: str) -> Culprit:
    module, _, name = full_name.rpartition(".")
    file = module_file(module)
    found = definitions_named(file, name, nested=False) if file and is_own(file) else []
    call = own_call()
    reason = (
        f"torch.load{f' at {listed([call[:2]])}' if call and found else ''} runs with "
        "weights_only=True, the default from PyTorch 2.6, which refuses it. Save a state_dict and "
        "plain data; or, if you trust the file, allow it with torch.serialization.add_safe_globals."
    )
    wanted = (module, name) if not found and (file is None or module in _MAIN) else None
    return blame(found[0] if found else call, "weights only", full_name, reason, wanted=wanted)


def _all_refused(unpickler: Any) -> list[str]:
    """torch names only the first."""
    with contextlib.suppress(Exception):  # its internals differ, or the file is of the old format
        torch: Any = sys.modules[_WEIGHTS_ONLY]
        names = torch.get_globals_in_pkl(io.BytesIO(unpickler.read.__self__.getvalue()))
        refused = names - {*torch._get_allowed_globals(), *torch._get_user_allowed_globals()}
        return sorted(name.replace("builtins.", "") for name in refused)
    return []
