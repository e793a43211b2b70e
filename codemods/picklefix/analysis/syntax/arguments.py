"""Matches the arguments of a call to parameters."""

from __future__ import annotations

import ast
from typing import NamedTuple, cast

from picklefix.analysis.syntax.nodes import Closure, parent, positional_parameters, text_constant


class Slot(NamedTuple):
    """Where an argument stands in a call."""

    position: int | None = None
    keyword: str | None = None
    exact: bool = True  # else: this position or a later one; with no position, any keyword

    def shifted(self, by: int) -> Slot:
        position, keyword, exact = self
        return Slot(position + by, keyword, exact) if by and position is not None else self

    def matches(self, wanted: str) -> bool:
        """`wanted` lists keywords and positions, as in the framework tables; empty is all."""
        if not wanted or (not self.exact and self.position is None):
            return True
        if self.position is None:
            return self.keyword in wanted.split()
        positions = [int(word) for word in wanted.split() if word.isdigit()]
        return any(p == self.position or (not self.exact and p > self.position) for p in positions)


def slot_of(argument: ast.AST, call: ast.Call) -> Slot:
    above = parent(argument)
    if isinstance(above, ast.keyword):
        return Slot(keyword=above.arg, exact=above.arg is not None)
    position = call.args.index(cast(ast.expr, argument))
    starred = [*map(type, call.args[:position])].count(ast.Starred)
    return Slot(position - starred, None, not starred)


def argument(call: ast.Call, wanted: str, shift: int = 0) -> ast.expr | None:
    """The argument with one of these keywords or positions, if the call spells it out."""
    for candidate in [*call.args, *(keyword.value for keyword in call.keywords)]:
        slot = slot_of(candidate, call).shifted(shift)
        if slot.exact and not isinstance(candidate, ast.Starred) and slot.matches(wanted):
            return candidate
    return None


def has_unpacking(call: ast.Call) -> bool:
    starred = any(isinstance(item, ast.Starred) for item in call.args)
    return starred or any(keyword.arg is None for keyword in call.keywords)


def parameters_for(function: Closure, slot: Slot) -> list[ast.arg]:
    """The parameters that may receive an argument. Position 0 is `self` in a method."""
    args, positional = function.args, positional_parameters(function)
    if slot.position is not None:
        named, rest = positional[slot.position :], args.vararg
        named = named[:1] if slot.exact else named
    else:
        named = [p for p in args.args + args.kwonlyargs if not slot.exact or p.arg == slot.keyword]
        rest = args.kwarg
    return [*named, rest] if rest and not (named and slot.exact) else named


def argument_for(
    call: ast.Call, parameter: ast.arg, function: Closure, shift: int
) -> ast.expr | None:
    positional = positional_parameters(function)
    position = positional.index(parameter) if parameter in positional else ""
    if parameter in (function.args.vararg, function.args.kwarg):
        return None
    return argument(call, f"{parameter.arg} {position}", shift)


def can_take(function: Closure, count: int) -> bool:
    """Whether a call with so many positional arguments, `self` included, would be accepted."""
    args, most = function.args, len(positional_parameters(function))
    fits = most - len(args.defaults) <= count and (count <= most or bool(args.vararg))
    return fits and all(args.kw_defaults)


def field_names(maker: ast.AST) -> list[str]:
    """Those that a call of `namedtuple` or `NamedTuple` spells out."""
    fields = argument(maker, "field_names fields 1") if isinstance(maker, ast.Call) else None
    if text := text_constant(fields):
        return text.replace(",", " ").split()
    items = ([*getattr(item, "elts", ()), item][0] for item in getattr(fields, "elts", ()))
    return [text_constant(item) or "_" for item in items]
