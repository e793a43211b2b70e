"""Tell a `multiprocessing.Pool` that is busy from one that will never answer."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from . import notes

_ROUNDS_OF_DEATHS = 2  # a pool whose workers have all died at start so often will not recover


def why_stuck(pool: Any, dead: Sequence[int], rounds: list[set[int]]) -> str | None:
    """Why `pool` will never answer, if that is certain. `rounds` is kept from call to call."""
    lost = {int(pid): what for pid, what in map(str.split, notes.read(notes.LOSSES).splitlines())}
    if lost.get(os.getpid()) == "results" and not pool._result_handler.is_alive():
        return "a result did not load, and the pool receives none after that"
    # A job is a map, in several tasks, or a single task.
    jobs, tasks = list(pool._cache.values()), [pid for pid in dead if lost.get(pid) == "task"]
    if tasks and (
        len(jobs) == 1 or len(tasks) >= sum(getattr(j, "_number_left", 1) for j in jobs) > 0
    ):
        return "a task did not load in its worker, and the pool never sends it again"
    stillborn = {pid for pid in dead if lost.get(pid) == "worker"}
    if not rounds or rounds[-1] <= stillborn:
        if len(rounds) >= _ROUNDS_OF_DEATHS:
            return "the pool's workers die as they start, and would be replaced for ever"
        if pids := {getattr(worker, "pid", 0) for worker in list(pool._pool)}:
            rounds.append(pids)
    return None
