"""Moves a local class or namedtuple to module level."""

from __future__ import annotations

import libcst as cst

from picklefix.model.plans import MoveClass
from picklefix.transforms.layout import Layout
from picklefix.transforms.respell import MoveDocstrings, Respell
from picklefix.transforms.signatures import Parameter, Signature
from picklefix.transforms.snippets import (
    Shift,
    parse_block,
    parse_expression,
    parse_statements,
    print_node,
    visited,
    with_prologue,
)


def moved(layout: Layout, plan: MoveClass) -> str:
    is_statement = layout.text.startswith(("class ", "class\t", "@"), plan.span.start)
    code = _class(layout, plan) if is_statement else _named_tuple(layout, plan)
    if not plan.preamble:
        return code
    return "".join(f"{line}\n" for line in plan.preamble) + "\n" * layout.gap + code


def _class(layout: Layout, plan: MoveClass) -> str:
    node = cst.ensure_type(parse_block(layout, layout.block(plan.span)), cst.ClassDef)
    body = visited(node.body, Respell(plan.respelling))
    body = visited(body, MoveDocstrings(layout.indent_at(plan.span.start), ""))
    body = visited(body, _ExtendMethods(layout, plan))
    code = print_node(layout, node.with_changes(name=cst.Name(plan.name), body=body))
    if not plan.shown_as:
        return code
    # pickle goes by `__qualname__`; reprs and messages go by `__name__`.
    return code + "\n" * layout.gap + _label(layout, plan.name, "__name__", plan.shown_as)


def _named_tuple(layout: Layout, plan: MoveClass) -> str:
    call = parse_expression(layout, plan.span, cst.Call)
    call = visited(call, Shift(layout.indent_at(plan.span.start), ""))
    code = f"{plan.name} = {print_node(layout, call)}\n"
    return code + _label(layout, plan.name, "__qualname__", plan.name) if plan.shown_as else code


def _label(layout: Layout, name: str, attribute: str, text: str) -> str:
    return f"{name}.{attribute} = {layout.quote}{text}{layout.quote}\n"


class _ExtendMethods(cst.CSTTransformer):
    """Gives the class's own methods their new parameters and first statements."""

    def __init__(self, layout: Layout, plan: MoveClass) -> None:
        self._layout = layout
        self._plan = plan

    def visit_ClassDef(self, node: cst.ClassDef) -> bool:
        return False

    def visit_FunctionDef(self, node: cst.FunctionDef) -> bool:
        return False

    def leave_FunctionDef(
        self, original_node: cst.FunctionDef, updated_node: cst.FunctionDef
    ) -> cst.FunctionDef:
        name = updated_node.name.value
        if name == "__init__" and self._plan.init_parameters:
            signature = Signature(self._layout, updated_node)
            signature.append([Parameter(p) for p in self._plan.init_parameters], keyword_only=True)
            updated_node = signature.applied_to(updated_node, name, self._layout.indent)
        lines = [line for method, line in self._plan.method_prologues if method == name]
        body = with_prologue(updated_node.body, parse_statements(lines))
        return updated_node.with_changes(body=body)
