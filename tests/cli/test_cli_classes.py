"""`--for`, and what the summary says of each class."""

import json

import pytest

import picklefix
from commandline import Project

FILES = {
    "lab/__init__.py": "from lab.jobs import Runner\n",
    "lab/parts.py": """\
class _Step:
    def __init__(self, rate):
        self.scale = lambda x: x * rate


class Base:
    def __init__(self):
        self.log = lambda text: None


class Other:
    def __init__(self):
        self.key = lambda x: -x
""",
    "lab/jobs.py": """\
from lab.parts import Base, _Step


class Runner(Base):
    def __init__(self):
        super().__init__()
        self.steps = {"first": [_Step(2)]}
""",
}
NETS = """\
import sqlite3

from torch import nn


class Head(nn.Module):
    def __init__(self):
        self.act = lambda x: x + 1


class Body(nn.Module):
    def __init__(self):
        self.link = sqlite3.connect("a.db")


class Net(nn.Module):
    def __init__(self):
        self.act = lambda x: x + 2
        self.body = Body()


class Muted(nn.Module):
    def __init__(self):
        self.act = lambda x: x + 3
        self.other = lambda x: x + 4  # lint-ignore


class Trainer:
    def __init__(self):
        self.reduce = lambda x: x + 5
"""


@pytest.mark.parametrize("name", ["lab.jobs.Runner", "lab.Runner", "Runner"])
def test_for_reports_what_the_class_holds_at_any_depth(name, tmp_path):
    Project(tmp_path, FILES)
    assert picklefix.check_paths(tmp_path).findings == ()
    findings = picklefix.check_paths(tmp_path, for_classes=[name], all=True).findings
    assert [(f.location.line, f.evidence) for f in findings] == [(3, "certain"), (8, "certain")]


def test_for_fixes_nothing_else(tmp_path):
    project = Project(tmp_path, {**FILES, "nets.py": NETS})
    result = project.picklefix("fix", "--for", "lab.Runner", "--for", "nets.Head")
    assert result.code == 0
    assert "3 findings: 3 fixed." in result.out
    assert (tmp_path / "lab/parts.py").read_text().count("lambda") == 1
    assert (tmp_path / "nets.py").read_text().count("lambda") == NETS.count("lambda") - 1


def test_an_unknown_class_is_a_usage_error(tmp_path):
    project = Project(tmp_path, FILES)
    result = project.picklefix("fix", "--for", "lab.Runer")
    assert result.code == 2
    assert "no class 'lab.Runer'; did you mean 'lab.jobs.Runner'?" in result.err


def test_the_summary_says_where_copies_go_on_sharing(tmp_path):
    source = """
import copy
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate = nn.PReLU()
        self.head = lambda x: self.gate(x)
"""
    project = Project(tmp_path, {"net.py": source})
    assert "Deep copies" not in project.picklefix("diff").err
    (tmp_path / "net.py").write_text(f"{source}\nAVERAGE = copy.deepcopy(Net())\n")
    assert "Deep copies go on sharing the captures of 1 function" in project.picklefix("fix").out


def test_the_summary_says_what_became_of_each_class(tmp_path):
    project = Project(tmp_path, {"nets.py": NETS})
    lines = project.picklefix("fix").out.splitlines()
    assert lines[-9] == "nets.Net is still blocked by:"
    assert lines[-7:] == [
        "4 findings: 3 fixed, 1 manual.",
        "Rewrote 1 file.",
        "Now clear, as far as the checked source shows: nets.Head.",
        "Still blocked: nets.Body, nets.Net.",
        "`--all` would show 1 more, with weaker evidence.",
        "Classes that hold them: nets.Trainer. If you save one: `--for nets.Trainer`.",
        "For proof, run the job that failed: `picklefix trace -- python JOB.py`.",
    ]


def test_no_class_is_clear_when_rules_were_skipped(tmp_path):
    project = Project(tmp_path, {"nets.py": NETS})
    result = project.picklefix("fix", "--select", "UnpicklableLambda", "--output-format", "json")
    assert json.loads(result.out)["classes"] == {
        "clear": [],
        "blocked": [],
        "hidden": ["nets.Trainer"],
    }
