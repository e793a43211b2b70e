import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from picklefix.model.plans import Edit
from picklefix.sources.documents import MAX_MODULE_BYTES, load, read
from picklefix.sources.errors import SourceError
from platforms import needs_posix


def module(raw):
    return load(Path("m.py"), raw)


@pytest.mark.parametrize(
    "raw",
    [
        b"a = 1\r\nx = OLD\r\n",
        b"a = 1\rx = OLD\r",
        b"a = 1\r\n\x0c\nb = 2\rx = OLD",
        "\ufeffs = 'é😀\u2028'; x = OLD # é\n".encode(),
        b"# caf\xe9 coding: latin-1\ns = '\xe9\x85'; x = OLD # \xe9\n",
        b"#!/bin/python\r# -*- coding: Latin_1-unix -*-\rs = '\xe9'; x = OLD\r",
        b"# coding: cp932\ns = '\x87\x90\x81\xe0\xee\xf9'; x = OLD # \x87\x90\n",
        "# coding: iso2022_jp\ns = '日本'; x = OLD # 語\n".encode("iso2022_jp"),
        "a = 1\n# coding: ascii\ns = 'é'; x = OLD\n".encode(),
    ],
)
def test_bytes_outside_an_edit_survive(raw):
    document = module(raw)
    start = document.text.index("OLD")
    assert not document.text.startswith("\ufeff")
    assert document.edited([Edit(start, start + 3, "newer")]).raw == raw.replace(b"OLD", b"newer")


def test_new_text_takes_the_declared_encoding():
    document = module(b"# coding: latin-1\n")
    assert document.edited([Edit(18, 18, "é")]).raw == b"# coding: latin-1\n\xe9"
    with pytest.raises(SourceError, match="which iso-8859-1 lacks"):
        document.edited([Edit(18, 18, "€")])


def test_an_edit_may_not_push_the_cookie_out_of_force():
    with pytest.raises(SourceError, match="how the file is decoded"):
        module(b"# coding: latin-1\n'\xc3\xa9'").edited([Edit(0, 0, "import os\n")])


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        (b"a\r\n'\xe9'", "cannot be decoded as utf-8: byte 0xe9 on line 2"),
        (b"a\n\n\0", "NUL byte on line 3"),
        ("a".encode("utf-16"), "UTF-16"),
        (b"# coding: klingon\n", "unknown encoding: klingon"),
        (b"# coding: hex\n", "unknown encoding, hex"),
        (b"\xef\xbb\xbf# coding: latin-1\n", "cookie below a UTF-8 byte order mark"),
    ],
)
def test_undecodable_files(raw, message):
    with pytest.raises(SourceError, match=message):
        module(raw)


@needs_posix("named pipes")
def test_unreadable_files(tmp_path):
    os.mkfifo(tmp_path / "pipe.py")
    with open(tmp_path / "big.py", "wb") as file:
        file.truncate(MAX_MODULE_BYTES + 1)
    for name, message in [("gone", "no such file"), ("pipe", "regular"), ("big", "is 10 MiB")]:
        with pytest.raises(SourceError, match=message):
            read(tmp_path / f"{name}.py")


def test_lines_break_only_where_python_breaks_them():
    document = module("a\x0c\u2028😀b\r\nc\rd\r\ne".encode())
    places = [document.position(document.text.index(letter)) for letter in "bcde"]
    assert places == [(1, 5, None), (2, 1, None), (3, 1, None), (4, 1, None)]
    assert document.newline == "\r\n"
    assert document.lines(7, 10) == "c\rd"
    assert document.lines(7, 9) == document.lines(7, 7) == "c"
    assert document.lines(12, 13) == "e"


def test_insertions_keep_their_order_and_overlaps_are_refused():
    document = module(b"abc")
    assert document.edited([Edit(1, 2, "-"), Edit(1, 1, "z"), Edit(1, 1, "y")]).text == "azy-c"
    with pytest.raises(ValueError, match="overlaps"):
        document.edited([Edit(0, 2, ""), Edit(1, 3, "")])


@given(st.data())
def test_origins_match_a_character_by_character_record(data):
    document = module(b"abcdefgh")
    origins = list(range(8))
    for _ in range(3):
        cuts = sorted(data.draw(st.lists(st.integers(0, len(origins)), max_size=6)))
        edits = [
            Edit(start, end, "é" * data.draw(st.integers(0, 3)))
            for start, end in zip(cuts[::2], cuts[1::2], strict=False)
        ]
        document = document.edited(edits)
        for edit in reversed(edits):
            origin = origins[edit.start] if edit.start < edit.end else None
            origins[edit.start : edit.end] = [origin] * len(edit.text)
        assert [document.origin(offset) for offset in range(len(document.text))] == origins
