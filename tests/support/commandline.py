"""Small projects on disk, and the real commands that run on them."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from platforms import require_program

CHECKOUT = Path(__file__).parents[2]

# One safe fix.
MODEL = """\
from torch import nn


class Net(nn.Module):
    def __init__(self, gain: float):
        super().__init__()
        self.scale = lambda x: x * gain
"""
# No fix.
LOCKED = """\
import threading

from torch import nn


class Cache(nn.Module):
    def __init__(self):
        super().__init__()
        self.lock = threading.Event()
"""
# A safe fix that is not enough.
BLOCKED = LOCKED + "        self.key = lambda x: x.shape\n"
# An unsafe fix.
LOOP = """\
from torch import nn


class Ladder(nn.Module):
    def __init__(self):
        super().__init__()
        self.steps = []
        for step in range(3):
            self.steps.append(lambda x: x + step)
"""
# Only `--all` shows it.
POSSIBLE = """\
import plugins


def install():
    plugins.register(lambda x: x + 1)
"""
HEALTHY = """\
def by_length(words):
    return sorted(words, key=lambda word: len(word))
"""


@dataclass
class Result:
    code: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()


class Project:
    def __init__(self, root, files=None, settings=""):
        self.root = Path(root)
        self.write({"pyproject.toml": f"[tool.picklefix]\n{settings}\n", **(files or {})})

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, name):
        return (self.root / name).read_bytes()

    def execute(self, *command, stdin=b"", env=None, cwd="."):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_")}
        done = subprocess.run(
            command,
            cwd=self.root / cwd,
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            env={**inherited, **(env or {})},
            capture_output=True,
        )
        return Result(done.returncode, done.stdout, done.stderr.decode())

    def python(self, *arguments, **how):
        return self.execute(sys.executable, *arguments, **how)

    def picklefix(self, *arguments, **how):
        result = self.python("-m", "picklefix_cli", *arguments, **how)
        assert "Traceback" not in result.err
        assert "bug in picklefix" not in result.err
        return result

    def findings(self, *arguments, **how):
        result = self.picklefix("check", "--output-format", "json", *arguments, **how)
        assert result.code in (0, 1), result.err
        return json.loads(result.raw)["findings"]

    def places(self, *arguments, **how):
        return [f"{f['path']}:{f['line']}" for f in self.findings(*arguments, **how)]

    def git(self, *arguments, **how):
        require_program("git")
        result = self.execute(
            *("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"),
            *("-c", "commit.gpgsign=false", *arguments),
            **how,
        )
        assert result.code == 0, result.err
        return result

    def commit(self):
        self.git("init", "--quiet")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "Save")
        return self

    def patched(self, name, *arguments, **how):
        """What `git apply` makes of the file with the output of `diff`. The file is put back."""
        before = self.read(name)
        patch = self.picklefix("diff", *arguments, **how).raw
        assert self.read(name) == before
        self.git("apply", "--whitespace=nowarn", stdin=patch)
        after = self.read(name)
        self.write({name: before})
        return after


def notebook(*cells, indent=1):
    """A notebook as Jupyter saves it. A cell is code, or Markdown if it starts with `# `."""
    entries = []
    for number, source in enumerate(cells):
        entry = {"cell_type": "markdown", "id": f"cell-{number}", "metadata": {"tags": ["é"]}}
        if not source.startswith("# "):
            output = {"name": "stdout", "output_type": "stream", "text": ["lambda x: x\n"]}
            entry |= {"cell_type": "code", "execution_count": number, "outputs": [output]}
        entries.append({**entry, "source": source.removesuffix("\n").splitlines(keepends=True)})
    document = {
        "cells": entries,
        "metadata": {"language_info": {"name": "python"}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(document, indent=indent, ensure_ascii=False) + "\n"
