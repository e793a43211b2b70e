"""Copy-then-pop, item operations in place of `pop`, and wrapping in `NoDependency` or `list`."""

from __future__ import annotations

from typing import NamedTuple

import libcst as cst

from picklefix.model.plans import CopyParameter, Edit, InsertLines, SpellOut, Wrap
from picklefix.transforms.layout import Layout
from picklefix.transforms.snippets import parse_expression, print_node
from picklefix.transforms.statements import insert_lines


def copy_parameter(layout: Layout, plan: CopyParameter) -> Edit:
    # Not `.copy()`: the copy of a tracked dict is tracked too.
    return insert_lines(layout, InsertLines(plan.before, (f"{plan.name} = dict({plan.name})",)))


def wrap(layout: Layout, plan: Wrap) -> Edit:
    call = cst.parse_expression(f"{plan.function}({layout.code(*plan.span)})")
    return layout.edit(*plan.span, print_node(layout, call))


class _Operations(NamedTuple):
    """What a method call comes to: a value, and the statements before and after reading it."""

    before: tuple[str, ...]
    value: str
    after: tuple[str, ...]


def spell_out(layout: Layout, plan: SpellOut) -> list[Edit]:
    before, value, after = _operations(layout, plan)
    if plan.call == plan.statement:
        separator = f"\n{layout.indent_at(plan.call.start)}"
        return [layout.edit(*plan.call, separator.join(before + after))]
    if plan.temporary:
        before, value, after = (f"{plan.temporary} = {value}", *after), plan.temporary, ()
    around = [InsertLines(plan.statement, before), InsertLines(plan.statement, after, after=True)]
    insertions = [insert_lines(layout, new) for new in around if new.lines]
    return [layout.edit(*plan.call, value), *insertions]


def _operations(layout: Layout, plan: SpellOut) -> _Operations:
    call = parse_expression(layout, plan.call, cst.Call)
    method = cst.ensure_type(call.func, cst.Attribute)
    mapping, indent = print_node(layout, method.value), layout.indent
    arguments = [print_node(layout, argument.value) for argument in call.args]
    key, *default = arguments or [plan.temporary]
    item = f"{mapping}[{key}]"
    if method.attr.value == "clear":
        return _Operations((f"for {key} in list({mapping}):", f"{indent}del {item}"), "None", ())
    if method.attr.value == "setdefault":
        value = default[0] if default else "None"
        return _Operations((f"if {key} not in {mapping}:", f"{indent}{item} = {value}"), item, ())
    if default:
        deletion = f"if {key} in {mapping}:", f"{indent}del {item}"
        return _Operations((), f"{mapping}.get({key}, {default[0]})", deletion)
    return _Operations((), item, (f"del {item}",))
