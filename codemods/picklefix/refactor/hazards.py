"""Searches for what would make a fix wrong."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial

from picklefix.analysis.flow.effects import ON_ANY_HOLDER
from picklefix.analysis.flow.model import Sink, State, Trust
from picklefix.analysis.flow.search import PROVEN, SUSPECTED, Route, start_at
from picklefix.analysis.program import Program
from picklefix.analysis.project.rare_calls import callees_with
from picklefix.analysis.syntax.nodes import Def, parent
from picklefix.analysis.syntax.scopes import variable_of
from picklefix.frameworks.schema import Effect
from picklefix.refactor.context import Check

PICKLING = (Sink.PICKLED, Sink.SENT)
BY_VALUE = (Sink.BY_VALUE, Sink.BY_VALUE_WITHOUT_GLOBALS)
# These come from the tables alone, so a project that makes no such call needs no search.
_CAUSES = {sink: effect for effect, (sink, _) in ON_ANY_HOLDER.items() if sink is not Sink.PICKLED}


def hazard(
    check: Check,
    starts: Sequence[State],
    sinks: Sequence[Sink],
    *,
    trusted: frozenset[Trust] = SUSPECTED,
) -> Route | None:
    """A route to one of the sinks. If that is unknown, the fix that is being planned is unsafe."""
    if all(sink in _CAUSES and not check.program.may_have(_CAUSES[sink]) for sink in sinks):
        return None
    found = check.program.flow.find(starts, sinks, trusted)
    if found.cut_offs and [*sinks] == [Sink.SCRIPTED] and not _compiles_objects(check.program):
        return None
    return found.in_full()


def _compiles_objects(program: Program) -> bool:
    """A comment on TorchScript does not, nor `@torch.jit.script` on a module-level function."""

    def is_on_a_function(callee: ast.expr) -> bool:
        above = parent(callee)
        return isinstance(above, Def) and variable_of(above).is_global

    compilers = callees_with(program, Effect.SCRIPTS)
    return program.once("compiles", lambda: not all(map(is_on_a_function, compilers)))


def sent_route(check: Check, node: ast.AST) -> Route | None:
    """How the function gets to a worker process, if it does."""
    search = partial(hazard, check, [start_at(node)], [Sink.SENT], trusted=PROVEN)
    return check.program.once((node, "sent"), search)
