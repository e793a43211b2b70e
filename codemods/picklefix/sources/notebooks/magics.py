"""Make one notebook cell plain Python, by masking what only IPython understands."""

from __future__ import annotations

import re
from typing import NamedTuple

from picklefix.sources.errors import SourceError
from picklefix.sources.lines import LINE_END, blanked
from picklefix.sources.nesting import TooDeep, check_grammar
from picklefix.sources.parsing import require
from picklefix.sources.splices import splice
from picklefix.sources.tokens import depth_change, next_token

# These run the rest of the cell as Python, in the notebook's own namespace.
_PYTHON_CELL_MAGICS = ("time", "capture", "prun")
_CELL_MAGIC = re.compile(r"\s*%%(\w*)[^\r\n]*(?:\r\n?|\n)")
_HELP = re.compile(r"[\w.*\[\]'\"-]+\?\??[ \t]*(?=[\r\n])")
_REST_OF_LINE = re.compile(r"(?:\\(?:\r\n?|\n)(?!\Z)|[^\r\n])*")
_TIMED = re.compile(r"%time[ \t]+")
_LINE = re.compile(r"[^\r\n]+")


class MaskedCell(NamedTuple):
    text: str
    spans: list[tuple[int, int]]  # what was masked
    body: int  # where code may be inserted: a cell magic has to stay on top


def mask(source: str) -> MaskedCell:
    """`source`, which ends in a line end, as Python of the same length and lines."""
    if _is_python(source):
        return MaskedCell(source, [], 0)
    body = 0
    while header := _CELL_MAGIC.match(source, body):
        if header[1] not in _PYTHON_CELL_MAGICS:
            return mask_all(source)
        body = header.end()
    try:
        changes = _line_magics(source, body)
    except RecursionError:
        raise TooDeep from None
    if body:
        changes.insert(0, (0, body, mask_all(source[:body]).text))
    text, _ = splice(source, changes)
    if not _is_python(text):
        return mask_all(source)
    return MaskedCell(text, [(start, end) for start, end, _ in changes], body)


def mask_all(source: str) -> MaskedCell:
    # Statements, since a rewrite might take comments or blank lines for its own.
    text = _LINE.sub(lambda line: "0".ljust(len(line[0])), source)
    return MaskedCell(text, [(0, len(source))], len(source))


def _is_python(text: str) -> bool:
    try:
        require(check_grammar, text)
    except TooDeep:
        raise
    except SourceError:
        return False
    return True


def _line_magics(source: str, position: int) -> list[tuple[int, int, str]]:
    """As in IPython, a magic starts a logical line or follows its first `=`."""
    changes = []
    depth, at_start, after_equals, assigned = 0, True, False, False
    while (token := next_token(source, position)).kind != "end":
        position = token.end
        if (at_start and (token.text[0] in "%!?,;/" or _HELP.match(source, token.start))) or (
            after_equals and token.text in ("%", "!")
        ):
            rest = _REST_OF_LINE.match(source, token.start)
            assert rest is not None
            position = rest.end()
            changes.append((token.start, position, _stand_in(rest[0], is_value=after_equals)))
        else:
            depth += depth_change(token)
        at_start = token.kind == "newline" and not depth
        after_equals = token.text == "=" and not depth and not assigned
        assigned = (assigned or after_equals) and not at_start
    return changes


def _stand_in(magic: str, *, is_value: bool) -> str:
    timed = _TIMED.match(magic)
    if timed and not is_value and not LINE_END.search(magic):
        # What is timed binds names and saves models, so the analysis should see it.
        statement = "0;".ljust(timed.end()) + magic[timed.end() :]
        if _is_python(statement):
            return statement
    return ("_" if is_value else "0") + blanked(magic[1:])
