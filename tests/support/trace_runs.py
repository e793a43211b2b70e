"""Run `picklefix trace` on a script in a project of its own."""

import re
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


def trace(folder, text, *flags, python=sys.executable, **options):
    write(folder, text)
    return run(folder, *TRACE, *flags, "--", python, "main.py", **options)


def blamed(folder, result):
    """Each culprit that counts as a cause, with the source line that the report gives for it."""
    headings = re.findall(r"^  (\S+\.py):(\d+): (.*)", sections(result)[0], re.MULTILINE)
    return {
        description: (folder / file).read_text().splitlines()[int(line) - 1].strip()
        for file, line, description in headings
    }


def prose(result):
    """The report, without its line breaks."""
    return " ".join(result.stderr.partition("\npicklefix: ")[2].split())


def sections(result):
    """What the report counts as the cause, and what it shows apart as caught."""
    causes, _, caught = result.stderr.partition("\npicklefix: ")[2].partition(CAUGHT)
    return causes, caught
