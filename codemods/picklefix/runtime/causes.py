"""What a culprit is, and why pickle refuses it, in words."""

from __future__ import annotations

import io
import re
import sys
import types
from typing import Any, NamedTuple

from .culprits import Kind
from .protocol import NameLookupError, is_script_module
from .search import is_local

_MESSAGE_WIDTH = 300
_LEAVE_OUT = "Leave it out in __getstate__, or make it where it is used."
_VIEW = ("dict view", ("keys", "values", "items"), "Store a list of it.")
# By the name of the type: what to call it, words in the code that makes one, and the remedy.
_HANDLES = {
    "lock": ("lock", ("lock", "queue", "event", "condition"), _LEAVE_OUT),
    "RLock": ("lock", ("lock", "condition"), _LEAVE_OUT),
    "module": ("module", (), "Keep it on the class, or import it where it is used."),
    "generator": ("generator", ("generatorexp",), "Store a list, or make it where it is used."),
    "ReferenceType": ("weak reference", ("ref",), _LEAVE_OUT),
    "weakref": ("weak reference", ("ref",), _LEAVE_OUT),
    "socket": ("socket", ("socket", "connect"), _LEAVE_OUT),
    "Connection": ("connection", ("connect", "pipe"), _LEAVE_OUT),
    **{f"{o}dict_{part}": _VIEW for o in ("", "o") for part in ("keys", "values", "items")},
}


class Cause(NamedTuple):
    kind: Kind
    description: str
    reason: str
    clues: tuple[str, ...] = ()  # words that the line which made it may contain


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def summary_of(error: BaseException) -> str:
    message = " ".join(re.sub(r"\x1b\[\d*m", "", message_of(error)).split())  # without colours
    if len(message) > _MESSAGE_WIDTH:
        message = message[:_MESSAGE_WIDTH] + "..."
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def gist_of(error: BaseException) -> str:
    """Without the advice, example or whole config that follows the first sentence."""
    return summary_of(error).partition(". ")[0].rstrip(".")


def cause_of(obj: Any, error: Exception, *, instance: bool) -> Cause:
    """`instance` says that `obj` is a class which was reached through one of its instances."""
    if not isinstance(error, NameLookupError):
        return _refused(obj, error)
    name = error.name
    prefix = "instance of " if instance else ""
    if isinstance(obj, type) and is_local(obj):
        reason = "Pickle saves a class by name, and one made inside a function has none to import."
        return Cause("local class", f"{prefix}local class {name}", reason)
    if is_local(obj):
        reason = "Pickle saves a function by name, and "
        if obj.__code__.co_name == "<lambda>":
            return Cause("lambda", "lambda", reason + "a lambda has none.")
        if "<locals>" in name:
            reason += "one made inside a function has none to import."
        else:
            reason = _lookup_failure(obj, name)
        return Cause("local function", f"local function {obj.__code__.co_name}", reason)
    if type(obj).__name__ == "_lru_cache_wrapper" and is_local(obj.__wrapped__):
        return cause_of(obj.__wrapped__, error, instance=False)
    noun = "class" if isinstance(obj, type) else type(obj).__name__
    return Cause("name", f"{prefix}{noun} {name}", _lookup_failure(obj, name))


def _refused(obj: object, error: Exception) -> Cause:
    cls = type(obj)
    if is_script_module(obj):
        reason = "TorchScript does not pickle. Save it on its own with torch.jit.save."
        noun = "ScriptFunction" if cls.__name__ == "ScriptFunction" else "ScriptModule"
        return Cause("object", noun, reason, ("jit", "script", "trace"))
    if cls.__name__ in _HANDLES and isinstance(error, TypeError):
        noun, clues, remedy = _HANDLES[cls.__name__]
    elif issubclass(cls, io.IOBase):
        noun, clues, remedy = "file", ("open", "file", "stdout", "stderr"), _LEAVE_OUT
    else:
        noun, clues, remedy = f"{cls.__qualname__} object", (cls.__name__.lower(),), ""
    if cls is types.ModuleType:
        noun += f" {getattr(obj, '__name__', '')}"
    return Cause("object", noun, f"{summary_of(error).rstrip('.')}. {remedy}".rstrip(), clues)


def _lookup_failure(obj: Any, name: str) -> str:
    """The story behind "attribute lookup failed" and "not the same object as"."""
    if "<locals>" in name:
        return (
            "Pickle saves it by name, and it was made inside a function. Move it to module level."
        )
    module_name = getattr(obj, "__module__", None) or "__main__"
    saved_as = f"Pickle saves it as {module_name}.{name}, but "
    module = sys.modules.get(module_name)
    if module is None:
        return saved_as + (
            f"{module_name} cannot be imported. If you load it by path, add it to sys.modules."
        )
    found: Any = module
    try:
        for part in name.split("."):
            found = getattr(found, part)
    except Exception:
        aliases = [alias for alias, value in list(vars(module).items()) if value is obj]
        if aliases:
            return saved_as + f"the module calls it {aliases[0]}. Make the two names the same."
        return saved_as + (
            "the module has no such name: it was made at run time, renamed or deleted. "
            "Bind it to that name at module level."
        )
    return saved_as + _other_object(obj, found)


def _other_object(obj: Any, found: Any) -> str:
    # A decorated function that was defined again has a wrapper like this one in its place.
    is_wrapper = hasattr(obj, "__wrapped__") or _code_name(obj) not in (None, _name(obj))
    wrapped = getattr(obj, "__wrapped__", None)
    if getattr(wrapped, "__func__", wrapped) is getattr(found, "__func__", found) or (
        is_wrapper and _code_name(obj) != _code_name(found)
    ):
        return (
            "that is the function which this one wraps and took its name from. "
            "Apply the decorator with @ at the definition, or save the plain function."
        )
    wraps = getattr(found, "__wrapped__", None) is obj
    if not wraps and type(found) is type(obj) and _qualname(found) == _qualname(obj):
        return (
            "that name was defined again after this object was made: by a reloaded module, a "
            "notebook cell that ran twice, or a second definition. Make the object again."
        )
    return (
        f"a decorator, a patch or an assignment has bound that name to another object "
        f"({type(found).__name__}). Give the two different names."
    )


def _qualname(obj: object) -> object:
    return getattr(obj, "__qualname__", None)


def _name(obj: object) -> object:
    return getattr(obj, "__name__", None)


def _code_name(obj: object) -> str | None:
    """The name after `def`, which functools.wraps cannot change."""
    return obj.__code__.co_name if isinstance(obj, types.FunctionType) else None
