"""Recognise the envelopes in which pools, executors and queues send the program's objects."""

from __future__ import annotations

import os
import types
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

from .protocol import is_a

_TRANSPORTS = ("multiprocessing", "multiprocess", "concurrent", "joblib", "cloudpickle", "dill")
# Functions that catch a failure to pickle, and keep it for a caller who may never ask.
_COURIERS = {
    "_handle_tasks": "a task for a process pool",
    "worker": "a pool worker's result",
    "_feed": "an item for a queue",
    "_sendback_result": "an executor worker's result",
}
# The same for loading, with what a pool loses by it. Most of these let the failure end the worker.
_RECIPIENTS = {
    "_main": ("what a new worker is given", "worker"),
    "worker": ("a task in a pool's worker", "task"),
    "_handle_results": ("a pool worker's result", "results"),
    "_process_worker": ("a task in an executor's worker", None),
    "wait_result_broken_or_wakeup": ("an executor worker's result", None),
    "_queue_management_worker": ("an executor worker's result", None),
}


class Parcel(NamedTuple):
    subject: str  # what was being pickled, in words
    names: Mapping[str, str] = {}  # the start of a path -> what the user knows it as
    held: bool = False  # a courier has the failure
    batch: str | None = None  # shared by the chunks of one Pool.map
    lost: str | None = None  # to a pool: a "worker" as it starts, a "task", or all "results"

    def rename(self, path: str) -> str:
        for prefix, name in self.names.items():
            if path == prefix or path.startswith((f"{prefix}.", f"{prefix}[")):
                return name + path[len(prefix) :]
        return path


def parcel(obj: Any, frames: Sequence[types.FrameType]) -> Parcel:
    courier = _courier(frames, _COURIERS)
    if courier is None:
        if is_a(obj, "multiprocessing.process", "BaseProcess"):
            return _process(obj)
        return Parcel(f"an object of type {type(obj).__qualname__}")
    subject = _COURIERS[courier]
    if type(obj).__name__ == "_CallItem":
        names = {".fn": "fn", ".args": "args", ".kwargs": "kwargs"}
        return Parcel("a task for an executor", names, held=True)
    if courier == "_handle_tasks" and type(obj) is tuple and len(obj) == 5:
        names = {"[2]": "func", "[3]": "args", "[4]": "kwds"}
        if getattr(obj[2], "__name__", "") in ("mapstar", "starmapstar"):
            names = {"[3][0][0]": "func", "[3][0][1]": "chunk"}
        return Parcel(subject, names, held=True, batch=f"{os.getpid()}:{obj[0]}")
    if courier == "worker" and type(obj) is tuple and len(obj) == 3:
        return Parcel(subject, {"[2][1]": "result"}, held=True, batch=f"{os.getppid()}:{obj[0]}")
    return Parcel(
        subject, {".result": "result"} if courier == "_sendback_result" else {}, held=True
    )


def arrival(frames: Sequence[types.FrameType]) -> Parcel:
    """What was being loaded."""
    if recipient := _courier(frames, _RECIPIENTS):
        subject, lost = _RECIPIENTS[recipient]
        return Parcel(subject, held=True, lost=lost)
    caller = str(frames[0].f_globals.get("__name__")) if frames else ""
    if caller.startswith("multiprocess"):
        return Parcel("what another process sent")
    return Parcel("a checkpoint" if caller == "torch.serialization" else "a pickle")


def _courier(frames: Sequence[types.FrameType], couriers: Container[str]) -> str | None:
    """The courier that asked for the work, if nothing but transport code lies between."""
    for frame in frames:
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _TRANSPORTS:
            return None
        if frame.f_code.co_name in couriers:
            return frame.f_code.co_name
    return None


def _process(process: Any) -> Parcel:
    """Name the arguments after the target's parameters: a DataLoader's `dataset`, `collate_fn`."""
    target = getattr(process, "_target", None)
    names = {"._target": "target"}
    if type(target) is types.FunctionType:
        parameters = target.__code__.co_varnames[: target.__code__.co_argcount]
        names.update({f"._args[{i}]": name for i, name in enumerate(parameters)})
    names.update({"._args": "args", "._kwargs": "kwargs"})
    loader = getattr(target, "__module__", None) == "torch.utils.data._utils.worker"
    return Parcel("a DataLoader's worker" if loader else "a new process", names)
