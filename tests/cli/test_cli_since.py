"""`--since`: only what the code at a git revision did not have."""

import pytest

from commandline import MODEL, POSSIBLE, Project, notebook

SECOND = "        self.shift = lambda x: x + gain\n"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project", {"pkg/__init__.py": "", "pkg/net.py": MODEL}).commit()


def new(project, *arguments, **how):
    return project.places("--since", "HEAD", *arguments, **how)


def test_old_findings_pass(project):
    result = project.picklefix("check", "--since", "HEAD")
    assert (result.code, result.out) == (0, "No new findings since HEAD in 2 files.\n")


def test_moved_lines_are_old_and_an_added_lambda_is_new(project):
    project.write({"pkg/net.py": "import os\n" + MODEL + SECOND})
    assert new(project) == ["pkg/net.py:9"]
    assert new(project, cwd="pkg") == ["net.py:9"]


def test_diff_and_fix_touch_only_what_is_new(project):
    project.write({"pkg/net.py": MODEL + SECOND})
    patched = project.patched("pkg/net.py", "--since", "HEAD")
    assert project.picklefix("fix", "--since", "HEAD").code == 0
    assert project.read("pkg/net.py") == patched
    assert b"lambda x: x * gain" in patched and b"lambda x: x + gain" not in patched


def test_a_chosen_class_may_be_newer_than_the_revision(project):
    project.write(
        {
            "pkg/net.py": MODEL
            + "\n\nclass Job:\n    def __init__(self):\n        self.step = lambda: 1\n"
        }
    )
    assert project.places("--since", "HEAD", "--for", "Job") == ["pkg/net.py:12"]


def test_a_renamed_file_is_old_and_its_copy_is_new(project):
    project.git("mv", "pkg/net.py", "pkg/model.py")
    project.write({"pkg/copy.py": MODEL})
    assert new(project) == ["pkg/copy.py:7"]


def test_a_rename_that_git_was_not_told_about(project):
    (project.root / "pkg/net.py").rename(project.root / "pkg/model.py")
    assert new(project) == []


def test_code_that_moves_to_another_file_is_old_unless_it_also_stays(project):
    project.write({"pkg/net.py": "from pkg.layers import Net\n", "pkg/layers.py": MODEL})
    assert new(project) == []
    project.write({"pkg/net.py": MODEL + "# kept\n"})
    assert new(project, "pkg/layers.py") == ["pkg/layers.py:7"]


def test_a_new_sink_makes_an_old_lambda_new(project):
    project.write({"tasks.py": "def _make():\n    return lambda x: x + 1\n"})
    project.commit()
    project.write({"save.py": "import pickle\nfrom tasks import _make\npickle.dumps(_make())\n"})
    assert new(project) == new(project, "--all") == ["tasks.py:2"]


def test_a_second_look_alike_is_new(project):
    project.write({"pkg/net.py": MODEL + MODEL.splitlines(keepends=True)[-1]})
    assert new(project) == ["pkg/net.py:8"]


@pytest.mark.parametrize("old_settings", ['exclude = ["pkg"]', "typo = 1"])
def test_wider_or_repaired_settings_make_nothing_new(project, old_settings):
    Project(project.root, {"plug.py": POSSIBLE}, old_settings).commit()
    assert new(Project(project.root, settings="all = true")) == []


def test_line_ends_that_git_converts_make_nothing_new(project):
    source = MODEL.replace("x * gain", "(\n            x * gain\n        )")
    project.write({".gitattributes": "*.py text eol=crlf export-ignore\n"})
    project.write({"pkg/net.py": source.replace("\n", "\r\n")})
    assert new(project.commit()) == []


def test_notebooks(project):
    project.write({"lab.ipynb": notebook(MODEL)})
    project.commit()
    project.write({"lab.ipynb": notebook("# Title", MODEL + SECOND)})
    assert new(project) == ["lab.ipynb:8"]


def test_standard_input(project):
    assert new(project, "--stdin-filename=pkg/net.py", stdin=MODEL + SECOND) == ["pkg/net.py:8"]


def test_inside_a_git_hook(project):
    project.write({"pkg/net.py": MODEL + SECOND})
    assert new(project, "pkg", env={"GIT_DIR": str(project.root / ".git")}) == ["pkg/net.py:8"]


def refusal(project, reference, **how):
    result = project.picklefix("check", f"--since={reference}", **how)
    [line] = result.err.splitlines()
    assert result.code == 2
    return line


@pytest.mark.parametrize("reference", ["nowhere", "--all", ""])
def test_an_unknown_revision(project, reference):
    assert f"unknown git revision {reference!r}" in refusal(project, reference)


def test_a_shallow_clone(project, tmp_path):
    project.write({"pkg/net.py": MODEL + SECOND})
    project.commit().git("clone", "--depth=1", project.root.as_uri(), tmp_path / "clone")
    assert "shallow clone" in refusal(Project(tmp_path / "clone"), "HEAD~1")


def test_no_repository(tmp_path):
    ceiling = {"GIT_CEILING_DIRECTORIES": str(tmp_path.parent)}
    assert "needs a git repository" in refusal(Project(tmp_path), "HEAD", env=ceiling)


def test_no_git(project):
    assert "needs git" in refusal(project, "HEAD", env={"PATH": ""})


def test_three_dots_stand_for_the_merge_base(tmp_path):
    project = Project(tmp_path, {"old.py": MODEL}).commit()
    project.git("branch", "topic")
    project.git("checkout", "--quiet", "-B", "trunk")
    project.picklefix("fix")
    project.commit().git("checkout", "--quiet", "topic")
    project.write({"new.py": MODEL.replace("Net", "Head")})
    assert project.places("--since", "trunk") == ["new.py:7", "old.py:7"]
    assert project.places("--since", "trunk...") == ["new.py:7"]
    assert "three dots" in project.picklefix("check", "--since", "trunk..").err
