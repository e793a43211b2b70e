import ast
import sys
import warnings
from pathlib import Path

import pytest

from picklefix.engine.pool import with_deep_stack
from picklefix.model.plans import Edit
from picklefix.sources.documents import load
from picklefix.sources.errors import SourceError
from picklefix.sources.lines import line_starts
from picklefix.sources.syntax import lower, validate, verify


def module(text):
    return load(Path("m.py"), text.encode())


def reads(tree):
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return sorted({name.id for name in names if isinstance(name.ctx, ast.Load)})


@pytest.mark.parametrize(
    "line",
    [
        'print "hi"',
        "print >>log, x; print y",
        'exec "x" in scope',
        "raise ValueError, 'no'",
        "x = 0777",
        "x = 10L",
        "x = `y`",
        "x = a <> b",
        "x = ur'a'",
    ],
)
def test_python_2(line):
    with pytest.raises(SourceError, match="looks like Python 2 on line 2"):
        validate(module(f"import os\n{line}\n"))


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="valid again since Python 3.14")
def test_python_2_except_clause():
    with pytest.raises(SourceError, match="looks like Python 2 on line 2"):
        validate(module("try: f()\nexcept OSError, e: print(e)\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\n<<<<<<< HEAD\nb\n=======\nc\n>>>>>>> x\n", "merge conflict marker on line 2"),
        ("a\r\ndef f(:\r\n", "syntax error on line 2"),
        ("nonlocal a", "line 1: nonlocal declaration"),
        ("def f(a, a): pass", "duplicate"),
        ("def f[T](a, a): pass", "duplicate"),
        ("type A = int\nx = = 1", "syntax error on line 2"),
        ("def f[1 +](): pass", "syntax error on line 1"),
        ("def f[T", "syntax error on line 1"),
        ("x = f'{a'", "syntax error on line 1"),
        ("x = f'{a!z}'", "syntax error on line 1"),
        ("x = f'{}'", "syntax error on line 1"),
        ("x = f'{f'", "syntax error on line 1"),
        ("x = f'", "syntax error on line 1"),
        ("x = t'a' 'b' +", "syntax error on line 1"),
    ],
)
def test_bad_syntax_gets_one_line(text, message):
    with pytest.raises(SourceError, match=message) as raised:
        validate(module(text))
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "x = '\\d'; y = 1if x is 1 else 2",
        "s = '''\n<<<<<<< HEAD\n'''",
        "(x): int = 1\n\\\ny = 2",
        "lazy import a\r\n(x): int = 1\r\n\\\r\ny = 2",
        "if a:\r\x0c    b\r",
        "if a: pass\n" + "elif a: pass\n" * 900,
        "type A = int\nif a: pass\n" + "elif a: pass\n" * 900,
        "x = a" + " + a" * 900,
        "x = [" + "-a.b(), " * 5000 + "]",
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_ordinary_code_passes_in_silence(text):
    with warnings.catch_warnings(record=True) as caught:
        with_deep_stack(lambda: (warnings.simplefilter("always"), validate(module(text))))
    assert not caught


DEEP = {
    "calls": "a" + ".b()" * 20_000,
    "fewer calls": "a" + ".b()" * 1100,
    "calls on many lines": "(a" + "\n.b()" * 20_000 + ")",
    "terms": "a" + "+a" * 200_000,
    "alternatives": "a" + " or a" * 20_000,
    "negations": "not " * 20_000 + "a",
    "arms": "if a: pass\n" + "elif a:\n def f(): pass\n" * 2500,
    "brackets": "(" * 3000 + ")" * 3000,
    "in a t-string": "t'{a" + ".b()" * 20_000 + "}'",
    "in a bound": "def f[T: a" + ".b()" * 20_000 + "](): pass",
}


@pytest.mark.parametrize("text", DEEP.values(), ids=DEEP)
@pytest.mark.parametrize("header", ["", "lazy import a\n"])
def test_bottomless_code_is_refused(header, text):
    with pytest.raises(SourceError, match="nested too deeply"):
        with_deep_stack(lambda: validate(module(header + text)))


@pytest.mark.parametrize(
    ("text", "meaning", "parameters"),
    [
        ("def f[T: (a, b), *Ts, **P = c](x: T): ...", "def f(x: T): ...", "P T Ts"),
        ("class C[\r\n    T,  # é\r\n](B): ...", "class C(B): ...", "T"),
        ("class C[T]:\n async def f[U] (s): ...", "class C:\n async def f(s): ...", "T U"),
        ("if a:\n    type A = int", "if a:\n    0; A = int", ""),
        ("type A[\n  T\n] = list[T]", "A = list[T]", "T"),
        ("type = type[a]; type in [b]; lazy = 1", "type = type[a]; type in [b]; lazy = 1", ""),
        ("try: a\nexcept* E as e: b", "try: a\nexcept E as e: b", ""),
        ("try: a\nexcept A, m.B: b", "try: a\nexcept A | m.B: b", ""),
        ("lazy import a\nlazy from b import c", "import a\nfrom b import c", ""),
        ("from .lazy import a", "from .lazy import a", ""),
        ("t'{a!r:{w}} {b=}'; Rt'{c}'", "f'{a!r:{w}} {b=}'; f'{c}'", ""),
        ('f"{d["k"]} {x=}"', "f'{d[\"k\"]} {x=}'", ""),
        ('f"{f"{x=}"} {{y}} \\N{PLUS SIGN}"', "f'{f\"{x=}\"} {{y}} +'", ""),
    ],
)
def test_newer_syntax_is_lowered_in_place(text, meaning, parameters):
    validate(module(text))
    lowered = lower(module(text))
    assert (len(lowered.text), line_starts(lowered.text)) == (len(text), line_starts(text))
    assert ast.dump(ast.parse(lowered.text)) == ast.dump(ast.parse(meaning))
    assert sorted(lowered.type_parameters) == parameters.split()


@pytest.mark.parametrize(
    ("text", "names", "stays_a_string"),
    [
        ('f"{"\\n".join(a)}"', "a", True),
        ('f"{a["it\'s"]:>{b["w"]}}"', "a b", True),
        ('f"{f"{f"{a}{b["k"]}"}" "z"}"', "a b", True),
        ('f"""{a  # why\n + b["""k"""]}"""', "a b", True),
        ('f"{a!r :>3}"', "a", True),
        ('rf"\\{a["k"]}"', "a", True),
        ('f"{(lambda: a["k"])()} {b != c}"', "a b c", True),
        ('("x"  # note\n f"{\n a, } {f"{b["k"]}"!r:{c}}" "y")', "a b c", False),
        ('f"{a:{b:{c}}}"', "a b c", False),
        ("def f(*args: *a): b[*c]", "a b c", False),
    ],
)
def test_interpolated_names_stay_visible_where_they_were(text, names, stays_a_string):
    lowered = lower(module(text)).text
    tree = ast.parse(lowered)
    assert line_starts(lowered) == line_starts(text)
    assert all(new == old for new, old in zip(lowered, text, strict=True) if new in names.split())
    assert reads(tree) == names.split()
    assert not stays_a_string or isinstance(tree.body[0].value, ast.JoinedStr)


@pytest.mark.parametrize("header", ["a\n", "type A = t'{a}'\n"])
def test_a_rewrite_must_compile(header):
    before = module(header)
    verify(before, before.edited([Edit(0, 0, "import os\n")]))
    for line in ("return\n", "await a\n", "def (\n"):
        with pytest.raises(SourceError, match="would not compile: syntax error on line 1"):
            verify(before, before.edited([Edit(0, 0, line)]))


def test_a_rewrite_need_not_cure_what_never_compiled():
    before = module("return\n")
    verify(before, before.edited([Edit(0, 0, "import os\n")]))
    with pytest.raises(SourceError, match="duplicate"):
        verify(before, before.edited([Edit(0, 0, "def f(a, a): pass\n")]))
