"""Lines as Python sees them. `str.splitlines` also breaks at form feeds and other characters."""

from __future__ import annotations

import re

LINE_END = re.compile(r"\r\n?|\n")
_NOT_LINE_END = re.compile(r"[^\r\n]")
_USUAL_LIMITS = (88, 100, 120)
_PEP_8_LIMIT = 79
_CODE = re.compile(r"[^#]*[=(][^#]*$")
_STRING = re.compile(r""""[^"\n]*"|'[^'\n]*'""")
# What a formatter would have split: a call or signature, or a line of its arguments.
_SPLITTABLE = re.compile(r"\s*(?:[\w.]+ = |return |def )?[\w.]+(?:\(.+\)[:,]?|, .*(?:=|lambda).*)")


def apparent_line_length(text: str) -> int:
    """The shortest usual limit that the code keeps to. Comments and strings may exceed it."""
    shortest, *_, longest = _USUAL_LIMITS
    lines = (line for line in text.splitlines() if shortest < len(line) <= longest)
    length = max((len(line) for line in lines if _is_splittable(line)), default=0)
    if not length and _keeps_to_pep_8(text):
        return _PEP_8_LIMIT
    return next(limit for limit in _USUAL_LIMITS if length <= limit)


def _keeps_to_pep_8(text: str) -> bool:
    """Under a wider limit, about as many lines of code would end just past it as just before."""
    lengths = [len(line) for line in text.splitlines() if _CODE.match(line) and "://" not in line]
    near = sum(_PEP_8_LIMIT - 9 < length <= _PEP_8_LIMIT for length in lengths)
    past = sum(_PEP_8_LIMIT < length <= _PEP_8_LIMIT + 9 for length in lengths)
    return near >= 6 + 20 * past


def _is_splittable(line: str) -> bool:
    code = _STRING.sub("text", line)
    return "#" not in code and bool(_SPLITTABLE.fullmatch(code))


def line_starts(text: str) -> list[int]:
    return [0, *(match.end() for match in LINE_END.finditer(text))]


def dominant_newline(text: str) -> str:
    if "\r" not in text:
        return "\n"
    pairs = text.count("\r\n")
    counts = {"\n": text.count("\n") - pairs, "\r\n": pairs, "\r": text.count("\r") - pairs}
    return max(counts, key=counts.__getitem__)


def blanked(text: str, filler: str = " ") -> str:
    """Nothing but the length and the line ends of `text`."""
    return _NOT_LINE_END.sub(filler, text)
