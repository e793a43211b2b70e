"""Blanks triple-quoted strings. Docstrings can be half of a file, and quote any code."""

from __future__ import annotations

import re

_BEFORE_TRIPLE_QUOTE = re.compile(
    r"""[^"'\#\n\\]* (?:
        (?: "(?!"")[^"\\\n]*(?:\\(?:\r\n|.)[^"\\\n]*)*"
          | '(?!'')[^'\\\n]*(?:\\(?:\r\n|.)[^'\\\n]*)*'
          | \\\r?\n
        ) [^"'\#\n\\]*
    )*""",
    re.VERBOSE | re.DOTALL,
)
_TRIPLE_QUOTES = ('"""', "'''")
_INTERPOLATED = re.compile(r"(?i)(?<!\w)(?:r?[ft]|[ft]r)\Z")
_PROSE = re.compile(r"""[\n"']""")  # a bare name may be meant for `getattr` or as a type
CONTINUATIONS = ("\\\n", "\\\r\n")


def without_prose(text: str) -> str | None:
    """The text with the same offsets, and spaces inside those that span lines or quote.

    An f-string holds code, so it loses only its line breaks. None if the quotes are in doubt.
    """
    parts: list[str] = []
    copied = position = 0
    double = single = -1  # the next triple quote of each kind
    while True:
        double = double if double >= position else _find(text, '"""', position)
        single = single if single >= position else _find(text, "'''", position)
        if (candidate := min(double, single)) == len(text):
            return "".join([*parts, text[copied:]])
        opening = _skip_line(text, position, candidate)
        if not text.startswith(_TRIPLE_QUOTES, opening):  # it is in a comment or a short string
            position = _find(text, "\n", opening) + 1
            continue
        start, end = opening + 3, _closing(text, opening)
        if end == len(text):
            return None
        if _INTERPOLATED.search(text, max(opening - 2, 0), opening):
            if text.count("{", start, end) != text.count("}", start, end):
                return None  # since Python 3.12, a field may repeat the quotes around it
            parts += text[copied:start], text[start:end].replace("\n", " ")
            copied = end
        elif _PROSE.search(text, start, end):
            parts += text[copied:start], " " * (end - start)
            copied = end
        position = end + 3


def _find(text: str, part: str, start: int) -> int:
    found = text.find(part, start)
    return len(text) if found < 0 else found


def _skip_line(text: str, earliest: int, offset: int) -> int:
    """Reads the line of `offset` up to its first triple quote or comment, or to its end."""
    start = text.rfind("\n", earliest, offset) + 1
    while start > earliest and text.endswith(CONTINUATIONS, earliest, start):
        start = text.rfind("\n", earliest, start - 1) + 1
    skipped = _BEFORE_TRIPLE_QUOTE.match(text, max(start, earliest))
    assert skipped
    return skipped.end()


def _closing(text: str, opening: int) -> int:
    quotes = text[opening : opening + 3]
    end = _find(text, quotes, opening + 3)
    while end < len(text) and _is_escaped(text, end):
        end = _find(text, quotes, end + 1)
    return end


def _is_escaped(text: str, offset: int) -> bool:
    start = offset
    while text[start - 1] == "\\":
        start -= 1
    return (offset - start) % 2 == 1
