"""Plans the edits that make a constructor take the keys of its config."""

from __future__ import annotations

import ast

from picklefix.analysis.syntax.nodes import Def, all_parameters, defaults_of, parent
from picklefix.analysis.syntax.scopes import inner_scope, module_of
from picklefix.model.plans import Change, ReplaceExpression, Span
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.methods.planner import NewCode
from picklefix.refactor.naming.free_names import free_name
from picklefix.refactor.placement import reads_locals
from picklefix.refactor.replacing import simple_statement
from picklefix.rules.keras.classes.needs import Opening
from picklefix.rules.keras.config_methods import entries_code
from picklefix.rules.keras.free_values import names_in


def opened(check: Check, code: NewCode, opening: Opening) -> list[Change]:
    constructor, key = opening.constructor, (opening.refused or opening.doubled)[0]
    node, calls = constructor.node, constructor.base_calls
    is_plain = len(calls) == 1 and not reads_locals(check, inner_scope(node))
    if module_of(node) is not check.module or not is_plain or _unpacks_more(opening):
        raise NoFix(
            f"the constructor at {check.where(node)} refuses `{key}`, which is in the config",
            "Give it `**kwargs`, and pass them to its base in place of any fixed value.",
        )
    name = node.args.kwarg.arg if node.args.kwarg else free_name(["kwargs"], names_in(node))
    changes: list[Change] = [_passing(check, opening, name)]
    if not node.args.kwarg:
        is_typed = any(parameter.annotation for parameter in all_parameters(node))
        annotation = f": {code.needed('typing.Any')}" if is_typed else ""
        changes.append(_taking(check, node, f"**{name}{annotation}"))
    return changes


def _unpacks_more(opening: Opening) -> bool:
    """Another mapping may hold any key, and a comment has no place in a rewritten call."""
    constructor, call = opening.constructor, opening.constructor.base_calls[0]
    others = [k for k in call.keywords if not k.arg and k.value is not constructor.forwarding]
    has_comment = "#" in module_of(call).source(call)
    is_starred = any(isinstance(given, ast.Starred) for given in call.args)
    is_unnamed = len(constructor.positional) > len(constructor.positions)
    return bool(others or (opening.doubled and (has_comment or is_starred or is_unnamed)))


def _passing(check: Check, opening: Opening, kwargs: str) -> Change:
    constructor, source = opening.constructor, check.module.source
    call, given = constructor.base_calls[0], constructor.given
    if not opening.doubled:
        items = [*call.args, *call.keywords]
        if items:
            return appended(check, max(items, key=check.module.position), [f"**{kwargs}"])
        return replaced(check, call, f"{source(call.func)}(**{kwargs})")
    # The config's value wins: it is the one that this very call gave when the model was made.
    fixed = {key: source(given[key]) for key in given if key in opening.doubled}
    moved = [given[key] for key in fixed]
    first = next((n for n, value in enumerate(call.args) if value in moved), len(call.args))
    named = [f"{k}={source(v)}" for k, v in given.items() if v not in moved + call.args[:first]]
    merged = ", ".join([*entries_code(fixed, quote_of(check)), f"**{kwargs}"])
    arguments = [*map(source, call.args[:first]), *named, f"**{{{merged}}}"]
    return replaced(check, call, f"{source(call.func)}({', '.join(arguments)})")


def replaced(check: Check, node: ast.expr, code: str) -> Change:
    return ReplaceExpression(check.module.span(node), code, simple_statement(check, node))


def quote_of(check: Check) -> str:
    code = check.module.code
    return "'" if code.count("'") > code.count('"') - 3 * code.count('"""') else '"'


def _taking(check: Check, node: Def, parameter: str) -> Change:
    module, parameters = check.module, all_parameters(node)
    first, last = module.span(parameters[0]), defaults_of(node).get(parameters[-1], parameters[-1])
    start, end = module.line_start(first.start), module.line_end(first.start)
    line, own_end = module.text[start:end].rstrip(), _end_of_item(check, last)
    limit = check.settings.line_length or module.document.line_length
    is_too_long = len(line) <= limit < len(f"{line}, {parameter}")
    if not is_too_long or not line.lstrip().startswith("def ") or module.text[own_end] != ")":
        return appended(check, last, [parameter], starts_at=parameters[-1])
    outer, inner = _indent(check, node), _indent(check, node.body[0])
    code = f"\n{inner}{module.text[first.start : own_end]}, {parameter}\n{outer}"
    return ReplaceExpression(Span(first.start, own_end), code)


def _indent(check: Check, node: ast.AST) -> str:
    start = check.module.span(node).start
    return check.module.text[check.module.line_start(start) : start]


def _end_of_item(check: Check, item: ast.AST) -> int:
    """After the brackets that may stand around its value."""
    text, (start, end) = check.module.text, check.module.span(item)
    is_alone = isinstance(parent(item), ast.Call) and not isinstance(item, ast.keyword)
    opening = 0 if is_alone else text[len(text[:start].rstrip("( ")) : start].count("(")
    for _ in range(0 if isinstance(item, ast.arg | ast.keyword) else opening):
        end = text.index(")", end) + 1
    return end


def appended(
    check: Check, last: ast.AST, items: list[str], starts_at: ast.AST | None = None
) -> Change:
    """More items after the last one between brackets. Each gets a line if that one has its own."""
    module, before = check.module, _indent(check, starts_at or last)
    start, end = module.span(last).start, _end_of_item(check, last)
    rest = module.text[end : module.line_end(end)].rstrip()
    if before.strip():
        is_header = isinstance(parent(last), ast.arguments)
        statement = None if is_header else simple_statement(check, last)
        code = ", ".join([module.text[start:end], *items])
        return ReplaceExpression(Span(start, end), code, statement)
    if rest.startswith(",") and rest[1:].strip()[:1] in ("", "#"):  # its comment stays with it
        end += len(rest)
        code = module.text[start:end] + "".join(f"\n{before}{item}," for item in items)
        return ReplaceExpression(Span(start, end), code)
    return ReplaceExpression(
        Span(start, end), f",\n{before}".join([module.text[start:end], *items])
    )
