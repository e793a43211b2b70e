"""The names in `picklefix.__all__`."""

import pickle
import sys
from pathlib import Path
from types import ModuleType

import pytest

import picklefix
from commandline import HEALTHY, LOCKED, MODEL, POSSIBLE, Project

SUBCLASS = "from base import Base\nclass _Net(Base):\n    def f(self): self.g = lambda: 1\n"


def test_every_public_name_resolves():
    assert all(callable(getattr(picklefix, name)) for name in picklefix.__all__)
    assert set(picklefix.__all__) <= set(dir(picklefix))
    assert not hasattr(picklefix, "check")


def test_check_source():
    report = picklefix.check_source(MODEL)
    [finding] = report.findings
    assert isinstance(report, picklefix.Report) and isinstance(finding, picklefix.Finding)
    assert (finding.rule, finding.location.line, finding.fix.safe) == ("UnpicklableLambda", 7, True)
    assert {item.location.path for item in (finding, *finding.trail)} == {Path("<string>")}


def test_fixed_source_pickles(monkeypatch):
    source = "import pickle\ndef save(gain):\n    return pickle.dumps(lambda x: x * gain)\n"
    module = ModuleType("scaling")
    monkeypatch.setitem(sys.modules, "scaling", module)
    exec(picklefix.fix_source(source), vars(module))
    assert pickle.loads(module.save(3))(2) == 6


@pytest.mark.parametrize("head", ["", "\ufeff", "# coding: latin-1\n"])
def test_fix_source_returns_the_type_and_encoding_that_it_was_given(head):
    expected = f"{head}{picklefix.fix_source(MODEL)}# é\n"
    encoding = "latin-1" if "latin" in head else "utf-8"
    assert picklefix.fix_source(f"{head}{MODEL}# é\n") == expected
    assert picklefix.fix_source(f"{head}{MODEL}# é\n".encode(encoding)) == expected.encode(encoding)


@pytest.mark.parametrize("source", [HEALTHY, LOCKED, ""])
def test_source_without_a_fix_is_returned_as_it_is(source):
    assert picklefix.fix_source(source) == source


def test_only_a_filename_gives_source_a_project(tmp_path, monkeypatch):
    base = "import torch\nclass Base(torch.nn.Module): ...\n"
    project = Project(tmp_path, {"base.py": base})
    monkeypatch.chdir(tmp_path)
    assert len(picklefix.check_source(SUBCLASS, "net.py").findings) == 1
    assert not (tmp_path / "net.py").exists()
    project.write({"pyproject.toml": "not TOML"})
    assert picklefix.check_source(SUBCLASS).findings == ()


def test_settings_are_keyword_arguments():
    assert picklefix.check_source(POSSIBLE).hidden == 1
    assert picklefix.check_source(POSSIBLE, all=True).findings
    assert picklefix.check_source(POSSIBLE, min_evidence="possible").findings
    assert not picklefix.check_source(MODEL, ignore=["UnpicklableLambda"]).findings
    assert "__call__" in picklefix.fix_source(MODEL, form="class")
    with pytest.raises(picklefix.UsageError, match=r"unsafe.fixes"):
        picklefix.fix_source(MODEL, unsafe_fix=True)


@pytest.mark.parametrize("source", ["def (:\n", "# coding: klingon\n", "# coding: ascii\n'é'\n"])
def test_source_that_is_not_python_is_refused(source):
    with pytest.raises(picklefix.UsageError, match="<string>: "):
        picklefix.fix_source(source)


def test_check_paths(tmp_path):
    Project(tmp_path, {"net.py": MODEL, "bad.py": "def (:\n"})
    report = picklefix.check_paths(str(tmp_path))
    assert report == picklefix.check_paths([tmp_path / "net.py", tmp_path / "bad.py"])
    assert [finding.location.path for finding in report.findings] == [tmp_path / "net.py"]
    assert [error.path for error in report.errors] == [tmp_path / "bad.py"]
    with pytest.raises(picklefix.UsageError, match="missing"):
        picklefix.check_paths(tmp_path / "missing")


def test_fix_paths_agrees_with_the_command_line(tmp_path, monkeypatch):
    project = Project(tmp_path, {"net.py": MODEL})
    monkeypatch.chdir(tmp_path)
    assert picklefix.fix_paths(".", dry_run=True).patch == project.picklefix("diff").raw
    assert project.read("net.py") == MODEL.encode()
    report = picklefix.fix_paths(".")
    assert (len(report.fixed), report.findings) == (1, ())
    assert project.read("net.py").decode() == picklefix.fix_source(MODEL)


def test_since(tmp_path):
    Project(tmp_path, {"net.py": MODEL}).commit().write({"cache.py": LOCKED})
    [finding] = picklefix.check_paths(tmp_path, since="HEAD").findings
    assert finding.location.path.name == "cache.py"
    assert picklefix.fix_paths(tmp_path, since="HEAD").patch == b""
