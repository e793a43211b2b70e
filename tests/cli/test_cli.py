"""check, diff, fix and rule: what they print, what they write and how they exit."""

import json
from importlib.metadata import version

import pytest

from commandline import BLOCKED, HEALTHY, LOCKED, LOOP, MODEL, POSSIBLE, Project
from picklefix.rules import RULES
from platforms import needs_posix


@pytest.mark.parametrize("command", ["check", "diff", "fix"])
def test_a_healthy_project_gets_a_plain_sentence(tmp_path, command):
    result = Project(tmp_path, {"words.py": HEALTHY}).picklefix(command)
    sentence = "No findings in 1 file.\n"
    assert result.code == 0
    assert (result.out, result.err) == (("", sentence) if command == "diff" else (sentence, ""))


def test_an_empty_folder_is_not_called_healthy(tmp_path):
    assert Project(tmp_path).picklefix("check").out == "No Python files or notebooks to check.\n"


def test_check_shows_the_source_the_trail_and_the_remedy(tmp_path):
    project = Project(tmp_path, {"net.py": MODEL})
    [finding] = project.findings()
    result = project.picklefix("check")
    assert result.code == 1
    assert finding["trail"]
    assert result.out.splitlines() == [
        f"net.py:7:22: UnpicklableLambda {finding['message']}",
        "  7 |         self.scale = lambda x: x * gain",
        "    |                      ^^^^^^^^^^^^^^^^^^",
        "  evidence: certain",
        *(f"    net.py:{s['line']}:{s['column']}: {s['message']}" for s in finding["trail"]),
        f"  fix: {finding['fix_description']}",
        "",
        "1 finding: 1 fixable.",
        "`picklefix diff` shows the fixes and `picklefix fix` applies them.",
    ]
    assert project.read("net.py") == MODEL.encode()


def test_the_summary_counts_every_kind(tmp_path):
    project = Project(tmp_path, {"a.py": MODEL, "b.py": LOOP, "c.py": LOCKED, "d.py": POSSIBLE})
    checked = project.picklefix("check").out
    assert "3 findings: 1 fixable, 1 unsafe, 1 manual." in checked
    assert "`--all` would show 1 more" in checked
    assert all(f"\n  {label}: " in checked for label in ("fix", "unsafe fix", "risk", "manual"))
    assert "3 findings: 1 fixed by the patch, 1 unsafe, 1 manual." in project.picklefix("diff").err
    fixed = project.picklefix("fix")
    assert fixed.code == 1
    assert "3 findings: 1 fixed, 1 unsafe, 1 manual.\nRewrote 1 file." in fixed.out


def test_diff_gives_the_bytes_that_fix_writes_and_then_nothing_is_left(tmp_path):
    project = Project(tmp_path, {"pkg/net.py": MODEL})
    assert project.picklefix("diff").code == 1
    patched = project.patched("pkg/net.py")
    assert project.picklefix("fix").code == 0
    assert project.read("pkg/net.py") == patched != MODEL.encode()
    assert project.picklefix("check").code == 0


def test_an_empty_patch_exits_0_but_names_what_is_left(tmp_path):
    result = Project(tmp_path, {"cache.py": LOCKED}).picklefix("diff")
    assert (result.code, result.out) == (0, "")
    assert "cache.py:9:" in result.err


@pytest.mark.parametrize(
    ("command", "phrase"),
    [("check", "would stay"), ("diff", "would stay"), ("fix", "is still")],
)
def test_a_fix_that_does_not_cure_its_class_says_so(tmp_path, command, phrase):
    result = Project(tmp_path, {"cache.py": BLOCKED, "other.py": LOCKED}).picklefix(command)
    printed = result.out + result.err
    assert f"cache.Cache {phrase} blocked by:\n  UnpicklableAttribute at cache.py:" in printed
    assert printed.count("blocked by") == 1


def test_only_named_paths_are_changed_but_the_project_is_the_context(tmp_path):
    files = {
        "tasks.py": "def _make():\n    return lambda x: x + 1\n",
        "save.py": "import pickle\nfrom tasks import _make\npickle.dumps(_make())\n",
        "net.py": MODEL,
    }
    project = Project(tmp_path, files)
    assert [f["evidence"] for f in project.findings("tasks.py")] == ["certain"]
    assert project.picklefix("fix", "tasks.py").code == 0
    assert [name for name in files if project.read(name) != files[name].encode()] == ["tasks.py"]


def test_unsafe_fixes_are_applied_on_request_only(tmp_path):
    project = Project(tmp_path, {"ladder.py": LOOP})
    assert project.picklefix("fix").code == 1
    assert project.read("ladder.py") == LOOP.encode()
    assert project.picklefix("fix", "--unsafe-fixes").code == 0
    assert b"lambda x" not in project.read("ladder.py")


def test_statistics_replace_the_findings(tmp_path):
    project = Project(tmp_path, {"a.py": MODEL, "b.py": BLOCKED})
    rows = project.picklefix("check", "--statistics").out.splitlines()[:3]
    assert [row.split() for row in rows] == [
        ["total", "fixable", "unsafe", "manual", "rule"],
        ["2", "2", "0", "0", "UnpicklableLambda"],
        ["1", "0", "0", "1", "UnpicklableAttribute"],
    ]
    as_json = project.picklefix("check", "--statistics", "--output-format", "json")
    assert len(json.loads(as_json.out)["findings"]) == 3
    assert "UnpicklableLambda" in as_json.err


def test_standard_input_is_fixed_to_standard_output(tmp_path):
    project = Project(tmp_path, {"net.py": MODEL})
    assert project.places("-", stdin=MODEL) == ["<stdin>:7"]
    result = project.picklefix("fix", "-", stdin=MODEL)
    assert (result.code, result.raw) == (0, project.patched("net.py"))
    assert "1 fixed" in result.err


@pytest.mark.parametrize(("source", "code"), [(HEALTHY, 0), (LOCKED, 1), ("def (:\n", 2)])
def test_standard_input_comes_back_whole_when_nothing_is_fixed(tmp_path, source, code):
    result = Project(tmp_path).picklefix("fix", "-", stdin=source)
    assert (result.code, result.out) == (code, source)


def test_stdin_filename_gives_the_project_and_leaves_the_disk_alone(tmp_path):
    files = {"base.py": "import torch\nclass Base(torch.nn.Module): ...\n", "net.py": HEALTHY}
    project = Project(tmp_path, files, settings='exclude = ["old.py"]')
    source = "from base import Base\nclass _Net(Base):\n    def f(self): self.g = lambda: 1\n"
    assert project.places("-", stdin=source) == []
    assert project.places("-", "--stdin-filename", "net.py", stdin=source) == ["net.py:3"]
    assert "lambda:" not in project.picklefix("fix", "--stdin-filename=net.py", stdin=source).out
    assert project.picklefix("fix", "--stdin-filename=old.py", stdin=source).out == source
    assert project.read("net.py") == HEALTHY.encode()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["check", "missing.py"], "missing.py"),
        (["check", "--unsafe"], "--unsafe"),
        (["check", "--select", "UnpicklableLamda"], "UnpicklableLambda"),
        (["check", "--all", "--min-evidence", "certain"], "not both"),
        (["check", "--jobs", "0"], "jobs"),
        (["check", "--tensorflow-version", "new"], "2.13"),
        (["diff", "--output-format", "json"], "markdown"),
        (["fix", "-", "net.py"], "standard input"),
        (["rule", "LateBindings"], "did you mean 'LateBinding'"),
    ],
)
def test_bad_usage_is_one_line_and_exit_2(tmp_path, arguments, expected):
    result = Project(tmp_path, {"net.py": MODEL}).picklefix(*arguments)
    [line] = result.err.splitlines()
    assert (result.code, result.out) == (2, "")
    assert line.startswith("error: ") and expected in line


def test_rule_lists_and_explains(tmp_path):
    project = Project(tmp_path)
    assert [line.split()[0] for line in project.picklefix("rule").out.splitlines()] == list(RULES)
    assert project.picklefix("rule", "LateBinding").out.strip() == RULES["LateBinding"].page.strip()


def test_version(tmp_path):
    assert Project(tmp_path).picklefix("--version").out == f"picklefix {version('picklefix')}\n"


def test_the_shell_completes_rule_names(tmp_path):
    request = {
        "_PICKLEFIX_COMPLETE": "complete_bash",
        "COMP_WORDS": "picklefix check --select Tracked",
        "COMP_CWORD": "3",
    }
    completions = Project(tmp_path).picklefix(env=request).out.split()
    assert sorted(completions) == ["TrackedContainer", "TrackedDictPop"]


@pytest.mark.parametrize("argument", ["--help", "check", "fix"])
def test_help_and_a_clean_project_load_nothing_heavy(tmp_path, argument):
    project = Project(tmp_path, {"words.py": HEALTHY})
    result = project.picklefix(argument, env={"PYTHONPROFILEIMPORTTIME": "1"})
    modules = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert result.code == 0 and "typer" in modules
    assert not modules & {"libcst", "fixit", "rich", "multiprocessing.popen_fork"}


@pytest.mark.parametrize("method", ["spawn", pytest.param("forkserver", marks=needs_posix("fork"))])
def test_output_does_not_depend_on_workers(tmp_path, method):
    large = MODEL + "# A job has to be large before it is shared out.\n" * 2000
    project = Project(tmp_path / "project", {f"net{number}.py": large for number in range(30)})
    launcher = tmp_path / "launch.py"
    launcher.write_text(
        "import multiprocessing, pathlib\n"
        "from picklefix_cli.main import main\n"
        "pathlib.Path(__file__).with_name(__name__).touch()\n"
        "if __name__ == '__main__':\n"
        f"    multiprocessing.set_start_method({method!r})\n"
        "    main()\n"
    )
    parallel = project.python(launcher, "diff", "--jobs", "2")
    assert "30 fixed" in parallel.err
    assert (tmp_path / "__mp_main__").exists()
    assert parallel == project.picklefix("diff", "--jobs", "1")
