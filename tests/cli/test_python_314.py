"""The command itself runs on Python 3.14."""

from commandline import MODEL, Project


def test_the_diff_is_the_same(tmp_path, python314):
    project = Project(tmp_path, {"model.py": MODEL})
    newest = project.execute(python314, "-m", "picklefix_cli", "diff")
    assert (newest.code, newest.out) == (1, project.picklefix("diff").out)
    assert project.execute(python314, "--version").out.startswith("Python 3.14")
