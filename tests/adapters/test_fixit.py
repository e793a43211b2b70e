"""The Fixit rules and the LibCST command, through their hosts' real commands."""

import re

import pytest
from fixit.config import walk_module

import picklefix
from commandline import BLOCKED, HEALTHY, LOOP, MODEL, POSSIBLE, Project
from picklefix import fixit_rules
from picklefix.rules import RULES

FIXIT = '\n[tool.fixit]\nroot = true\nenable = ["picklefix.fixit_rules"]\ndisable = ["fixit.rules"]'
CODEMOD = ("-m", "libcst.tool", "codemod", "--no-format", "--hide-progress", "-x")
CODEMOD += ("picklefix.libcst_command.PicklefixCommand",)

TWO_RULES = (
    MODEL
    + """
        def shift(x):
            return x + gain

        self.shift = shift
"""
)
NOT_ROUND_TRIPPED = "\n\ntry:\n    pass\nexcept ValueError :\n    pass\n"
FILES = {
    "two_rules.py": TWO_RULES,
    "nested.py": MODEL.replace("lambda x: x * gain", "[lambda x: x * gain, {1: lambda: gain}]"),
    "blocked.py": BLOCKED,
    "ladder.py": LOOP,
    "lossy.py": MODEL + NOT_ROUND_TRIPPED,
    "lossy_and_healthy.py": HEALTHY + NOT_ROUND_TRIPPED,
    "latin.py": f"# coding: latin-1\n{MODEL}# é\n".replace("\n", "\r\n").encode("latin-1"),
    "bom.py": MODEL.encode("utf-8-sig"),
    "tasks.py": "def _make():\n    return lambda x: x + 1\n",
    "save.py": "import pickle\nfrom tasks import _make\npickle.dumps(_make())\n",
}
SUPPRESSED = """\
# lint-ignore: UnpicklableLambda
import pickle


def save():
    pickle.dumps(lambda: "reported")
    pickle.dumps(lambda: 1)  # lint-ignore: UnpicklableLambda
    # lint-fixme: LateBinding, UnpicklableLambda
    pickle.dumps(lambda: 2)
    pickle.dumps(lambda: 3)  # lint-ignore
    pickle.dumps(
        lambda: 4,  # lint-ignore: UnpicklableLambda
    )
    pickle.dumps(lambda: "reported")  # lint-ignore: LateBinding
    pickle.dumps(lambda: "reported")  # noqa
"""


def fixit(project, *arguments, **how):
    result = project.python("-m", "fixit", *arguments, **how)
    assert "Traceback" not in result.out + result.err
    return result


def diagnostics(project, *arguments):
    printed = fixit(project, *arguments, "lint").out
    found = re.findall(r"^(\S+)@(\d+):(\d+) (\w+):", printed, re.MULTILINE)
    return sorted((path, int(line), int(column) + 1, rule) for path, line, column, rule in found)


def contents(project):
    return {path.name: path.read_bytes() for path in project.root.glob("*.py")}


def test_every_rule_is_there_with_cases_that_pass(tmp_path):
    classes = walk_module(fixit_rules)
    assert classes.keys() == RULES.keys()
    only_report = [name for name, rule in classes.items() if not (rule.VALID and rule.AUTOFIX)]
    assert only_report == ["SavedFromMain"]  # its fix makes a file, which Fixit cannot
    project = Project(tmp_path, settings='ignore = ["UnpicklableLambda"]')
    result = fixit(project, "test", "picklefix.fixit_rules")
    cases = sum(len(rule.VALID) + len(rule.INVALID) for rule in classes.values())
    assert result.code == 0, result.err
    assert f"Ran {cases} tests" in result.err


def test_lint_points_where_check_does(tmp_path):
    project = Project(tmp_path, FILES, FIXIT)
    expected = [(f["path"], f["line"], f["column"], f["rule"]) for f in project.findings()]
    assert len(expected) == 11
    assert diagnostics(project) == sorted(expected)


@pytest.mark.parametrize("settings", ["", 'form = "class"\nunsafe-fixes = true'])
def test_every_driver_writes_the_same_bytes(tmp_path, settings):
    by_cli, by_fixit, by_libcst = (Project(tmp_path / n, FILES, settings + FIXIT) for n in "abc")
    by_cli.picklefix("fix")
    fixit(by_fixit, "fix", "--automatic")
    codemod = by_libcst.python(*CODEMOD, ".")
    assert b"lambda" not in by_cli.read("lossy.py")
    assert contents(by_fixit) == contents(by_cli)
    assert contents(by_libcst) == contents(by_cli)
    assert codemod.code == 0 and "UnpicklableAttribute" in codemod.err


@pytest.mark.parametrize("answer", "ynq")
def test_a_file_gets_one_question_and_all_or_none_of_its_fixes(tmp_path, answer):
    project = Project(tmp_path, {"net.py": TWO_RULES}, FIXIT)
    result = fixit(project, "fix", "--interactive", stdin=f"{answer}\n")
    assert result.out.count("Apply autofix?") == 1
    expected = picklefix.fix_source(TWO_RULES) if answer == "y" else TWO_RULES
    assert project.read("net.py").decode() == expected


def test_a_rule_that_either_tool_leaves_out_is_not_applied(tmp_path):
    project = Project(tmp_path, {"net.py": TWO_RULES}, FIXIT)
    only_lambdas = ("--rules", "picklefix.fixit_rules:UnpicklableLambda")
    fixit(project, *only_lambdas, "fix", "--automatic")
    expected = picklefix.fix_source(TWO_RULES, select=["UnpicklableLambda"])
    assert project.read("net.py").decode() == expected
    project = Project(tmp_path, {"net.py": TWO_RULES}, 'ignore = ["UnpicklableLambda"]' + FIXIT)
    assert diagnostics(project, *only_lambdas) == []


def test_settings_hold(tmp_path):
    settings = 'all = true\nexclude = ["net.py"]' + FIXIT
    project = Project(tmp_path, {"net.py": MODEL, "plug.py": POSSIBLE}, settings)
    assert [path for path, *_ in diagnostics(project)] == ["plug.py"]


def test_suppression_is_the_same_in_both_tools(tmp_path):
    project = Project(tmp_path, {"save.py": SUPPRESSED}, FIXIT)
    lines = [n for n, line in enumerate(SUPPRESSED.splitlines(), 1) if "reported" in line]
    assert [finding["line"] for finding in project.findings()] == lines
    assert [line for _, line, *_ in diagnostics(project)] == lines
    patched = project.patched("save.py")
    fixit(project, "fix", "--automatic")
    assert project.read("save.py") == patched
    assert patched.count(b"lambda:") == 4


def test_standard_input_wins_over_the_file_on_disk(tmp_path):
    project = Project(tmp_path, {"net.py": BLOCKED}, FIXIT)
    assert fixit(project, "fix", "-", "net.py", stdin=MODEL).out == picklefix.fix_source(MODEL)
    assert project.python(*CODEMOD, "-", stdin=MODEL).out == picklefix.fix_source(MODEL) + "\n"
    assert project.read("net.py") == BLOCKED.encode()


def test_a_file_that_only_libcst_accepts_is_reported_and_left(tmp_path):
    source = MODEL + "def twice(x, x): ...\n"
    project = Project(tmp_path, {"net.py": source}, FIXIT)
    assert "picklefix could not handle this file" in fixit(project, "fix", "--automatic").out
    assert project.read("net.py").decode() == source
