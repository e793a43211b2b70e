"""Turn the route that pickle takes, through states and reducers, into one that a person types."""

from __future__ import annotations

import contextlib
import keyword
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from .protocol import ATOMS, CONTAINERS, attributes_of, is_a
from .search import Edge, Node

_TORCH_REGISTRIES = ("._modules", "._parameters", "._buffers")
# Attributes of built-in types that are safe to read, though they are not plain slots.
_COMPUTED = ("__self__", "__defaults__", "__kwdefaults__", "cell_contents", "args")


class Step(NamedTuple):
    text: str  # empty from an instance to its class
    owner: Any
    attribute: str | None = None
    key: str | None = None  # of a mapping
    captured_by: types.FunctionType | None = None  # `attribute` is then a variable's name


def route(node: Node) -> list[Step]:
    chain = [node]
    while chain[-1].parent is not None:
        chain.append(chain[-1].parent)
    chain.reverse()
    steps: list[Step] = []
    position = 1
    while position < len(chain):
        owner, child = chain[position - 1].obj, chain[position]
        if child.edge is Edge.PART:
            step, position = _through_reduction(chain, position)
        elif steps and (shorter := _torch_child(steps[-1], child)):
            steps.pop()
            step = shorter
        else:
            step = _direct(owner, child)
        steps.append(step)
        position += 1
    return steps


def _direct(owner: object, child: Node) -> Step:
    if child.edge is Edge.CAPTURE:
        return Step(child.key.text, owner, child.key.name, captured_by=child.key.function)
    if child.edge is Edge.BASE:
        return Step(f".__bases__[{child.key}]", owner)
    if child.edge is Edge.ITEM:
        return _item(owner, child.key)
    return Step(".<key>" if child.edge is Edge.KEY else ".<member>", owner)


def _item(owner: object, key: Any) -> Step:
    parts = key if type(key) is tuple else (key,)
    if ATOMS.issuperset(map(type, parts)):
        return Step(f"[{key!r}]", owner, key=key if type(key) is str else None)
    return Step(f"[<{type(key).__name__}>]", owner)


def _attribute(owner: object, name: str) -> Step:
    return Step(f".{name}" if _is_name(name) else f".__dict__[{name!r}]", owner, name)


def _is_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text)


def _through_reduction(chain: list[Node], start: int) -> tuple[Step, int]:
    """Skip the containers that a reducer made, up to something that their owner visibly holds."""
    owner = chain[start - 1].obj
    members = _members(owner)
    for position in range(start, len(chain)):
        node = chain[position]
        if node.obj is type(owner):
            return Step("" if position == len(chain) - 1 else ".__class__", owner), position
        steps = [step for step, value in members if value is node.obj]
        if steps:
            name = node.key if type(node.key) is str else ""
            return next((s for s in steps if name in (s.attribute, s.key)), steps[0]), position
        if type(node.obj) not in CONTAINERS:
            break
    part = chain[start].key
    if part == 2 and any("__getstate__" in vars(cls) for cls in type(owner).__mro__[:-1]):
        return Step(".__getstate__()", owner), start
    return Step(f".__reduce__()[{part}]", owner), start


def _members(owner: Any) -> list[tuple[Step, object]]:
    members: list[tuple[Step, object]] = []
    # Whatever a strange object raises, the members found so far are right.
    with contextlib.suppress(Exception):
        for member in _attributes(owner):
            members.append(member)
    with contextlib.suppress(Exception):
        members.extend(_contents(owner))
    return members


def _attributes(owner: Any) -> Iterator[tuple[Step, object]]:
    for cls in type(owner).__mro__:
        for name, slot in vars(cls).items():
            computed = type(slot) is types.GetSetDescriptorType and name in _COMPUTED
            if computed or type(slot) is types.MemberDescriptorType:
                with contextlib.suppress(AttributeError, ValueError):  # an empty slot or cell
                    if name != "__dict__":
                        yield _attribute(owner, name), slot.__get__(owner)
    for name, value in list(attributes_of(owner).items()):
        yield _attribute(owner, str(name)), value


def _contents(owner: Any) -> Iterator[tuple[Step, object]]:
    cls = type(owner)  # isinstance() and getattr() on the object may run its code
    if issubclass(cls, tuple):
        fields = getattr(cls, "_fields", ())
        for index, value in enumerate(tuple.__iter__(owner)):
            yield _attribute(owner, fields[index]) if fields else _item(owner, index), value
    elif issubclass(cls, dict):
        yield from ((_item(owner, key), value) for key, value in dict.items(owner))
    elif cls is types.FunctionType:  # which cloudpickle and dill save by value
        for name in owner.__code__.co_names:
            if name in owner.__globals__:
                step = Step(f".__globals__[{name!r}]", owner, name, captured_by=owner)
                yield step, owner.__globals__[name]
        for index, cell in enumerate(owner.__closure__ or ()):
            name = owner.__code__.co_freevars[index]
            yield Step(f".__closure__[{index}]", owner, name, captured_by=owner), cell
    elif is_a(owner, "numpy", "ndarray") and owner.dtype.kind == "O":
        form = "[{}]" if owner.ndim == 1 else ".flat[{}]"
        yield from ((Step(form.format(i), owner), value) for i, value in enumerate(owner.flat))


def _torch_child(previous: Step, child: Node) -> Step | None:
    """`.head[2]` in place of `._modules['head']._modules['2']`."""
    module, name = previous.owner, child.key
    if previous.text not in _TORCH_REGISTRIES or type(name) is not str:
        return None
    if not is_a(module, "torch.nn", "Module"):
        return None
    if is_a(module, "torch.nn", "ModuleDict"):
        return _item(module, name)
    if is_a(module, "torch.nn", "Sequential") or is_a(module, "torch.nn", "ModuleList"):
        siblings = list(module._modules)
        if name in siblings and not _is_name(name):
            return _item(module, siblings.index(name))
    return _attribute(module, name) if _is_name(name) else None
