"""What is read from the text without parsing agrees with the parser."""

import ast
import io
import re
import tokenize
import warnings
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from picklefix.analysis.lazy.outline import methods, outline
from picklefix.sources.prose import without_prose
from picklefix.sources.quick_syntax import looks_broken
from random_programs import random_program
from standard_library import standard_library

Def = ast.FunctionDef | ast.AsyncFunctionDef
TRIPLE_QUOTED = re.compile(r"""(\w*)("{3}|'{3})""")


@pytest.fixture(scope="module")
def library():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return {path: (source, ast.parse(source)) for path, source in standard_library()}


def blanked_by_the_tokenizer(text):
    lines = io.StringIO(text, newline="").readlines()
    starts = list(accumulate(map(len, lines), initial=0))
    characters = list(text)
    for token in tokenize.generate_tokens(iter(lines).__next__):
        opening = token.type == tokenize.STRING and TRIPLE_QUOTED.match(token.string)
        if opening and re.search("[\n\"']", inside := token.string[opening.end() : -3]):
            start = starts[token.start[0] - 1] + token.start[1] + opening.end()
            characters[start : start + len(inside)] = " " * len(inside)
    return "".join(characters)


def has_long_interpolation(text):
    return re.search(r"""(?i)\b(r?[ft]|[ft]r)("{3}|'{3})""", text)


def test_prose_in_the_standard_library(library):
    texts = {path: text for path, (text, _) in library.items() if not has_long_interpolation(text)}
    assert sum(without_prose(text) != text for text in texts.values()) > 10
    assert [p for p, t in texts.items() if without_prose(t) != blanked_by_the_tokenizer(t)] == []


PIECES = [
    '"',
    "'",
    '"""',
    "'''",
    '""',
    "\\",
    "\\\\",
    "\\\n",
    "\n",
    "\r\n",
    "#",
    "x",
    " ",
    "def f():",
]


@st.composite
def strings_and_comments(draw):
    lines = []
    for _ in range(draw(st.integers(1, 8))):
        opening = draw(st.sampled_from(['"', "'", '"""', "'''", "#"]))
        inside = "".join(draw(st.lists(st.sampled_from(PIECES), max_size=5)))
        piece = draw(st.sampled_from(["", "r", "b"])) + opening + inside + opening
        longer = [*lines, piece + draw(st.sampled_from(["\n", "\r\n", ",", ", \\\n"]))]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                ast.parse("".join(longer) + "x\n")
            except SyntaxError:
                continue
        lines = longer
    return "".join(lines) + "x\n"


@given(strings_and_comments())
def test_prose_among_other_quotes(text):
    assert without_prose(text) == blanked_by_the_tokenizer(text)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ('f"""a\n{lambda: b}"""', 'f"""a {lambda: b}"""'),
        ('if"""a\nb""": c', 'if"""   """: c'),
        ('getattr(a, """b""")', 'getattr(a, """b""")'),
        ('f"""{a["""b"""]}"""', None),
        ('"""never closed\n', None),
    ],
)
def test_code_in_triple_quotes_stays(text, code):
    assert without_prose(text) == code


def described(sections, text):
    return [(section.name, text.count("\n", 0, section.start) + 1) for section in sections]


def definitions(node, kinds):
    found = (statement for statement in node.body if isinstance(statement, kinds))
    return [(s.name, min(n.lineno for n in (s, *s.decorator_list))) for s in found]


def agrees(text, tree):
    """None for a layout that is not split."""
    code = without_prose(text)
    found = code and outline(code)
    if not found:
        return None
    classes = [statement for statement in tree.body if isinstance(statement, ast.ClassDef)]
    split = [described(methods(code, s), text) for s in found.sections if s.keyword == "class"]
    members = [definitions(cls, Def) for cls in classes]
    outer = definitions(tree, Def | ast.ClassDef)
    known = {line for _, line in (*outer, *(method for cls in members for method in cls))}
    nested = {
        node.lineno
        for node in ast.walk(tree)
        if isinstance(node, Def | ast.ClassDef)
        and min(n.lineno for n in (node, *node.decorator_list)) not in known
    }
    return (
        described(found.sections, text) == outer
        and all(ours in (theirs, []) for ours, theirs in zip(split, members, strict=True))
        and nested <= {text.count("\n", 0, offset) + 1 for offset in found.nested}
    )


def test_outlines_of_the_standard_library(library):
    results = {path: agrees(text, tree) for path, (text, tree) in library.items()}
    assert [path for path, result in results.items() if result is False] == []
    assert sum(map(bool, results.values())) > 0.75 * len(results)


@given(st.randoms(use_true_random=True))
def test_outlines_of_generated_programs(random):
    text = re.sub(r"\r(?!\n)", "\n", random_program(random))
    assert agrees(text, ast.parse(text))


@pytest.mark.parametrize(
    "text",
    [
        'def f():\n    """\ndef g():\n    pass\n"""\n',
        "@a(\n    1\n)\n# why\n@b\nclass C(\n    B,\n):\n    @c\n    async def f(s): pass\n",
        "class C:\n\tclass D:\n\t\tdef f(s): pass\n\tif a:\n\t\tdef g(s): pass\n",
        "def f():\n    a = 1 + \\\n2\n    def g(): pass\n",
        "if a:\n    def f(): pass\nelse:\n    class C: pass\n",
        "default = classes = 1\ndef f():\n# comment\n    def g(): pass",
    ],
)
def test_outlines_of_odd_layouts(text):
    assert agrees(text, ast.parse(text))


def test_the_quick_check_passes_most_of_the_standard_library(library):
    alarms = [looks_broken(without_prose(text) or text) for text, _ in library.values()]
    assert sum(alarms) < 0.2 * len(alarms)


@pytest.mark.parametrize(
    "text",
    [
        "a\n<<<<<<< HEAD\nb\n",
        "f(a, [b]\n",
        "a = {1: ')'\n",
        "a = f(  # )\n",
        "a = 'b\n",
        'a = "b\\"\n',
        'print "a"\n',
        "if a: print b\n",
        "print a, b\n",
    ],
)
def test_the_quick_check_catches(text):
    assert looks_broken(without_prose(text))


@pytest.mark.parametrize(
    "text",
    [
        "f('(', \"'\")  # it's [\n",
        'a = "\\\\"\n',
        "print(a)\npprint = b\n",
        '"""\nprint "a" (\n"""\n',
    ],
)
def test_the_quick_check_passes(text):
    assert not looks_broken(without_prose(text))
