"""What must not change a report, tried on every pair fixture."""

import io
import itertools
import re
import tokenize

import pytest

from archives import archives, write_files
from picklefix import engine
from picklefix.analysis import limits
from picklefix.engine import pool

PAIRS = archives("pairs")
LIMITS = {name: each for name, each in vars(limits).items() if isinstance(each, limits.Limit)}
LOWERED_FIRST = {"FUNCTION_USERS": [limits.ATTRIBUTE_USERS]}
# What the rules look for in a file's text.
BAIT = (
    "import torch, keras, tensorflow, dill; spawn forkserver __main__ isfunction f_locals "
    "dill.settings['recurse'] = True; load_model(path, compile=False, custom_objects={}) "
    "copy.deepcopy(x); globals().items(); set_start_method('fork'); save_hyperparameters() "
    "no_automatic_dependency_tracking tensorflow.python.keras"
)


def sources(archive):
    return {n: text for n, text in archive.files.items() if not n.startswith(("after/", "left"))}


def findings(root, files, archive):
    write_files(root, files)
    report = engine.run([root], {**archive.options, "all": True, "jobs": 1})
    assert report.errors == ()
    return report.findings


def gist(root, files, archive):
    """A report without its positions."""
    return [
        (f.location.path.name, f.rule, f.evidence, f.holder, f.fix and f.fix.safe)
        for f in findings(root, files, archive)
    ]


def edited(files, insertion):
    """With `insertion(token)` after each token of the Python files, outside f-strings."""

    def edit(text):
        lines, depth, places = text.splitlines(keepends=True), 0, []
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            kind = tokenize.tok_name[token.type]
            depth += kind.endswith("STRING_START") - kind.endswith("STRING_END")
            if not depth and (extra := insertion(token)):
                places.append((token.end, extra))
        for (line, column), extra in reversed(places):
            lines[line - 1] = lines[line - 1][:column] + extra + lines[line - 1][column:]
        return "".join(lines)

    return {name: edit(text) if name.endswith(".py") else text for name, text in files.items()}


def bait_for(files):
    words = set(re.findall(r"[A-Za-z_]\w*", " ".join(files.values()))) - {"lint"}
    return " ".join([BAIT, *(f"x.{word}(); def {word}; import {word};" for word in sorted(words))])


@pytest.mark.parametrize("archive", PAIRS)
def test_comments_change_no_report(archive, tmp_path):
    files = sources(archive)
    comment = f"# {bait_for(files)}\n"
    noisy = {n: f"{text}\n{comment}" if n.endswith(".py") else text for n, text in files.items()}
    assert gist(tmp_path / "a", noisy, archive) == gist(tmp_path / "b", files, archive)


@pytest.mark.parametrize("archive", PAIRS)
def test_spacing_changes_no_report(archive, tmp_path):
    files = sources(archive)
    roomy = ("(", "[", ",", "=", "def", "class", "import", "from", "lambda", "return")
    spaced = edited(files, lambda token: "  " if token.string in roomy else "")
    assert gist(tmp_path / "a", spaced, archive) == gist(tmp_path / "b", files, archive)


@pytest.mark.parametrize("archive", PAIRS)
def test_unrelated_files_change_no_report(archive, tmp_path):
    files = sources(archive)
    text = f'"""Notes.\n\n{bait_for(files)}\n"""\n\nUNRELATED = 1  # {bait_for(files)}\n'
    others = {f"unrelated{number}.py": text for number in range(limits.IMPORTERS.most + 1)}
    assert gist(tmp_path / "a", files | others, archive) == gist(tmp_path / "b", files, archive)


@pytest.mark.parametrize("count", [1, 900, 6000])
@pytest.mark.parametrize("call", ["print(counter)", "counter.total()", "show(counter)"])
def test_harmless_calls_hide_no_pickling(call, count, tmp_path):
    text = (
        "import pickle\n\n\nclass Counter:\n    def __init__(self):\n"
        "        self.step = lambda: 1\n\n    def total(self):\n        return self.step()\n\n\n"
        "def show(value):\n    print(value)\n\n\ndef save(value):\n    pickle.dumps(value)\n\n\n"
        "def run():\n    counter = Counter()\n" + f"    {call}\n" * count + "    save(counter)\n"
    )
    write_files(tmp_path, {"job.py": text})
    report = engine.run([tmp_path])
    is_beyond_the_bound = call == "show(counter)" and count > limits.HOLDERS.most
    if is_beyond_the_bound:
        assert (report.findings, report.unfinished) == ((), 1)
    else:
        assert [(f.evidence, f.fix.safe) for f in report.findings] == [("certain", True)]


STEPS = """
from torch import nn

class Pipeline(nn.Module):
    def __init__(self, gain: float):
        super().__init__()
        self.steps = [lambda x: x * gain]
"""


@pytest.mark.parametrize(
    ("use", "is_safe"), [("x.steps[0](1)", True), ("x.steps[0].__name__", False)]
)
def test_a_list_of_functions_is_followed_under_a_common_name(use, is_safe, tmp_path):
    count = limits.ATTRIBUTE_USERS.most + 1
    users = {f"user{n}.py": "def size(x):\n    return len(x.steps)\n" for n in range(count)}
    write_files(tmp_path, users | {"net.py": STEPS, "last.py": f"def use(x):\n    return {use}\n"})
    (finding,) = engine.run([tmp_path]).findings
    assert bool(finding.fix and finding.fix.safe) == is_safe


@pytest.mark.parametrize(
    ("code", "is_safe"),
    [
        ("@torch.jit.script\ndef swish(x):\n    return x\n", True),
        ("def export(model):\n    return torch.jit.script(model)\n", False),
    ],
)
def test_a_cut_off_search_for_torchscript_needs_a_call_that_compiles(code, is_safe, tmp_path):
    net = STEPS.replace("self.steps = [lambda x: x * gain]", "def f(x): return x * gain")
    net += "        self.step = f\nclass Model:\n    def __init__(self): self.net = Pipeline(2.0)\n"
    count = limits.ATTRIBUTE_USERS.most + 1
    users = {f"user{n}.py": "def size(x):\n    return len(x.net)\n" for n in range(count)}
    write_files(tmp_path, users | {"net.py": net, "jit.py": f"import torch\n{code}"})
    (finding,) = engine.run([tmp_path]).findings
    assert finding.fix.safe == is_safe


def test_the_number_of_jobs_changes_no_report(tmp_path, monkeypatch):
    for case in PAIRS:
        files = {n: text for n, text in sources(*case.values).items() if n.endswith(".py")}
        write_files(tmp_path / case.id, files)
    monkeypatch.setattr(pool, "_BYTES_WORTH_A_POOL", 1)
    monkeypatch.setattr(pool, "_FILES_PER_BATCH", 1)
    one, three = (engine.run([tmp_path], {"jobs": jobs}, rewrite=True) for jobs in (1, 3))
    assert len(one.rewrites) > 50
    assert one == three


def safety(root, archive):
    found = findings(root, sources(archive), archive)
    return {finding.location: bool(finding.fix and finding.fix.safe) for finding in found}


@pytest.mark.parametrize("archive", PAIRS)
def test_low_bounds_make_no_fix_safe(archive, tmp_path):
    usual = safety(tmp_path, archive)
    for names, most in [*itertools.product(zip(LIMITS), [1]), (LIMITS, 1), (LIMITS, 3)]:
        with pytest.MonkeyPatch.context() as patch:
            for name in names:
                patch.setattr(LIMITS[name], "most", min(most, LIMITS[name].most))
            safe = [site for site, is_safe in safety(tmp_path, archive).items() if is_safe]
        # A short call string sees more routes, not fewer: it may add a needless finding.
        may_be_new = names == ("CALL_STRING",)
        assert all(usual.get(site, may_be_new) for site in safe), f"{', '.join(names)} at {most}"


@pytest.mark.parametrize("name", LIMITS)
def test_each_bound_is_reached(name, tmp_path):
    """One that makes answers incomplete must also be named in a finding."""
    limit = LIMITS[name]

    def is_felt(case):
        (archive,) = case.values
        write_files(root := tmp_path / case.id, sources(archive))
        options = {**archive.options, "all": True, "jobs": 1}
        usual = engine.run([root], options, rewrite=not limit.excuse)
        with pytest.MonkeyPatch.context() as patch:
            for lowered in [limit, *LOWERED_FIRST.get(name, ())]:
                patch.setattr(lowered, "most", 0 if limit.excuse else 1)
            low = engine.run([root], options, rewrite=not limit.excuse)
        return low != usual and limit.excuse in repr(low.findings)

    assert any(map(is_felt, sorted(PAIRS, key=lambda case: not case.id.startswith("limits/"))))
