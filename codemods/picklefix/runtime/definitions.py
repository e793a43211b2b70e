"""Where a function or a class was written."""

from __future__ import annotations

import ast
import functools
import linecache
import os
import sys
import types
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from .protocol import attributes_of
from .search import methods


class Place(NamedTuple):
    file: str
    line: int
    inside: tuple[int, int] | None = None


def absolute(file: str) -> str:
    if file.startswith("<") or os.path.isabs(file):
        return file
    # Python 3.8 names the script as it was typed, and the program may have changed folder since.
    beside_script = os.path.join(sys.path[0], os.path.basename(file))
    moved = not os.path.exists(file) and os.path.exists(beside_script)
    return os.path.abspath(beside_script if moved else file)


def tree_of(file: str) -> ast.Module:
    """The file's syntax tree, empty if it cannot be had. linecache knows notebook cells too."""
    linecache.checkcache(file)
    return _parse("".join(linecache.getlines(file)))


@functools.lru_cache(maxsize=64)
def _parse(source: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def module_file(name: object) -> str | None:
    file = attributes_of(sys.modules.get(str(name))).get("__file__")
    return absolute(file) if isinstance(file, str) else None


def first_line(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> int:
    return min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])


def own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a module or a function, without the insides of those that it defines."""
    closed = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, ast.comprehension)
    pending = list(ast.iter_child_nodes(scope))
    for node in pending:
        yield node
        if not isinstance(node, closed):
            pending.extend(ast.iter_child_nodes(node))


def definitions_named(file: str, name: str, *, nested: bool) -> list[Place]:
    """The classes and functions of that name. Without `nested`, only the module's own."""
    if name not in "".join(linecache.getlines(file)):
        return []
    tree = tree_of(file)
    return [
        Place(file, first_line(node))
        for node in (ast.walk(tree) if nested else own_nodes(tree))
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef))
        and node.name == name
    ]


def place_of_code(code: types.CodeType) -> Place | None:
    file = absolute(code.co_filename)
    if file.startswith("<") and not linecache.getlines(file):
        return None
    bodies = _bodies(tree_of(file), code)
    inside = (bodies[0].lineno, bodies[0].col_offset) if len(bodies) == 1 else None
    return Place(file, code.co_firstlineno, inside)


def _bodies(tree: ast.Module, code: types.CodeType) -> list[ast.expr | ast.stmt]:
    """The start of the body of each function in `tree` that may have compiled to `code`."""
    if code.co_name != "<lambda>":
        return [
            node.body[0]
            for node in ast.walk(tree)
            if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
            and (node.name, first_line(node)) == (code.co_name, code.co_firstlineno)
        ]
    lambdas = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno
    ]
    if len(lambdas) > 1:
        lambdas = _by_columns(lambdas, code) or _by_content(lambdas, code)
    return [node.body for node in lambdas]


def _by_columns(lambdas: list[ast.Lambda], code: types.CodeType) -> list[ast.Lambda]:
    """The innermost lambda whose body holds the instructions. Python 3.11 records their columns."""
    spans = [
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in getattr(code, "co_positions", tuple)()
        if column is not None and (column, end_column) != (0, 0)
    ]

    def holds(node: ast.expr) -> list[bool]:
        start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
        return [start <= first and last <= end for first, last in spans]

    return [node for node in lambdas if all(holds(node)) and any(holds(node.body))][-1:]


def _by_content(lambdas: list[ast.Lambda], code: types.CodeType) -> list[ast.Lambda]:
    """Without columns: the lambdas that compile to the same names, constants and operations."""

    def compiled(node: ast.Lambda) -> types.CodeType:
        # Inside a function that binds them, the captures compile as they did in place.
        outer = ast.parse(f"lambda {', '.join(code.co_freevars)}: 0", mode="eval")
        assert isinstance(outer.body, ast.Lambda)
        outer.body.body = node
        return _last_code(_last_code(compile(outer, "<lambda>", "eval")))

    def content(of: types.CodeType) -> object:
        constants = [c for c in of.co_consts if "<lambda>" not in repr(c)]
        return of.co_code, of.co_names, of.co_varnames, of.co_freevars, constants

    return [node for node in lambdas if content(compiled(node)) == content(code)]


def _last_code(code: types.CodeType) -> types.CodeType:
    return [constant for constant in code.co_consts if isinstance(constant, types.CodeType)][-1]


def class_statements(cls: type) -> Iterator[tuple[str, ast.ClassDef]]:
    """The `class` statements that may have made `cls`, the likeliest first, with their files."""
    codes = [function.__code__ for _, function in methods(cls)]
    # A notebook's classes have no file but that of their methods.
    files = [module_file(cls.__module__), *(absolute(code.co_filename) for code in codes)]
    for file in dict.fromkeys(filter(None, files)):
        lines = {code.co_firstlineno for code in codes if absolute(code.co_filename) == file}
        lines.add(vars(cls).get("__firstlineno__", 0))
        named = [node for name, node in _classes(tree_of(file)) if name == cls.__qualname__]
        # Two branches may define one name.
        named.sort(key=lambda n: not any(first_line(n) <= i <= (n.end_lineno or 0) for i in lines))
        yield from ((file, node) for node in named)


def _classes(tree: ast.Module) -> Iterator[tuple[str, ast.ClassDef]]:
    pending: list[tuple[str, ast.AST]] = [("", tree)]
    while pending:
        prefix, node = pending.pop()
        if isinstance(node, ast.ClassDef):
            yield prefix + node.name, node
            prefix += f"{node.name}."
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            prefix += f"{node.name}.<locals>."
        children = [c for c in ast.iter_child_nodes(node) if not isinstance(c, ast.expr)]
        pending.extend((prefix, child) for child in reversed(children))


def place_of_class(cls: type) -> Place | None:
    for file, statement in class_statements(cls):
        return Place(file, first_line(statement))
    home = module_file(cls.__module__)
    if home is None:
        return None
    # namedtuple("Name", ...), type("Name", ...), Enum("Name", ...) and their like
    for node in ast.walk(tree_of(home)):
        if isinstance(node, ast.Call) and len(node.args) + len(node.keywords) > 1:
            name = node.args[0] if node.args else node.keywords[0].value
            if isinstance(name, ast.Constant) and name.value == cls.__name__:
                return Place(home, node.lineno)
    # The class was renamed after it was made.
    for _, function in methods(cls):
        line = function.__code__.co_firstlineno
        if absolute(function.__code__.co_filename) == home:
            around = [
                n for _, n in _classes(tree_of(home)) if n.lineno <= line <= (n.end_lineno or 0)
            ]
            if around:
                return Place(home, first_line(around[-1]))
    return None
