import ast
import json
from pathlib import Path

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from picklefix.model.plans import Edit
from picklefix.sources.documents import load
from picklefix.sources.errors import SourceError
from picklefix.sources.patches import hunks
from picklefix.sources.syntax import lower, validate, verify

STYLES = {
    "jupyter": {},
    "four spaces": {"indent": 4},
    "tabs": {"indent": "\t"},
    "one line": {"indent": None},
    "minified": {"indent": None, "separators": (",", ":")},
    "escaped": {"ensure_ascii": True},
    "windows": {"newline": "\r\n", "bom": "\ufeff"},
    "one string": {"split": False},
}


def dump(*sources, split=True, newline="\n", bom="", language="python", **style):
    cells = [{"cell_type": "markdown", "id": "m", "metadata": {}, "source": "é😀 x = 1"}]
    for number, source in enumerate(sources):
        output = {"output_type": "stream", "name": "stdout", "text": '"source": ["x = 1"]'}
        cells.append(
            {
                "cell_type": "code",
                "execution_count": 1,
                "id": f"c{number}",
                "metadata": {"source": ["x = 1"]},
                "outputs": [output],
                "source": source.splitlines(keepends=True) if split else source,
            }
        )
    metadata = {"kernelspec": {"name": "k", "display_name": "k", "language": language}}
    notebook = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    text = json.dumps(notebook, **{"indent": 1, "ensure_ascii": False} | style)
    return (bom + text + "\n").replace("\n", newline).encode()


def opened(raw):
    return load(Path("n.ipynb"), raw)


def replacing(document, old, new):
    start = document.text.index(old)
    return Edit(start, start + len(old), new)


@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
def test_an_edit_reads_as_if_the_same_editor_had_saved_it(style):
    before = opened(dump("%matplotlib inline\ns = '😀\\\\\"'\nx = 1", "f = lambda: 1", **style))
    start = before.cell_start(before.text.index("lambda"))
    hoist = Edit(start, start, 'def _f():\n\treturn "é"\n\n\n')
    after = before.edited(
        [replacing(before, "lambda: 1", "_f"), hoist, replacing(before, "1", "2")]
    )
    verify(before, after)
    first = "%matplotlib inline\ns = '😀\\\\\"'\nx = 2"
    assert after.raw == dump(first, hoist.text + "f = _f", **style)
    nbformat.validate(nbformat.reads(after.raw.decode("utf-8-sig"), as_version=4))


@given(
    st.lists(st.text("aé𠀀\n", max_size=6), min_size=1, max_size=3),
    st.sampled_from(list(STYLES.values())),
    st.data(),
)
def test_any_edits_within_cells_give_the_expected_file(sources, style, data):
    document = opened(dump(*sources, **style))
    edits, expected, offset = [], [], 0
    for source in sources:
        text = source + "\n"
        cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=6)))
        spans = [
            (start, end)
            for start, end in zip(cuts[::2], cuts[1::2], strict=False)
            if start < len(text)
        ]
        changes = [(s, e, data.draw(st.text("é\n", max_size=3))) for s, e in spans]
        edits += [Edit(offset + s, offset + e, new) for s, e, new in changes]
        offset += len(text)
        for start, end, new in reversed(changes):
            text = text[:start] + new + text[end:]
        expected.append(text.removesuffix("\n"))
    result = json.loads(document.edited(edits).raw)
    for cell in result["cells"]:
        if cell["source"] == [""]:  # a cell that was emptied
            cell["source"] = []
    assert result == json.loads(dump(*expected, **style))


def test_touching_edits_at_the_end_of_a_cell():
    assert opened(dump("a\nb")).edited([Edit(0, 2, ""), Edit(2, 3, "c")]).raw == dump("c")


def test_unusual_escapes_and_line_splits_survive():
    raw = rb'{"cells":[{"source":["a = \"\u003c","\/\"; b = 1\n",""],"cell_type":"code"}]}'
    document = opened(raw)
    assert document.edited([replacing(document, "1", "2")]).raw == raw.replace(b"= 1", b"= 2")


@pytest.mark.parametrize("source", ["", "a", "a\n", "a\r\nb"])
def test_appending_to_the_last_cell(source):
    document = opened(dump(source))
    end, newline = len(document.text), document.newline
    after = document.edited([Edit(end, end, "z" + newline)])
    assert json.loads(after.raw) == json.loads(dump(source + newline + "z"))


@pytest.mark.parametrize(
    ("source", "python"),
    [
        ("%load_ext x\n!echo it's (\na = 1", "0\n0\na = 1"),
        ("files = !ls\nt, u = %timeit -o f(a=1)", "files = _\nt, u = _"),
        ("np.sum?\n??np.sum\nnp.*sum*??", "0\n0\n0"),
        ("if a:\n    !ls\n    %cd ..\nb", "if a:\n    0\n    0\nb"),
        ("!pip install \\\n    torch\na", "0\n\na"),
        ("%time model = Net()", "0;    model = Net()"),
        ("\n%%time\n%%capture out\n!ls\na = 1", "\n0\n0\n0\na = 1"),
        ("%%bash\nls\n\na=1", "0\n0\n\n0"),
        ("%%writefile m.py\nf = lambda: 1", "0\n0"),
        ("pip install torch", "0"),
        ("a = (1,\nb = 2", "0\n0"),
        ("a = '\0'", "0"),
        ("!ls\nawait f()", "0\nawait f()"),
        ('!ls\ns = """\n%d\n!x\n"""', '0\ns = """\n%d\n!x\n"""'),
        ("!ls\na = (b\n% c\n!= d)  # why?", "0\na = (b\n% c\n!= d)  # why?"),
        ("!ls\na = b \\\n% c", "0\na = b \\\n% c"),
    ],
)
def test_magics_are_masked_at_the_same_length(source, python):
    document = opened(dump(source))
    lines = document.text.split("\n")[:-1]
    assert [line.rstrip() for line in lines] == python.split("\n")
    assert list(map(len, lines)) == list(map(len, source.split("\n")))
    assert document.lines(0, len(document.text)) == source
    assert document.is_masked(0, len(document.text))
    ast.parse(document.text)


def test_positions_count_all_cells_and_lines_within_one():
    document = opened(dump("a\nb\n", "", "!ls\nif c: d"))
    offset = document.text.index("d")
    assert document.position(offset) == (2, 7, 4)
    assert document.position(document.cell_start(offset)) == (1, 1, 4)
    assert not document.is_masked(document.text.index("if"), offset)


def test_insertions_go_below_cell_magics():
    before = opened(dump("%%bash\nls", "%%time\nf()"))
    assert before.cell_start(before.text.index("f()")) == before.text.index("f()")
    after = before.edited([Edit(0, 0, "import os\n")])
    assert after.raw == dump("%%bash\nls", "%%time\nimport os\nf()")
    assert after.origin(after.text.index("f()")) == before.text.index("f()")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (Edit(0, 3, "b"), "change a magic in cell 2"),
        (Edit(4, 7, ""), "into the next"),
        (Edit(6, 7, "("), "does not parse"),
    ],
)
def test_edits_that_would_do_damage_are_refused(edit, message):
    with pytest.raises(SourceError, match=message):
        opened(dump("!ls\na", "b")).edited([edit])


def test_cells_compile_one_by_one_and_may_use_newer_syntax():
    before = opened(
        dump("x = 1", "from __future__ import annotations\nglobal x", "type A = t'{x}'")
    )
    validate(before)
    assert "A = f'{x}'" in lower(before).text
    with pytest.raises(SourceError, match="would not compile"):
        verify(before, before.edited([replacing(before, "x = 1", "return")]))


def test_the_patch_shows_only_the_changed_line():
    before = opened(dump("x = 0\n" * 3000 + "y = 1\n" + "x = 0\n" * 3000))
    patch = hunks(before, before.edited([replacing(before, "1", "2")])).splitlines()
    assert [line for line in patch if line[:1] in b"+-"] == [
        rb'-    "y = 1\n",',
        rb'+    "y = 2\n",',
    ]


def test_another_language_has_no_text():
    assert opened(dump("x = 1", language="R")).text == ""


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        (dump("a")[:-40], "broken JSON on line"),
        (b"", "broken JSON"),
        (b"{\n<<<<<<< HEAD\n", "merge conflict marker on line 2"),
        (b"[]", "no list of cells"),
        (b'{"worksheets": []}', "format 3"),
        (b'{"cells": [{"cell_type": "code", "source": [1]}]}', "cell 1 has no"),
        (b'{"cells": [1]}', "cell 1 has no"),
        (dump("a" + ".b()" * 20_000), "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_notebooks(raw, message):
    with pytest.raises(SourceError, match=message):
        opened(raw)
