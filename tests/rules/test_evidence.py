"""Each line of a fixture that is a finding ends in its evidence, as in `# likely`.

`# certain: unsafe` also pins that its fix is not applied by default, and `: safe` that it is.
"""

import re

import pytest

from archives import archives, write_files
from picklefix import engine

_MARK = re.compile(r"  # (certain|likely|possible)(?:: (safe|unsafe))?$")


@pytest.mark.parametrize("archive", archives("evidence"))
def test_evidence(archive, tmp_path):
    write_files(tmp_path, archive.files)
    marks = {
        f"{name}:{number}": mark
        for name, text in archive.files.items()
        for number, line in enumerate(text.splitlines(), 1)
        if (mark := _MARK.search(line))
    }
    options = {"min_evidence": "possible", **archive.options}

    report = engine.run([tmp_path], options)

    assert report.errors == ()
    assert report == engine.run([tmp_path], options, workspace=engine.Workspace(screen=False))
    found = {
        f"{f.location.path.relative_to(tmp_path).as_posix()}:{f.location.line}": f
        for f in report.findings
    }
    assert {(at, f.evidence) for at, f in found.items()} == {(at, m[1]) for at, m in marks.items()}
    pinned = {at: mark[2] == "safe" for at, mark in marks.items() if mark[2]}
    assert {at: bool((fix := found[at].fix) and fix.safe) for at in pinned} == pinned


def test_a_function_that_is_bound_by_hand_is_not_said_to_fail_as_it_is_saved(tmp_path):
    source = """
import types
from torch import nn

def quieten(net: nn.Module):
    def forward(self, x):
        return x
    net.forward = types.MethodType(forward, net)
    net.post = lambda x: x
"""
    write_files(tmp_path, {"patch.py": source})

    messages = {f.rule: f.message for f in engine.run([tmp_path]).findings}

    assert "saved by its name and without its code" in messages["UnpicklableLocalFunction"]
    assert messages["UnpicklableLambda"] == "This lambda cannot be pickled."
