"""What a rule is, and what it gives back."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from picklefix.analysis.flow.model import State
from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.limits import Limit
from picklefix.analysis.syntax.scopes import Scope
from picklefix.model.findings import Evidence, Fix
from picklefix.refactor.context import Check

_EXAMPLE = re.compile(r"Before:\n\n```python\n(.*?)```\n\nAfter:\n\n```python\n(.*?)```", re.DOTALL)


class Verdict(NamedTuple):
    """Why a site is a finding."""

    evidence: Evidence
    trail: Sequence[tuple[ast.AST, str]] = ()
    holder: Scope | None = None
    cut_offs: frozenset[Limit] = frozenset()  # what may have hidden stronger evidence
    is_unchecked: bool = False  # there is no evidence but that the search was cut off
    starts: Sequence[State] = ()  # of the search that gave it


class Candidate(NamedTuple):
    node: ast.AST
    message: str
    # A function is not called for a culprit that `trace` saw fail; None from it: no finding.
    verdict: Verdict | Callable[[], Verdict | None]
    plan: Callable[[], Fix]  # called only for findings that are shown; may raise NoFix
    also_at: Sequence[ast.AST] = ()  # other nodes of the file at which `trace` may see it fail


# Gives offsets in the text, found without parsing: only the definitions there are checked.
Screen = Callable[[Check], Iterable[int]]
Finder = Callable[[Check, list[Unit]], Iterable[Candidate]]


@dataclass(frozen=True)
class Rule:
    name: str
    summary: str
    screen: Screen
    find: Finder
    outranks: Collection[str] = ()  # one site gives one finding

    @property
    def page(self) -> str:
        return next(Path(__file__).parent.glob(f"*/{self.name}.md")).read_text("utf-8")

    @property
    def examples(self) -> list[tuple[str, str]]:
        """The code before and after the fix, as the page shows it."""
        return _EXAMPLE.findall(self.page)


class Extension(NamedTuple):
    """More findings for a rule of another family, at sites where that one has none."""

    name: str
    screen: Screen
    find: Finder
