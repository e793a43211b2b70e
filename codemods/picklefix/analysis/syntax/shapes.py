"""Tells which functions are the same but for the names of their parameters."""

from __future__ import annotations

import ast
from collections.abc import Collection, Hashable, Mapping, Sequence

from picklefix.analysis.syntax.nodes import Closure, all_parameters, defaults_of, dotted
from picklefix.analysis.syntax.scopes import Variable, is_linked, variable_of


def shape_of(
    node: Closure,
    captures: Sequence[Variable | str] = (),
    prologue: str = "",
    undefaulted: Collection[str] = (),
) -> Hashable:
    """Equal for a closure, and for the def that takes its captures as first parameters.

    A string among them stands for an attribute, as in "self.size".
    """
    args = node.args
    variables = [*captures, *map(variable_of, all_parameters(node))]
    places = {variable: place for place, variable in enumerate(variables)}
    body = [ast.Return(node.body)] if isinstance(node, ast.Lambda) else node.body
    defaults = [
        (places[variable_of(parameter)], default)
        for parameter, default in defaults_of(node).items()
        if parameter.arg not in undefaulted
    ]
    has_slash = bool(args.posonlyargs or (captures and args.kwarg))
    return (
        isinstance(node, ast.AsyncFunctionDef),
        len(captures) + len(args.posonlyargs) if has_slash else 0,
        len(captures) + len(args.posonlyargs) + len(args.args),
        bool(args.vararg),
        bool(args.kwarg),
        tuple(p.arg for p in all_parameters(node) if p in args.kwonlyargs or _is_spelled(p)),
        _spelled([defaults, *ast.parse(prologue).body, *body], places),
    )


def _is_spelled(parameter: ast.arg) -> bool:
    """Whether an `import`, `def` or `except` binds it too, by a name that is no node of its own."""
    return not all(isinstance(b, ast.Name | ast.arg) for b in variable_of(parameter).bindings)


def _spelled(part: object, places: Mapping[Variable | str, int]) -> Hashable:
    if isinstance(part, list | tuple):
        return tuple(_spelled(item, places) for item in part)
    if not isinstance(part, ast.AST):
        return repr(part)  # `1`, `1.0` and `True` are equal
    if isinstance(part, ast.Name) and is_linked(part) and variable_of(part) in places:
        return places[variable_of(part)]
    if isinstance(part, ast.Attribute) and (name := dotted(part) or "") in places:
        return places[name]
    return type(part).__name__, *(_spelled(value, places) for _, value in ast.iter_fields(part))
