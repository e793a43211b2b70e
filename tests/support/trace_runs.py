"""Run `picklefix trace` on a script in a project of its own."""

import subprocess
import sys
import textwrap

TRACE = [sys.executable, "-m", "picklefix_cli", "trace"]
CAUGHT = "caught by the program"


def write(folder, text, name="main.py"):
    (folder / "pyproject.toml").touch()
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def run(folder, *command, **options):
    return subprocess.run(
        command, cwd=folder, capture_output=True, text=True, timeout=300, **options
    )


def trace(folder, text, *flags, **options):
    write(folder, text)
    return run(folder, *TRACE, *flags, "--", sys.executable, "main.py", **options)


def sections(result):
    """What the report counts as the cause, and what it shows apart as caught."""
    causes, _, caught = result.stderr.partition("\npicklefix: ")[2].partition(CAUGHT)
    return causes, caught
