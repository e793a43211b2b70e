"""Run a command with the hooks in place, and otherwise as a shell would."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from picklefix import runtime

_FORWARDED = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_FROM_KEYBOARD = ("SIGINT", "SIGQUIT")


def plant_hooks(folder: Path) -> None:
    """Make `folder` a PYTHONPATH entry that holds the runtime and nothing else of this tool."""
    package = folder / "_picklefix_runtime"
    package.mkdir()
    for module in Path(runtime.__file__).parent.glob("*.py"):
        shutil.copyfile(module, package / module.name)
    (package / "__init__.py").write_bytes(b"")  # the real one would load the search at start-up
    (package / "startup.py").rename(folder / "sitecustomize.py")


class Ending(NamedTuple):
    status: int  # the exit status, or minus the fatal signal
    interrupted: bool  # it was asked to stop, whatever it made of that


def run(command: Sequence[str], folder: Path, *, keep_stdout: bool) -> Ending:
    """With `keep_stdout`, the command's output goes to stderr."""
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []
    received: set[str] = set()

    def forward(number: int, frame: object) -> None:
        received.add(signal.Signals(number).name)
        if child is None:
            early.append(number)
        elif signal.Signals(number).name not in _FROM_KEYBOARD or not _shares_keyboard():
            child.send_signal(number)

    numbers = [getattr(signal, name) for name in _FORWARDED if hasattr(signal, name)]
    # A signal that is ignored, as under nohup, must stay so for the command to inherit.
    previous = {
        number: signal.signal(number, forward)
        for number in numbers
        if signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        child = subprocess.Popen(
            command,
            env={**os.environ, "PYTHONPATH": path},
            stdout=sys.stderr if keep_stdout else None,
            close_fds=False,
        )
        for number in early:
            child.send_signal(number)
        return Ending(child.wait(), bool(received - {"SIGUSR1", "SIGUSR2"}))
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _shares_keyboard() -> bool:
    """Whether Ctrl-C reaches the command directly, so that forwarding would press it twice."""
    if sys.platform == "win32":
        return True
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def die_of(number: int) -> None:
    """End as the command did: a shell loop stops on a death by SIGINT, but not on an exit code."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # ours would replace the command's core
        if number != signal.SIGKILL:
            signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
