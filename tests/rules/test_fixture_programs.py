"""Programs that are rewritten, run, saved, and loaded in a fresh process.

`save.py` and `load.py` are hidden from the tool. On the original, one of them must fail with the
`fails:` pattern; after the rewrite, both must pass. `env:` has `NAME=value` pairs for them.
"""

import os
import re
import subprocess
import sys

import pytest

from archives import archives, fix, write_files

DRIVERS = ("save.py", "load.py")


@pytest.mark.parametrize("archive", archives("programs"))
def test_program(archive, tmp_path):
    sources = {name: text for name, text in archive.files.items() if name not in DRIVERS}
    original, rewritten = tmp_path / "original", tmp_path / "rewritten"
    write_files(original, sources)
    write_files(rewritten, sources)

    assert fix(rewritten, archive.options).fixed

    failure = first_failure(archive, original)
    assert re.search(archive.header["fails"], failure), failure
    assert first_failure(archive, rewritten) == ""


def first_failure(archive, root):
    extra = dict(pair.split("=") for pair in archive.header.get("env", "").split())
    environment = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3", **extra}
    for driver in (name for name in DRIVERS if name in archive.files):
        write_files(root, {driver: archive.files[driver]})
        done = subprocess.run(
            [sys.executable, driver],
            cwd=root,
            env=environment,
            capture_output=True,
            text=True,
            timeout=600,
        )
        if done.returncode:
            return f"{driver}: {done.stderr}"
    return ""
