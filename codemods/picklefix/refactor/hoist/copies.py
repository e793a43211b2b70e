"""What a deep copy of its holder would do to a function's captures.

A copy shares a closure, and so what it captures. It copies a `partial`, with its arguments.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Mapping, Sequence

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import SUSPECTED, Route, start_at
from picklefix.analysis.limits import gathered
from picklefix.analysis.program import Program
from picklefix.analysis.project.rare_calls import callees_with
from picklefix.analysis.syntax.arguments import slot_of
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import (
    Closure,
    call_of,
    is_load,
    is_none,
    is_within,
    operands,
    parent,
    receiving_call,
    targets_of,
)
from picklefix.analysis.syntax.scopes import variable_of
from picklefix.analysis.values.constructions import classes_behind
from picklefix.analysis.values.definitions import Ruling
from picklefix.analysis.values.kinds import is_immutable
from picklefix.analysis.values.mutation import Mutation
from picklefix.analysis.values.plain_data import PlainData
from picklefix.frameworks.schema import Call, Effect
from picklefix.refactor.context import Check, Reach

_HELD = (Sink.STORED, Sink.STORED_ON_ARGUMENT, Sink.UNKNOWN_CODE, Sink.PATCHES)
_Test = Callable[[Program, list[ast.expr]], bool]
_ARRAYS = frozenset({"ndarray"})  # a tensor may be a parameter, or have a gradient's history


def shared_values(check: Check, node: Closure, values: Mapping[str, ast.expr]) -> list[str]:
    """The names of those whose copy could be told from the original, or might fail."""
    return [name for name, value in values.items() if not is_inert(check, value, node)]


def is_inert(check: Check, value: ast.expr, user: ast.AST) -> bool:
    """Whether it is plain data that nothing changes, keeps elsewhere, or compares by identity."""
    program, plain = check.program, PlainData(check.program, _ARRAYS)

    def judge(node: ast.AST) -> Ruling:
        if isinstance(node, ast.expr) and is_load(node) and is_immutable(program, node):
            return True
        uses: Sequence[ast.expr]
        if isinstance(node, ast.Attribute) and not is_load(node):
            uses = program.references.namesakes(node).in_full()
        elif isinstance(node, ast.arg) or (isinstance(node, ast.Name) and not is_load(node)):
            uses = [*variable_of(node).reads, *program.imports.references(variable_of(node))]
        else:
            return plain(node)
        if Mutation(program).among(use for use in uses if is_load(use)):
            return False
        return not any(_is_told_apart(use, user) for use in uses) and plain(node)

    return program.definitions.proves([value], judge)


def _is_told_apart(use: ast.expr, user: ast.AST) -> bool:
    """By `is`; or through another attribute, by which anyone can change it."""
    above = parent(use)
    if isinstance(above, ast.Compare) and not any(map(is_none, operands(above))):
        return any(isinstance(operator, ast.Is | ast.IsNot) for operator in above.ops)
    is_stored = any(isinstance(target, ast.Attribute) for target in targets_of(above))
    return is_stored and is_load(use) and not is_within(use, user)


def possible_copy(check: Check, node: ast.AST) -> str:
    """Where the function's holder may be deep-copied; empty if that is ruled out."""
    program = check.program
    if not program.may_have(Effect.COPIES):
        return "in another project of this run" if check.siblings is Reach.COPIES else ""
    search = program.flow.find([start_at(node)], [Sink.COPIED], SUSPECTED)
    if search.seen:
        return f"at {check.where(search.seen.event.node)}"
    # A search misses a model that is built by name, so each copier must be cleared too.
    is_clear = _test_for(program, node)
    nearby = _unclear(check, _is_plain_data, check.module)
    if copier := nearby or (is_clear and _unclear(check, is_clear)):
        return f"at {check.where(copier)}"
    return "in another project of this run" if check.siblings is Reach.COPIES else ""


def _test_for(program: Program, node: ast.AST) -> _Test | None:
    """What clears a copier in another file. If no object keeps the function, the search has."""
    starts = [start_at(node)]
    model = program.flow.find(starts, [Sink.KEPT, Sink.HOOKED], SUSPECTED)
    if model.seen or model.cut_offs:
        return _is_plain_data
    held = program.flow.find_where(starts, [*_HELD, Sink.ESCAPES], _is_held, SUSPECTED)
    return _is_seen_to_be_made if held.seen or held.cut_offs else None


def _is_held(route: Route) -> bool:
    return route.event.sink in _HELD or route.event.owner is not None


def _is_plain_data(program: Program, copied: list[ast.expr]) -> bool:
    """Libraries wrap models and take them apart, so only this keeps a model from a copier."""
    return program.definitions.proves(copied, PlainData(program, program.known.data_types))


def _is_seen_to_be_made(program: Program, copied: list[ast.expr]) -> bool:
    """Then the search from the function would have come here, if any of them held it."""
    return all(classes_behind(program, each, callers=sys.maxsize) is not None for each in copied)


def _unclear(check: Check, is_clear: _Test, within: Module | None = None) -> ast.expr | None:
    """The first copier, in the project or one file, whose arguments do not pass the test."""
    program = check.program

    def find() -> ast.expr | None:
        for callee in callees_with(program, Effect.COPIES, within):
            if call := call_of(callee):
                if not is_clear(program, _copied_by(check, call)):
                    return callee
            elif receiving_call(callee) or targets_of(parent(callee)):
                return callee
        return None

    return program.once((is_clear, within), lambda: gathered(find).seen)


def _copied_by(check: Check, call: ast.Call) -> list[ast.expr]:
    program = check.program
    entries = [entry for name in program.names(call.func) for entry in program.known.calls(name)]
    return [
        given
        for given in [*call.args, *(keyword.value for keyword in call.keywords)]
        if any(Effect.COPIES in e.effect and _applies(check, e, given, call) for e in entries)
    ]


def _applies(check: Check, entry: Call, given: ast.expr, call: ast.Call) -> bool:
    is_excused = entry.unless and check.program.resolver.holds(entry.unless, call)
    return slot_of(given, call).matches(entry.on) and not is_excused
