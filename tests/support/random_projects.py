"""Random projects of several files, which copy, change and inspect an object that holds a closure.

`main.py` appends all that it observes to `SEEN`, and the holders that it made to `KEPT`.
"""

from textwrap import indent

_SETTINGS = """\
import argparse
import types

RATE = 2
TABLE = {"rate": 3}
MISSING = object()


class Options:
    rate = 4


options = %s
options.rate = 5


def configure(value):
    global RATE
    RATE = value
"""
_TOOLS = """\
import copy
from copy import deepcopy as duplicate


def twin(thing):
    return copy.deepcopy(thing)


def twins(things):
    return [duplicate(thing) for thing in things]


def assign(thing, **values):
    for name, value in values.items():
        setattr(thing, name, value)
"""
_OPTIONS = ["argparse.Namespace()", "types.SimpleNamespace()", "Options()"]
# Each is an integer that the closure may read.
_TERMS = [
    *["self.gain", "self.gain", "self.bias", "self.sizes[0]", "len(self.sizes)", "self.double"],
    *["self.scaled(2)", "self.LIMIT", "gain", "gain", "len(log)", "sum(table.values())"],
    *["(log.append(x) or 0)", "(self.sizes.append(x) or 0)", "(token is settings.MISSING)"],
    *["settings.RATE", "settings.options.rate", "options.rate", "RATE", "TABLE['rate']"],
    *["sum(pair[1])", "local[0]", "7"],
]
_DEFAULTS = ["gain", "self.gain", "options.rate", "settings.RATE", "TABLE['rate']", "SCALE", "3"]
# The line that keeps the closure, and how a user of `box` then gets it.
_STORES = [
    *[("self.act = {}", "{}.act")] * 4,
    ("self.act = [{}]", "{}.act[0]"),
    ("self.act = dict(first={})", "{}.act['first']"),
    ("self.act = Step({})", "{}.act.function"),
    ("self.act = wrapped({})", "{}.act[0]"),
    ("setattr(self, 'act', {})", "{}.act"),
    ("self.__dict__.update(act={})", "{}.act"),
]
# What the package's `__init__.py` has, what `main.py` imports, and how it then names the class.
_EXPORTS = [
    ("", "from nets.box import Box", "Box"),
    ("from .box import Box", "from nets import Box as Net", "Net"),
    ("from .box import *", "import nets", "nets.Box"),
    ("from .box import Box as box", "from nets import box as make", "make"),
    ("from .box import *", "import nets", "getattr(nets, 'B' + 'ox')"),
    ("from .box import Box\nMODELS = {'small': Box}", "import nets", "nets.MODELS['small']"),
    ("", "import importlib", "importlib.import_module('nets.box').Box"),
    ("", "from heirs import Heir", "Heir"),
]
_HEIRS = ["pass", "self.gain = 9", "self.sizes = [8]", "self.bias += 1"]
_COPIES = [
    *["copy.deepcopy(box)", "copy.copy(box)", "tools.twin(box)", "tools.twins([box])[0]"],
    *["box.clone()", "copy.deepcopy({'model': box})['model']", "next(map(copy.deepcopy, [box]))"],
    "copier(box)",
]
_CHANGES = [
    *["{}.gain = 11", "{}.bias += 2", "{}.sizes.append(1)", "{}.sizes = [6, 6]", "{}.reset()"],
    *["setattr({}, 'gain', 12)", "tools.assign({}, gain=13)", "vars({}).update(bias=14)"],
    *["{}.__dict__['gain'] = 15", "type({}).LIMIT = 16", "log.append(1)", "table['b'] = 17"],
    *["settings.configure(18)", "settings.RATE += 1", "settings.options.rate *= 2"],
    *["settings.TABLE['rate'] = 19", "pair[1].append(20)", "setattr(settings, 'RATE', 21)"],
]
_REFLECTIONS = [
    "[k for k, v in vars({box}).items() if inspect.isfunction(v)]",
    "[k for k, v in {box}.__dict__.items() if isinstance(v, types.FunctionType)]",
    "[k for k, v in inspect.getmembers({box}, inspect.isfunction)]",
    "[k for k, v in inspect.getmembers({box}, inspect.ismethod)]",
    "[getattr(v, '__name__', None) for v in vars({box}).values()]",
    "[k for k in vars({box}) if inspect.isfunction(getattr({box}, k))]",
    "[k for k, v in vars({box}).items() if callable(v)]",
    "{box}.describe()",
    "dir({box})",
    "operator.attrgetter('__name__')({act})",
    "[f.__name__ for f in filter(lambda f: f.__doc__ is None, [{act}])]",
    "list(inspect.signature({act}).parameters)",
    "weakref.ref({act})() is {act}",
    "{act} == {first}",
    "{act} is {first}",
    "copy.copy({act})(1)",
    "functools.partial({act}, 1)()",
    "[n for n in dir(sys.modules['nets.box']) if not n.startswith('_')]",
]
_METHODS = {
    ".double": "@property\ndef double(self):\n    return 2 * self.gain",
    ".scaled": "def scaled(self, x):\n    return x * self.bias",
    ".reset": "def reset(self):\n    self.gain = 0",
    ".clone": "def clone(self):\n    return copy.deepcopy(self)",
    ".describe": "def describe(self):\n    return [type(v).__name__ for v in vars(self).values()]",
}
_HELPERS = {
    "Step(": "class Step:\n    def __init__(self, function):\n        self.function = function",
    "wrapped(": "def wrapped(function):\n    return (function,)",
}


def random_project(random):
    """Each file's text, by its path."""
    store, access = random.choice(_STORES)
    export, importing, name = random.choice(_EXPORTS)
    main = _main(random, importing, name, access)
    files = {
        "settings.py": _SETTINGS % random.choice(_OPTIONS),
        "nets/__init__.py": f"{export}\n",
        "nets/box.py": _box(random, store, main),
        "main.py": main,
    }
    if "tools." in main:
        files["tools.py"] = _TOOLS
    if "heirs" in main:
        files["heirs.py"] = (
            "from nets.box import Box\n\n\nclass Heir(Box):\n    def __init__(self, *args):\n"
            f"        super().__init__(*args)\n        {random.choice(_HEIRS)}\n"
        )
    return files


def _closure(random, store):
    terms = random.sample(_TERMS, random.choice([1, 1, 2, 3]))
    parameters = "x"
    if random.random() < 0.25:
        parameters, terms = f"x, k={random.choice(_DEFAULTS)}", [*terms, "k"]
    body = " + ".join(["x", *terms])
    match random.choice(["lambda"] * 5 + ["def", "def", "counter"]):
        case "lambda":
            return [store.format(f"lambda {parameters}: {body}")]
        case "def":
            return [f"def act({parameters}):", f"    return {body}", store.format("act")]
    counted = ["    nonlocal calls", "    calls += 1", f"    return calls + {body}"]
    return ["calls = 0", f"def act({parameters}):", *counted, store.format("act")]


def _box(random, store, main):
    fields = ["self.gain = gain", "self.bias = 1", "self.sizes = [gain]"]
    closure = _closure(random, store)
    cut = random.choice([3, 3, 3, 2, 0]) if "k=self" not in str(closure) else 3
    body = ["local = [gain]", *fields[:cut], *closure, *fields[cut:]]
    is_local = random.random() < 0.5
    body = ["from settings import RATE"] * is_local + body
    code = "\n".join(body)
    methods = [method for key, method in _METHODS.items() if key in code + main]
    constructor = "def __init__(self, gain, log, table, token, pair):\n" + indent(code, "    ")
    members = indent("\n\n".join(["LIMIT = 6", constructor, *methods]), "    ")
    imports = (
        "import copy\n\nimport settings\nfrom settings import RATE, TABLE, options\n\nSCALE = 8"
    )
    helpers = [helper for key, helper in _HELPERS.items() if key in code]
    return "\n\n\n".join([imports, *helpers, f"class Box:\n{members}\n"])


def _main(random, importing, name, access):
    make = f"{name}({{}}, log, table, settings.MISSING, pair)"
    lines, boxes = [f"box = {make.format(2)}"], ["box"]
    for step in range(random.randint(1, 6)):
        kind = random.choice(["copy", "change", "change", "change", "make", "reflect"])
        target = random.choice(boxes)
        if kind == "change":
            lines.append(random.choice(_CHANGES).format(target))
        elif kind == "reflect":
            parts = {"box": target, "act": access.format(target), "first": access.format("box")}
            look = random.choice(_REFLECTIONS).format(**parts)
            lines += ["try:", f"    SEEN.append({look})", "except Exception:", "    SEEN.append(0)"]
        else:
            boxes.append(f"box{step}")
            made = random.choice(_COPIES) if kind == "copy" else make.format(step)
            lines.append(f"{boxes[-1]} = {made}")
        if random.random() < 0.4:
            lines.append(f"SEEN.append({access.format(target)}(1))")
    lines += [f"SEEN.append({access.format(box)}(3))" for box in boxes * 2]
    lines += ["SEEN.append((list(log), list(box.sizes)))", f"return [{', '.join(boxes)}]"]
    code = "\n".join(["log, table, pair = [], {'a': 1}, (1, [2])", *lines])
    if "copier(" in code:
        code = f"copier = copy.deepcopy\n{code}"
    modules = [
        "copy",
        "functools",
        "inspect",
        "operator",
        "sys",
        "types",
        "weakref",
        "settings",
        "tools",
    ]
    imports = "".join(f"import {module}\n" for module in modules if f"{module}." in code)
    run = f"def run():\n{indent(code, '    ')}"
    return f"{imports}{importing}\n\nSEEN = []\n\n\n{run}\n\n\nKEPT = run()\n"
