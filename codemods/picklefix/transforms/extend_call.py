"""Adds keywords to a call, and gives a Keras `Lambda` its new function and `arguments=`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import libcst as cst

from picklefix.model.plans import ExtendCall, Pairs
from picklefix.transforms.layout import Layout, on_one_line
from picklefix.transforms.snippets import parse_expression, print_node

Item = TypeVar("Item", bound=cst.CSTNode)


def extended(layout: Layout, plan: ExtendCall) -> str:
    call = parse_expression(layout, plan.span, cst.Call)
    args, keywords = list(call.args), list(plan.keywords)
    if plan.function:
        index = _position(args, "function") or 0
        args[index] = args[index].with_changes(value=cst.parse_expression(plan.function))
    if plan.arguments:
        display, existing = _display(layout, plan.arguments), _position(args, "arguments")
        if existing is None:
            keywords.append(("arguments", display))
        else:
            args[existing] = _merged(args[existing], display)
    spelled = ", ".join(f"{name}={value}" for name, value in keywords)
    added = cst.ensure_type(cst.parse_expression(f"f({spelled})"), cst.Call).args
    args = _appended(_parenthesized(args), added, call.whitespace_before_args)
    return _fitted(layout, plan, call.with_changes(args=args))


def _display(layout: Layout, pairs: Pairs) -> str:
    entries = (f"{layout.quote}{key}{layout.quote}: {value}" for key, value in pairs)
    return f"{{{', '.join(entries)}}}"


def _merged(argument: cst.Arg, display: str) -> cst.Arg:
    old = cst.ensure_type(argument.value, cst.Dict)
    new = cst.ensure_type(cst.parse_expression(display), cst.Dict)
    elements = _appended(old.elements, new.elements, old.lbrace.whitespace_after)
    return argument.with_changes(value=old.with_changes(elements=elements))


def _position(args: Sequence[cst.Arg], keyword: str) -> int | None:
    return next(
        (n for n, arg in enumerate(args) if arg.keyword and arg.keyword.value == keyword), None
    )


def _parenthesized(args: list[cst.Arg]) -> list[cst.Arg]:
    """A generator may go without brackets only while it is the sole argument."""
    brackets = {"lpar": [cst.LeftParen()], "rpar": [cst.RightParen()]}
    return [
        arg.with_deep_changes(arg.value, **brackets)
        if isinstance(arg.value, cst.GeneratorExp) and not arg.value.lpar
        else arg
        for arg in args
    ]


def _appended(
    items: Sequence[Item], added: Sequence[Item], opening: cst.BaseParenthesizableWhitespace
) -> list[Item]:
    """The last new item takes over the old last one's trailing comma and closing line break."""
    if not items or not added:
        return [*items, *added]
    *kept, last = items
    *new, final = added
    old_comma = getattr(last, "comma", cst.MaybeSentinel.DEFAULT)
    between: dict[str, object] = {"comma": _separator(old_comma, opening)}
    ending: dict[str, object] = {"comma": old_comma}
    if isinstance(last, cst.Arg):
        between["whitespace_after_arg"] = cst.SimpleWhitespace("")
        ending["whitespace_after_arg"] = last.whitespace_after_arg
    separated = [item.with_changes(**between) for item in (last, *new)]
    return [*kept, *separated, final.with_changes(**ending)]


def _separator(old_comma: object, opening: cst.BaseParenthesizableWhitespace) -> cst.Comma:
    """With a trailing comma and a break after the bracket, each item has a line of its own."""
    if isinstance(old_comma, cst.Comma) and isinstance(opening, cst.ParenthesizedWhitespace):
        line_break = opening.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=[])
        return cst.Comma(whitespace_after=line_break)
    return cst.Comma(whitespace_after=cst.SimpleWhitespace(" "))


def _fitted(layout: Layout, plan: ExtendCall, call: cst.Call) -> str:
    """Breaks a call that was on one line and no longer fits on it."""
    code = print_node(layout, call)
    start, end = plan.span
    before = layout.code(layout.line_start(start), start)
    after = layout.code(end, layout.line_end(end))
    nested = sum(map(before.count, "([{")) > sum(map(before.count, ")]}"))
    if nested or "\n" in code or layout.fits(before + code + after) or not on_one_line(code):
        return code
    items = [
        print_node(layout, arg.with_changes(comma=cst.MaybeSentinel.DEFAULT)) for arg in call.args
    ]
    indent = layout.indent_at(start)
    head = f"{before[len(indent) :]}{print_node(layout, call.func)}("
    broken = layout.bracketed(head, items, f"){after}", indent)
    return broken[len(before) - len(indent) : len(broken) - len(after)]
