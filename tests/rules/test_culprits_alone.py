"""Each kind of culprit is found in a file that holds nothing else, with the screens on and off.

In a file with several, one culprit gets the function parsed, and so hides that a screen misses
another.
"""

import textwrap

import pytest

from picklefix import engine
from picklefix.frameworks import _tables

PROGRAM = """\
import pickle
{top}


class Model:
    def __init__(self, items):
{body}


def save(items):
    return pickle.dumps(Model(items))
"""
COUNT = "def count():\n    yield 1"

# Each row has the top of the file, and the body of the constructor.
LAMBDAS = [
    ("", "self.kept = lambda x: x + 1"),
    ("", "self.kept = lambda: items"),
    ("", "self.kept=lambda*xs:xs"),
    ("", "self.kept = [lambda x: x + 1]"),
    ("", "self.kept = items or (lambda x: x + 1)"),
    ("", "step = lambda x: x + 1\nself.kept = step"),
    ("from collections import defaultdict", "self.kept = defaultdict(lambda: 1)"),
    ("step = lambda x: x + 1", "self.kept = step"),
]
FUNCTIONS = [
    ("", "def step(x):\n    return x + 1\nself.kept = step"),
    ("", "async def step(x):\n    return x + 1\nself.kept = step"),
    ("", "def step():\n    yield items\nself.kept = step"),
    ("", "if items:\n    def step(x): return x + 1\n    self.kept = step"),
    ("def make():\n    def step(x):\n        return x\n    return step", "self.kept = make()"),
]
CLASSES = [
    ("", "class Part:\n    pass\nself.kept = Part()"),
    ("", "class Part: pass\nself.kept = Part"),
    ("import dataclasses as dc", "@dc.dataclass\nclass Part:\n    x: int\nself.kept = Part(1)"),
    ("from typing import NamedTuple", "class Part(NamedTuple):\n    x: int\nself.kept = Part(1)"),
    ("from typing import NamedTuple", "self.kept = NamedTuple('Part', [('x', int)])(1)"),
    ("import collections", "Part = collections.namedtuple('Part', 'x')\nself.kept = Part(1)"),
    ("from collections import namedtuple", "self.kept = namedtuple('Part', 'x')(1)"),
    ("from collections import namedtuple as record", "self.kept = record('Part', 'x')(1)"),
    ("from collections import namedtuple\nPart = namedtuple('P', 'x')", "self.kept = Part(1)"),
]
VIEWS = [
    ("", "self.kept = items.keys()"),
    ("", "self.kept = items.values()"),
    ("", "self.kept = items.items()"),
    ("", "self.kept = items . keys ( )"),
    ("", "self.kept = (\n    dict(items)\n    .keys()\n)"),
    ("", "names = items.keys()\nself.kept = names"),
]
GENERATORS = [
    ("", "self.kept = (x for x in items)"),
    ("", "self.kept=(x for x in items)"),
    ("", "self.kept =  (x for x in items)"),
    ("", "self.kept: object = (x for x in items)"),
    ("", "self.kept = (str(x) for x in items)"),
    ("", "self.kept = (\n    x\n    for x in items\n)"),
    ("", "self.kept = \\\n    (x for x in items)"),
    ("", "self.kept = ((x for x in items))"),
    ("", "self.kept = (x for x in items) if items else None"),
    ("", "self.kept = None if items else (x for x in items)"),
    ("", "self.kept = items or (x for x in range(3))"),
    ("", "self.kept = items and (x for x in items)"),
    ("", "pending = (x for x in items)\nself.kept = pending"),
    (COUNT, "self.kept = count()"),
    (COUNT, "self.kept = (\n    count()\n)"),
    (COUNT, "self.kept = \\\n    count()"),
    ("def count():\n    yield from range(3)", "self.kept = count()"),
    ("async " + COUNT, "self.kept = count()"),
]
MODULES = [
    ("import math", "self.kept = math"),
    ("import math", "self.kept=math"),
    ("import math", "self.kept: object = math"),
    ("import math", "self.kept = (\n    math\n)"),
    ("import math", "self.kept = math if items else None"),
    ("import math", "self.kept = items or math"),
    ("import json, math", "self.kept = math"),
    ("import numpy as np", "self.kept = np"),
    ("import os.path", "self.kept = os.path"),
    ("import xml.dom as dom", "self.kept = dom"),
    ("import torch", "self.kept = torch.nn.functional"),
    ("import torch.nn.functional as F", "self.kept = F"),
    ("from os import path", "self.kept = path"),
    ("from torch.nn import functional as F", "self.kept = F"),
    ("from torch import (\n    fft,\n    nn,\n)", "self.kept = nn"),
    ("from package import sibling", "self.kept = sibling"),
    ("from . import sibling", "self.kept = sibling"),
    ("try:\n    import ujson\nexcept ImportError:\n    ujson = None", "self.kept = ujson"),
    ("", "import math\nself.kept = math"),
    ("import importlib", "self.kept = importlib.import_module(items)"),
    ("from importlib import import_module", "self.kept = import_module(items)"),
]


def handles():
    """Each call in the tables that makes a handle, by each way to import it."""
    for table in _tables():
        for name in " ".join(table.handles.values()).split():
            module, _, function = name.rpartition(".")
            if module in ("*", "builtins"):
                yield "", f"self.kept = {'items.' * (module == '*')}{function}()"
                continue
            yield f"import {name.partition('.')[0]}", f"self.kept = {name}(items)"
            if "(" not in name:
                yield f"from {module} import {function}", f"self.kept = {function}(items)"
                yield f"from {module} import {function} as make", "self.kept = make(items)"


CULPRITS = [
    pytest.param(rule, top, body, id=f"{top} | {body}")
    for rule, rows in {
        "UnpicklableLambda": LAMBDAS,
        "UnpicklableLocalFunction": FUNCTIONS,
        "UnpicklableLocalClass": CLASSES,
        "UnpicklableAttribute": [*VIEWS, *GENERATORS, *MODULES, *handles()],
    }.items()
    for top, body in rows
]


@pytest.mark.parametrize(("rule", "top", "body"), CULPRITS)
def test_a_culprit_alone_is_found(tmp_path, rule, top, body):
    package = tmp_path / "package"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "sibling.py").touch()
    (package / "model.py").write_text(PROGRAM.format(top=top, body=textwrap.indent(body, " " * 8)))

    unscreened = engine.run([package], workspace=engine.Workspace(screen=False))

    assert [(f.rule, f.evidence) for f in unscreened.findings] == [(rule, "certain")]
    assert engine.run([package]) == unscreened, "a screen misses it"
