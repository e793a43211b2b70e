"""One run of the command: what failed in it, and what may be edited afterwards."""

from __future__ import annotations

import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from picklefix.runtime import Culprit, notes
from picklefix_cli import terminal
from picklefix_cli.trace import failures, process, report
from picklefix_cli.trace.failures import Failure

# Seconds between two looks at a running command. One that loses a worker often ends by itself.
_PATIENCE = 2.0


@dataclass(frozen=True)
class Run:
    ending: process.Ending
    failures: Sequence[Failure]
    started: int  # file times
    ended: int

    @property
    def culprits(self) -> list[Culprit]:
        return [c for failure in self.failures if not failure.caught for c in failure.culprits]


def run(command: Sequence[str], start_method: str | None, *, keep_stdout: bool) -> Run:
    """Raises OSError if the command cannot be started."""
    with tempfile.TemporaryDirectory(prefix="picklefix-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        process.plant_hooks(folder)
        if start_method:
            (folder / notes.START_METHOD).write_text(start_method)
        started = _file_clock(folder)
        with _early_warning(folder):
            ending = process.run(command, folder, keep_stdout=keep_stdout)
        if not (folder / notes.STARTED).exists():
            note(
                "nothing was traced. The command must start Python 3.8 or later, "
                "without -E, -I or -S, and pass PYTHONPATH on."
            )
        if (trouble := folder / notes.TROUBLE).exists():
            note(f"a failure could not be examined: {trouble.read_text('utf-8')}")
        return Run(ending, failures.read(folder / notes.JOURNAL), started, _file_clock(folder))


def _file_clock(folder: Path) -> int:
    """The time as files record it, which lags behind the system's clock."""
    folder.touch()
    return folder.stat().st_mtime_ns


@contextmanager
def _early_warning(folder: Path) -> Iterator[None]:
    """Report at once on a command that has lost workers or tasks, and may never end."""
    ended = threading.Event()

    def watch() -> None:
        while not (folder / notes.LOSSES).exists():
            if ended.wait(_PATIENCE):
                return
        if not ended.wait(_PATIENCE):
            causes = [f for f in failures.read(folder / notes.JOURNAL) if not f.caught]
            terminal.show(report.warning(causes), stderr=True)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


def note(text: str) -> None:
    terminal.show([[("picklefix: ", "bold"), (text, "")]], stderr=True)
