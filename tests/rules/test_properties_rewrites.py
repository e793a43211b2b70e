"""`fix --all` never changes what a generated program does, and what it fixes can be pickled."""

import re
from collections import Counter
from random import Random

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

import picklefix
from picklefix.analysis.syntax.control import ControlFlow
from random_programs import random_program
from random_runs import Run

pytestmark = pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")


def comments(source):
    return Counter(re.findall(r"# \w+ \d+", source))


def check_rewrite(source, form):
    """Returns whether the program was rewritten."""
    options = {"min_evidence": "possible", "form": form}
    fixed = picklefix.fix_source(source, **options)
    if fixed == source:
        return False
    expected = Run(source).behaviour()
    assert Run(fixed).behaviour() == expected, "the behaviour differs"
    assert comments(fixed) == comments(source), "the comments differ"

    left = picklefix.check_source(fixed, **options).findings
    assert not any(f.fix and f.fix.safe for f in left), "a second run would change more"
    loaded = Run(fixed)
    unpicklable = loaded.reload_functions()
    # Even `--all` passes over a function that is also a class attribute, until it is pickled.
    if "class Space" not in source and "'method'" not in source:
        lines = fixed.splitlines()
        culprits = {line + ("@" in lines[line - 1]) for line in unpicklable}  # past a decorator
        assert culprits <= {finding.location.line for finding in left}, "a culprit is not reported"
    assert loaded.behaviour() == expected, "the behaviour differs after loading"
    return True


@settings(max_examples=max(settings().max_examples, 600))
@given(st.randoms(use_true_random=True), st.sampled_from(["auto", "partial", "class"]))
def test_rewrite_keeps_behaviour(random, form):
    event("rewritten" if check_rewrite(random_program(random), form) else "unchanged")


def samples(count):
    return (random_program(Random(seed)) for seed in range(count))


def test_most_programs_are_rewritten():
    assert sum(check_rewrite(source, "auto") for source in samples(200)) > 160


@pytest.mark.parametrize(("method", "answer"), [("following", []), ("is_bound", True)])
def test_a_wrong_analysis_is_noticed(monkeypatch, method, answer):
    monkeypatch.setattr(ControlFlow, method, lambda *arguments: answer)
    with pytest.raises(AssertionError, match="the behaviour differs"):
        for source in samples(1000):
            check_rewrite(source, "auto")
