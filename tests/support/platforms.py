"""For tests that need what not every system has."""

import os
import shutil

import pytest

windows_only = pytest.mark.skipif(os.name != "nt", reason="needs Windows")


def needs_posix(what):
    return pytest.mark.skipif(os.name != "posix", reason=f"needs POSIX's {what}")


def require_program(name):
    if not shutil.which(name):
        pytest.skip(f"needs {name}")


def make_pipe(path):
    """Where a folder can hold one."""
    if hasattr(os, "mkfifo"):
        os.mkfifo(path)
