"""Fixtures for Python 3.14, where workers no longer start by fork and pickle's errors differ.

`python dev.py test` makes the environment, which has picklefix, pytest, joblib and Keras.
"""

import functools
import os
import subprocess
import sys
from pathlib import Path

import pytest

ENVIRONMENT = Path(__file__).parents[2] / ".venv" / "3.14"
PYTHON_314 = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _do_without(reason):
    if os.environ.get("PICKLEFIX_REQUIRE_PYTHON_314"):
        pytest.fail(reason)
    pytest.skip(reason)


@functools.cache
def _has(python, package):
    probe = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec({package!r}))"
    return subprocess.run([python, "-c", probe]).returncode == 0


def require(python, *packages):
    """Skips the test unless `python` has the packages. In CI it fails instead."""
    for package in packages:
        if not _has(python, package):
            _do_without(f"{python} has no {package}")


@pytest.fixture(scope="session")
def python314():
    """The path of a Python 3.14 that can run `-m picklefix_cli`."""
    if sys.version_info[:2] == (3, 14):
        return sys.executable
    if not PYTHON_314.exists():
        _do_without("no Python 3.14: put python3.14 on PATH and run `python dev.py test`")
    return str(PYTHON_314)


@pytest.fixture(scope="session", params=["this-python", "3.14"])
def python(request):
    """Runs a test with the interpreter that runs pytest, and again with Python 3.14."""
    return request.getfixturevalue("python314") if request.param == "3.14" else sys.executable
