"""The folder through which traced processes and `trace` talk, and the way into the journal.

Like the hooks, this is loaded at the start of every traced interpreter and imports next to nothing.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Function = Callable[..., Any]

JOURNAL = "journal.jsonl"
STARTED = "started"
TROUBLE = "trouble"
START_METHOD = "start-method"  # left by `trace`
WORKER_STARTS = "worker-starts"  # a line for each stack from which a worker was spawned
LOSSES = "losses"  # a process id and what a pool has lost in it, on each line
POOLS = ("multiprocessing", "multiprocess")

folder = ""


def path(name: str) -> str:
    return os.path.join(folder, name)


def leave(name: str, text: str, mode: str = "wb") -> None:
    try:
        with open(path(name), mode) as note:
            note.write(text.encode("utf-8", "replace"))
    except OSError:  # the process has outlived `trace`
        return


def read(name: str) -> str:
    try:
        with open(path(name), "rb") as note:
            return note.read().decode("utf-8", "replace")
    except OSError:
        return ""


def has_failures() -> bool:
    """Whether any process of the command has had one."""
    return os.path.exists(path(JOURNAL))


def is_worker() -> bool:
    for package in POOLS:
        module: Any = sys.modules.get(f"{package}.process")
        if module and (module.parent_process() or hasattr(module.current_process(), "_inheriting")):
            return True
    return False


def tell(method: str, *args: Any) -> None:
    """Call a function of the journal, which is loaded only now."""
    try:
        from . import journal

        _watch_excepthooks()
        getattr(journal, method)(*args)
    except Exception as trouble:  # the program's own exception must be the one that arrives
        leave(TROUBLE, repr(trouble))


def follow(event: str, error: object) -> None:
    """Note what became of an exception, if it may be a failure or stem from one."""
    # A global that a worker or a loaded Keras lambda lacks raises these, and passes no other hook.
    lacks = type(error) in (NameError, AttributeError, TypeError)
    suspect = lacks and (is_worker() or "keras" in sys.modules or "tf_keras" in sys.modules)
    if isinstance(error, BaseException) and (suspect or has_failures()):
        tell("record_event", event, error)


def hide_frame(error: BaseException) -> None:
    """Take the calling wrapper out of the traceback. A bare `raise` heeds this from Python 3.11."""
    if error.__traceback__ is not None:
        error.__traceback__ = error.__traceback__.tb_next


def disguise(wrapper: Any, original: Any) -> Any:
    for name in ("__module__", "__name__", "__qualname__", "__doc__"):
        if hasattr(original, name):
            setattr(wrapper, name, getattr(original, name))
    wrapper.__wrapped__ = original
    return wrapper


def watched(original: Function, failed: Function) -> Any:
    """Wrap a function. `failed` is given what it raises, and then its arguments."""

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            return original(*args, **kwargs)
        except BaseException as error:
            failed(error, *args, **kwargs)
            hide_frame(error)
            raise

    return disguise(wrapper, original)


def receiving(event: str, original: Function) -> Any:
    """Wrap a function that is given an exception, alone or in a tuple like sys.exc_info()."""

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        for argument in (*args, *kwargs.values()):
            for value in argument if isinstance(argument, tuple) else (argument,):
                follow(event, value)
        return original(*args, **kwargs)

    wrapper.picklefix_event = event  # type: ignore[attr-defined]
    return disguise(wrapper, original)


def _watch_excepthooks() -> None:
    """Done after a failure, as programs set hooks of their own. Exit handlers may never run."""
    for module in filter(None, (sys, sys.modules.get("threading"))):
        if not hasattr(module.excepthook, "picklefix_event"):
            vars(module)["excepthook"] = receiving("fatal", module.excepthook)
