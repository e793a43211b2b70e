"""Walk an object as pickle would, and carry on past each failure."""

from __future__ import annotations

import enum
import types
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from .protocol import ATOMS, CONTAINERS, NameLookupError, Protocol

# A reducer can make new objects for ever.
MAX_OBJECTS = 2_000_000
# Of one function, class or type of handle under one name. More would add no source line.
MAX_REPEATS = 1000
# A quick search, for which a running program has to wait: in all, and from one container.
QUICK_OBJECTS, QUICK_ITEMS = 20_000, 1000
_MORE = object()  # stands for the items that it passed over


class Edge(enum.Enum):
    """How a parent leads to its child. The node's key is..."""

    ROOT = enum.auto()
    ITEM = enum.auto()  # the index or key
    KEY = enum.auto()  # unused: the child is a key of a mapping
    MEMBER = enum.auto()  # unused: the child is in a set
    PART = enum.auto()  # the position in what `__reduce__` returned
    CAPTURE = enum.auto()  # a Capture
    BASE = enum.auto()  # the position in `__bases__`


class Capture(NamedTuple):
    function: types.FunctionType
    name: str
    text: str  # how to type it, after the function or class


class Node:
    __slots__ = ("edge", "key", "obj", "parent")

    def __init__(self, obj: Any, parent: Node | None, edge: Edge, key: Any = None) -> None:
        self.obj = obj
        self.parent = parent
        self.edge = edge
        self.key = key


class Hit(NamedTuple):
    node: Node
    error: Exception


class SearchLimitError(Exception):
    """The search gave up at MAX_OBJECTS, or was quick and passed something over."""


def search(root: object, protocol: Protocol, *, quick: bool = False) -> list[Hit]:
    """Every reference to something that cannot be pickled. Breadth first, for short paths."""
    start = Node(root, None, Edge.ROOT)
    queue = deque([start])
    # Holding each object stops a temporary one from passing its id on.
    seen: dict[int, object] = {}
    errors: dict[int, Exception] = {}
    repeats: Counter[object] = Counter()
    hits: list[Hit] = []
    most, width = (QUICK_OBJECTS, QUICK_ITEMS) if quick else (MAX_OBJECTS, None)
    while queue:
        node = queue.popleft()
        identity = id(node.obj)
        if identity not in seen:
            if len(seen) >= most:
                return [*hits, Hit(start, SearchLimitError())]
            seen[identity] = node.obj
            try:
                queue.extend(_children(node, protocol, 0 if width and len(queue) > most else width))
            except Exception as error:
                # Tracebacks would tie the program's frames into a cycle with this one.
                error.__traceback__ = error.__cause__ = error.__context__ = None
                errors[identity] = error
                if isinstance(error, NameLookupError):
                    queue.extend(_bound_by_a_fix(node))
        if identity in errors:
            origin = _origin(node)
            repeats[origin] += 1
            if repeats[origin] <= MAX_REPEATS:
                hits.append(Hit(node, errors[identity]))
    return [*hits, Hit(start, SearchLimitError())] if id(_MORE) in seen else hits


def _origin(node: Node) -> object:
    cls = type(node.obj)
    if cls is types.FunctionType:
        return id(node.obj.__code__)
    if issubclass(cls, type):
        return id(node.obj)
    return id(cls), node.key if type(node.key) is str else None


def _children(node: Node, protocol: Protocol, width: int | None) -> Iterator[Node]:
    def first(items: Iterable[Any], more: object = _MORE) -> list[Any]:
        taken = list(items if width is None else islice(items, width + 1))
        return taken if width is None or len(taken) <= width else [*taken[:width], more]

    obj, cls = node.obj, type(node.obj)
    if cls in ATOMS or obj is _MORE or protocol.skips(obj):
        return
    if cls is dict:
        yield from _entries(node, first(obj.items(), (None, _MORE)))
    elif cls in CONTAINERS:
        yield from _nodes(node, Edge.ITEM if cls in (tuple, list) else Edge.MEMBER, first(obj))
    else:
        for position, part in enumerate(protocol.reduce(obj)):
            if position == 3 and part is not None:
                yield from _nodes(node, Edge.ITEM, first(part))
            elif position == 4 and part is not None:
                yield from _entries(node, first(part, (None, _MORE)))
            elif not _is_plain(part):
                yield Node(part, node, Edge.PART, position)


def _nodes(parent: Node, edge: Edge, items: Iterable[object]) -> Iterator[Node]:
    return (Node(item, parent, edge, i) for i, item in enumerate(items) if not _is_plain(item))


def _entries(parent: Node, pairs: Iterable[tuple[object, object]]) -> Iterator[Node]:
    for key, value in pairs:
        if not _is_plain(key):
            yield Node(key, parent, Edge.KEY)
        if not _is_plain(value):
            yield Node(value, parent, Edge.ITEM, key)


def _is_plain(obj: Any) -> bool:
    """An atom or a container of atoms: most of a dataset, and not worth a node."""
    cls = type(obj)
    if cls is dict:
        return ATOMS.issuperset(map(type, obj.values())) and ATOMS.issuperset(map(type, obj))
    return cls in ATOMS or (cls in CONTAINERS and ATOMS.issuperset(map(type, obj)))


def is_local(obj: object) -> bool:
    """Whether `obj` is a lambda, or a function or class written inside a function."""
    if type(obj) is types.FunctionType:
        nested = 0x10  # CO_NESTED, which functools.wraps cannot disguise
        return obj.__code__.co_name == "<lambda>" or bool(obj.__code__.co_flags & nested)
    return isinstance(obj, type) and "<locals>" in obj.__qualname__


def methods(cls: type) -> Iterator[tuple[str, types.FunctionType]]:
    """The functions in the body of `cls`, each with how to type it after the class."""
    for name, value in list(vars(cls).items()):
        text = f".{name}"
        if type(value) is property:
            text, value = f"{text}.fget", value.fget
        elif type(value) in (staticmethod, classmethod):
            value = value.__func__
        # Python 3.14 compiles a class's annotations to a function.
        if type(value) is types.FunctionType and not name.startswith("__annotate"):
            yield text, value


def _bound_by_a_fix(node: Node) -> Iterator[Node]:
    """What pickle would reach next, once a local function or class has been moved out."""
    obj = node.obj
    if not is_local(obj):
        return
    if isinstance(obj, type):
        for position, base in enumerate(obj.__bases__):
            yield Node(base, node, Edge.BASE, position)
        body = obj.__qualname__ + "."
        written_here = [
            (text, function)
            for text, function in methods(obj)
            # dataclasses and decorators put functions of their own in a class.
            if function.__qualname__.startswith(body)
            and not function.__code__.co_filename.startswith("<string")
            and not hasattr(function, "__wrapped__")
        ]
    else:
        written_here = [("", obj)]
    for prefix, function in written_here:
        for name, text, value in _captures(function):
            # Moved code finds itself by name, and imports a module again.
            if value is not obj and not issubclass(type(value), types.ModuleType):
                yield Node(value, node, Edge.CAPTURE, Capture(function, name, prefix + text))


def _captures(function: types.FunctionType) -> Iterator[tuple[str, str, object]]:
    code = function.__code__
    for position, cell in enumerate(function.__closure__ or ()):
        try:
            value = cell.cell_contents
        except ValueError:  # not assigned yet
            continue
        yield code.co_freevars[position], f".__closure__[{position}].cell_contents", value
    defaults = (function.__defaults__ or ())[: code.co_argcount]
    for position, value in enumerate(defaults):
        name = code.co_varnames[code.co_argcount - len(defaults) + position]
        yield name, f".__defaults__[{position}]", value
    for name, value in (function.__kwdefaults__ or {}).items():
        yield name, f".__kwdefaults__[{name!r}]", value
