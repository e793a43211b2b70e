"""A safe fix changes nothing that a generated project can observe, however low the bounds are."""

import importlib
import pickle
import sys
import tempfile
from pathlib import Path
from random import Random

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from archives import write_files
from picklefix import engine
from picklefix.analysis import limits
from picklefix.refactor.hoist import inert
from random_projects import random_project

BOUNDS = [each for each in vars(limits).values() if isinstance(each, limits.Limit) and each.excuse]
FORMS = ["auto", "auto", "auto", "partial", "class"]
MODULES = ("main", "settings", "tools", "heirs", "nets", "nets.box")


def observations(root, *, save=False):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [str(root), *sys.path])
        patch.setattr(sys, "dont_write_bytecode", True)
        try:
            main = importlib.import_module("main")
            if save:
                pickle.loads(pickle.dumps(main.KEPT))
            return main.SEEN
        finally:
            sys.path_importer_cache.pop(str(root), None)
            sys.path_importer_cache.pop(str(root / "nets"), None)
            for name in MODULES:
                sys.modules.pop(name, None)


def check_rewrite(random):
    """Returns whether the project was rewritten."""
    files = random_project(random)
    options = {"all": True, "jobs": 1, "form": random.choice(FORMS)}
    with tempfile.TemporaryDirectory() as folder:
        write_files(root := Path(folder), files)
        expected = observations(root)
        with pytest.MonkeyPatch.context() as patch:
            for limit in random.sample(BOUNDS, random.choice([0, 0, 0, 1, 3])):
                patch.setattr(limit, "most", random.choice([0, 1, 2, 5]))
            report = engine.run([root], options, rewrite=True)
        assert engine.write(report).errors == ()
        is_cured = bool(report.rewrites) and not report.findings
        assert observations(root, save=is_cured) == expected, "the behaviour differs"
    return bool(report.rewrites)


@settings(max_examples=max(settings().max_examples, 300))
@given(st.integers())
def test_rewrite_keeps_behaviour(seed):
    event("rewritten" if check_rewrite(Random(seed)) else "unchanged")


def test_most_projects_are_rewritten():
    assert sum(check_rewrite(Random(seed)) for seed in range(100)) > 50


def test_an_unseen_copy_is_noticed(monkeypatch):
    monkeypatch.setattr(inert, "is_inert", lambda *arguments: True)
    with pytest.raises(AssertionError, match="the behaviour differs"):
        for seed in range(300):
            check_rewrite(Random(seed))
