"""One record for each of the project's subclasses of a Keras class."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from functools import cached_property

from picklefix.analysis.project.classes import definition_of
from picklefix.analysis.project.versions import KerasVersion
from picklefix.analysis.syntax.nodes import call_of, is_load, last_name, parent
from picklefix.analysis.syntax.scopes import Scope, methods_of, receiver_reads
from picklefix.frameworks import keras_classes
from picklefix.frameworks.keras_classes import LAYER, MODEL, Base
from picklefix.refactor.context import Check
from picklefix.rules.keras.classes.constructors import Argument, Constructor, constructor_of
from picklefix.rules.keras.classes.written_config import WrittenConfig, written_config
from picklefix.rules.keras.sites import version_among


@dataclass(eq=False)
class CustomClass:
    check: Check
    scope: Scope
    base: Base
    version: KerasVersion
    strangers: list[str]  # its bases from other libraries

    @property
    def node(self) -> ast.ClassDef:
        return definition_of(self.scope)

    @property
    def name(self) -> str:
        return self.scope.name

    @property
    def has_weights(self) -> bool:
        return self.base.kind in (LAYER, MODEL)

    @property
    def may_be_keras_3(self) -> bool:
        return self.version.major == 3 or self.version.is_assumed

    @cached_property
    def constructor(self) -> Constructor | None:
        return constructor_of(self.check.program, self.scope, self.base)

    @property
    def constructors(self) -> list[Constructor]:
        return self.constructor.chain if self.constructor else []

    @cached_property
    def arguments(self) -> dict[str, Argument]:
        return self.constructor.arguments() if self.constructor else {}

    @cached_property
    def config(self) -> WrittenConfig:
        return written_config(self.check.program, self.scope)

    @cached_property
    def ancestors(self) -> list[CustomClass]:
        bases = self.check.program.classes.lineage(self.scope).classes[1:]
        return [found for base in bases if (found := custom_class(self.check, base))]

    @cached_property
    def descendants(self) -> list[CustomClass]:
        program = self.check.program
        family = program.references.family(self.scope).seen[1:]
        heirs = (c for c in family if self.scope in program.classes.lineage(c).members)
        return [found for heir in heirs if (found := custom_class(self.check, heir))]

    @cached_property
    def reads(self) -> list[ast.expr]:
        return self.check.program.references.name_reads(self.node).seen

    @property
    def constructions(self) -> list[ast.Call]:
        return [call for read in self.reads if (call := call_of(read))]

    @property
    def is_graph(self) -> bool:
        """A subclass of `Sequential`, or one that calls `super().__init__(inputs, outputs)`."""
        if self.base.name == "Sequential":
            return True
        last = self.constructors[-1:] if self.base.kind == MODEL else []
        return any(len(each.positional) > 1 or "outputs" in each.given for each in last)

    def method(self, name: str) -> Scope | None:
        return self.check.program.classes.method(self.scope, name)

    def methods_run_by(self, *names: str) -> list[Scope]:
        classes = self.check.program.classes
        owners = classes.lineage(self.scope).classes
        starts = [m for owner in owners for name in names for m in methods_of(owner, name)]
        return classes.summary(self.scope).used_by(starts)

    def loads_in(self, methods: list[Scope]) -> list[ast.Attribute]:
        """Each `self.name` that they read."""
        uses = (parent(read) for method in methods for read in receiver_reads(method))
        return [use for use in uses if isinstance(use, ast.Attribute) and is_load(use)]

    def loads_of(self, attribute: str) -> list[ast.expr]:
        uses = self.check.program.classes.summary(self.scope).receiver_uses
        members = (use for use in uses if isinstance(use, ast.Attribute))
        return [use for use in members if last_name(use) == attribute and is_load(use)]


def custom_class(check: Check, cls: Scope) -> CustomClass | None:
    def compute() -> CustomClass | None:
        external = check.program.classes.lineage(cls).external
        bases = {name: keras_classes.base_named(name) for name in external}
        found = [base for base in bases.values() if base]
        if not found:
            return None
        version = version_among(check, [base.spelling for base in found], cls.module)
        strangers = [name for name, base in bases.items() if not base or base.name != found[0].name]
        return CustomClass(check, cls, found[0], version, strangers)

    return check.once((cls, "custom class"), compute)
