"""Turns a lambda or nested def into a module-level function, a method or a callable class."""

from __future__ import annotations

import libcst as cst

from picklefix.model.plans import ASSIGNED_LAMBDA_WAIVER, Hoist, Respelling
from picklefix.transforms import wrapping
from picklefix.transforms.layout import Layout, on_one_line
from picklefix.transforms.methods import styled_lines
from picklefix.transforms.respell import DropNonlocals, MoveDocstrings, Respell, RespellAnnotations
from picklefix.transforms.signatures import Parameter, Signature, quoted, requoted
from picklefix.transforms.snippets import (
    Shift,
    as_block,
    comment_lines,
    comments_in,
    parse_block,
    parse_expression,
    parse_statements,
    print_indented,
    print_node,
    visited,
    with_prologue,
)

_UNSET = "_UNSET"
_OF_A_FUNCTION = ("__dict__", "__weakref__")


def hoisted(layout: Layout, plan: Hoist) -> str:
    """The new definition, indented for the place where it goes."""
    neighbour = plan.statement or plan.after
    in_place = layout.indent_at(neighbour.start) if neighbour else ""
    depth = in_place or (layout.indent if plan.slots is not None else "")
    if layout.text.startswith("lambda", plan.span.start):
        function, signature = _from_lambda(layout, plan, depth)
    else:
        function, signature = _from_def(layout, plan, depth)
    if plan.first_parameter:
        signature.parameters[0] = Parameter(plan.first_parameter)
    statement: cst.BaseStatement
    if plan.slots is None:
        statement = _as_function(function, signature, plan, depth)
    else:
        statement = _as_class(layout, function, signature, plan)
    return _refitted(layout, plan, print_indented(layout, statement, in_place), depth)


def _refitted(layout: Layout, plan: Hoist, code: str, depth: str) -> str:
    """Follows the line length, if the old code did."""
    if not layout.all_fit(plan.span):
        return code
    code = wrapping.rejoined(layout, code, layout.indent_at(plan.span.start)[len(depth) :])
    wrapped = "\n".join(wrapping.broken(layout, line) for line in code.split("\n"))
    # A line may have been part of a string.
    return wrapped if wrapped != code and wrapping.same_code(code, wrapped) else code


def _signature(layout: Layout, function: cst.FunctionDef | cst.Lambda, plan: Hoist) -> Signature:
    """Defaults and annotations belong to the scope outside, so the body's renames do not apply."""
    mangle = Respell(Respelling(class_name=plan.respelling.class_name))
    expand = RespellAnnotations(Respell(Respelling(plan.respelling.type_aliases)))
    header = function.with_changes(params=visited(visited(function.params, expand), mangle))
    if isinstance(function, cst.FunctionDef) and function.returns:
        header = header.with_changes(returns=visited(visited(function.returns, expand), mangle))
    return Signature(layout, header)


class _DropWaivers(cst.CSTTransformer):
    def leave_TrailingWhitespace(
        self, original_node: cst.TrailingWhitespace, updated_node: cst.TrailingWhitespace
    ) -> cst.TrailingWhitespace:
        comment = updated_node.comment
        is_stale = comment and ASSIGNED_LAMBDA_WAIVER.fullmatch(comment.value.rstrip())
        return cst.TrailingWhitespace(newline=updated_node.newline) if is_stale else updated_node


def _from_lambda(layout: Layout, plan: Hoist, depth: str) -> tuple[cst.FunctionDef, Signature]:
    node = visited(parse_expression(layout, plan.span, cst.Lambda), _DropWaivers())
    body = visited(node.body, Respell(plan.respelling))
    value = _returned(layout, body, layout.indent_at(plan.span.start), depth)
    comments = comment_lines(comments_in(node.whitespace_after_lambda, node.colon))
    line = cst.SimpleStatementLine([cst.Return(value)], leading_lines=comments)
    function = cst.FunctionDef(cst.Name(plan.name), cst.Parameters(), cst.IndentedBlock([line]))
    return function, _signature(layout, node, plan)


def _returned(
    layout: Layout, body: cst.BaseExpression, old_indent: str, depth: str
) -> cst.BaseExpression:
    """A lambda's body, laid out for a `return` statement."""
    needs_brackets = isinstance(body, cst.Tuple | cst.GeneratorExp | cst.Yield | cst.NamedExpr)
    bare = body if needs_brackets else body.with_changes(lpar=[], rpar=[])
    code = print_node(layout, body)
    if "\n" not in code:
        return bare
    line = on_one_line(code) and on_one_line(print_node(layout, bare))
    if line and layout.fits(f"{depth}{layout.indent}return {line}"):
        return cst.parse_expression(line)
    try:
        cst.parse_statement(f"return {code}")
    except cst.ParserSyntaxError:  # its lines were held together by brackets around the lambda
        return visited(body, Shift(old_indent, layout.indent)).with_changes(
            lpar=[cst.LeftParen(_line_break(layout.indent))], rpar=[cst.RightParen(_line_break(""))]
        )
    return visited(body, Shift(old_indent, ""))


def _line_break(indent: str) -> cst.ParenthesizedWhitespace:
    return cst.ParenthesizedWhitespace(indent=True, last_line=cst.SimpleWhitespace(indent))


def _from_def(layout: Layout, plan: Hoist, depth: str) -> tuple[cst.FunctionDef, Signature]:
    node = cst.ensure_type(parse_block(layout, layout.block(plan.span)), cst.FunctionDef)
    body = visited(node.body, Respell(plan.respelling))
    body = visited(body, DropNonlocals({name for name, _ in plan.respelling.renames}))
    if not plan.keep_docstring:
        body = visited(body, MoveDocstrings(layout.indent_at(plan.span.start), depth))
    return node.with_changes(body=body), _signature(layout, node, plan)


def _as_function(
    function: cst.FunctionDef, signature: Signature, plan: Hoist, depth: str
) -> cst.FunctionDef:
    signature.set_defaults(plan.undefaulted, "")
    signature.prepend(plan.leading)
    signature.append([Parameter(name) for name in plan.trailing])
    signature.require_by_keyword()
    signature.annotate(dict(plan.annotations))
    signature.quote(plan.respelling.quoted)
    return signature.applied_to(function, plan.name, depth).with_changes(
        decorators=_decorators(plan),
        body=with_prologue(function.body, parse_statements(plan.prologue)),
    )


def _as_class(
    layout: Layout, function: cst.FunctionDef, signature: Signature, plan: Hoist
) -> cst.ClassDef:
    this, indent = plan.receiver, layout.indent
    signature.set_defaults([name for name, _ in plan.default_slots], _UNSET)
    signature.annotate(dict(plan.annotations))
    signature.quote(plan.respelling.quoted)
    signature.prepend([this])
    fallbacks = [
        f"if {name} is {this}.{_UNSET}:\n{indent}{name} = {this}.{slot}\n"
        for name, slot in plan.default_slots
    ]
    call = signature.applied_to(function, "__call__", indent).with_changes(
        body=with_prologue(function.body, parse_statements([*fallbacks, *plan.prologue])),
        leading_lines=[cst.EmptyLine(indent=False)],
    )
    lines = [f"{indent}{line}" if line else "" for line in _state_lines(layout, plan)]
    lines = [styled_lines(layout, plan.members, indent)] if plan.members else lines
    cls = cst.parse_statement("\n".join([f"class {plan.name}:", *lines, ""]))
    block = as_block(cst.ensure_type(cls, cst.ClassDef).body)
    body = block.with_changes(body=[*block.body, call])
    return cst.ClassDef(
        cst.Name(plan.name),
        body,
        decorators=_decorators(plan),
        leading_lines=function.leading_lines,
    )


def _decorators(plan: Hoist) -> list[cst.Decorator]:
    return [cst.Decorator(cst.parse_expression(plan.decorator))] if plan.decorator else []


def _declared(layout: Layout, plan: Hoist, slot: str) -> str:
    annotation = requoted(layout, dict(plan.annotations).get(f"self.{slot}", ""))
    if f"self.{slot}" in plan.respelling.quoted:
        annotation = quoted(layout, annotation)
    return str(Parameter(slot, annotation))


def _state_lines(layout: Layout, plan: Hoist) -> list[str]:
    """The body of the class before `__call__`."""
    slots, indent = plan.slots or (), layout.indent
    # With the state in slots, the `__dict__` that a scheduler saves and restores stays empty.
    names = [f"{layout.quote}{name}{layout.quote}" for name in (*sorted(slots), *_OF_A_FUNCTION)]
    parameters = [_declared(layout, plan, slot) for slot in slots]
    is_typed = parameters != list(slots)
    result = ") -> None:" if is_typed else "):"
    memo = f"memo: object = None) -> {quoted(layout, plan.name)}" if is_typed else "memo=None)"
    copies = ["", f"def __copy__(self, {memo}:", f"{indent}return self"]
    copies += ["", "__deepcopy__ = __copy__"]
    too_long = not layout.fits(f"{indent}__slots__ = ({', '.join(names)})")
    return [
        *layout.bracket_lines("__slots__ = (", names, ")", indent, exploded=too_long),
        *([f"{_declared(layout, plan, _UNSET)} = object()"] if plan.default_slots else []),
        "",
        *layout.bracket_lines("def __init__(", ["self", *parameters], result, indent),
        *(f"{indent}self.{slot} = {slot}" for slot in slots),
        *(copies if plan.is_shared else []),
    ]
