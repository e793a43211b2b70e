"""Shares the files of a large job out among processes. The results do not depend on how."""

from __future__ import annotations

import gc
import os
import signal
import sys
import threading
import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from picklefix.analysis.lazy.index import Table, word_table
from picklefix.analysis.project.files import searchable_texts
from picklefix.engine.session import Outcome, Session, Task
from picklefix.engine.workspace import ProjectState
from picklefix.model.settings import Settings

if TYPE_CHECKING:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing.connection import Connection

Result = TypeVar("Result")

_BYTES_WORTH_A_POOL = 2_000_000
_BYTES_PER_TABLE = 8_000_000
_FILES_PER_BATCH = 24
_STACK_BYTES = 255 * 2**20  # Windows refuses 256 MiB and more
_RECURSION_LIMIT = 50_000
_MOST_WORKERS_ON_WINDOWS = 61  # it cannot wait for more at once

_session: Session | None = None  # in a worker process
_blocks_in_use = 0  # after the last collection


def with_deep_stack(work: Callable[[], Result]) -> Result:
    """Runs `work` with a stack deep enough for any code within the nesting limit.

    The collector is off meanwhile: the analysis builds millions of objects and frees few.
    """
    results: list[Result] = []
    errors: list[BaseException] = []

    def target() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    limit, collecting = sys.getrecursionlimit(), gc.isenabled()
    stack = threading.stack_size(_STACK_BYTES)
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    gc.disable()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the compiler's, about the user's code
            thread = threading.Thread(target=target, daemon=True)
            try:
                thread.start()
            except RuntimeError as error:  # there is no room for the stack
                raise MemoryError from error
            thread.join()
    finally:
        threading.stack_size(stack)
        sys.setrecursionlimit(limit)
        if collecting:
            gc.freeze()
            gc.enable()
            gc.unfreeze()
    if errors:
        raise errors[0]
    return results[0]


def free_earlier_runs() -> None:
    """The collector never comes back to what was built while it was off, as in an editor's server.

    Waiting until the heap has doubled keeps the cost in proportion to the work.
    """
    global _blocks_in_use
    if _blocks_in_use and sys.getallocatedblocks() < 2 * _blocks_in_use:
        return
    if _blocks_in_use:
        gc.collect()
    _blocks_in_use = sys.getallocatedblocks()


def _handle(session: Session, changed: Mapping[str, bytes], tasks: Sequence[Task]) -> list[Outcome]:
    session.update(changed)
    return with_deep_stack(lambda: [session.handle(task) for task in tasks])


def _become_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports it
    gc.disable()
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _start(
    root: Path, contents: Mapping[str, bytes], settings: Settings, screen: bool, tables: list[Table]
) -> None:
    global _session
    _become_worker()
    _session = Session(root, contents, settings, screen=screen, tables=tables)


def _word_tables(contents: Mapping[str, bytes], jobs: int) -> list[Table]:
    """Every worker needs the words of every file, so they are listed once, beforehand."""
    import multiprocessing

    texts = searchable_texts(contents)
    ends = list(accumulate(map(len, texts)))
    jobs = max(min(jobs, ends[-1] // _BYTES_PER_TABLE), 1)
    starts = [bisect_left(ends, ends[-1] * n // jobs) for n in range(jobs)]
    own, *others = pairwise([*starts, len(texts)])
    receivers = []
    for start, end in others:
        # Unlike a pool's tasks, the arguments of a forked process need not be pickled.
        receiver, sender = multiprocessing.Pipe(duplex=False)
        with sender:
            arguments = texts[start:end], start, sender
            multiprocessing.Process(target=_send_table, args=arguments, daemon=True).start()
        receivers.append(receiver)
    return [word_table(texts[slice(*own)]), *map(_received, receivers)]


def _send_table(texts: Sequence[bytes], first_number: int, sender: Connection) -> None:
    _become_worker()
    sender.send(word_table(texts, first_number))


def _received(receiver: Connection) -> Table:
    from concurrent.futures import BrokenExecutor

    try:
        with receiver:
            table: Table = receiver.recv()
    except (EOFError, OSError) as error:
        raise BrokenExecutor("a worker process ended abruptly") from error
    return table


def _exit_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work(changed: Mapping[str, bytes], tasks: Sequence[Task]) -> list[Outcome]:
    assert _session
    return _handle(_session, changed, tasks)


class Pool(ExitStack):
    def __init__(self, state: ProjectState, paths: Sequence[str]) -> None:
        super().__init__()
        self._state = state
        self._pool: ProcessPoolExecutor | None = None
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        size = sum(len(state.contents[path]) for path in paths)
        jobs = min(
            state.settings.jobs or cores or 1, len(paths), 1 + size * 2 // _BYTES_WORTH_A_POOL
        )
        if sys.platform == "win32":
            jobs = min(jobs, _MOST_WORKERS_ON_WINDOWS)
        if jobs > 1 and size >= _BYTES_WORTH_A_POOL:
            self._start_pool(jobs)

    def _start_pool(self, jobs: int) -> None:
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        if not multiprocessing.current_process().daemon:
            state = self._state
            tables = _word_tables(state.contents, jobs)
            arguments = state.root, state.contents, state.settings, state.screen, tables
            self._pool = ProcessPoolExecutor(jobs, initializer=_start, initargs=arguments)
            self.callback(self._pool.shutdown, cancel_futures=True)

    def outcomes(self, tasks: Sequence[Task], changed: Mapping[str, bytes]) -> Iterator[Outcome]:
        """In the order of `tasks`, with `changed` in place of those files."""
        batches = [tasks[n : n + _FILES_PER_BATCH] for n in range(0, len(tasks), _FILES_PER_BATCH)]
        if self._pool:
            done = self._pool.map(partial(_work, changed), batches)
        else:
            session = self._state.session(indexed=len(batches) > 1)
            done = map(partial(_handle, session, {**self._state.contents, **changed}), batches)
        return (outcome for outcomes in done for outcome in outcomes)
