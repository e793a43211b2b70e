"""Each command once, and what only Windows has: drives, backslashes, a shell that never globs."""

import json
import sys
from pathlib import Path

import pytest

import picklefix
from commandline import CHECKOUT, MODEL, Project
from platforms import windows_only

POOL = """\
import multiprocessing
import sys


def scaled(gain):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.map(lambda x: x * gain, [1, 2])


if __name__ == "__main__":
    print(sys.argv[1:], scaled(3))
"""


def test_check_diff_and_fix_keep_line_ends_and_accents(tmp_path):
    name, source = "données/模型.py", MODEL.replace("gain", "größe").replace("\n", "\r\n")
    project = Project(tmp_path, {name: source})
    checked = project.picklefix("check")
    assert checked.code == 1 and f"{name}:7:22" in checked.out and "größe" in checked.out
    patch = project.picklefix("diff").out
    assert patch.startswith(f"--- a/{name}\n") and " x * größe\r\n" in patch
    piped = project.picklefix("fix", "-", stdin=source).raw
    assert project.picklefix("fix").code == 0
    assert project.read(name) == piped != source.encode()
    assert piped.count(b"\n") == piped.count(b"\r\n")


def test_trace_cures_a_spawned_pool_and_passes_wildcards_on(tmp_path):
    project = Project(tmp_path, {"job.py": POOL})
    traced = project.python("-m", "picklefix", "trace", "--fix", "--", sys.executable, "job.py")
    assert traced.code == 1 and "job.py:7" in traced.err
    cured = project.picklefix("trace", "--", sys.executable, "job.py", "*.py")
    assert (cured.code, cured.out.strip()) == (0, "['*.py'] [3, 6]")


def test_a_pattern_of_exclude_is_not_expanded(tmp_path):
    project = Project(tmp_path, dict.fromkeys(["a_pb2.py", "b_pb2.py", "net.py"], MODEL))
    assert project.picklefix("fix", ".", "--exclude", "*_pb2.py").code == 0
    assert project.read("a_pb2.py") == project.read("b_pb2.py") == MODEL.encode()
    assert project.read("net.py") != MODEL.encode()


@windows_only
def test_paths_take_wildcards_and_patterns_take_backslashes(tmp_path):
    project = Project(tmp_path, dict.fromkeys(["pkg/sub/a.py", "pkg/b.py", "c[1].py"], MODEL))
    assert project.places(r"pkg\*.py", "c[1].py") == ["c[1].py:7", "pkg/b.py:7"]
    assert project.places("--exclude", r"pkg\sub", "--exclude", r".\PKG\B.py") == ["c[1].py:7"]
    assert project.places("pkg", "--exclude", tmp_path / "pkg" / "sub") == ["pkg/b.py:7"]


@windows_only
def test_a_project_on_another_drive(tmp_path, monkeypatch):
    if tmp_path.drive == CHECKOUT.drive:
        pytest.skip("needs the checkout and the temporary folder on two drives")
    project = Project(tmp_path, {"net.py": MODEL})
    refused = project.picklefix("diff", tmp_path, cwd=CHECKOUT)
    assert refused.code == 2 and "another drive" in refused.err
    sarif = project.picklefix("check", tmp_path, "--output-format=sarif", cwd=CHECKOUT)
    [place] = json.loads(sarif.raw)["runs"][0]["results"][0]["locations"]
    assert place["physicalLocation"]["artifactLocation"]["uri"] == (tmp_path / "net.py").as_uri()
    monkeypatch.chdir(CHECKOUT)
    assert picklefix.fix_paths(tmp_path).patch.startswith(f"--- a/{tmp_path.parts[1]}/".encode())


@windows_only
def test_more_jobs_than_windows_can_wait_for(tmp_path):
    launcher = Path(tmp_path, "launch.txt")
    launcher.write_text(
        "from picklefix.engine import pool\n"
        "from picklefix_cli.main import main\n"
        "pool._BYTES_WORTH_A_POOL = 1\n"
        "if __name__ == '__main__':\n"
        "    main()\n"
    )
    project = Project(tmp_path, {f"net{number}.py": MODEL for number in range(62)})
    assert "62 findings" in project.python(launcher, "check", "--jobs", "62").out
