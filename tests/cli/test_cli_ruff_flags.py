"""What ruff's users type means what it does there."""

import json

import picklefix
from commandline import BLOCKED, HEALTHY, MODEL, Project


def test_check_diff_and_check_fix(tmp_path):
    project = Project(tmp_path, {"net.py": MODEL})
    patch = project.picklefix("diff")
    assert project.python("-m", "picklefix", "check", "--diff") == patch
    assert project.picklefix("check", "--fix", "--diff") == patch
    assert project.picklefix("check", "--fix", "--no-fix").code == 1
    assert project.read("net.py") == MODEL.encode()
    assert project.picklefix("check", "--fix").code == 0
    assert project.read("net.py").decode() == picklefix.fix_source(MODEL)


def test_exit_zero_hides_findings_but_not_trouble(tmp_path):
    project = Project(tmp_path, {"net.py": MODEL, "bad.py": "def (:\n"})
    result = project.picklefix("check", "net.py", "--exit-zero")
    assert result.code == 0 and "UnpicklableLambda" in result.out
    assert project.picklefix("diff", "net.py", "-e").code == 0
    assert project.picklefix("check", "--exit-zero").code == 2


def test_quiet(tmp_path):
    files = {"cache.py": BLOCKED, "words.py": HEALTHY + "# lint-ignore: LateBindng\n"}
    project = Project(tmp_path, files)
    clean = project.picklefix("check", "words.py", "--quiet")
    assert (clean.code, clean.out, clean.err) == (0, "", "")
    patch = project.picklefix("diff", "-q")
    assert patch.out.startswith("--- a/cache.py") and patch.err == ""
    project.write({"bad.py": "def (:\n"})
    result = project.picklefix("check", "-q")
    assert "UnpicklableLambda" in result.out and "2 findings" not in result.out
    assert [line.split(": ")[:2] for line in result.err.splitlines()] == [["error", "bad.py"]]


def test_output_file(tmp_path):
    project = Project(tmp_path, {"net.py": MODEL.replace("\n", "\r\n"), "old.txt": "x" * 9999})
    result = project.picklefix("check", "--output-format=json", "--output-file", "out/new.json")
    assert (result.code, result.out) == (1, "")
    assert len(json.loads(project.read("out/new.json"))["findings"]) == 1
    project.picklefix("diff", "-o", "old.txt")
    assert project.read("old.txt") == project.picklefix("diff").raw
    filtered = project.picklefix("fix", "-", "-o", "old.txt", stdin=MODEL)
    assert filtered.out == picklefix.fix_source(MODEL) and b"1 fixed" in project.read("old.txt")
    for unfit in ("out", "net.py"):
        refused = project.picklefix("fix", "-o", unfit)
        assert refused.code == 2 and refused.err.startswith("error: --output-file")
    assert b"lambda x" in project.read("net.py")


def test_extend_exclude_adds_where_exclude_replaces(tmp_path):
    files = dict.fromkeys(["a.py", "b.py", "c.py", "d.py"], MODEL)
    project = Project(tmp_path, files, 'exclude = ["a.py"]\nextend-exclude = ["b.py"]')
    assert project.places("--extend-exclude", "c.py") == ["d.py:7"]
    assert project.places("--exclude", "c.py") == ["a.py:7", "d.py:7"]
