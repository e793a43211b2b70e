"""Moves a local class or namedtuple to module level."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from picklefix.model.plans import Edit, MoveClass, ReplaceHeader, Respelling
from picklefix.transforms import wrapping
from picklefix.transforms.layout import Layout
from picklefix.transforms.respell import MoveDocstrings, Respell
from picklefix.transforms.signatures import Parameter, Signature
from picklefix.transforms.snippets import (
    Shift,
    as_block,
    parse_block,
    parse_expression,
    parse_statements,
    print_indented,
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


def replace_header(layout: Layout, plan: ReplaceHeader) -> Edit:
    start, end = plan.span
    header = _header(layout, plan.name, plan.arguments, layout.indent_at(start), plan.is_waived)
    ends_its_line = not layout.code(end, layout.line_end(end)).strip()
    return layout.edit(start, end, _waived(header) if plan.is_waived and ends_its_line else header)


def _header(layout: Layout, name: str, items: Sequence[str], indent: str, is_waived: bool) -> str:
    """A waiver must stay with its item, which a formatter might otherwise move to another line."""
    is_long = not layout.fits(f"{indent}class {name}({', '.join(items)}):")
    return layout.bracketed(f"class {name}(", items, "):", indent, exploded=is_waived and is_long)


def _waived(header: str) -> str:
    """mypy objects to a function as a metaclass, and at the first line to its keywords."""
    first, *rest = header.split("\n")
    waiver = "  # type: ignore"
    return "\n".join([first + waiver, *(line + waiver * ("metaclass=" in line) for line in rest)])


def _class(layout: Layout, plan: MoveClass) -> str:
    node = cst.ensure_type(parse_block(layout, layout.block(plan.span)), cst.ClassDef)
    body = visited(node.body, Respell(plan.respelling))
    depth = layout.indent if plan.factory else ""
    body = visited(body, MoveDocstrings(layout.indent_at(plan.span.start), depth))
    if plan.factory:
        return _in_a_factory(layout, plan, node.with_changes(body=body))
    body = _with_constructor(layout, plan, visited(body, _ExtendMethods(layout, plan)))
    code = print_node(layout, node.with_changes(name=cst.Name(plan.name), body=body))
    if not plan.shown_as:
        return code
    # pickle goes by `__qualname__`; reprs and messages go by `__name__`.
    return code + "\n" * layout.gap + _label(layout, plan.name, "__name__", plan.shown_as)


def _in_a_factory(layout: Layout, plan: MoveClass, node: cst.ClassDef) -> str:
    indent, (signature, *imports) = layout.indent, plan.factory
    header = _header(layout, node.name.value, plan.header, indent, plan.is_waived)
    parsed = cst.parse_statement(header.replace(f"\n{indent}", "\n") + " pass")
    new = cst.ensure_type(parsed, cst.ClassDef)
    node = new.with_changes(
        body=node.body, decorators=node.decorators, leading_lines=node.leading_lines
    )
    opening = [wrapping.broken(layout, signature), *(indent + line for line in imports)]
    code = print_indented(layout, node, indent)
    if plan.is_waived:
        code = code.replace(f"{header}\n", f"{_waived(header)}\n", 1)
    lines = [*opening, *([""] if imports else []), code]
    return "\n".join(
        [*lines, *(indent + line for line in (*plan.epilogue, f"return {node.name.value}\n"))]
    )


def _with_constructor(layout: Layout, plan: MoveClass, body: cst.BaseSuite) -> cst.BaseSuite:
    if not plan.constructor:
        return body
    signature, *lines = plan.constructor
    code = "\n".join([signature, *(layout.indent + line for line in lines)]) + "\n"
    members = list(as_block(body).body)
    at = next(n for n, member in enumerate(members) if isinstance(member, cst.FunctionDef))
    spaced = [cst.EmptyLine(indent=False)]
    comments = [line for line in getattr(members[at], "leading_lines", ()) if line.comment]
    members[at : at + 1] = [
        cst.parse_statement(code).with_changes(leading_lines=spaced if at else []),
        members[at].with_changes(leading_lines=[*spaced, *comments]),
    ]
    return as_block(body).with_changes(body=members)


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
        if name != "__init__" and self._plan.method_renames:
            renamed = visited(updated_node.body, Respell(Respelling(self._plan.method_renames)))
            updated_node = updated_node.with_changes(body=renamed)
        lines = [line for method, line in self._plan.method_prologues if method == name]
        body = with_prologue(updated_node.body, parse_statements(lines))
        return updated_node.with_changes(body=body)
