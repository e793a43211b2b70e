"""A guard is the same however the file is saved."""

import pytest

import picklefix
from archives import FIXTURES, Archive

FOLDER = FIXTURES / "pairs" / "MissingMainGuard"
SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: f"\ufeff{text}",
    "tabs": lambda text: text.replace("    ", "\t"),
    "no last line end": lambda text: text.rstrip("\n"),
}


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize(
    "name", ["effects_move_and_values_stay", "values_that_differ_are_handed_over"]
)
def test_a_guard_keeps_the_style_of_the_file(name, saved):
    before, after = Archive.load(FOLDER / f"{name}.txt").files.values()
    assert picklefix.fix_source(saved(before).encode()) == saved(after).encode()
