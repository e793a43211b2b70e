"""Default-argument binding: `lambda x: x - low` becomes `lambda x, low=low: x - low`."""

from __future__ import annotations

import libcst as cst

from picklefix.model.plans import BindDefaults, Edit, Respelling, Span
from picklefix.transforms.layout import Layout
from picklefix.transforms.respell import Respell
from picklefix.transforms.signatures import Parameter, Signature
from picklefix.transforms.snippets import (
    parse_block,
    parse_expression,
    print_indented,
    print_node,
    visited,
)


def bind_defaults(layout: Layout, plan: BindDefaults) -> Edit:
    respell = Respell(Respelling(plan.renames))
    if layout.text.startswith("lambda", plan.span.start):
        node = parse_expression(layout, plan.span, cst.Lambda)
        parameters = _extended(layout, node, plan).for_lambda()
        rest = print_node(layout, node.colon) + print_node(layout, visited(node.body, respell))
        return layout.edit(*plan.span, f"lambda {parameters}{rest}")
    lines = Span(layout.line_start(plan.span.start), layout.next_line(plan.span.end))
    function = cst.ensure_type(parse_block(layout, lines), cst.FunctionDef)
    indent = layout.indent_at(plan.span.start)
    function = _extended(layout, function, plan).applied_to(function, function.name.value, indent)
    statement = function.with_changes(body=visited(function.body, respell))
    code = print_indented(layout, statement, indent)
    return layout.edit(
        plan.span.start, layout.line_end(plan.span.end), code[len(indent) :].rstrip("\n")
    )


def _extended(
    layout: Layout, function: cst.Lambda | cst.FunctionDef, plan: BindDefaults
) -> Signature:
    signature = Signature(layout, function)
    defaults = [Parameter(name, default=value) for name, value in plan.defaults]
    signature.append(defaults, keyword_only=plan.keyword_only)
    return signature
