import pickle

import pytest

from picklefix.model.findings import UsageError
from picklefix.model.settings import Settings, load_settings, read_toml

RULES = ("UnpicklableLambda", "LateBinding")


def settings(root, toml, **options):
    (root / "pyproject.toml").write_bytes(toml if isinstance(toml, bytes) else toml.encode())
    return load_settings(root, options, RULES)


def test_no_file_means_the_defaults(tmp_path):
    assert load_settings(tmp_path, {}, RULES) == Settings()
    assert read_toml(tmp_path / "missing.toml") == {}


def test_every_key_in_a_file_saved_on_windows(tmp_path):
    toml = """\ufeff[tool.picklefix]
        select = ["UnpicklableLambda"]
        ignore = ["LateBinding"]
        exclude = ["vendor/"]
        all = true
        unsafe-fixes = true
        form = "class"
        keras-version = 2
        tensorflow-version = "2.10.1"
        sinks = ["store.put", "*.enqueue"]
        saved-classes = ["base.Model"]
        harmless = ["log.lazily"]
        jobs = 3
    """
    loaded = settings(tmp_path, toml.replace("\n", "\r\n"))
    assert pickle.loads(pickle.dumps(loaded)) == Settings(
        select=("UnpicklableLambda",),
        ignore=("LateBinding",),
        exclude=("vendor/",),
        min_evidence="possible",
        unsafe_fixes=True,
        form="class",
        keras_version=2,
        tensorflow_version=(2, 10),
        sinks=("store.put", "*.enqueue"),
        saved_classes=("base.Model",),
        harmless=("log.lazily",),
        jobs=3,
    )


def test_options_replace_settings_unless_they_are_none(tmp_path):
    toml = '[tool.picklefix]\nexclude = ["a"]\nall = true\njobs = 2\nunsafe-fixes = true'
    loaded = settings(
        tmp_path,
        toml,
        exclude=["b"],
        min_evidence="certain",
        jobs=None,
        unsafe_fixes=False,
        select=["LateBinding, UnpicklableLambda"],
        tensorflow_version=(2, 13),
        keras_version="3.1",
    )
    assert loaded == Settings(
        select=("LateBinding", "UnpicklableLambda"),
        exclude=("b",),
        min_evidence="certain",
        jobs=2,
        tensorflow_version=(2, 13),
        keras_version=3,
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("selct = []", "unknown setting 'selct'; did you mean 'select'?"),
        ("unsafe_fixes = true", "did you mean 'unsafe-fixes'?"),
        ("zzz = 1", "choose from select, ignore"),
        ('ignore = ["late-binding"]', "did you mean 'LateBinding'?"),
        ('select = "LateBinding"', "did you mean ['LateBinding']?"),
        ("exclude = [1]", "exclude: expected a list of strings"),
        ('all = "yes"', "expected true or false"),
        ('form = "clas"', "did you mean 'class'?"),
        ("jobs = 0", "from 1 up"),
        ("jobs = true", "from 1 up"),
        ("keras-version = 1", "such as 2 or 3"),
        ("tensorflow-version = 2.10", "put the version in quotes"),
        ('tensorflow-version = "2"', 'such as "2.13"'),
        ('sinks = ["save()"]', "not 'save()'"),
        ("select = [", "not valid TOML"),
    ],
)
def test_a_mistake_names_the_file_and_the_cure(tmp_path, line, message):
    with pytest.raises(UsageError) as raised:
        settings(tmp_path, f"[tool.picklefix]\n{line}\n")
    assert str(raised.value).startswith(str(tmp_path / "pyproject.toml"))
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("toml", "message"),
    [("[tool]".encode("utf-16"), "saved as UTF-8"), ("tool.picklefix = 1", "must be a table")],
)
def test_an_unusable_file(tmp_path, toml, message):
    with pytest.raises(UsageError, match=message):
        settings(tmp_path, toml)


def test_a_bad_option_is_not_blamed_on_the_file(tmp_path):
    with pytest.raises(UsageError, match=r"^select: unknown rule 'Lambda'"):
        settings(tmp_path, "", select=["Lambda"])


def test_line_length_is_that_of_the_formatter(tmp_path):
    assert settings(tmp_path, "tool.black.line-length = 79").line_length == 79
    both = "tool.black.line-length = 79\ntool.ruff.line-length = 100"
    assert settings(tmp_path, both).line_length == 100
    (tmp_path / "ruff.toml").write_text("line-length = 120")
    assert settings(tmp_path, both).line_length == 120
    (tmp_path / "ruff.toml").write_text("line-length = ")
    assert settings(tmp_path, 'tool.ruff.line-length = "long"').line_length is None
