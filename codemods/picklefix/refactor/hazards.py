"""Searches for what would make a fix wrong."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from picklefix.analysis.flow.model import Sink, State, Trust
from picklefix.analysis.flow.search import PROVEN, SUSPECTED, Route, start_at
from picklefix.refactor.context import Check

PICKLING = (Sink.PICKLED, Sink.SENT)


BY_VALUE = (Sink.BY_VALUE, Sink.BY_VALUE_WITHOUT_GLOBALS)


def hazard(
    check: Check,
    starts: Sequence[State],
    sinks: Sequence[Sink],
    *words: str,
    trusted: frozenset[Trust] = SUSPECTED,
) -> Route | None:
    """A route to one of the sinks, which only a project that has one of `words` can have."""
    project = check.program.project
    if words and project.screen and not any(map(project.uses_name, words)):
        return None
    return check.program.flow.find(starts, sinks, trusted)


def sent_route(check: Check, node: ast.AST) -> Route | None:
    """How the function gets to a worker process, if it does."""
    return check.program.flow.find([start_at(node)], [Sink.SENT], PROVEN)
