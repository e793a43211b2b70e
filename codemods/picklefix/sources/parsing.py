"""Whether text is Python 3, of this interpreter's version or a later one, and if not, why."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from picklefix.sources.errors import SourceError
from picklefix.sources.lines import LINE_END
from picklefix.sources.nesting import TooDeep, check_nesting

_CONFLICT = re.compile(r"(?:<{7}|>{7})(?: |$)")
_PYTHON_2_MESSAGES = ("Missing parentheses in call", "leading zeros in decimal")
_PYTHON_2_LINE = re.compile(
    r"""(?:^|:)\s*(?:print|exec)(?:\s+[\w{]|\s*["'])
    | ^\s*except\s+(?:[\w.]+|\(.*\))\s*,\s*[\w.]+\s*:
    | ^\s*raise\s+[\w.]+\s*,
    | ^[^#"']*(?:`[^`]+`|<>|\b(?:\d+|0x[\da-fA-F]+)L\b|\bur["'])""",
    re.VERBOSE,
)
# Valid Python that LibCST rejects: `(x): int`, and a line that holds only a backslash.
_LIBCST_GAPS = re.compile(r"^([ \t]*)\(([\w.]+)\)(?= *:)|(?<!\\\n)^[ \t]*\\\n", re.MULTILINE)


@dataclass(frozen=True)
class Lowered:
    """Newer syntax, respelled for this interpreter with the same offsets, lines and scopes."""

    text: str
    type_parameters: frozenset[str]  # their declarations are gone from `text`


def require(check: Callable[[str], object], text: str) -> None:
    """Raise SourceError unless `check`, which raises SyntaxError, passes `text` or its lowering."""
    try:
        with _host_parser():
            check(text)
    except SyntaxError:
        lowered(text, check)


def lowered(text: str, check: Callable[[str], object]) -> Lowered:
    """`text` in a form that passes `check`."""
    from picklefix.sources.newer_syntax.lowering import lower_text

    try:
        with _host_parser():
            result = Lowered(*lower_text(text))
            check(result.text)
            if result.text != text:
                check_nesting(ast.parse(result.text))  # LibCST crashes on what is too deep
                _confirm(text)
    except SyntaxError as error:
        raise SourceError(_diagnose(text, error)) from None
    return result


@contextmanager
def _host_parser() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            yield
        except (RecursionError, MemoryError):  # the latter is the parser's own stack overflow
            raise TooDeep from None
        except ValueError as error:  # NUL or a lone surrogate, which JSON can spell
            raise SyntaxError(str(error)) from None


def _confirm(text: str) -> None:
    """Lowering is lenient, so a parser that knows the new syntax has the last word."""
    import libcst

    try:
        libcst.parse_module(_LIBCST_GAPS.sub(r"\1\2", LINE_END.sub("\n", text)))
    except (libcst.ParserSyntaxError, libcst.CSTValidationError, libcst.CSTLogicError):
        ast.parse(text)  # words the error better, and may know syntax that LibCST does not


def _diagnose(text: str, error: SyntaxError) -> str:
    lines = LINE_END.split(text)
    for number, line in enumerate(lines, 1):
        if _CONFLICT.match(line):
            return f"has a merge conflict marker on line {number}"
    message = " ".join(str(error.msg).split())
    if not error.lineno:
        return f"syntax error: {message}"
    if message.startswith(("too many nested", "too many levels")):
        return f"nested too deeply for Python on line {error.lineno}: {message}"
    line = lines[min(error.lineno, len(lines)) - 1]
    if message.startswith(_PYTHON_2_MESSAGES) or _PYTHON_2_LINE.search(line[:500]):
        return f"looks like Python 2 on line {error.lineno}; only Python 3 is supported"
    return f"syntax error on line {error.lineno}: {message}"
