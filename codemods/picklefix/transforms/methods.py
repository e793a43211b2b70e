"""Writes new methods and helpers in the style of the file."""

from __future__ import annotations

import re
from collections.abc import Sequence

from picklefix.model.plans import AddHelper, AddMethod, AddStatements, Edit, Span
from picklefix.transforms import wrapping
from picklefix.transforms.layout import Layout, indent_of

_STRING_OR_COMMENT = re.compile(r'''""".*?"""|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|#.*''')
_SIGNATURE = re.compile(r"((?:async )?def \w+\()(.*)(\)(?: -> .*)?:)")
_TOP_LEVEL_COMMA = re.compile(r", (?![^\[(]*[\])])")


def add_method(layout: Layout, plan: AddMethod) -> list[Edit]:
    start, end = plan.after
    header = layout.code(layout.line_start(start), start)
    is_inline = bool(header.strip())  # as in `class Failure(Exception): pass`
    indent = layout.indent_at(plan.span.start) + layout.indent if is_inline else header
    code = styled_lines(layout, plan.lines, indent)
    edits = []
    if is_inline:
        edits.append(layout.edit(start - len(header) + len(header.rstrip()), start, f"\n{indent}"))
    if plan.replaces and not layout.code(end, layout.line_end(end)).strip():
        return [*edits, layout.edit(start, end, code.lstrip())]
    last = _end_of_member(layout, end, indent)
    return [*edits, layout.edit(last, last, f"\n\n{code}")]


def after(layout: Layout, method: Span, code: str) -> Edit:
    """Puts indented code below a method, clear of any edit to that method's last line."""
    end = layout.block(method).end
    is_ended = layout.text.endswith("\n", 0, end)
    return layout.edit(end, end, f"\n{code}" if is_ended else f"\n\n{code.rstrip()}")


def _end_of_member(layout: Layout, end: int, indent: str) -> int:
    """Comments that are indented further than a method still belong to it."""
    deeper = re.compile(rf"(?:[ \t]*\r?\n)+{indent}[ \t]+#")
    end = layout.line_end(end)
    while comment := deeper.match(layout.text, end):
        end = layout.line_end(comment.end())
    return end


def add_statements(layout: Layout, plan: AddStatements) -> Edit:
    start, end = plan.span
    if plan.header:
        before = layout.code(layout.line_start(start), start)
        indent = layout.indent_at(plan.header.start) + layout.indent
        code = f"\n{styled_lines(layout, plan.lines, indent)}\n{indent}"
        return layout.edit(start - len(before) + len(before.rstrip()), start, code)
    code = styled_lines(layout, plan.lines, layout.indent_at(start))
    if plan.after:
        return layout.edit(layout.line_end(end), layout.line_end(end), f"\n{code}")
    return layout.edit(layout.comments_above(start), layout.comments_above(start), f"{code}\n")


def class_keyword(plan: AddMethod) -> Span:
    """A fix claims it, so that the next one is planned with the new methods in view."""
    return Span(plan.span.start, plan.span.start + len("class"))


def helper(layout: Layout, plan: AddHelper) -> str:
    return styled_lines(layout, plan.lines, "").replace("\n\n\n", "\n" * (layout.gap + 1)) + "\n"


def styled_lines(layout: Layout, lines: Sequence[str], indent: str) -> str:
    def styled(line: str) -> str:
        own = indent + layout.indent * (len(indent_of(line)) // 4)
        code = _STRING_OR_COMMENT.sub(lambda found: _requoted(layout, found[0]), line.strip())
        if signature := _SIGNATURE.fullmatch(code):
            parameters = _TOP_LEVEL_COMMA.split(signature[2])
            broken = own + layout.bracketed(signature[1], parameters, signature[3], own)
            return broken if wrapping.same_code(own + code, broken) else own + code
        return wrapping.broken(layout, own + code)

    return "\n".join(styled(line) if line.strip() else "" for line in lines)


def _requoted(layout: Layout, token: str) -> str:
    is_plain = token[0] in "\"'" and not re.search("[\"']", token[1:-1])
    return f"{layout.quote}{token[1:-1]}{layout.quote}" if is_plain else token
