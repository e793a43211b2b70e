"""Sorts one file's uses of an attribute by the class of the object, since many share a name."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from picklefix.analysis.project.symbols import (
    Class,
    Instance,
    Super,
    Values,
    external_names,
    is_uncertain,
)
from picklefix.analysis.syntax.nodes import Access, accessed_object, is_none
from picklefix.analysis.syntax.scopes import Scope

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_CONSTRUCTION = re.compile(r"^[^(]*\._?[A-Z]\w*\(\)$")
_FEW_CLASSES = 8  # asking each costs less than listing all their bases


class AttributeUse(NamedTuple):
    access: Access
    exact: bool  # else the object's type is unknown and only the name matches


def may_be_any_object(program: Program, values: Values) -> bool:
    """Also the result of `torch.load(path)`, or of `instantiate(config)`; not of `nn.ReLU()`."""
    known = program.known
    results = (name for name in external_names(values) if "()" in name)
    opaque = (name.removesuffix("()") for name in results if not _CONSTRUCTION.search(name))
    if any(not known.plain_data.get(name) and not known.immutable.get(name) for name in opaque):
        return True
    return is_uncertain(values) or all(is_none(getattr(value, "node", None)) for value in values)


class Receivers:
    """The numbers here are positions in `_accesses`."""

    def __init__(self, program: Program, accesses: list[Access], name: str) -> None:
        self._classes, self._name = program.classes, name
        self._accesses = accesses
        self._uncertain: set[int] = set()
        self._on_class: dict[Scope, list[int]] = defaultdict(list)
        for number, access in enumerate(self._accesses):
            values = program.resolver.values(accessed_object(access))
            for owner in (v.scope for v in values if isinstance(v, Instance | Class | Super)):
                self._on_class[owner].append(number)
            if may_be_any_object(program, values):
                self._uncertain.add(number)

    def uses_on(self, cls: Scope) -> list[AttributeUse]:
        """Those that may be on the class, on a relative, or on an instance, in source order."""
        exact = {number for owner in self._relatives(cls) for number in self._on_class[owner]}
        possible = exact | self._uncertain
        if len(possible) < len(self._accesses):
            possible.update(self._on_mixins)
        return [
            AttributeUse(self._accesses[number], number in exact) for number in sorted(possible)
        ]

    def _relatives(self, cls: Scope) -> list[Scope]:
        if len(self._on_class) <= _FEW_CLASSES:
            return [owner for owner in self._on_class if self._classes.related(owner, cls)]
        bases = self._on_class.keys() & self._classes.lineage(cls).classes
        return [*bases, *self._heirs.get(cls, ())]

    @cached_property
    def _heirs(self) -> dict[Scope, list[Scope]]:
        found = defaultdict(list)
        for owner in self._on_class:
            for base in self._classes.lineage(owner).classes[1:]:
                found[base].append(owner)
        return found

    @cached_property
    def _on_mixins(self) -> list[int]:
        """A mixin uses attributes that it leaves to another class to define."""
        classes, name = self._classes, self._name
        return [
            number
            for owner, numbers in self._on_class.items()
            if not classes.owner_of(owner, name) and not classes.stores(owner, name)
            for number in numbers
        ]
