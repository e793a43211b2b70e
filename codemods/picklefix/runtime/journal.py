"""Append failures, and what became of them, to the file that `trace` reads afterwards.

Each line is a JSON object. An exception is named by a token and never kept, since it would keep
the program's frames and their objects alive.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import re
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from . import keras_models, loading, notes, transport, workers
from .causes import gist_of, message_of, summary_of
from .culprits import Culprit
from .definitions import absolute
from .installs import is_library
from .saving import Inquiry
from .stacks import callers, chain, passed
from .transport import Parcel

# A program may try to pickle in a loop. After this long, a repeat is not searched again.
_SECONDS_PER_FAILURE = 1.0
_MAX_TEXT = 20_000

_spent: dict[int, float] = {}
_thread = threading.local()
_EXCEPTION_DICT: Any = vars(BaseException)["__dict__"]


class _Satchel(dict):  # type: ignore[type-arg]
    """Takes the place of an exception's `__dict__`, so that searches live just as long as it does.

    Built-in exceptions have no weak references, and an attribute would be seen and pickled.
    """

    searches: list[tuple[str, int, Inquiry, Parcel]]

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _satchel(error: BaseException) -> _Satchel | None:
    attributes = _EXCEPTION_DICT.__get__(error)
    return attributes if isinstance(attributes, _Satchel) else None


def _mark(error: BaseException) -> _Satchel:
    satchel = _satchel(error)
    if satchel is None:
        satchel = _Satchel(_EXCEPTION_DICT.__get__(error))
        satchel.searches = []
        _EXCEPTION_DICT.__set__(error, satchel)
    return satchel


def _is_explained(error: BaseException) -> bool:
    """Whether an inner hook has recorded `error`, or what it wraps."""
    running = set(callers())
    return any(
        _satchel(link) is not None
        for link in chain(error)
        # The program may be trying another way, in the handler of an earlier failure.
        if link is error or not (link.__traceback__ and link.__traceback__.tb_frame in running)
    )


def record_save_failure(error: Exception, obj: object, protocol: object, pickler: object) -> None:
    inquiry, parcel = Inquiry(obj, protocol, pickler), transport.parcel(obj, list(callers()))

    def details() -> dict[str, Any] | None:
        inquiry.look(error, quick=True)
        if parcel.held and inquiry.is_partial and not inquiry.culprits:  # it may be seen no more
            inquiry.look(error, quick=False)
        if not inquiry.culprits and (not inquiry.is_partial or isinstance(error, OSError)):
            return None
        return {
            **_details(error, "pickle", parcel, inquiry.culprits),
            "partial": inquiry.is_partial,
        }

    if entry := _record(error, details, id(type(obj))):
        satchel = _mark(error)
        inner = satchel.searches if entry["nested"] else []
        satchel.searches = [*inner, (entry["token"], entry["signature"], inquiry, parcel)]


def record_load_failure(error: Exception, source: object) -> None:
    def details() -> dict[str, Any] | None:
        culprits = [fault.culprit for fault in loading.faults(error, source)]
        parcel = transport.arrival(list(callers()))
        return _details(error, "load", parcel, culprits) if culprits else None

    if not _is_explained(error):
        _record(error, details)


def record_keras_failure(error: Exception, verb: str, model: object) -> None:
    def details() -> dict[str, Any] | None:
        is_save = verb == "save"
        found = keras_models.blame_save(error, model) if is_save else keras_models.blame_load(error)
        summary = {"summary": gist_of(keras_models.first_cause(error))}
        return (
            {**_details(error, verb, Parcel("a Keras model"), found), **summary} if found else None
        )

    if not _is_explained(error):
        _record(error, details)


def record_script_failure(error: BaseException) -> None:
    """A new worker ran the script again, and dies of `error`."""
    if not _is_explained(error) and (culprits := workers.blame_script(error)):
        parcel = Parcel("a worker", held=True, lost="worker")
        _record(error, lambda: _details(error, "start", parcel, culprits))
    record_event("fatal", error)


def _record_lacking_globals(error: BaseException, *, ends_process: bool) -> None:
    if culprits := keras_models.blame_lost_global(error):
        verb, parcel = "run", Parcel("a Keras model that was loaded")
    elif notes.is_worker() and (culprits := workers.blame_globals(error)):
        lost = "worker" if ends_process else None
        verb, parcel = "run", Parcel("a task in a worker", held=True, lost=lost)
    else:
        return
    frame, line = passed(error)[0]
    place = {"frame": [frame.f_code.co_filename, line], "call": None}
    _record(error, lambda: {**_details(error, verb, parcel, culprits), **place}, str(place))


def _record(
    error: BaseException, details: Callable[[], dict[str, Any] | None], kind: object = None
) -> dict[str, Any] | None:
    if getattr(_thread, "searching", False):  # a reducer pickles, and the search has called it
        return None
    stack = tuple((frame.f_code.co_filename, frame.f_lineno) for frame in callers())
    message = re.sub("0x[0-9a-fA-F]+", "", message_of(error))
    signature = hash((os.getpid(), stack, message, kind))
    entry = {"event": "repeat", "token": _token(error), "signature": signature}
    # One exception passes two hooks when a reducer pickles, or when one pickler calls another.
    entry["nested"] = _is_reraised(error)
    if _spent.get(signature, 0) < _SECONDS_PER_FAILURE:
        start = time.monotonic()
        try:
            with _searching():
                failure = details()
        finally:
            _spent[signature] = _spent.get(signature, 0) + time.monotonic() - start
        if failure is None:
            return None
        entry.update(failure, event="failure")
    _mark(error)
    _append(entry)
    if entry.get("lost"):
        notes.leave(notes.LOSSES, f"{os.getpid()} {entry['lost']}\n", "ab")
    return entry


@contextlib.contextmanager
def _searching() -> Iterator[None]:
    _thread.searching = True
    try:
        yield
    finally:
        _thread.searching = False


def _is_reraised(error: BaseException) -> bool:
    last, _thread.last = getattr(_thread, "last", None), (_token(error), _depth(error))
    return last is not None and last[0] == _token(error) and last[1] < _depth(error)


def _depth(error: BaseException) -> int:
    return sum(1 for _ in traceback.walk_tb(error.__traceback__))


def _details(
    error: BaseException, verb: str, parcel: Parcel, culprits: Sequence[Culprit]
) -> dict[str, Any]:
    frames = list(callers())
    own = next((f for f in frames if not is_library(f.f_code.co_filename)), None)
    return {
        "type": type(error).__name__,
        "message": message_of(error)[:_MAX_TEXT],
        "summary": gist_of(error) if verb != "pickle" else summary_of(error),
        "verb": verb,
        "subject": parcel.subject,
        "held": parcel.held,
        "batch": parcel.batch,
        "lost": parcel.lost,
        # A forked worker still has the frames that started it.
        "call": [absolute(own.f_code.co_filename), own.f_lineno]
        if own and not parcel.held
        else None,
        "frame": [frames[0].f_code.co_filename, frames[0].f_lineno] if frames else None,
        "culprits": _fields(culprits, parcel),
        "partial": False,
    }


def _fields(culprits: Sequence[Culprit], parcel: Parcel) -> list[dict[str, Any]]:
    return [{**dataclasses.asdict(c), "path": parcel.rename(c.path)} for c in culprits]


def record_event(event: str, error: BaseException) -> None:
    """What became of `error`.

    "final": it has ended the process or failed a test. "fatal": it ends a thread, or nothing caught
    it. "printed". "held": a future or a pool took it. "delivered": they raised it in the program.
    """
    if event == "printed":
        if _is_handled_by_program(error):
            return
        caught_in = error.__traceback__ and error.__traceback__.tb_frame.f_code.co_name
        event = "final" if caught_in == "_bootstrap" else "fatal"  # multiprocessing's last frame
    if event != "delivered" and not any(_satchel(link) is not None for link in chain(error)):
        _record_lacking_globals(error, ends_process=event == "final")
    links = [
        {"token": _token(link), "text": f"{type(link).__name__}: {message_of(link)[-_MAX_TEXT:]}"}
        for link in chain(error)
    ]
    if notes.has_failures():
        _append({"event": "fatal" if event == "final" else event, "chain": links})
    if event != "delivered":
        _search_further(error, is_final=event == "final")


def _search_further(error: BaseException, *, is_final: bool) -> None:
    frames = [frame for link in chain(error) for frame, _ in passed(link)]
    for link in chain(error):
        satchel = _satchel(link)
        if satchel is None or not isinstance(link, Exception):
            continue
        for token, signature, inquiry, parcel in satchel.searches:
            with _searching():
                if is_final:
                    inquiry.complete(link, frames)
                elif inquiry.is_partial and not inquiry.culprits:
                    inquiry.look(link, quick=False)
                else:
                    continue
            found = {"culprits": _fields(inquiry.culprits, parcel), "partial": inquiry.is_partial}
            _append({"event": "searched", "token": token, "signature": signature, **found})
        if is_final:
            satchel.searches = []


def _is_handled_by_program(error: BaseException) -> bool:
    """A traceback begins at the frame that caught it."""
    if error.__traceback__ is None:
        return True
    frame = error.__traceback__.tb_frame
    return not is_library(frame.f_code.co_filename) and frame in callers()


def _token(error: BaseException) -> str:
    # An id is used again once its exception is gone, even by an equal one from a worker.
    content = (type(error).__name__, message_of(error), type(error.__cause__).__name__)
    return f"{os.getpid()}:{id(error)}:{hash(content)}"


def _append(entry: dict[str, Any]) -> None:
    # One unbuffered write in append mode, so that processes do not interleave. The line end comes
    # first to close the line of one that was killed halfway.
    with open(notes.path(notes.JOURNAL), "ab", buffering=0) as file:
        file.write(b"\n" + json.dumps(entry).encode("ascii"))
