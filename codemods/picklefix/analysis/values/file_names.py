"""The names of the files that an expression may be a path to, or an open handle on."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING

from picklefix.analysis.project.symbols import functions_of
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.nodes import last_name, parent, text_constant
from picklefix.analysis.syntax.scopes import module_of
from picklefix.analysis.values.definitions import Ruling

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

ANY = "*"
_OF_THE_FIRST = {"open", "str", "fspath", "abspath", "expanduser", "BytesIO", "GzipFile", "BZ2File"}
_OF_THE_LAST = {"join", "joinpath", "Path", "with_name"}
_OF_THE_RECEIVER = {"open", "read", "read_bytes", "resolve", "expanduser", "absolute", "format"}
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[-\d.]*[sdf]")


def file_names(program: Program, node: ast.expr) -> set[str]:
    """Without their folders. `ANY` stands for a part, or a whole name, that is not known."""
    found: set[str] = set()

    def judge(each: ast.AST) -> Ruling:
        if (text := _template(each)) is not None:
            found.add(re.split(r"[/\\]", text)[-1])
            return []
        earlier = _parts(program, each) or program.definitions.of(each).in_full()
        found.update([] if earlier else [ANY])
        return earlier

    return found | {ANY} if program.definitions.find(node, judge).cut_offs else found


def _template(node: ast.AST) -> str | None:
    if isinstance(node, ast.JoinedStr) and node.values and text_constant(node.values[-1]):
        return "".join(text_constant(part) or ANY for part in node.values)
    if (text := text_constant(node)) is None:
        return None
    is_suffix = isinstance(parent(node), ast.BinOp) and re.match(r"[._]\w", text)
    return ANY * bool(is_suffix) + _PLACEHOLDER.sub(ANY, text)


def _parts(program: Program, node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.JoinedStr([*_, ast.FormattedValue(value)]):
            return [value]
        case ast.BinOp(left, operator, right):
            return [left if isinstance(operator, ast.Mod) else right]
        case ast.Name() if (
            isinstance(item := parent(node), ast.withitem) and item.optional_vars is node
        ):
            return [item.context_expr]
        case ast.Attribute():
            return _defaults_of_option(node)
        case ast.Call(function, arguments):
            name = last_name(node)
            if functions := functions_of(program.values(function)):
                return [returned for each in functions for returned in each.returns]
            is_function = any("()" not in each for each in program.names(function))
            if isinstance(function, ast.Attribute) and name in _OF_THE_RECEIVER and not is_function:
                return [function.value]
            return (
                arguments[:1] if name in _OF_THE_FIRST else arguments[-1:] * (name in _OF_THE_LAST)
            )
    return []


def _defaults_of_option(option: ast.Attribute) -> list[ast.expr]:
    """For `args.out_file`, what `add_argument("--out-file", default=...)` gives."""
    calls = map(parent, module_of(option).attributes_named("add_argument"))
    return [
        default
        for call in calls
        if isinstance(call, ast.Call) and (default := argument(call, "default"))
        for flag in map(text_constant, [*call.args, argument(call, "dest")])
        if flag and flag.lstrip("-").replace("-", "_") == option.attr
    ]
