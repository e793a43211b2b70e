"""Annotations are believed."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from picklefix.analysis.project.symbols import Class, External, Instance, Value, Values
from picklefix.analysis.syntax.nodes import dotted, is_none, last_name, text_constant
from picklefix.analysis.syntax.scopes import Scope

if TYPE_CHECKING:
    from picklefix.analysis.values.resolve import Resolver


def alternatives(annotation: ast.expr | None) -> Iterator[ast.expr]:
    """The members of a union, without None."""
    if text := text_constant(annotation):
        try:
            annotation = ast.parse(text.strip(), mode="eval").body
        except (SyntaxError, ValueError):
            return
    if isinstance(annotation, ast.BinOp):
        yield from alternatives(annotation.left)
        yield from alternatives(annotation.right)
    elif isinstance(annotation, ast.Subscript) and last_name(annotation.value) in _WRAPPERS:
        members = getattr(annotation.slice, "elts", [annotation.slice])
        for member in members[:1] if last_name(annotation.value) == "Annotated" else members:
            yield from alternatives(member)
    elif annotation and not is_none(annotation):
        yield annotation


_WRAPPERS = {"Optional", "Union", "Annotated", "Final"}


def named_values(resolver: Resolver, name: str | None, scope: Scope) -> Values:
    """What a dotted name means in a scope. Annotations are not linked to variables as code is."""
    if not name:
        return ()
    first, *rest = name.split(".")
    found = resolver.of_variable(scope.lookup(first))
    for part in rest:
        found = tuple(value for base in found for value in resolver.member(base, part))
    return found


def annotated_values(
    resolver: Resolver, annotation: ast.expr | None, scope: Scope
) -> Iterator[Value]:
    for member in alternatives(annotation):
        generic = member.value if isinstance(member, ast.Subscript) else member
        if isinstance(member, ast.Subscript) and last_name(generic) in ("Type", "type"):
            named = named_values(resolver, dotted(member.slice), scope)
            yield from (value for value in named if isinstance(value, Class | External))
            continue
        for value in named_values(resolver, dotted(generic), scope):
            if isinstance(value, Class):
                yield Instance(value.scope)
            elif isinstance(value, External) and not value.name.startswith(_ABSTRACT):
                yield resolver.external(f"{value.name}()")


_ABSTRACT = ("typing.", "typing_extensions.", "collections.abc.", "builtins.object")
