"""A lambda that only forwards needs no new function: `list`, `np.log1p`, `partial(f, n=n)`."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.project.computed_globals import computed_stores
from picklefix.analysis.project.symbols import Class, External, Function
from picklefix.analysis.syntax.arguments import has_unpacking
from picklefix.analysis.syntax.nodes import (
    Def,
    decorator_names,
    dotted,
    last_name,
    positional_parameters,
    root_of,
    top_statement,
)
from picklefix.analysis.syntax.scopes import Scope, scope_of, variable_of
from picklefix.frameworks.callables import NAMED_FUNCTIONS
from picklefix.model.plans import Import
from picklefix.refactor import placement
from picklefix.refactor.hoist.moved import MovedFunction
from picklefix.refactor.hoist.positions import plain_calls
from picklefix.refactor.imports import imported_module

# Anything else that is done with the lambda could tell it from what it calls.
_HARMLESS = {Sink.CALLED, Sink.PICKLED, Sink.SENT, Sink.RUN, Sink.KEPT, Sink.COPIED}
_HARMLESS |= {Sink.STORED, Sink.CHOSEN, Sink.ESCAPES}
_EMPTY = {"[]": "list", "{}": "dict", "()": "tuple", "0": "int", "0.0": "float", "''": "str"}
_EMPTY |= {"False": "bool"}
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.MatMult: "matmul",
    ast.USub: "neg",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Eq: "eq",
    ast.NotEq: "ne",
}
_ONE_STRING = re.compile(r"""f("[^"\\\n]*"|'[^'\\\n]*')""")
_COMMENT = re.compile(r"#.*\n")
_PLAIN_FIELD = re.compile(r"\{\w+\}")
_PATCHED = (
    r"(?<!\bself)\.%s *=[^=]",
    r"""(?:patch|setattr|object)\(.*["'.]%s["']""",
    r"""^\s*["'].*\.%s["']""",
)


class Existing(NamedTuple):
    callee: str
    arguments: tuple[str, ...] = ()  # for a `partial` to bind
    imports: tuple[Import, ...] = ()


def existing_callable(moved: MovedFunction) -> Existing | None:
    node = moved.node
    if moved.check.settings.form != "auto" or not isinstance(node, ast.Lambda):
        return None
    if moved.bound.imported or moved.bound.recursive:
        return None
    if _COMMENT.search(moved.check.module.source(node)):
        return None  # a function has room for it
    args = node.args
    if args.vararg or args.kwarg or args.kwonlyargs or len(args.defaults) > len(moved.defaults):
        return None
    if moved.respelling.class_name or moved.respelling.renames:
        return None
    passed = [p.arg for p in positional_parameters(node) if p.arg not in moved.defaults]
    found = _forwarded(moved, node.body, passed)
    if not found or not moved.uses.keys() <= _HARMLESS or moved.is_compared:
        return None
    # With another number of arguments the lambda raises, and what it calls might not.
    return found if plain_calls(moved) == {len(passed)} else None


def _forwarded(moved: MovedFunction, body: ast.expr, passed: list[str]) -> Existing | None:
    match body:
        case ast.Call():
            return _of_call(moved, body, passed)
        case ast.JoinedStr():
            return _of_template(moved, body, passed)
        case ast.BinOp(left, operator, right):
            return _of_operator(moved, operator, [left, right], passed)
        case ast.Compare(left, [comparison], [right]):
            return _of_operator(moved, comparison, [left, right], passed)
        case ast.UnaryOp(sign, operand):
            return _of_operator(moved, sign, [operand], passed)
    name = _EMPTY.get(ast.unparse(body)) if not passed and not moved.values else None
    variable = scope_of(moved.node).lookup(name) if name else None
    if not variable or not variable.is_global:
        return None
    meanings = moved.check.program.resolver.of_variable(variable)
    return Existing(variable.name) if meanings == (External(f"builtins.{name}"),) else None


def _of_template(moved: MovedFunction, text: ast.JoinedStr, passed: list[str]) -> Existing | None:
    """`"a photo of {}".format`, for a plain f-string that has each parameter once, in order."""
    fields = [part for part in text.values if isinstance(part, ast.FormattedValue)]
    found = _ONE_STRING.fullmatch(moved.check.module.source(text))
    if not found or moved.values or not passed or [dotted(f.value) for f in fields] != passed:
        return None
    template, count = _PLAIN_FIELD.subn("{}", found[1])
    return Existing(f"{template}.format") if count == len(fields) == template.count("{") else None


def _of_operator(
    moved: MovedFunction, operator: ast.AST, operands: list[ast.expr], passed: list[str]
) -> Existing | None:
    name = _OPERATORS.get(type(operator))
    if not name or [*map(dotted, operands)] != passed or moved.values:
        return None
    found = imported_module(moved.check, moved.node, "operator", name, moved.before)
    return Existing(found[0], imports=tuple(found[1])) if found else None


def _of_call(moved: MovedFunction, call: ast.Call, passed: list[str]) -> Existing | None:
    if has_unpacking(call) or not _is_final(moved, call.func):
        return None
    count, keywords = len(call.args) - len(passed), call.keywords
    if count < 0 or [*map(dotted, call.args[count:])] != passed:
        # `lambda x: f(x=x)` forwards too, if that is where `f` takes `x` by position.
        count, keywords = len(call.args), [k for k in keywords if k.arg not in passed]
        forwarded = [k.arg for k in call.keywords if k.arg in passed and dotted(k.value) == k.arg]
        if (
            len(forwarded) != len(passed)
            or _parameters(moved, call)[count:][: len(passed)] != passed
        ):
            return None
    given = [("", value) for value in call.args[:count]]
    given += [(f"{keyword.arg}=", keyword.value) for keyword in keywords]
    codes = [_fixed_value(moved, value, passed) for _, value in given]
    used = {dotted(value) for _, value in given}
    if not all(codes) or not used >= moved.values.keys():
        return None
    arguments = (f"{key}{code}" for (key, _), code in zip(given, codes, strict=True))
    return Existing(dotted(call.func) or "", tuple(arguments))


def _parameters(moved: MovedFunction, call: ast.Call) -> list[str]:
    match moved.check.program.values(call.func):
        case [Function(Scope(node=ast.FunctionDef() as function))]:
            return [parameter.arg for parameter in positional_parameters(function)]
    return []


def _fixed_value(moved: MovedFunction, value: ast.expr, passed: list[str]) -> str:
    """The code for an argument that is the same in every call, and pickles. Else empty."""
    source, name = moved.check.module.source, dotted(value)
    if name in passed:
        return ""
    if name in moved.defaults:
        default = moved.defaults[name]
        return source(default) if isinstance(default, ast.Name) else ""
    is_literal = not any(isinstance(part, ast.Name) for part in ast.walk(value))
    if is_literal and placement.is_constant(moved.check, value, moved.before):
        return "" if "\n" in source(value) else source(value)
    return name if name and (name in moved.values or _is_final(moved, value)) else ""


def _is_final(moved: MovedFunction, node: ast.expr) -> bool:
    """Whether it names a function or class that pickles, the same one now as at any later call."""
    check, root = moved.check, root_of(node)
    if not dotted(node) or not isinstance(root, ast.Name):
        return False
    if scope_of(moved.node).lookup(root.id) is not variable_of(root) or root.id in moved.values:
        return False
    match check.program.values(node):
        case [External(name)]:
            is_named = name in NAMED_FUNCTIONS
        case [Function(scope, False) | Class(scope)]:
            is_named = node is root and _is_plain_definition(moved, scope)
        case _:
            return False
    if node is root and variable_of(root).bindings and computed_stores(check.program, check.module):
        return False
    if not is_named or not placement.is_constant(check, node, moved.before):
        return False
    return not any(check.program.project.uses_name(last_name(node), how) for how in _PATCHED)


def _is_plain_definition(moved: MovedFunction, scope: Scope) -> bool:
    """A decorator may return anything, and a spawned worker skips what is under a condition."""
    node = scope.node
    if not isinstance(node, Def | ast.ClassDef) or top_statement(node) is not node:
        return False
    return decorator_names(node) <= {"dataclass"} and len(variable_of(node).bindings) == 1
