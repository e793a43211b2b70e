"""Which line put a lock, a handle or another object without source where it was found."""

from __future__ import annotations

import ast
import types
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .definitions import (
    Place,
    absolute,
    class_statements,
    first_line,
    module_file,
    own_nodes,
    tree_of,
)
from .installs import STANDARD_LIBRARY, distribution_of, is_library
from .makers import could_make
from .paths import Step

_FILLERS = ("append", "appendleft", "add", "insert", "extend", "update", "setdefault")
# How far up from the culprit a holder still says something about it.
_MAX_STEPS = 12


class _Store(NamedTuple):
    place: Place
    value: ast.AST
    fills: bool = False  # puts the value into a container of that name


class Stores:
    """Searches the holders' classes, then `files`: the program's own code that is running."""

    def __init__(self, files: Sequence[str]) -> None:
        self._files = files
        self._cache: dict[object, list[_Store]] = {}

    def along(
        self, steps: Sequence[Step], obj: object, clues: Sequence[str]
    ) -> Iterator[list[Place]]:
        """For each holder on the route to `obj`, nearest first, the lines that may have stored it.

        The likeliest comes first. `clues` are words that its code may contain, such as "lock".
        """
        nearest = steps[: -_MAX_STEPS - 1 : -1]
        named = [(i, step) for i, step in enumerate(nearest) if step.attribute]
        keyed = [(i, step) for i, step in enumerate(nearest) if step.key]
        for distance, step in named + keyed:
            contained = distance > 0 and nearest[distance - 1].attribute is None
            held = nearest[distance - 1].owner if distance else obj
            if stores := self._stores(step):
                yield _possible(stores, held, contained, clues)

    def _stores(self, step: Step) -> list[_Store]:
        code = step.captured_by.__code__ if step.captured_by else None
        key = (id(code or type(step.owner)), step.attribute, step.key)
        if key not in self._cache:
            if code:
                self._cache[key] = _variable_stores(code, step.attribute or "")
            elif step.attribute:
                self._cache[key] = self._attribute_stores(type(step.owner), step.attribute)
            else:
                self._cache[key] = [s for f in self._files for s in _key_stores(f, step.key or "")]
        return self._cache[key]

    def _attribute_stores(self, holder: type, name: str) -> list[_Store]:
        stores: list[_Store] = []
        homes = []
        for cls in holder.__mro__[:-1]:
            home = module_file(cls.__module__)
            homes.append(home)
            found = _class_stores(cls, name)
            if not (home and distribution_of(home) == STANDARD_LIBRARY):
                stores += found
            elif not stores and not all(_is_placeholder(store.value) for store in found):
                return []  # the lock in a queue.Queue is explained by the line that keeps the queue
        is_stored = not all(_is_placeholder(store.value) for store in stores)
        own = [home for home in homes if home and not is_library(home)]
        for file in dict.fromkeys([*self._files, *own]):
            stores += _attribute_stores(file, ast.walk(tree_of(file)), name, on_self=False)
            stores += [] if is_stored else _keyword_stores(file, holder, name)
        return stores


def in_variables(obj: object, frames: Iterable[types.FrameType]) -> Iterator[list[Place]]:
    """The lines that may have assigned `obj` to a variable of one of `frames`."""
    for frame in frames:
        for name in [name for name, value in frame.f_locals.items() if value is obj]:
            stores = _variable_stores(frame.f_code, name)
            if assigned := [store for store in stores if not isinstance(store.value, ast.arg)]:
                yield _possible(assigned, obj, False, ())


def _possible(
    stores: Sequence[_Store], held: object, contained: bool, clues: Sequence[str]
) -> list[Place]:
    """A line is ruled out by what it makes. Its words only tell which of the rest is likeliest."""
    ranks = [
        (
            not _is_placeholder(store.value),
            contained if store.fills else could_make(store.value, held, store.place.file),
        )
        for store in stores
    ]
    best = max(ranks)
    left = [store for index, store in enumerate(stores) if ranks[index] == best]
    left.sort(key=lambda store: not _mentions(store.value, clues))
    return list(dict.fromkeys(store.place for store in left))


def _mentions(value: ast.AST, clues: Sequence[str]) -> bool:
    words = " ".join(
        str(getattr(node, "id", None) or getattr(node, "attr", type(node).__name__)).lower()
        for node in ast.walk(value)
    )
    return any(clue in words for clue in clues)


def _is_placeholder(value: ast.AST) -> bool:
    """None, an empty container or the like, which cannot be the culprit."""
    if isinstance(value, ast.Call):
        return not value.args and not value.keywords and _is_container_type(value.func)
    children = [n for n in ast.iter_child_nodes(value) if not isinstance(n, ast.expr_context)]
    return isinstance(value, (ast.Constant, ast.List, ast.Tuple, ast.Dict)) and not children


def _is_container_type(function: ast.expr) -> bool:
    return _last_name(function) in ("list", "dict", "set", "deque", "OrderedDict")


def _last_name(node: ast.expr) -> str | None:
    return getattr(node, "id", None) or getattr(node, "attr", None)


def _is_text(node: ast.AST | None, text: str) -> bool:
    return isinstance(node, ast.Constant) and node.value == text


def _assignments(nodes: Iterable[ast.AST]) -> Iterator[tuple[ast.expr, ast.expr, bool]]:
    """Each target with its value, and whether the value goes into the target as an item."""
    for node in nodes:
        pairs: list[tuple[ast.expr, ast.expr]] = []
        if isinstance(node, ast.Assign):
            pairs = [(target, node.value) for target in node.targets]
        elif isinstance(node, (ast.AnnAssign, ast.AugAssign, ast.NamedExpr)) and node.value:
            pairs = [(node.target, node.value)]
        elif isinstance(node, ast.withitem) and node.optional_vars:
            pairs = [(node.optional_vars, node.context_expr)]
        elif isinstance(node, ast.Call):
            if isinstance(node.func, ast.Attribute) and node.func.attr in _FILLERS:
                yield node.func.value, node, True
            elif _last_name(node.func) in ("setattr", "__setattr__") and len(node.args) == 3:
                owner, name, value = node.args
                if isinstance(name, ast.Constant):
                    pairs = [
                        (ast.copy_location(ast.Attribute(owner, str(name.value)), node), value)
                    ]
        while pairs:
            target, value = pairs.pop()
            if isinstance(target, (ast.Tuple, ast.List)):
                parts = getattr(value, "elts", ())
                if len(parts) != len(target.elts):
                    parts = [ast.Starred(value, ast.Load())] * len(target.elts)  # some part of it
                pairs += [(element, parts[i]) for i, element in enumerate(target.elts)]
                continue
            yield target, value, False
            while isinstance(target, ast.Subscript):
                target = target.value
                yield target, value, True


def _attribute_stores(
    file: str, nodes: Iterable[ast.AST], name: str, *, on_self: bool
) -> list[_Store]:
    stores = [
        _Store(Place(file, target.lineno), value, fills)
        for target, value, fills in _assignments(nodes)
        if isinstance(target, ast.Attribute)
        and target.attr == name
        and (getattr(target.value, "id", None) == "self") == on_self
    ]
    return sorted(stores, key=lambda store: store.place.line)


def _class_stores(cls: type, name: str) -> list[_Store]:
    prefix = f"_{cls.__name__.lstrip('_')}__"
    written = name[len(prefix) - 2 :] if name.startswith(prefix) else name
    for file, statement in class_statements(cls):
        in_methods = _attribute_stores(file, ast.walk(statement), written, on_self=True)
        return in_methods + _field_stores(file, statement, written)
    return []


def _field_stores(file: str, statement: ast.ClassDef, name: str) -> list[_Store]:
    """The fields of a dataclass that have a default or a factory."""
    return [
        _Store(Place(file, node.lineno), node.value)
        for node in statement.body
        if isinstance(node, ast.AnnAssign) and _last_name(node.target) == name and node.value
    ]


def _keyword_stores(file: str, holder: type, name: str) -> list[_Store]:
    """`Config(lock=...)`, for a class whose constructor has no source."""
    return [
        _Store(Place(file, argument.value.lineno), argument.value)
        for node in ast.walk(tree_of(file))
        if isinstance(node, ast.Call) and _last_name(node.func) == holder.__name__
        for argument in node.keywords
        if argument.arg == name
    ]


def _key_stores(file: str, key: str) -> Iterator[_Store]:
    for node in ast.walk(tree_of(file)):
        values = []
        if isinstance(node, ast.Dict):
            values = [node.values[i] for i, k in enumerate(node.keys) if _is_text(k, key)]
        elif isinstance(node, ast.Call) and _is_container_type(node.func):
            values = [argument.value for argument in node.keywords if argument.arg == key]
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript):
            matches = any(_is_text(part, key) for part in ast.walk(node.targets[0].slice))
            values = [node.value] if matches else []
        yield from (_Store(Place(file, value.lineno), value) for value in values)


def _variable_stores(code: types.CodeType, name: str) -> list[_Store]:
    """The assignments to a variable that `code` reads, in the nearest scope that binds it."""
    file = absolute(code.co_filename)
    if distribution_of(file) == STANDARD_LIBRARY:
        return []
    tree = tree_of(file)
    functions = [
        node
        for node in ast.walk(tree)
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
        and first_line(node) <= code.co_firstlineno <= (node.end_lineno or 0)
        and code.co_name != "<module>"
    ]
    scopes: list[ast.AST] = [*reversed(functions), tree]
    for scope in scopes:
        stores = [
            _Store(Place(file, target.lineno), value, fills)
            for target, value, fills in _assignments(own_nodes(scope))
            if isinstance(target, ast.Name) and target.id == name
        ] or [
            _Store(Place(file, node.lineno), node)
            for node in own_nodes(scope)
            if isinstance(node, ast.arg) and node.arg == name
        ]
        if stores:
            return stores
    return []
