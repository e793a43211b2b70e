"""Sorts one file's uses of an attribute by the class of the object, since many share a name."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

from picklefix.analysis.nodes import Access, accessed_object
from picklefix.analysis.scopes import Scope
from picklefix.analysis.values import Class, Instance, Super, is_uncertain

if TYPE_CHECKING:
    from picklefix.analysis.modules import Module
    from picklefix.analysis.program import Program


class Use(NamedTuple):
    access: Access
    exact: bool  # else the object's type is unknown and only the name matches


class Receivers:
    def __init__(self, program: Program, module: Module, name: str) -> None:
        self._classes = classes = program.classes
        self._accesses = module.attributes_named(name)
        # These hold positions in `_accesses`.
        self._on_anything: list[int] = []
        self._on_class: dict[Scope, list[int]] = defaultdict(list)
        for number, access in enumerate(self._accesses):
            values = program.values(accessed_object(access))
            owners = [v.scope for v in values if isinstance(v, Instance | Class | Super)]
            for owner in owners:
                self._on_class[owner].append(number)
            # A mixin uses attributes that it leaves to another class to define.
            mixins = (not classes.owner_of(o, name) and not classes.stores(o, name) for o in owners)
            if is_uncertain(values) or any(mixins):
                self._on_anything.append(number)
        self._heirs: dict[Scope, list[Scope]] = defaultdict(list)
        for owner in self._on_class:
            for base in classes.lineage(owner).classes[1:]:
                self._heirs[base].append(owner)

    def uses_on(self, cls: Scope) -> list[Use]:
        """Those that may be on the class, on a relative, or on an instance, in source order."""
        bases = self._on_class.keys() & self._classes.lineage(cls).classes if self._on_class else ()
        exact = {n for owner in (*bases, *self._heirs.get(cls, ())) for n in self._on_class[owner]}
        return [Use(self._accesses[n], n in exact) for n in sorted(exact.union(self._on_anything))]
