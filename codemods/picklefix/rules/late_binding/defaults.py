"""Default-argument binding: a function takes a variable's value when it is made."""

from __future__ import annotations

import ast

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.syntax.captures import Capture, is_shadowed_inside
from picklefix.analysis.syntax.nodes import Closure, in_f_string, is_private
from picklefix.analysis.syntax.scopes import scope_of
from picklefix.model.plans import BindDefaults
from picklefix.refactor.context import Check, NoFix

_USE_A_FACTORY = "Bind the values in a factory function."


def bind_as_defaults(
    check: Check, node: Closure, captures: list[Capture], *, keyword_only: bool
) -> BindDefaults:
    names = [capture.name for capture in captures]
    if in_f_string(node) or not all(_can_be_parameter(node, capture) for capture in captures):
        raise NoFix("it cannot take these names as parameters as it is written", _USE_A_FACTORY)
    uses = check.program.flow.uses(start_at(node)).in_full()
    if inspections := [*uses.get(Sink.INSPECTED, ()), *uses.get(Sink.SIGNATURE_READ, ())]:
        where = check.where(inspections[0].node)
        raise NoFix(f"its parameters are inspected at {where}", _USE_A_FACTORY)
    calls = [event.node for event in uses.get(Sink.CALLED, ()) if isinstance(event.node, ast.Call)]
    keywords = {keyword.arg for call in calls for keyword in call.keywords}
    if node.args.kwarg and keywords & {None, *names}:
        raise NoFix("a caller's keyword could replace the bound value", _USE_A_FACTORY)
    defaults = tuple((name, name) for name in names)
    is_keyword_only = keyword_only or bool(node.args.kwonlyargs)
    return BindDefaults(check.module.span(node), defaults, is_keyword_only)


def _can_be_parameter(node: Closure, capture: Capture) -> bool:
    """A default is evaluated in the scope around, which may be a class with a name of its own."""
    if capture.is_written or is_private(capture.name) or is_shadowed_inside(node, capture.name):
        return False
    return scope_of(node).lookup(capture.name) is capture.variable
