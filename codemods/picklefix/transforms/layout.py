"""The lines of a file and its style, so that new code looks as if it had always been there."""

from __future__ import annotations

import io
import re
import tokenize
from collections.abc import Sequence
from functools import cached_property

from picklefix.model.plans import Edit, Span
from picklefix.sources.documents import Document

_FIRST_BLOCK = re.compile(
    r"^(?:def|class|async|if|for|while|with|try|\))[^\n]*:[ \t]*(?:#[^\n]*)?\r?\n"
    r"(?:[ \t]*(?:#[^\n]*)?\r?\n)*([ \t]+)",
    re.MULTILINE,
)
_GAP = re.compile(r"\S[ \t]*\r?\n((?:[ \t]*\r?\n)+)(?:def|class) ")
_VISIBLE = re.compile(r"\S")
# A heading or a second paragraph. Sphinx-Gallery shows such text only if it follows its `# %%`.
_PROSE = re.compile(r"(?m)^# ?(?:[-=~^]{3,})?\r?$")
_NOT_ABOUT_THE_NEXT_LINE = re.compile(r"#!|# ?%%|# In\[|#.*(coding[:=]|fmt: o|isort:)")
_OPENS_THE_FILE = re.compile(r"(?:#(?:!|.*coding[:=]).*\n)+")


class Layout:
    def __init__(self, document: Document, line_length: int) -> None:
        self.document = document
        self.text = re.sub(r"\r(?!\n)", "\n", document.text)
        self.line_length = line_length

    @cached_property
    def indent(self) -> str:
        block = _FIRST_BLOCK.search(self.text)
        return block[1] if block else "    "

    @cached_property
    def gap(self) -> int:
        """Blank lines around top-level definitions."""
        gaps = [found.count("\n") for found in _GAP.findall(self.text)]
        return 1 if len(gaps) > 1 and set(gaps) == {1} else 2

    @cached_property
    def quote(self) -> str:
        plain = re.sub(r'"""|#.*', "", self.text)
        return "'" if plain.count("'") > 2 * plain.count('"') else '"'

    def code(self, start: int, end: int) -> str:
        return self.text[start:end].replace("\r\n", "\n")

    def edit(self, start: int, end: int, code: str) -> Edit:
        return Edit(start, end, code.replace("\n", self.document.newline))

    def fits(self, line: str) -> bool:
        return len(line.expandtabs(4)) <= self.line_length

    def line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def next_line(self, offset: int) -> int:
        return self.text.find("\n", offset) + 1 or len(self.text)

    def line_end(self, offset: int) -> int:
        """Before the line break."""
        end = self.next_line(offset)
        return end - (2 if self.text.endswith("\r\n", 0, end) else self.text.endswith("\n", 0, end))

    def line(self, offset: int) -> str:
        return self.text[self.line_start(offset) : self.line_end(offset)]

    def indent_at(self, offset: int) -> str:
        return indent_of(self.line(offset))

    def all_fit(self, span: Span) -> bool:
        """Whether the author kept these lines within the limit."""
        lines = self.code(self.line_start(span.start), self.line_end(span.end)).split("\n")
        return all(map(self.fits, lines))

    def comments_above(self, offset: int, floor: int = 0) -> int:
        """The start of the comment lines that belong to the statement at `offset`."""
        own = start = self.line_start(offset)
        floor, indent = max(floor, self.document.cell_start(offset)), self.indent_at(offset)
        while start > floor:
            line = self.line(start - 1)
            # A line that closes a string only looks like a comment.
            if not line.startswith(f"{indent}#") or '"""' in line or "'''" in line:
                return start
            if _OPENS_THE_FILE.fullmatch(self.text, 0, start) and not self.document.is_notebook:
                start = 0
                break
            if _NOT_ABOUT_THE_NEXT_LINE.match(line.lstrip()):
                return own if "%%" in line and _PROSE.search(self.text, start, own) else start
            start = self.line_start(start - 1)
        is_file_header = start == 0 and not self.document.is_notebook
        return own if is_file_header and "lint-" not in self.text[:own] else start

    def block(self, span: Span) -> Span:
        """The whole lines of a statement, with the comments above it and at the end of its body."""
        deeper = re.compile(rf"(?:[ \t]*\r?\n)*{self.indent_at(span.start)}[ \t]+#")
        end = self.next_line(span.end)
        while comment := deeper.match(self.text, end):
            end = self.next_line(comment.end())
        return Span(self.comments_above(span.start), end)

    def blank_lines_before(self, offset: int) -> int:
        count, floor = 0, self.document.cell_start(offset)
        while offset > floor and not self.line(offset - 1).strip():
            count, offset = count + 1, self.line_start(offset - 1)
        return count

    def blank_lines_after(self, offset: int) -> tuple[int, int]:
        """How many there are, and where they end."""
        count, cell = 0, self.document.cell_start(max(offset - 1, 0))
        while offset < len(self.text) and not self.line(offset).strip(" \t"):
            if self.document.cell_start(offset) != cell:
                break
            count, offset = count + 1, self.next_line(offset)
        return count, offset

    def opens_cell(self, offset: int) -> bool:
        return not _VISIBLE.search(self.text, self.document.cell_start(offset), offset)

    def bracketed(
        self,
        head: str,
        items: Sequence[str],
        tail: str,
        indent: str = "",
        *,
        exploded: bool = False,
    ) -> str:
        """`head`, the items and `tail`, broken as Black would. The first line is not indented."""
        return f"\n{indent}".join(self.bracket_lines(head, items, tail, indent, exploded=exploded))

    def bracket_lines(
        self,
        head: str,
        items: Sequence[str],
        tail: str,
        indent: str = "",
        *,
        exploded: bool = False,
    ) -> list[str]:
        """The same as lines, which will stand at `indent` but do not have it yet."""
        content = ", ".join(items)
        if not exploded and "\n" not in content:
            if not items or self.fits(indent + head + content + tail):
                return [head + content + tail]
            lone_parameter = len(items) == 1 and head.startswith(("def ", "async "))
            if self.fits(indent + self.indent + content) and not lone_parameter:
                return [head, self.indent + content, tail]
        return [head, *(f"{self.indent}{item}," for item in items), tail]


def indent_of(line: str) -> str:
    line = line.lstrip("\f")
    return line[: len(line) - len(line.lstrip(" \t"))]


def on_one_line(code: str) -> str | None:
    """Lines joined as a formatter would; None if a comment, string or trailing comma forbids it."""
    if "\\\n" in code or _has_comment_or_long_string(code):
        return None
    first, *rest = code.split("\n")
    result = first.rstrip()
    for line in filter(None, map(str.strip, rest)):
        closes = line[0] in ")]}"
        continues_a_string = result.endswith(('"', "'")) and re.match(r"\w*[\"']", line)
        if (closes and result.endswith(",")) or continues_a_string:
            return None
        is_tight = closes or line[0] == "." or result.endswith(("(", "[", "{"))
        result += line if is_tight else f" {line}"
    return result


def _has_comment_or_long_string(code: str) -> bool:
    if "\n" in code and ('"""' in code or "'''" in code):
        return True
    try:
        tokens = list(tokenize.generate_tokens(io.StringIO(f"({code}\n)").readline))
    except (tokenize.TokenError, SyntaxError):
        return True
    return any(t.type == tokenize.COMMENT or t.start[0] != t.end[0] for t in tokens)
