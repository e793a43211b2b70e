"""Valid code in unusual layouts is rewritten, and gives the same value once it has been pickled."""

import pickle
import sys
import types

import pytest

import picklefix

ARMS = "".join(f"    elif k == {n}: size = {n}\n" for n in range(400))
# Each is the body of `def make(k):`, and leaves a function of one argument in `f`.
BODIES = {
    "backslash in a lambda": "    f = lambda x: k \\\n      + x\n",
    "call on the next line": "    [f] = [lambda x: max\n  (x, k)]\n",
    "form feeds": "\f    def f(x):\n\f        return x + k\n\f\n",
    "line of just a backslash": (
        '    def f(x):\n        \\\n        text = """\n        \\\n        a"""\n'
        "        return text, k\n"
    ),
    "annotated name in brackets": (
        '    def f(x):\n        (y): int = k\n        return y, """\n        (a): b = 1"""\n'
    ),
    "space before a colon": (
        "    def f(x):\n        try: return x // 0\n        except ArithmeticError : return k\n"
    ),
    "names that normalise": (
        "    \ufb01 = k\n    def f(x, *, \ufb02=fi):\n        nonlocal \ufb01\n"
        "        fi += fl\n        return \ufb01\n"
    ),
    "string default of several lines": (
        '    f = lambda x, y=k, text="""a\n    b""": (y, text)\n    f(1, 2)\n'
    ),
    "brackets inside a long string": (
        '    def f(x):\n        return k, """\ncall(\n    ' + "a" * 80 + '\n)"""\n'
    ),
    "semicolons": "    j = k; f = lambda x: x + j; del k;\n",
    "tabs under spaces": "    def f(x):\n    \tif x:\n    \t\treturn k\n",
    "400 arms": f"    if k < 0: size = 0\n{ARMS}    else: size = 1\n    f = lambda x: size\n",
}


def make_from(source, monkeypatch):
    module = types.ModuleType("unusual")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(source, vars(module))
    return module.make


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"], ids=["LF", "CRLF", "CR"])
@pytest.mark.parametrize("form", ["partial", "class"])
@pytest.mark.parametrize("name", BODIES)
def test_layout(name, form, newline, monkeypatch):
    source = f"def make(k):\n{BODIES[name]}    return f".replace("\n", newline)
    expected = make_from(source, monkeypatch)(7)(3)

    fixed = picklefix.fix_source(source, min_evidence="possible", form=form)

    function = make_from(fixed, monkeypatch)(7)
    assert pickle.loads(pickle.dumps(function))(3) == expected
    assert not {"\r", "\n"} & set(fixed.replace(newline, ""))
    assert not fixed.endswith(newline)
