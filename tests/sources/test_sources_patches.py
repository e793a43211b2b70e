import difflib
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from picklefix.model.findings import Rewrite
from picklefix.model.plans import Edit
from picklefix.sources.documents import load
from picklefix.sources.patches import hunks, render
from platforms import needs_posix, require_program

TOOLS = [["git", "apply"], ["patch", "-p1"]]
PIECES = ["a", "b", "é", " ", "\n", "\n", "x\n" * 7, "\r\n", "\r", "\x0c", "\x85", "-- ", "\\"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


def applied(tool, folder, before, after):
    require_program(tool[0])
    before.path.parent.mkdir(parents=True, exist_ok=True)
    before.path.write_bytes(before.raw)
    patch = render([Rewrite(before.path, before.raw, after.raw, hunks(before, after))], folder)
    assert bool(patch) == (before.raw != after.raw)
    if patch:
        result = subprocess.run(tool, input=patch, cwd=folder, capture_output=True)
        assert result.returncode == 0, result
        assert b"offset" not in result.stdout
    return before.path.read_bytes()


def changed_lines(before, after):
    return [line for line in hunks(before, after).splitlines() if line[:1] in b"+-"]


@needs_posix("patch")
@given(
    st.sampled_from([("", "utf-8"), ("", "utf-8-sig"), ("# coding: latin-1\n", "latin-1")]),
    TEXTS,
    st.data(),
)
def test_real_tools_turn_the_patch_into_the_new_bytes(spelling, text, data):
    header, encoding = spelling
    with tempfile.TemporaryDirectory() as folder:
        before = after = load(Path(folder, "m.py"), (header + text).encode(encoding))
        for _ in range(data.draw(st.integers(1, 3))):
            offsets = st.integers(len(header), len(after.text))
            cuts = sorted(data.draw(st.lists(offsets, min_size=2, max_size=8)))
            spans = zip(cuts[::2], cuts[1::2], strict=False)
            after = after.edited([Edit(start, end, data.draw(TEXTS)) for start, end in spans])
        for tool in TOOLS:
            assert applied(tool, Path(folder), before, after) == after.raw


@needs_posix("file names")
@pytest.mark.parametrize("tool", TOOLS, ids=" ".join)
@pytest.mark.parametrize(
    "name", ["a b/ c  d.py", "é/模型.py", 'q"\\.py', "tab\t new\nline.py", "-x.py", "b/a/[*].py"]
)
def test_odd_paths_in_a_subfolder_of_a_repository(tmp_path, tool, name):
    require_program("git")
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    before = load(tmp_path / "sub" / name, b"a\n")
    assert applied(tool, tmp_path / "sub", before, before.edited([Edit(0, 1, "b")])) == b"b\n"


def test_hunks_read_like_any_unified_diff():
    before = load(Path("m.py"), b"".join(b"line %02d\n" % number for number in range(40)))
    edits = [Edit(8 * line, 8 * line + 4, "LINE") for line in (1, 2, 9, 17, 39)]
    after = before.edited([*edits, Edit(8 * 30 - 1, 8 * 30 - 1, "\nnew")])
    expected = difflib.unified_diff(before.text.splitlines(True), after.text.splitlines(True))
    assert hunks(before, after).decode() == "".join(list(expected)[2:])


def test_many_edits_in_a_repetitive_file_mark_only_their_lines(tmp_path):
    block = "a\nb\nc\nd\nOLD\n"
    before = load(tmp_path / "m.py", block.encode() * 2000)
    edits = [Edit(start, start + 3, "NEW") for start in range(8, len(before.text), len(block))]
    after = before.edited(edits)
    assert changed_lines(before, after) == [b"-OLD", b"+NEW"] * 2000
    assert applied(TOOLS[0], tmp_path, before, after) == after.raw


def test_one_large_edit_of_a_repetitive_file_applies(tmp_path):
    before = load(tmp_path / "m.py", b"a\nb\nc\nd\nOLD\n" * 2000)
    after = before.edited([Edit(0, len(before.text), before.text.replace("OLD", "NEW"))])
    assert applied(TOOLS[0], tmp_path, before, after) == after.raw


def test_a_long_insertion_inside_a_larger_edit_leaves_the_rest_as_context():
    body = "".join(f"line {number}\n" for number in range(500))
    added = "".join(f"new {number}\n" for number in range(500))
    before = load(Path("m.py"), f"{body}old\n".encode())
    after = before.edited([Edit(0, len(before.text), f"{added}{body}new\n")])
    assert len(changed_lines(before, after)) == 502
