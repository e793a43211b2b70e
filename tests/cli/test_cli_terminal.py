"""Terminals, pipes, locales and Ctrl-C."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from commandline import BLOCKED, MODEL, Project

pty = pytest.importorskip("pty", reason="needs POSIX's terminals and signals")

PICKLEFIX = [sys.executable, "-m", "picklefix_cli"]
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def on_terminal(project, *arguments, **variables):
    reader, writer = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": "", "COLUMNS": "80", **variables}
    with subprocess.Popen(
        [*PICKLEFIX, *arguments],
        cwd=project.root,
        env=env,
        stdout=writer,
        stderr=subprocess.DEVNULL,
    ):
        os.close(writer)
        printed = b""
        with suppress(OSError):  # Linux ends a terminal's output with EIO
            while chunk := os.read(reader, 65536):
                printed += chunk
    os.close(reader)
    return printed.decode().replace("\r\n", "\n")


@pytest.mark.parametrize("command", ["check", "diff"])
def test_a_terminal_gets_colour_and_no_other_escape(tmp_path, command):
    project = Project(tmp_path, {"net.py": MODEL.replace("* gain", '+ "[red]\x1b[2J"')})
    coloured = on_terminal(project, command)
    plain = on_terminal(project, command, NO_COLOR="1")
    assert coloured != plain == re.sub("\x1b\\[[0-9;]*m", "", coloured)
    assert "\x1b" not in plain and '"[red]\\x1b[2J"' in plain


@pytest.mark.parametrize("command", ["check", "rule"])
def test_a_terminal_gets_lines_that_break_between_words(tmp_path, command):
    project = Project(tmp_path, {"cache.py": BLOCKED.replace("key", "缩放")})
    shown, piped = on_terminal(project, command, NO_COLOR="1"), project.picklefix(command).out
    assert max(map(len, shown.splitlines())) <= 80 < max(map(len, piped.splitlines()))
    assert shown.split() == piped.split()


def test_a_terminal_gets_source_cut_to_fit_and_whole_lines_of_a_patch(tmp_path):
    line = f"[{'0, ' * 20}lambda: 1{', 0' * 20}]"
    project = Project(tmp_path, {"net.py": MODEL.replace("lambda x: x * gain", line)})
    shown = on_terminal(project, "check", NO_COLOR="1").splitlines()
    code, carets = [row for row in shown if " | " in row]
    assert len(code) == 80 and code[carets.index("^") : len(carets)] == "lambda: 1"
    assert line in on_terminal(project, "diff")
    assert (
        max(map(len, on_terminal(project, "rule", "LateBinding", NO_COLOR="1").splitlines())) <= 80
    )


def test_a_closed_pipe_is_quiet(tmp_path):
    project = Project(tmp_path, {"net.py": MODEL})
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*PICKLEFIX, "check"], cwd=project.root, stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_patch_that_cannot_be_written_is_an_error(tmp_path):
    project = Project(tmp_path, {"net.py": MODEL})
    with open("/dev/full", "wb") as full:
        done = subprocess.run(
            [*PICKLEFIX, "diff"], cwd=project.root, stdout=full, stderr=subprocess.PIPE, text=True
        )
    [line] = done.stderr.splitlines()
    assert done.returncode == 2 and "No space left" in line


def test_ctrl_c_gives_no_traceback(tmp_path):
    with subprocess.Popen(
        [*PICKLEFIX, "check", "-"],
        cwd=tmp_path,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b"\n" * 2**21)  # more than a pipe holds: returns once it is being read
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate()
    assert (process.returncode, errors) == (130, b"")


def test_an_ascii_locale_with_other_names(tmp_path):
    name = "données/模型 1.py"
    project = Project(tmp_path, {name: MODEL.replace("gain", "größe")})
    expected = project.picklefix("check", name)
    assert name in expected.out and "größe" in expected.out
    assert project.picklefix("check", name, env=ASCII_LOCALE) == expected
    assert project.places(env=ASCII_LOCALE) == [f"{name}:7"]
    patched = project.patched(name, env=ASCII_LOCALE)
    assert project.picklefix("fix", env=ASCII_LOCALE).code == 0
    assert project.read(name) == patched
