"""The lines that bind a module's global, and why they may not have run in this process."""

from __future__ import annotations

import ast
from typing import NamedTuple

from .definitions import Place, first_line, own_nodes, tree_of

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Binding(NamedTuple):
    place: Place
    is_guarded: bool
    function: str | None = None  # the one that declares it global

    def in_words(self) -> str:
        if self.function:
            return f"inside {self.function}()"
        return "under the main guard" if self.is_guarded else "at this line"


def is_guarded(place: Place) -> bool:
    return any(
        isinstance(node, ast.If)
        and "'__main__'" in ast.dump(node.test)
        and node.body[0].lineno <= place.line <= (node.body[-1].end_lineno or 0)
        for node in own_nodes(tree_of(place.file))
    )


def bindings(file: str | None, name: str) -> list[Binding]:
    """Those under the main guard come first."""
    if file is None:
        return []
    tree = tree_of(file)
    functions = [
        node
        for node in ast.walk(tree)
        if isinstance(node, _FUNCTIONS)
        and any(isinstance(n, ast.Global) and name in n.names for n in own_nodes(node))
    ]
    found = [
        Binding(place := Place(file, line), is_guarded(place), getattr(scope, "name", None))
        for scope in (tree, *functions)
        for node in own_nodes(scope)
        if (line := _binding_line(node, name))
    ]
    return sorted(set(found), key=lambda binding: (not binding.is_guarded, binding.place.line))


def attribute_bindings(file: str | None, module: str, name: str) -> list[Binding]:
    """`settings.name = ...` in `file`, for a global of the module `settings`."""
    if file is None:
        return []
    return [
        Binding(place := Place(file, node.lineno), is_guarded(place))
        for node in ast.walk(tree_of(file))
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and node.attr == name
        and getattr(node.value, "id", getattr(node.value, "attr", "")) == module.rpartition(".")[2]
    ]


def _binding_line(node: ast.AST, name: str) -> int | None:
    if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
        return first_line(node) if node.name == name else None
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        names = [alias.asname or alias.name.partition(".")[0] for alias in node.names]
        return node.lineno if name in names else None
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id == name:
        return node.lineno
    return None
