"""Each short form is taken where it is exact, and only there. Every result is run and pickled."""

import ast
import pickle
import subprocess
import sys
import textwrap
import types
from importlib import import_module

import pytest

import picklefix
from picklefix.frameworks.callables import NAMED_FUNCTIONS

HEADER = """
import copy, functools, pickle
from collections import defaultdict, deque
"""
MAIN = "def main(): pickle.dumps(make()), use(make())\n"
SCALER = """
class Scaler:
    def __init__(self):
        self.gain = 2
        self.apply = lambda x: x * self.gain
"""
USE = "\ndef make(): return Scaler()\ndef use(it): return it.apply(3)\n"
METHOD, FUNCTION = "self.apply = self._scaler_multiply\n", "(_multiply, self"


def counts(factory, before="", use="it[1]"):
    return (
        f"{before}\ndef make(n=2): return defaultdict({factory})\ndef use(it): return repr({use})"
    )


def pair(first, second, use):
    return f"def make(): return [{first}, {second}]\ndef use(it): return {use}"


# What the result must contain, and a program: `make()` builds a thing, and `use` looks at it.
CASES = {
    "empty list": ("defaultdict(list)", counts("lambda: []")),
    "zero": ("defaultdict(int)", counts("lambda: 0")),
    "negative zero": ("defaultdict(_", counts("lambda: -0.0")),
    "list is taken": ("defaultdict(_empty_list)", counts("lambda: []", "list = tuple")),
    "keyword": ("partial(deque, maxlen=n)", counts("lambda: deque(maxlen=n)")),
    "mutable argument": ("defaultdict(_", counts("lambda: deque([1])")),
    "own function": ("defaultdict(start)", counts("lambda: start()", "def start(): return 4")),
    "defined below": ("defaultdict(_", counts("lambda: start()") + "\ndef start(): return 4"),
    "replaced": (
        "defaultdict(_",
        counts("lambda: start()", "def start(): return 4", "(swap(), it[1])")
        + "\ndef swap():\n    global start\n    start = int",
    ),
    "decorated": (
        "defaultdict(_",
        counts("lambda: start()", "def wrap(f): return lambda: f()\n@wrap\ndef start(): return 4"),
    ),
    "factory compared": ("_empty_list", counts("lambda: []", use="it.default_factory is list")),
    "operators": (
        "[operator.add, operator.gt]",
        pair("lambda a, b: a + b", "lambda a, b: a > b", "[f(1, 2) for f in it]"),
    ),
    "operands swapped": (
        "[_subtract, operator.sub]",
        pair("lambda a, b: b - a", "lambda a, b: a - b", "[f(1, 2) for f in it]"),
    ),
    "called by keyword": ("[_to_int,", pair("lambda x: int(x)", "1", "it[0](x='3')")),
    "twins": ("[_identity, _identity]", pair("lambda x: x", "lambda y: y", "it[0](1), it[1](2)")),
    "twins by keyword": ("(y):", pair("lambda x: x", "lambda y: y", "it[0](x=1), it[1](y=2)")),
    "twins out of sight": (
        "(y):",
        pair("lambda x: x", "lambda y: y", "eval('it[0](x=1), it[1](y=2)')"),
    ),
    "a capture and a parameter": (
        "_identity",
        "def make(k=1): return [lambda: k, lambda x: x]\ndef use(it): return it[0](), it[1](2)",
    ),
    "twins compared": ("partial(_", pair("lambda x: x", "lambda x: x", "len(set(it))")),
    "one and true": ("_always_true", pair("lambda: 1", "lambda: True", "repr([f() for f in it])")),
    "partial in a partial": (
        "functools.partial(_add, k, 1)",
        "def make(k=2): return functools.partial(lambda a, b: a + b + k, 1)\n"
        "def use(f): return f(3)",
    ),
    "private def": (
        "return functools.partial(_shift, k)",
        """
        def make(k=2):
            def _shift(x):
                return x + k
            return _shift
        def use(f): return f(1)
        """,
    ),
    "private def in two places": (
        "return [_shift, other()]\ndef other():\n    return _shift\n",
        """
        def make():
            def _shift(x):
                return x + 1
            return [_shift, other()]
        def other():
            def _shift(x):
                return x + 1
            return _shift
        def use(it): return [f(1) for f in it]
        """,
    ),
    "private def used twice": (
        "_shift = functools.partial(_",
        """
        def make(k=2):
            def _shift(x):
                return x + k
            return _shift, _shift
        def use(it): return it[0](1), it[0] is it[1]
        """,
    ),
    "a def in each branch": (
        "return functools.partial(_step_up, k)",
        """
        def make(kind="up", k=2):
            if kind == "up":
                def step(x):
                    return x + k
                return step
            def step(x):
                return x - k
            return step
        def use(f): return f(1)
        """,
    ),
    "method": (METHOD, SCALER + USE),
    "method in a partial": (
        "partial(self._scaler_multiply, k)",
        SCALER.replace("(self)", "(self, k=5)").replace("x * ", "k * x * ") + USE,
    ),
    "method of a constant copy": (
        METHOD,
        SCALER + USE.replace("it.apply", "copy.deepcopy(it).apply"),
    ),
    "method that copies share": (
        "_Closure(self._scaler_multiply)",
        SCALER
        + """
def make(): return Scaler()
def use(it):
    twin = copy.deepcopy(it)
    it.gain = 10
    return twin.apply(3)
""",
    ),
    "shared, and then put in another partial": (
        "vars(self)",
        """
def make():
    log = []
    first = lambda x: log.append(x)
    second = lambda x, y: log.append(x + y)
    return [first, functools.partial(second, 1), log]
def use(it):
    twin = copy.deepcopy(it)
    twin[0](1), twin[1](2)
    return it[2], twin[2]
""",
    ),
    "formula over a formula": (
        "functools.partial(_outer, inner)",
        """
def make(rate=0.5):
    inner = lambda t: t * rate
    outer = lambda t: 1 + inner(t)
    return [outer]
def use(it): return copy.deepcopy(it)[0](3)
""",
    ),
    "formula over a partial that changes a list": (
        "_Closure(",
        """
def note(log, t): log.append(t)
def make():
    log = []
    inner = functools.partial(note, log)
    return [lambda t: inner(t + 1), log]
def use(it): return copy.deepcopy(it)[0](3), it[1]
""",
    ),
    "settings that change through vars": (
        "_Closure(",
        """
import argparse
def make():
    args = argparse.ArgumentParser().parse_args([])
    vars(args).update(rate=1)
    return [lambda x: x * args.rate, args]
def use(it):
    twin = copy.deepcopy(it)
    vars(it[1]).update(rate=5)
    return twin[0](4)
""",
    ),
    "list that is named like a scalar": (
        "_Closure(",
        """
def walker(path): return lambda name: f"{path}/{name}"
def make():
    parts = list("a")
    def extend(): parts.append("b")
    return [walker(parts), extend]
def use(it):
    twin = copy.deepcopy(it)
    it[1]()
    return twin[0]("x")
""",
    ),
    "copied as a part of a library's object": (
        "_Closure(",
        """
import typing
class Step(typing.NamedTuple):
    run: object
def make():
    log = []
    return [lambda x: log.append(x), log]
def use(it):
    copy.deepcopy(Step._make(it[:1]).run)(1)
    return it[1]
""",
    ),
    "name of a subclass's method": (
        "self.apply = self._scaler_",
        SCALER + "class Loud(Scaler):\n    def _scaler_multiply(self, x): return 0\n"
        "def make(): return Loud()\ndef use(it): return it.apply(3)",
    ),
    "members listed": (
        FUNCTION,
        SCALER + USE.replace("(3)", "(3), [n for n in dir(it) if '__' not in n]"),
    ),
    "methods wrapped": (
        FUNCTION,
        """
def negated(cls):
    for name, f in list(vars(cls).items()):
        if not name.startswith("__"):
            setattr(cls, name, lambda self, x, f=f: -f(self, x))
    return cls
@negated"""
        + SCALER
        + USE,
    ),
    "constructor borrowed": (
        FUNCTION,
        SCALER + "class Other:\n    __init__ = Scaler.__init__\n" + USE.replace("Scaler", "Other"),
    ),
    "constructor called on a stranger": (
        FUNCTION,
        SCALER
        + "class Other:\n    def __init__(self): Scaler.__init__(self)\n"
        + USE.replace("Scaler", "Other"),
    ),
    "class changed": (
        FUNCTION,
        SCALER + "        self.__class__ = Other\nclass Other: pass\n" + USE,
    ),
    "attributes printed": (
        "self.apply = ",
        SCALER
        + "    def __repr__(self): return str(len(str(vars(self))) > 0)\n"
        + USE.replace("(3)", "(3), repr(it)"),
    ),
    "default hidden by a member": (
        "def _",
        "LIMIT = 4" + SCALER.replace("x: x *", "x, top=LIMIT: top *") + "    LIMIT = 9\n" + USE,
    ),
    "made in a property": (
        "        return self._scaler_",
        """
class Scaler:
    gain = 2
    @property
    def apply(self):
        return lambda x: x * self.gain
    @apply.setter
    def apply(self, value): self.gain = value
def make(): return [Scaler().apply]
def use(it): return it[0](3)
""",
    ),
    "last in the file": (METHOD, USE + SCALER.rstrip()),
    "receiver's name is taken": (
        "(owner, scaler):",
        SCALER.replace("x: x", "scaler: scaler") + "    def __init_subclass__(cls): pass\n" + USE,
    ),
}


def load(source, monkeypatch):
    module = types.ModuleType("forms")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(source, vars(module))
    return module


@pytest.mark.parametrize("name", CASES)
def test_form(name, monkeypatch):
    wanted, program = CASES[name]
    source = HEADER + MAIN + textwrap.dedent(program)
    original = load(source, monkeypatch)
    expected = original.use(original.make())

    fixed = picklefix.fix_source(source, min_evidence="possible")

    assert wanted in fixed, fixed
    rewritten = load(fixed, monkeypatch)
    assert rewritten.use(rewritten.make()) == expected
    rewritten = load(fixed, monkeypatch)
    assert rewritten.use(pickle.loads(pickle.dumps(rewritten.make()))) == expected


@pytest.mark.parametrize("form", ["partial", "class"])
def test_a_forced_form_writes_no_method_and_reuses_nothing(form):
    source = HEADER + SCALER + counts("lambda: []")
    fixed = picklefix.fix_source(source, min_evidence="possible", form=form)
    assert "defaultdict(_empty_list)" in fixed
    assert {"partial": "partial(_multiply, self)", "class": "_Multiply(self)"}[form] in fixed


def test_a_project_on_python_3_7_gets_a_sharing_partial_that_it_can_parse(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text('[project]\nrequires-python = ">=3.7"\n')
    source = HEADER + MAIN + CASES["shared, and then put in another partial"][1]

    fixed = picklefix.fix_source(source, tmp_path / "forms.py", min_evidence="possible")

    assert "_Closure(" in fixed
    ast.parse(fixed, feature_version=(3, 7))
    rewritten = load(fixed, monkeypatch)
    assert rewritten.use(rewritten.make()) == ([1, 3], [])


@pytest.mark.parametrize(
    ("signature", "instance"),
    [("self, *args", "self"), ("self, /, *args", "self"), ("*args", "args[0]")],
)
def test_a_sharing_partial_that_the_file_has_is_used_again(signature, instance, monkeypatch):
    source = HEADER + MAIN + CASES["shared, and then put in another partial"][1]
    first = picklefix.fix_source(source, min_evidence="possible")
    assert "__init__(self, *args" in first
    first = first.replace("__init__(self, *args", f"__init__({signature}")
    first = first.replace("vars(self)", f"vars({instance})")
    more = "def again():\n    seen = []\n    return copy.deepcopy([lambda: seen.pop(), seen])\n"

    fixed = picklefix.fix_source(first + more, min_evidence="possible")

    assert fixed.count("class _Closure") == 1
    assert type(pickle.loads(pickle.dumps(load(fixed, monkeypatch).again()))[0]).__name__ == (
        "_Closure"
    )


@pytest.mark.frameworks
def test_the_listed_functions_pickle_by_name():
    for name in NAMED_FUNCTIONS:
        module, _, last = name.rpartition(".")
        function = getattr(import_module(module), last)
        assert pickle.loads(pickle.dumps(function)) is function, name


TYPED = """
import copy
import pickle
from collections.abc import Callable
from typing import Optional, TypeVar, Union

T = TypeVar("T")


class Step:
    def __init__(self, act: Callable[[float], float] = lambda x: x) -> None:
        self.act = act


class Chain:
    def __init__(self, gain: float, shift: Optional[float] = None) -> None:
        if shift is None:
            shift = 0.0
        self.gain, self.log = gain, [0.0]
        self.size = len(self.log)
        self.steps = [Step(lambda x: x * gain + shift), Step(lambda x: x * self.size)]
        self.note: Callable[[float], None] = lambda x: self.log.append(x)


def either(size: Union[int, str]) -> Callable[[], int]:
    assert isinstance(size, int)
    return lambda: size + 1


def constant(value: T) -> Callable[[], T]:
    return lambda: value


def counter(step: int) -> Callable[[], int]:
    count = 0

    def advance() -> int:
        nonlocal count
        count += step
        return count

    return advance


def rounder(digits: int) -> Callable[..., str]:
    from decimal import Decimal

    def shown(value: Decimal, *rest: str, **options: int) -> str:
        return str(round(value, digits))

    return shown


pickle.dumps(copy.deepcopy([Chain(2), Step(), either(1), constant(1), counter(1), rounder(1)]))
"""


def test_strictly_typed_code_stays_so(tmp_path):
    (tmp_path / "before.py").write_text(TYPED)
    for form in ("auto", "partial", "class"):
        fixed = picklefix.fix_source(TYPED, form=form)
        assert "lambda" not in fixed
        (tmp_path / f"as_{form}.py").write_text(fixed)
        subprocess.run([sys.executable, f"as_{form}.py"], cwd=tmp_path, check=True)
    command = [sys.executable, "-m", "mypy", "--strict", "."]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + (tmp_path / "as_auto.py").read_text()
