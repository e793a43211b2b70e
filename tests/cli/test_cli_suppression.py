"""Comments that cover a class, and those that cover nothing."""

from commandline import MODEL, Project, notebook

HEADER = "class Net(nn.Module):"
IGNORE = "# lint-ignore: UnpicklableLambda"


def test_a_comment_on_a_class_covers_its_body(tmp_path):
    files = {
        "beside.py": MODEL.replace(HEADER, f"{HEADER}  {IGNORE}"),
        "above.py": MODEL.replace(HEADER, f"{IGNORE}\n{HEADER}"),
        "long.py": MODEL.replace(HEADER, f"class Net(  {IGNORE}\n    nn.Module,\n):"),
        "end.py": MODEL.replace(HEADER, f"class Net(\n    nn.Module,\n):  {IGNORE}"),
        "next.py": MODEL.replace(HEADER, f"class Empty:  {IGNORE}\n    pass\n{HEADER}"),
        "other.py": MODEL.replace(HEADER, f"{HEADER}  # lint-ignore: LateBinding"),
    }
    assert Project(tmp_path, files).places() == ["next.py:9", "other.py:7"]


def test_a_misspelt_rule_gets_a_warning(tmp_path):
    source = (
        "a = 1  # lint-ignore: NoRedundantLambda, UnpickleableLambda, UseFstring\n"
        "b = 2  # lint-fixme: late-binding\n"
        f"c = '# lint-ignore: LateBindng'  {IGNORE}\n"
    )
    files = {"a.py": source, "b.ipynb": notebook("# Title", "d = 1  # lint-ignore: LateBindings")}
    result = Project(tmp_path, files).picklefix("check")
    assert result.code == 0
    assert result.err.splitlines() == [
        f"warning: {place}: {name!r} suppresses nothing; did you mean {meant!r}?"
        for place, name, meant in [
            ("a.py:1:42", "UnpickleableLambda", "UnpicklableLambda"),
            ("a.py:2:22", "late-binding", "LateBinding"),
            ("b.ipynb:cell 2:1:23", "LateBindings", "LateBinding"),
        ]
    ]
