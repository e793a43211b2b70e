"""Puts statements and expressions into a file, and takes them out."""

from __future__ import annotations

from collections.abc import Sequence

from picklefix.model.plans import ASSIGNED_LAMBDA_WAIVER, Edit, InsertLines, ReplaceStatement, Span
from picklefix.transforms import wrapping
from picklefix.transforms.layout import Layout, on_one_line

_QUOTES = ('"""', "'''")
_DEFINITION = ("def ", "async def ", "class ", "@")


def replace_expression(layout: Layout, span: Span, code: str) -> Edit:
    # `return(lambda: 1)` needs no space, but what takes its place does.
    left, right = layout.text[span.start - 1 : span.start], layout.text[span.end : span.end + 1]
    return layout.edit(
        *span, " " * left.isalnum() + code.replace("\r\n", "\n") + " " * right.isalnum()
    )


def _indented(layout: Layout, lines: Sequence[str], indent: str) -> str:
    laid_out = (wrapping.broken(layout, indent + line) if line else "" for line in lines)
    return "\n".join(laid_out).replace("\r\n", "\n")


def insert_lines(layout: Layout, plan: InsertLines) -> Edit:
    code = _indented(layout, plan.lines, layout.indent_at(plan.span.start))
    if plan.after:
        end = layout.line_end(plan.span.end)
        return layout.edit(end, end, f"\n{code}")
    if code.lstrip().startswith("@"):
        start = layout.line_start(plan.span.start)
    else:
        start = layout.comments_above(plan.span.start)
    return layout.edit(start, start, f"{code}\n")


def replace_statement(layout: Layout, plan: ReplaceStatement) -> Edit:
    own = Span(layout.line_start(plan.span.start), layout.next_line(plan.span.end))
    start, end = layout.block(plan.span) if plan.with_comments else own
    indent, blanks = layout.indent_at(plan.span.start), _start_of_blank_lines(layout, start)
    if blanks and layout.line(blanks - 1).endswith(":"):
        start = blanks  # only a definition is set off from the header of its block
    _, following = layout.blank_lines_after(end)
    if blanks and indent and plan.with_comments and layout.line(blanks - 1).endswith(_QUOTES):
        is_next_set_off = not plan.lines and layout.line(following).lstrip().startswith(_DEFINITION)
        start = start if is_next_set_off else blanks  # or from a docstring
    if plan.lines:
        return layout.edit(start, layout.line_end(end - 1), _indented(layout, plan.lines, indent))
    if plan.keeps_gap and start == blanks and start:
        return layout.edit(start, end, "")
    if following < len(layout.text) and layout.indent_at(following) == indent:
        return layout.edit(start, following, "")
    return layout.edit(blanks, end, "")


def _start_of_blank_lines(layout: Layout, offset: int) -> int:
    for _ in range(layout.blank_lines_before(offset)):
        offset = layout.line_start(offset - 1)
    return offset


def define_in_place(layout: Layout, statement: Span, code: str, spaced: set[int]) -> Edit:
    """A def in place of `name = lambda`, with the line's comment and blank lines around it.

    `spaced` has the lines that an earlier edit has already put blank lines above.
    """
    start, end = layout.comments_above(statement.start), layout.next_line(statement.end)
    indent = layout.indent_at(statement.start)
    gap = 1 if indent else layout.gap
    comment = ASSIGNED_LAMBDA_WAIVER.sub(
        "", layout.code(statement.end, end).rstrip().lstrip(" \t;")
    )
    comments_above = layout.code(start, layout.line_start(statement.start))
    code = comments_above + code.rstrip("\n") + (f"  {comment}" if comment else "")
    opens = layout.opens_cell(start) or (indent and layout.line(start - 1).startswith("class "))
    before = 0 if opens or start in spaced else max(gap - layout.blank_lines_before(start), 0)
    count, following = layout.blank_lines_after(end)
    last = following >= len(layout.text) or layout.opens_cell(following)
    after = 0 if last else max(gap - count, 0)
    spaced.add(following)
    return layout.edit(start, layout.line_end(statement.end), "\n" * before + code + "\n" * after)


def refit(layout: Layout, edit: Edit, statement: Span) -> Edit:
    """Widens the edit of an expression, to join or break the lines whose length it changes."""
    return _joining(layout, edit, statement) or _breaking(layout, edit) or edit


def _edited(layout: Layout, edit: Edit, lines: Span) -> str:
    code = layout.code(lines.start, edit.start) + edit.text + layout.code(edit.end, lines.end)
    return code.replace(layout.document.newline, "\n")


def _replace_lines(layout: Layout, lines: Span, code: str) -> Edit:
    """Leaves the first indentation alone, since other edits may insert lines before it."""
    indent = len(layout.line(lines.start)) - len(layout.line(lines.start).lstrip())
    return layout.edit(lines.start + indent, lines.end, code.lstrip())


def _joining(layout: Layout, edit: Edit, statement: Span) -> Edit | None:
    """For brackets that were broken only because the old code was too long."""
    lines = _brackets_around(layout, edit, statement)
    if not lines:
        return None
    old = on_one_line(layout.code(*lines))
    line = wrapping.joined(layout, _edited(layout, edit, lines).split("\n"))
    return _replace_lines(layout, lines, line) if line and not (old and layout.fits(old)) else None


def _brackets_around(layout: Layout, edit: Edit, statement: Span) -> Span | None:
    """The lines from the one that opens the brackets around the edit to the one that ends them."""
    indent, own = layout.indent_at(edit.start), layout.line_start(edit.start)
    first, last = own, layout.next_line(edit.end)
    for _ in range(wrapping.MOST_JOINED):
        if first > statement.start and layout.line(first).startswith(indent):
            first = layout.line_start(first - 1)
        if last < statement.end and layout.line(last).startswith(indent):
            last = layout.next_line(last)
    opens = first < own and layout.line(first).rstrip().endswith(wrapping.OPENERS)
    if opens and last >= statement.end and first == layout.line_start(own - 1):
        return Span(first, layout.line_end(edit.end))  # the brackets close on the edit's own line
    closes = last < statement.end and layout.line(last).lstrip().startswith(wrapping.CLOSERS)
    return Span(first, layout.line_end(last)) if opens and closes else None


def _breaking(layout: Layout, edit: Edit) -> Edit | None:
    """For a line that fitted, and has grown."""
    lines = Span(layout.line_start(edit.start), layout.line_end(edit.end))
    if lines.end - lines.start > layout.line_length * wrapping.MOST_JOINED:
        return None
    line = _edited(layout, edit, lines)
    bare = (
        line
        if "lambda" in line or '"""' in line or "'''" in line
        else ASSIGNED_LAMBDA_WAIVER.sub("", line)
    )
    if bare != line:
        return _replace_lines(layout, lines, wrapping.broken(layout, bare))
    if not layout.all_fit(lines):
        return None
    if layout.fits(line):
        # Another lambda on the line is left for the next pass, which sees its new length.
        is_shared = "lambda" in line and "\n" not in line and len(line) > lines.end - lines.start
        return _replace_lines(layout, lines, line) if is_shared else None
    above, below = layout.line(max(lines.start - 1, 0)), layout.line(layout.next_line(lines.end))
    is_bracketed = above.endswith(wrapping.OPENERS) and below.lstrip().startswith(wrapping.CLOSERS)
    code = wrapping.broken(layout, line, is_bracketed=is_bracketed)
    return _replace_lines(layout, lines, code) if code != line else None
