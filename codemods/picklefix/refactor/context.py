"""What a rule or a planner is given, and how a planner declines."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NoReturn

from picklefix.analysis.limits import Answer, Answers, gathered
from picklefix.analysis.program import Program
from picklefix.analysis.project.versions import KerasVersion, Versions
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.scopes import module_of
from picklefix.analysis.values.keras_signs import keras_version
from picklefix.model.findings import Fix
from picklefix.model.settings import Settings
from picklefix.refactor.naming.namer import Namer


class NoFix(Exception):
    def __init__(self, reason: str, by_hand: str) -> None:
        super().__init__(f"{reason[0].upper()}{reason[1:]}. {by_hand}")
        self.reason = reason


def declined(reason: str, by_hand: str) -> Callable[[], NoReturn]:
    def plan() -> NoReturn:
        raise NoFix(reason, by_hand)

    return plan


class Reach(IntEnum):
    """What the other projects of a run may do to this one. Each is analysed alone."""

    NONE = 0
    IMPORTS = 1
    COPIES = 2


@dataclass
class Check:
    """One pass over one file."""

    program: Program
    module: Module
    settings: Settings
    versions: Versions
    siblings: Reach = Reach.NONE
    _planned: dict[ast.AST, Answer[Fix] | NoFix | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.once = Answers().once  # for a fact that each of a file's many findings asks for

    @cached_property
    def namer(self) -> Namer:
        return Namer(self.program, self.module)

    def keras_version(self, spelling: str, module: Module | None = None) -> KerasVersion:
        return keras_version(self.program, self.versions, spelling, module or self.module)

    def mentioned(self, words: frozenset[str]) -> Collection[str]:
        """Those of the words that the file has."""
        return self.program.project.mentioned_in(self.module, words)

    def mentions(self, *words: str) -> bool:
        return bool(self.mentioned(frozenset(words)))

    def plan_once(self, node: ast.AST, plan: Callable[[], Fix]) -> Fix:
        """A fix may depend on that of a function or class which it captures."""
        if node not in self._planned:
            self._planned[node] = None
            try:
                self._planned[node] = gathered(plan)
            except NoFix as refusal:
                self._planned[node] = refusal
        result = self._planned[node]
        if isinstance(result, Answer):
            return result.in_full()
        raise result or NoFix(
            "it is part of a cycle of local definitions", "Move them out together."
        )

    def where(self, node: ast.AST) -> str:
        location = module_of(node).location(node)
        line = f"line {location.line}" + (f" of cell {location.cell}" if location.cell else "")
        return line if location.path == self.module.path else f"{line} of {location.path.name}"
