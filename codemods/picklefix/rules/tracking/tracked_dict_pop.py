"""A `pop` that changes a dict behind the back of TensorFlow's tracking wrapper."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from functools import partial

from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.syntax.control import reaching_bindings
from picklefix.analysis.syntax.nodes import assigned_value, last_name, receiving_call, text_constant
from picklefix.analysis.syntax.scopes import Variable, module_of, scope_of, variable_of
from picklefix.model.findings import Fix
from picklefix.refactor.context import Check, declined
from picklefix.rules.rule import Candidate, Rule, Verdict
from picklefix.rules.tracking import screen
from picklefix.rules.tracking.contents import container_type
from picklefix.rules.tracking.item_operations import spell_out, update_in_place
from picklefix.rules.tracking.misuses import is_wrapped
from picklefix.rules.tracking.owners import Tracking, tracked_attribute
from picklefix.rules.tracking.relevance import relevant_units
from picklefix.rules.tracking.variables import (
    keeper_of,
    parameter_behind,
    popped,
    popped_local,
    popped_parameter,
)
from picklefix.rules.tracking.wrappers import copied, earlier_keepers, wrapper_behind


def find(check: Check, units: list[Unit]) -> Iterator[Candidate]:
    units = relevant_units(check, units, helpers=True)
    yield from _calls(check, [call for unit in units for call in unit.nodes(ast.Call)])
    for unit in units:
        yield from _merges(check, unit)


def _calls(check: Check, calls: list[ast.Call]) -> Iterator[Candidate]:
    changes = {call: mapping for call in calls if (mapping := _dict_changed(check, call))}
    reported: set[Variable] = set()  # one copy serves all the pops from a variable
    for call in sorted(changes, key=check.module.position):
        mapping = changes[call]
        if not isinstance(mapping, ast.Name) or last_name(call) != "pop":
            yield from _on_wrapper(check, call, mapping, partial(spell_out, check, call, mapping))
        elif variable_of(mapping) not in reported:
            for candidate in _on_variable(check, call, mapping):
                reported.add(variable_of(mapping))
                yield candidate


def _merges(check: Check, unit: Unit) -> Iterator[Candidate]:
    for statement in unit.nodes(ast.AugAssign):
        mapping = statement.target
        if not isinstance(statement.op, ast.BitOr) or not tracked_attribute(check, mapping):
            continue
        if container_type(check, mapping) == "dict":
            plan = partial(update_in_place, check, statement)
            yield from _on_wrapper(check, statement, mapping, plan)


def _dict_changed(check: Check, call: ast.Call) -> ast.expr | None:
    """The receiver of a call that goes around a dict's wrapper. Lists and sets pop too."""
    match call:
        case ast.Call(ast.Attribute(mapping, "clear"), []):
            is_keyed = False
        case ast.Call(ast.Attribute(mapping, "pop" | "setdefault" as method), [key, *default]):
            if isinstance(key, ast.Starred) or len(default) > 1:
                return None
            is_keyed = bool(text_constant(key) or default) or method == "setdefault"
        case _:
            return None
    if isinstance(mapping, ast.Name) and _is_keywords(mapping):
        return mapping if _store_of(check, mapping) else None
    kind = container_type(check, mapping)
    return mapping if kind == "dict" or (is_keyed and kind is None) else None


def _is_keywords(name: ast.Name) -> bool:
    function = scope_of(name).node
    keywords = function.args.kwarg if isinstance(function, ast.FunctionDef) else None
    return keywords in variable_of(name).bindings


def _store_of(check: Check, keywords: ast.Name) -> Tracking | None:
    """An earlier `self.options = kwargs` on an object that tracks."""
    stores = (keeper for keeper in earlier_keepers(check, keywords) if keeper.attribute)
    return next((s for s in stores if scope_of(s.node) is scope_of(keywords)), None)


def _on_wrapper(
    check: Check, node: ast.AST, mapping: ast.expr, plan: Callable[[], Fix]
) -> Iterator[Candidate]:
    tracking = None if _is_copy(check, mapping) else wrapper_behind(check, mapping)
    if tracking and is_wrapped(check, tracking):
        change = last_name(node) or "|="
        message = f"`{change}` goes around TensorFlow's wrapper of this dict, and checkpoints fail."
        yield Candidate(node, message, Verdict("certain", [tracking.step], tracking.owner), plan)


def _is_copy(check: Check, mapping: ast.expr) -> bool:
    """A copy of a wrapper does no harm unless it is kept."""
    bindings = reaching_bindings(mapping) if isinstance(mapping, ast.Name) else []
    values = [mapping, *filter(None, map(assigned_value, bindings))]
    return any(copied(check, part) for value in values for part in ast.walk(value))


def _on_variable(check: Check, call: ast.Call, mapping: ast.Name) -> Iterator[Candidate]:
    if _is_keywords(mapping) and (store := _store_of(check, mapping)):
        plan = declined("`**` parameters are never copied", "Pop first, and store the rest then.")
        yield popped(call, mapping, store, plan)
    elif parameter := parameter_behind(check, mapping):
        in_callers = [] if keeper_of(check, mapping) else list(_in_callers(check, parameter))
        if in_callers:
            yield from in_callers
        elif candidate := popped_parameter(check, call, mapping, parameter):
            yield candidate
    elif candidate := popped_local(check, call, mapping):
        yield candidate
    else:
        yield from _on_wrapper(check, call, mapping, partial(spell_out, check, call, mapping))


def _in_callers(check: Check, parameter: ast.arg) -> Iterator[Candidate]:
    """A helper pops for its callers' sake, so it is they who must copy what they keep."""
    for given in check.program.references.passed_for(parameter).in_full():
        call, own = receiving_call(given), parameter_behind(check, given)
        if not call or not own or not isinstance(given, ast.Name):
            continue
        if module_of(call) is not check.module or not keeper_of(check, given):
            continue
        if candidate := popped_parameter(check, call, given, own):
            yield candidate


RULE = Rule(
    "TrackedDictPop",
    "A dict that TensorFlow tracks is popped from, which makes checkpoints fail.",
    screen.pops,
    find,
)
