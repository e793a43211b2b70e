"""Runs the pairs that have a `run:` line under real fork, spawn and forkserver.

The line is the script's command line. The original must go wrong under spawn, and under all three
the rewrite must print what the original prints under fork.
"""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from archives import archives, write_files
from interpreters import require

METHODS = ("fork", "spawn", "forkserver")
SCRIPTS = [case for case in archives("pairs") if "run" in case.values[0].header]
PATIENCE = 300  # seconds; only a hang comes near it

pytestmark = pytest.mark.skipif(
    not set(METHODS) <= set(multiprocessing.get_all_start_methods()), reason="there is no fork"
)


def run(python, method, files, command):
    """What the script prints, and its errors. A pool retries for ever, so a traceback ends it."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        choice = (
            "import multiprocessing.context as c\n"
            f"c._default_context._default_context = c._concrete_contexts[{method!r}]\n"
        )
        write_files(root, {**files, "site/sitecustomize.py": choice})
        env = {**os.environ, "PYTHONPATH": str(root / "site"), "PYTHONUNBUFFERED": "1"}
        out, err = root / "site" / "out", root / "site" / "err"
        with out.open("a") as stdout, err.open("a") as stderr:
            process = subprocess.Popen(
                [python, *command.split()],
                cwd=root,
                env=env,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        deadline = time.monotonic() + PATIENCE
        while process.poll() is None and "Traceback" not in err.read_text():
            if time.monotonic() > deadline:
                break
            time.sleep(0.02)
        status = process.poll()
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        has_failed = status != 0 or "Traceback" in err.read_text()
        return out.read_text(), f"status {status}: {err.read_text()}" if has_failed else ""


@pytest.mark.parametrize("archive", SCRIPTS)
def test_the_rewrite_prints_the_same_however_workers_start(archive, python):
    require(python, *archive.header.get("needs", "").split())
    command = archive.header["run"]
    before = {name: text for name, text in archive.files.items() if not name.startswith("after/")}
    after = before | {n[len("after/") :]: t for n, t in archive.files.items() if n not in before}

    expected, errors = run(python, "fork", before, command)

    assert expected and not errors
    assert run(python, "spawn", before, command) != (expected, "")
    for method in METHODS:
        assert run(python, method, after, command) == (expected, ""), method
