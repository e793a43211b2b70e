"""Whether anything may make a deep copy of the object that holds a function."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import SUSPECTED, Route, start_at
from picklefix.analysis.limits import gathered
from picklefix.analysis.program import Program
from picklefix.analysis.project.rare_calls import callees_with
from picklefix.analysis.project.symbols import External
from picklefix.analysis.project.testing import is_in_test
from picklefix.analysis.syntax.arguments import argument, has_unpacking, slot_of
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import call_of, last_name, parent, receiving_call, targets_of
from picklefix.analysis.syntax.scopes import Scope, module_of
from picklefix.analysis.values.constructions import classes_behind
from picklefix.analysis.values.definitions import Ruling
from picklefix.analysis.values.plain_data import PlainData
from picklefix.frameworks.schema import Call, Effect
from picklefix.refactor.context import Check, Reach

_HELD = (Sink.STORED, Sink.STORED_ON_ARGUMENT, Sink.UNKNOWN_CODE, Sink.PATCHES, Sink.HOOKED)
_CALLERS = 3  # the functions through which a model that is built by name may get to a copier
_NAMES_DATA = re.compile(r"(?:dict|config|cfg|args|params|data|batch|list|meta|info|env)\)$")
_FOR_RECORDS = ("asdict", "astuple")


class _Copier(NamedTuple):
    callee: ast.expr
    classes: list[Scope] | None  # whose instances it is seen to be given; None: perhaps any


def possible_copy(check: Check, node: ast.AST) -> str:
    """Where the function's holder may be deep-copied; empty if that is ruled out."""
    program = check.program
    if not program.may_have(Effect.COPIES):
        return "in another project of this run" if check.siblings is Reach.COPIES else ""
    search = program.flow.find([start_at(node)], [Sink.COPIED], SUSPECTED)
    if search.seen:
        return f"at {check.where(search.seen.event.node)}"
    if copier := _unseen_copier(check, node):
        return f"at {check.where(copier)}"
    return "in another project of this run" if check.siblings is Reach.COPIES else ""


def _unseen_copier(check: Check, node: ast.AST) -> ast.expr | None:
    """A search misses a model that is built by name, so each copier must be cleared too."""
    program, starts = check.program, [start_at(node)]
    if nearby := next(iter(_copiers(check, check.module)), None):
        return nearby.callee
    held = program.flow.find_where(starts, [*_HELD, Sink.ESCAPES], _is_held, SUSPECTED)
    if not held.seen and not held.cut_offs:
        return None
    # Libraries wrap models and take them apart, in ways that no search follows.
    model = program.flow.find(starts, [Sink.KEPT, Sink.HOOKED])
    holders, related = program.flow.holding_classes(starts).seen, program.classes.related
    for callee, classes in _copiers(check, None):
        if classes is None or any(related(cls, holder) for cls in classes for holder in holders):
            return callee
        is_beside = module_of(callee).path.parent == check.module.path.parent
        may_be_model = (not classes and _is_open(program, callee)) or any(
            map(program.classes.saved_kind, classes)
        )
        if model.cut_offs or (may_be_model and (model.seen or is_beside)):
            return callee
    return None


def _is_open(program: Program, callee: ast.expr) -> bool:
    """Whether code outside the project may well give it a model."""
    is_data = last_name(callee) in _FOR_RECORDS or _NAMES_DATA.search(ast.unparse(parent(callee)))
    return not is_data and not is_in_test(program.project, callee)


def _is_held(route: Route) -> bool:
    return route.event.sink in _HELD or route.event.owner is not None


def _copiers(check: Check, within: Module | None) -> list[_Copier]:
    """Those of the project or of one file that are given more than plain data."""
    program = check.program
    data = PlainData(program, program.known.data_types)

    def plain(node: ast.AST) -> Ruling:
        if isinstance(node, ast.Call) and (wanted := _way_in(program, node)):
            return [given] if (given := argument(node, wanted)) else not has_unpacking(node)
        return data(node)

    def find() -> Iterator[_Copier]:
        for callee in callees_with(program, Effect.COPIES, within):
            if not (call := call_of(callee)):
                if _is_handed_on(callee):
                    yield _Copier(callee, None)
                    return
            elif not program.definitions.proves(copied := _copied_by(check, call), plain):
                found = [classes_behind(program, each, callers=_CALLERS) for each in copied]
                if None in found:
                    yield _Copier(callee, None)
                    return  # it may copy anything, so no other matters
                yield _Copier(callee, [cls for classes in found for cls in classes or ()])

    return program.once((within, "copiers"), lambda: gathered(lambda: list(find())).seen)


def _way_in(program: Program, made: ast.Call) -> str:
    """If it makes a library's layer that takes a function in only one argument, that one."""
    match program.values(made.func):
        case [External(name)]:
            return "".join(program.known.closed_layers.get(name))
    return ""


def _is_handed_on(copier: ast.expr) -> bool:
    """To be called elsewhere, unlike the class in `isinstance(model, Pipeline)`."""
    if call := receiving_call(copier):
        return last_name(call) not in ("isinstance", "issubclass")
    return bool(targets_of(parent(copier)))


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
