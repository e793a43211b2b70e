"""Watch how workers start and what they raise, and notice a pool that will never answer."""

from __future__ import annotations

import os
import sys

from . import notes
from .notes import disguise, follow, hide_frame, receiving, watched

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .notes import Function

_PATIENCE = 0.25  # seconds between two looks at a pool that is being waited for

# By the id of a pool's list of workers: that list, which keeps the id taken, and those that died.
_deaths: dict[int, tuple[object, list[int]]] = {}


def _patch_context(module: Any) -> None:
    """Change the default, as another platform would: the program can still set its own."""
    method = notes.read(notes.START_METHOD)
    if method in module._concrete_contexts:
        module._default_context._default_context = module._concrete_contexts[method]
        original = module.DefaultContext.get_all_start_methods
        module.DefaultContext.get_all_start_methods = disguise(
            lambda self: sorted(original(self), key=lambda name: name != method), original
        )


def _patch_spawn(module: Any) -> None:
    prepare, told = module.get_preparation_data, set()

    def get_preparation_data(name: str) -> Any:
        try:
            data = prepare(name)
        except BaseException as error:
            hide_frame(error)
            raise
        # A worker may die in the script before it comes to the line that started it.
        stack, frame = [], sys._getframe().f_back
        while frame:
            stack.append((frame.f_code.co_filename, frame.f_lineno))
            frame = frame.f_back
        if (line := ascii(stack)) not in told:
            told.add(line)
            notes.leave(notes.WORKER_STARTS, f"{line}\n", "ab")
        return data

    module.get_preparation_data = disguise(get_preparation_data, prepare)
    is_windows = sys.platform == "win32"
    module._main = _draining(module._main) if is_windows else watched(module._main, _release_parent)
    for name in ("_fixup_main_from_name", "_fixup_main_from_path"):
        setattr(module, name, watched(getattr(module, name), _script_failed))


def _script_failed(error: BaseException, script: str) -> None:
    if not isinstance(error, KeyboardInterrupt):
        notes.tell("record_script_failure", error)


def _release_parent(error: BaseException, pipe: int, same_pipe: int) -> None:
    """Read what the parent still has to send, or it would hang in `start()` on a full pipe."""
    if not isinstance(error, KeyboardInterrupt):
        import select

        try:
            while select.select([same_pipe], [], [], _PATIENCE)[0] and os.read(same_pipe, 1 << 20):
                pass
        except (OSError, ValueError):
            return


def _draining(main: Function) -> Any:
    """The same on Windows, where a worker gets one descriptor and the parent closes its end."""

    def wrapper(pipe: int, parent: int) -> Any:
        same_pipe = os.dup(pipe)
        try:
            return main(pipe, parent)
        except BaseException as error:
            hide_frame(error)
            while not isinstance(error, KeyboardInterrupt) and os.read(same_pipe, 1 << 20):
                pass
            raise
        finally:
            os.close(same_pipe)

    return disguise(wrapper, main)


def _delivering(original: Function) -> Any:
    """Wrap a function through which a worker's exception reaches the program."""
    return watched(original, lambda error, /, *args, **kwargs: follow("delivered", error))


def _waiting(original: Function, is_done: Callable[[Any], bool]) -> Any:
    """Wrap a pool's wait. One that provably has no end exits instead, so that a report follows."""

    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            threading = sys.modules["threading"]
            endless = all(timeout is None for timeout in (*args, *kwargs.values()))
            if endless and threading.current_thread() is threading.main_thread():
                rounds: list[set[int]] = []
                while not is_done(self):
                    pool = self if hasattr(self, "_worker_handler") else vars(self).get("_pool")
                    if pool is not None and os.path.exists(notes.path(notes.LOSSES)):
                        from .pools import why_stuck

                        dead = _deaths.get(id(pool._pool), (None, []))[1]
                        if reason := why_stuck(pool, dead, rounds):
                            raise SystemExit(f"picklefix: stopped waiting, because {reason}.")
            return original(self, *args, **kwargs)
        except BaseException as error:
            hide_frame(error)
            raise

    return disguise(wrapper, original)


def _has_item(results: Any) -> bool:
    with results._cond:
        ready = results._items or results._index == results._length
        return bool(ready or results._cond.wait(_PATIENCE))


def _has_drained(pool: Any) -> bool:
    if pool._state != "CLOSE":  # join() raises, or has nothing to wait for
        return True
    pool._worker_handler.join(_PATIENCE)
    return not pool._worker_handler.is_alive()


def _patch_pool(module: Any) -> None:
    result, results, pool = module.ApplyResult, module.IMapIterator, module.Pool
    result.get = _delivering(result.get)
    result.wait = _waiting(result.wait, lambda self: self._event.wait(_PATIENCE))
    results.next = results.__next__ = _delivering(_waiting(results.next, _has_item))
    pool.join = _waiting(pool.join, _has_drained)
    _patch_carrier(module.ExceptionWithTraceback)
    bury = pool._join_exited_workers

    def join_exited_workers(workers: list[Any]) -> Any:
        before = list(workers)
        cleaned = bury(workers)
        if died := [w.pid for w in before if w not in workers and w.exitcode and hasattr(w, "pid")]:
            _deaths.setdefault(id(workers), (workers, []))[1].extend(died)
        return cleaned

    pool._join_exited_workers = staticmethod(disguise(join_exited_workers, bury))


def _patch_carrier(carrier: Any) -> None:
    """`carrier` takes a task's exception to the parent."""
    carrier.__init__ = receiving("held", carrier.__init__)


def _patch_executor(module: Any) -> None:
    _patch_carrier(module._ExceptionWithTraceback)


def _patch_futures(module: Any) -> None:
    future, original = module.Future, module.Future.exception

    def exception(self: Any, timeout: float | None = None) -> Any:
        error = original(self, timeout)
        follow("delivered", error)
        return error

    future.exception = disguise(exception, original)
    future.result = _delivering(future.result)
    future.set_exception = receiving("held", future.set_exception)


def _patch_joblib(module: Any) -> None:
    module.Parallel.__call__ = _delivering(module.Parallel.__call__)


def _patch_data_loader(module: Any) -> None:
    carrier, original = module.ExceptionWrapper, module.ExceptionWrapper.__init__

    def initialize(self: Any, exc_info: Any = None, *args: Any, **kwargs: Any) -> None:
        follow("held", (exc_info or sys.exc_info())[1])
        original(self, exc_info, *args, **kwargs)

    carrier.__init__ = disguise(initialize, original)
    carrier.reraise = _delivering(carrier.reraise)


def _patch_subprocess(module: Any) -> None:
    """Tests often start Python with a PYTHONPATH of their own, which would leave it untraced."""
    original = module.Popen.__init__

    def initialize(self: Any, /, *args: Any, **kwargs: Any) -> None:
        try:
            command = args[0] if args else kwargs.get("args")
            env = os.environ if kwargs.get("env") is None else kwargs["env"]
            is_plain = len(args) <= 1 and (type(env) is dict or env is os.environ)
            path = env.get("PYTHONPATH") if is_plain and _is_python(command) else None
            if type(path) is str and notes.folder not in path.split(os.pathsep):
                kwargs["env"] = {**env, "PYTHONPATH": notes.folder + (path and os.pathsep + path)}
            original(self, *args, **kwargs)
        except BaseException as error:
            hide_frame(error)
            raise

    module.Popen.__init__ = disguise(initialize, original)


def _is_python(command: object) -> bool:
    program = command[0] if isinstance(command, (list, tuple)) and command else ""
    return os.path.basename(str(program)).startswith("python")


PATCHES: dict[str, Callable[[Any], None]] = {
    **{f"{package}.context": _patch_context for package in notes.POOLS},
    **{f"{package}.spawn": _patch_spawn for package in notes.POOLS},
    **{f"{package}.pool": _patch_pool for package in notes.POOLS},
    "concurrent.futures._base": _patch_futures,
    "concurrent.futures.process": _patch_executor,
    "joblib.externals.loky.process_executor": _patch_executor,
    "joblib.parallel": _patch_joblib,
    "torch._utils": _patch_data_loader,
    "subprocess": _patch_subprocess,
}
