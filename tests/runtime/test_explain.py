"""`explain` follows pickle's protocol, and names a path and a source line for each culprit."""

import collections
import copyreg
import dataclasses
import functools
import importlib
import io
import linecache
import logging
import os
import pickle
import queue
import sys
import threading
import types

import cloudpickle
import dill
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from picklefix.runtime import search
from picklefix.runtime.diagnosis import diagnose, explain
from picklefix.runtime.protocol import Protocol
from trace_runs import run, write


def source(culprit):
    return linecache.getline(culprit.file, culprit.line).strip()


def paths(obj, **options):
    return [culprit.path for culprit in explain(obj, **options)]


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Import a module from its text."""

    def load(text, name="explained"):
        (tmp_path / f"{name}.py").write_text(text, encoding="utf-8")
        importlib.invalidate_caches()
        return importlib.import_module(name)

    monkeypatch.syspath_prepend(tmp_path)
    yield load
    sys.modules.pop("explained", None)


class Box:
    def __init__(self, **fields):
        vars(self).update(fields)

    def method(self):
        return self


class Slotted:
    __slots__ = ("__hidden", "empty", "value")

    def __init__(self, value, hidden=None):
        self.value = value
        self.__hidden = hidden


class Forgetful(Box):
    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "dropped"}


class Packed(Box):
    def __getstate__(self):
        return [("content", self.content)]


class Inventive:
    def __getstate__(self):
        return {"made": lambda: 0}


class Reduced(Box):
    def __reduce__(self):
        return Reduced, (self.sent,)


class Refusing:
    def __reduce__(self):
        raise RuntimeError("not while running")


class Malformed:
    def __reduce__(self):
        return 5


class Endless:
    def __reduce__(self):
        return Box, (Endless(),)


class Circular:
    def __reduce__(self):
        return Box, (self,)


Pair = collections.namedtuple("Pair", "left right")
Misnamed = collections.namedtuple("Other", "x")
BAD = threading.Lock()


def test_an_object_that_pickles_has_no_culprits():
    healthy = Box(items=[1, Pair(2, b"3")], types=(type(None), len, Box), method=Box().method)
    assert explain(healthy) == ()
    assert repr(explain(healthy)) == "No culprits: the object pickles."


@pytest.mark.parametrize(
    ("obj", "path"),
    [
        (BAD, ""),
        (Box(rest={"b": [BAD]}), ".rest['b'][0]"),
        ({(1, "a"): BAD}, "[(1, 'a')]"),
        (Box(**{"not a name": BAD}), ".__dict__['not a name']"),
        (Slotted(BAD), ".value"),
        (Slotted(1, BAD), "._Slotted__hidden"),
        (Pair(1, BAD), ".right"),
        (Forgetful(kept=BAD, dropped=threading.Lock()), ".kept"),
        (Packed(content=[0, BAD]), ".content[1]"),
        (Reduced(sent=BAD, unsent=threading.Lock()), ".sent"),
        (Box(lock=BAD).method, ".__self__.lock"),
        (functools.partial(print, 1, BAD), ".args[1]"),
        (functools.partial(print, file=BAD), ".keywords['file']"),
        (collections.OrderedDict(a=BAD), "['a']"),
        (collections.Counter(a=BAD), "['a']"),
        (collections.deque([1, BAD]), "[1]"),
        (types.SimpleNamespace(a=BAD), ".a"),
        (ValueError("text", BAD), ".args[1]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_path_is_what_one_would_type(obj, path):
    assert paths(obj) == [path]
    assert eval(f"obj{path}") is BAD


def test_places_that_cannot_be_typed_are_still_named():
    assert paths([{BAD}, {BAD: 1}, {Box(): BAD}]) == ["[0].<member>", "[1].<key>", "[2][<Box>]"]
    assert paths(Inventive()) == [".__getstate__()['made']"]


def test_every_culprit_is_found_with_its_kind_and_line():
    def helper():
        return 1

    class Local:
        pass

    found = explain(Box(a=lambda: 0, b=helper, c=Local(), d=functools.partial(helper)))
    assert [(c.path, c.kind, source(c)[:17]) for c in found] == [
        (".a", "lambda", "found = explain(B"),
        (".b", "local function", "def helper():"),
        (".c", "local class", "class Local:"),
        (".d.func", "local function", "def helper():"),
    ]
    assert {(c.file, c.distribution) for c in found} == {(__file__, None)}


def test_culprits_of_one_line_print_as_a_group():
    text = str(explain([lambda: 0 for _ in range(5)]))
    heading, *rest = text.splitlines()
    assert heading.endswith(": lambda")
    assert [line.strip() for line in rest[:4]] == ["at [0]", "at [1]", "at [2]", "and 2 more"]


def test_lambdas_on_one_line_are_told_apart(load):
    line = "fs = ['é', lambda: 1, lambda x: x + 2, lambda: lambda: 3]\n"
    functions = load(line).fs[1:]
    bodies = [line.encode()[explain(f)[0]._inside[1] :] for f in [*functions, functions[2]()]]
    assert [body[:3] for body in bodies] == [b"1, ", b"x +", b"lam", b"3]\n"]


def test_captures_count_as_reachable():
    import json

    guard = threading.Lock()

    def inner():
        return json, inner

    found = explain(lambda x, default=BAD: (guard, inner))
    assert [c.description for c in found] == [
        "lambda",
        "lock, captured as guard",
        "local function inner, captured as inner",
        "lock, captured as default",
    ]
    assert source(found[1]) == "guard = threading.Lock()"


def test_a_local_class_leads_to_its_state_base_and_captures():
    def make(action):
        class Base:
            pass

        class Derived(Base):
            def run(self):
                return action, super()

        return Derived()

    obj = make(lambda: 0)
    obj.lock = BAD
    expected = {
        "",
        ".lock",
        ".__class__.__bases__[0]",
        ".__class__.run.__closure__[1].cell_contents",
    }
    assert set(paths(obj)) == expected


HOLDERS = """\
import dataclasses, os, queue, threading, types

class Base:
    def __init__(self):
        self.lock = threading.Lock()

class Holder(Base):
    def __init__(self):
        super().__init__()
        self.log = None
        self.locks = []
        self.jobs = queue.Queue()
        self.names = {}.keys()
        self.backend = os
        self.again = os
        self.__private = threading.RLock()
        self.stream = (x for x in ())

    def start(self, file):
        self.log = file
        self.locks.append(threading.Lock())

@dataclasses.dataclass
class Config:
    guard: object = dataclasses.field(default_factory=threading.Lock)

def outsider():
    base = Config(None)
    base.extra = threading.Lock()
    return base
"""


def test_a_handle_is_located_where_it_is_stored(load, tmp_path):
    module = load(HOLDERS)
    holder = module.Holder()
    with open(tmp_path / "log", "w") as file:
        holder.start(file)
        found = explain([holder, module.Config(), module.outsider()])
    assert {c.path: source(c) for c in found if "jobs" not in c.path} == {
        "[0].lock": "self.lock = threading.Lock()",
        "[0].log": "self.log = file",
        "[0].locks[0]": "self.locks.append(threading.Lock())",
        "[0].names": "self.names = {}.keys()",
        "[0].backend": "self.backend = os",
        "[0].again": "self.again = os",
        "[0]._Holder__private": "self.__private = threading.RLock()",
        "[0].stream": "self.stream = (x for x in ())",
        "[1].guard": "guard: object = dataclasses.field(default_factory=threading.Lock)",
        "[2].extra": "base.extra = threading.Lock()",
    }
    assert {source(c) for c in found if "jobs" in c.path} == {"self.jobs = queue.Queue()"}


def test_a_handle_stored_by_the_caller_is_located_there():
    by_keyword = types.SimpleNamespace(pending=queue.SimpleQueue())
    by_key = {"handler": logging.StreamHandler(io.StringIO())}
    assert source(explain(by_keyword)[0]).startswith("by_keyword =")
    assert source(explain(by_key)[0]).startswith("by_key =")


def test_a_refusing_reducer_is_quoted():
    refusing, malformed = explain([Refusing(), Malformed()])
    assert (refusing.kind, source(refusing)) == ("object", "class Refusing:")
    assert "RuntimeError: not while running" in refusing.reason
    assert "__reduce__ must return" in malformed.reason


def test_copyreg_is_obeyed(monkeypatch):
    monkeypatch.setitem(copyreg.dispatch_table, type(BAD), lambda lock: (list, ()))
    assert not explain(Box(lock=BAD))


def test_the_protocol_matters():
    assert not explain(Slotted(1))
    assert "__slots__" in explain(Slotted(1), protocol=1)[0].reason
    with pytest.raises(ValueError, match="protocol"):
        explain(1, protocol=99)


def test_a_picklers_own_reducers_are_obeyed():
    class Custom(pickle.Pickler):
        dispatch_table = types.MappingProxyType({Refusing: lambda obj: (list, ([BAD],))})

        def persistent_id(self, obj):
            return "id" if isinstance(obj, Malformed) else None

        def reducer_override(self, obj):
            return (list, ()) if isinstance(obj, Inventive) else NotImplemented

    found = diagnose([Malformed(), Inventive(), Refusing()], Protocol(4, Custom(io.BytesIO())))
    assert [(c.path[:3], c.description) for c in found] == [("[2]", "lock")]


@pytest.mark.parametrize("library", [cloudpickle, dill])
def test_picklers_of_code_are_not_blamed_for_it(library):
    class Local:
        def method(self):
            return os

    stream = (x for x in ())
    obj = Box(fine=lambda: Local(), bad=lambda: stream, instance=Local())
    found = diagnose(obj, Protocol(4, library.Pickler(io.BytesIO())))
    assert [(c.path[:4], c.description[:9]) for c in found] == [(".bad", "generator")]


NAMES = """\
import functools

class Model:
    pass

def plain():
    pass

def timed(function):
    @functools.wraps(function)
    def wrapper():
        return function()
    return wrapper

@functools.lru_cache
def cached():
    pass

def gone():
    pass
"""


def test_a_redefined_class_is_explained(load):
    module = load(NAMES)
    old = module.Model()
    importlib.reload(module)
    (culprit,) = explain(old)
    assert (culprit.kind, source(culprit)) == ("name", "class Model:")
    assert "defined again" in culprit.reason


def test_other_lookup_failures_are_explained(load):
    module = load(NAMES)
    assert "wraps and took its name from" in explain(module.timed(module.plain))[0].reason
    assert "bound that name to another object" in explain(module.cached.__wrapped__)[0].reason
    assert "no such name" in explain(vars(module).pop("gone"))[0].reason
    module.plain.__module__ = "never_imported"
    assert "never_imported cannot be imported" in explain(module.plain)[0].reason
    (culprit,) = explain(Misnamed(1))
    assert "the module calls it Misnamed" in culprit.reason
    assert source(culprit).startswith("Misnamed =")


def test_a_decorated_class_is_located_at_its_decorator():
    @dataclasses.dataclass
    class Options:
        rate: float = 0.1

    assert [source(c) for c in explain(Options())] == ["@dataclasses.dataclass"]


def test_a_notebook_cell_is_a_source(monkeypatch):
    cell = (
        "def make():\n    class Local:\n        def f(self): pass\n    return Local(), lambda: 0\n"
    )
    monkeypatch.setitem(linecache.cache, "<cell 1>", (0, None, cell.splitlines(True), "<cell 1>"))
    namespace = {"__name__": "__main__"}
    exec(compile(cell, "<cell 1>", "exec"), namespace)
    assert {(c.file, c.line) for c in explain(namespace["make"]())} == {
        ("<cell 1>", 2),
        ("<cell 1>", 4),
    }


def test_code_without_source_has_no_line():
    assert str(explain(eval("lambda: 0"))).startswith("(no source line): lambda")


def test_an_installed_culprit_names_its_distribution(load, tmp_path):
    (tmp_path / "some_tool-1.2.dist-info").mkdir()
    (tmp_path / "some_tool-1.2.dist-info" / "RECORD").write_text("explained.py,,\n")
    holder = Box()
    holder.tool = load(HOLDERS).Base()
    (culprit,) = explain(holder)
    assert culprit.distribution == "some-tool 1.2"
    assert "Your code keeps it through" in culprit.reason


def test_cycles_end_and_paths_are_shortest():
    parent = Box()
    parent.children = [Box(parent=parent, lock=BAD)]
    assert paths(parent) == [".children[0].lock"]


def test_a_deep_chain_is_searched_to_its_end():
    chain = Box(lock=BAD)
    for _ in range(20_000):
        chain = Box(next=chain)
    assert paths(chain) == [".next" * 20_000 + ".lock"]
    assert len(str(explain(chain))) < 1000


def test_recursion_is_a_culprit_of_its_own():
    assert [(c.kind, c.description) for c in explain(Circular())] == [
        ("structure", "nesting that is too deep")
    ]


def test_an_endless_reducer_stops_the_search(monkeypatch):
    monkeypatch.setattr(search, "MAX_OBJECTS", 500)
    assert [c.kind for c in explain([BAD, Endless()])] == ["object", "structure"]


LEAVES = st.sampled_from([1, "a", len, Box, BAD, Inventive(), Refusing(), Misnamed(1), lambda: 0])
WRAPPERS = [
    lambda a, b: [a, b],
    lambda a, b: {"a": a, 2: b},
    lambda a, b: Box(a=a, b=b).method,
    lambda a, b: Forgetful(kept=a, dropped=b),
    lambda a, b: Reduced(sent=a, unsent=b),
    lambda a, b: functools.partial(print, a, end=b),
    lambda a, b: collections.OrderedDict(a=collections.deque([a, b])),
    Slotted,
    Pair,
]


@settings(deadline=None, database=None, derandomize=True)
@given(
    st.recursive(
        LEAVES, lambda x: st.builds(lambda f, a, b: f(a, b), st.sampled_from(WRAPPERS), x, x)
    )
)
def test_the_search_agrees_with_pickle(obj):
    found = diagnose(obj, Protocol())
    try:
        pickle.dumps(obj)
    except Exception:
        assert found
    else:
        assert not found
    for culprit in found:
        part = eval(f"obj{culprit.path}")
        with pytest.raises((pickle.PicklingError, AttributeError, TypeError, RuntimeError)):
            pickle.dumps(part)


UNLOADABLE = """\
import picklefix

class View:
    def __init__(self):
        self.inner = []
    def __getattr__(self, name):
        return getattr(self.inner, name)

class BadRow(Exception):
    def __init__(self, number, reason):
        super().__init__(reason)

class Heir(BadRow):
    pass

class Worker:
    def __run(self):
        pass
    def task(self):
        return self.__run

for obj in ({"views": [1, View(), View()]}, [Heir(1, "odd")], [Worker().task()], [Worker()]):
    assert not picklefix.explain(obj)
    print([(c.path, c.kind, c.line) for c in picklefix.explain(obj, load=True)])
print(picklefix.explain([View, lambda: 0], load=True)[0].kind)
"""


def test_load_gives_the_path_and_the_method_at_fault(tmp_path, python):
    write(tmp_path, UNLOADABLE)
    result = run(tmp_path, python, "main.py")
    assert result.stdout.splitlines() == [
        str([("['views'][1]", "load", 6), ("['views'][2]", "load", 6)]),
        "[('[0]', 'load', 10)]",
        "[('[0]', 'load', 17)]",
        "[]",
        "lambda",
    ], result.stderr
