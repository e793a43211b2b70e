"""A fix that makes a file: on disk, in a patch, and in the hosts that cannot."""

import re
import subprocess
import sys

import pytest

import picklefix
from archives import FIXTURES, Archive, write_files
from picklefix import engine
from picklefix.rules import RULES
from platforms import require_program

DIFF = re.search(r"```diff\n(.*?)```", RULES["SavedFromMain"].page, re.DOTALL)[1].splitlines(True)
BEFORE, AFTER = ("".join(line[1:] for line in DIFF if line[0] != mark) for mark in "+-")
SERVE = 'import pickle\n\nprint(pickle.load(open("model.pkl", "rb")).predict(1))\n'


@pytest.fixture
def project(tmp_path, monkeypatch):
    write_files(tmp_path, {"train.py": BEFORE, "serve.py": SERVE})
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(python, script, folder):
    return subprocess.run([python, script], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_patch_and_the_fix_make_the_same_files(project, newline):
    write_files(project, {"train.py": BEFORE.replace("\n", newline)})
    patch = picklefix.fix_paths(".", dry_run=True, unsafe_fixes=True).patch
    assert not (project / "train_defs.py").exists()
    require_program("git")
    subprocess.run(["git", "apply"], input=patch, check=True)
    patched = {path.name: path.read_bytes() for path in project.iterdir()}
    (project / "train_defs.py").unlink()
    write_files(project, {"train.py": BEFORE.replace("\n", newline)})

    picklefix.fix_paths(".", unsafe_fixes=True)

    assert {path.name: path.read_bytes() for path in project.iterdir()} == patched
    assert patched["train.py"].decode() == AFTER.replace("\n", newline)
    assert patched["train_defs.py"].decode().startswith(f"CUTOFF = 0.5{newline}")


def test_an_old_file_still_loads_in_the_script(project):
    run(sys.executable, "train.py", project)
    picklefix.fix_paths(".", unsafe_fixes=True)
    script = (project / "train.py").read_text().partition("with open")[0] + SERVE
    write_files(project, {"train.py": script})
    assert run(sys.executable, "train.py", project).stdout == "True\n"


@pytest.mark.parametrize("name", ["moves_with_what_it_needs", "after_a_hoist"])
def test_another_script_loads_what_the_rewrite_saves(tmp_path, python, name):
    files = Archive.load(FIXTURES / "pairs" / "SavedFromMain" / f"{name}.txt").files
    write_files(tmp_path, {n: text for n, text in files.items() if "/" not in n})
    run(python, "train.py", tmp_path)
    assert run(python, "serve.py", tmp_path).returncode

    write_files(tmp_path, {n[len("after/") :]: text for n, text in files.items() if "/" in n})

    trained = run(python, "train.py", tmp_path).stdout
    assert trained and run(python, "serve.py", tmp_path).stdout == trained


@pytest.mark.parametrize("obstacle", ["train_defs.py", "train.py"])
def test_both_files_are_written_or_neither(project, obstacle):
    report = engine.run([project], {"unsafe_fixes": True}, rewrite=True)
    write_files(project, {obstacle: "# saved meanwhile\n"})
    contents = {path: path.read_bytes() for path in project.iterdir()}

    report = engine.write(report)

    assert [error.path.name for error in report.errors] == ["train.py"]
    assert report.rewrites == report.fixed == ()
    assert {path: path.read_bytes() for path in project.iterdir()} == contents


def test_a_host_with_one_text_only_reports(project):
    assert picklefix.fix_source(BEFORE, "train.py", unsafe_fixes=True) == BEFORE
    (finding,) = picklefix.check_source(BEFORE, "train.py").findings
    assert finding.fix is None
    assert "picklefix fix --unsafe-fixes" in finding.advice
