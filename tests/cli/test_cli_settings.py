"""`[tool.picklefix]`, and the flags that win over it."""

import pytest

from commandline import LOCKED, LOOP, MODEL, POSSIBLE, Project

FILES = {"cache.py": LOCKED, "net.py": MODEL, "old/net.py": MODEL, "plug.py": POSSIBLE}
DEFAULT = ["cache.py", "net.py", "old/net.py"]


@pytest.mark.parametrize(
    ("settings", "flags", "reported"),
    [
        ("", "", DEFAULT),
        ("", "--all", list(FILES)),
        ("all = true", "", list(FILES)),
        ("all = true", "--no-all", DEFAULT),
        ("all = true", "--min-evidence certain", DEFAULT),
        ('select = ["UnpicklableAttribute"]', "", ["cache.py"]),
        ('select = ["LateBinding"]', "--select UnpicklableLambda,UnpicklableAttribute", DEFAULT),
        ("", "--ignore UnpicklableLambda --ignore UnpicklableAttribute", []),
        ('ignore = ["UnpicklableLambda"]', "--ignore=", DEFAULT),
        ('exclude = ["old/"]', "", ["cache.py", "net.py"]),
        ('exclude = ["old/"]', "old/net.py cache.py", ["cache.py"]),
        ('exclude = ["old/"]', "--exclude /net.py,cache.py", ["old/net.py"]),
        ('sinks = ["plugins.register"]', "", list(FILES)),
        ('harmless = ["plugins.register"]', "--all", DEFAULT),
    ],
)
def test_which_files_are_reported(tmp_path, settings, flags, reported):
    findings = Project(tmp_path, FILES, settings).findings(*flags.split())
    assert [finding["path"] for finding in findings] == reported


def test_saved_classes(tmp_path):
    source = "import lab\nclass Job(lab.Task):\n    def __init__(self): self.f = lambda: 1\n"
    assert Project(tmp_path, {"job.py": source}).places() == []
    assert Project(tmp_path, settings='saved-classes = ["lab.Task"]').places() == ["job.py:3"]


def test_a_flag_turns_unsafe_fixes_off(tmp_path):
    project = Project(tmp_path, {"ladder.py": LOOP}, "unsafe-fixes = true")
    assert project.picklefix("diff").code == 1
    assert project.picklefix("diff", "--no-unsafe-fixes").code == 0
    assert "only with `--unsafe-fixes`" not in project.picklefix("check").out
    assert "only with `--unsafe-fixes`" in project.picklefix("check", "--no-unsafe-fixes").out


def test_form(tmp_path):
    project = Project(tmp_path, {"net.py": MODEL}, 'form = "class"')
    assert "def __call__" in project.picklefix("diff").out
    assert "partial(" in project.picklefix("diff", "--form", "partial").out


def test_framework_versions(tmp_path):
    files = {
        "head.py": "import keras\nlayer = keras.layers.Lambda(lambda x: keras.backend.abs(x))\n",
        "anchors.py": (
            "import tensorflow as tf\n"
            "class Anchors(tf.Module):\n"
            "    def __init__(self):\n"
            "        self.sizes = {8: [10.0]}\n"
        ),
    }
    project = Project(tmp_path, files, 'keras-version = 2\ntensorflow-version = "2.9"')
    old = project.picklefix("diff").out
    assert "training.tracking" in old and "register_keras_serializable" not in old
    new = project.picklefix("diff", "--keras-version=3", "--tensorflow-version=2.16").out
    assert "python.trackable" in new and "register_keras_serializable" in new


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("exlude = []", "exclude"),
        ('ignore = ["LateBindng"]', "LateBinding"),
        ("select = [", "pyproject.toml"),
    ],
)
def test_bad_settings_stop_the_run(tmp_path, settings, expected):
    project = Project(tmp_path, {"net.py": MODEL}, settings)
    result = project.picklefix("fix")
    [line] = result.err.splitlines()
    assert result.code == 2 and expected in line
    assert project.read("net.py") == MODEL.encode()


def test_settings_saved_on_windows(tmp_path):
    settings = '\ufeff[tool.picklefix]\r\nexclude = ["old"]\r\n'
    project = Project(tmp_path, {"pyproject.toml": settings, "old/a.py": MODEL, "b.py": MODEL})
    assert project.places() == ["b.py:7"]
