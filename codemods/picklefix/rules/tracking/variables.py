"""A `pop` from a dict that a parameter or a local variable refers to."""

from __future__ import annotations

import ast
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from picklefix.analysis.project.annotations import alternatives
from picklefix.analysis.syntax.control import reaching_bindings
from picklefix.analysis.syntax.nodes import assigned_value, function_of, last_name, parent
from picklefix.analysis.syntax.scopes import scope_of, variable_of
from picklefix.analysis.values.definitions import Ruling
from picklefix.model.findings import Evidence, Fix
from picklefix.refactor.context import Check, NoFix
from picklefix.rules.rule import Candidate, Verdict
from picklefix.rules.tracking.contents import container_type
from picklefix.rules.tracking.copying import copy_first, copy_plainly
from picklefix.rules.tracking.item_operations import spell_out
from picklefix.rules.tracking.owners import Tracking, keepers, unseen_keeper
from picklefix.rules.tracking.wrappers import (
    copied,
    earlier_keepers,
    original_behind,
    wrapper_behind,
)

_DICT_TYPES = {"dict", "Dict", "Mapping", "MutableMapping", "Any"}
_DICT_MEMBERS = frozenset(dir(dict))


def parameter_behind(check: Check, node: ast.expr) -> ast.arg | None:
    """The dict parameter that a name may still refer to, also after `p = p or {}`."""

    def judge(each: ast.AST) -> Ruling:
        if isinstance(each, ast.arg):
            return _is_plain_dict(each)
        is_same = isinstance(each, ast.Name) and each.id == last_name(node)
        return None if is_same or isinstance(each, ast.IfExp | ast.BoolOp) else False

    found = check.program.definitions.find(node, judge).in_full()
    return found if isinstance(found, ast.arg) else None


def _options(value: ast.expr | None) -> list[ast.expr]:
    if isinstance(value, ast.IfExp):
        return [value.body, value.orelse]
    return value.values if isinstance(value, ast.BoolOp) else []


def _is_plain_dict(parameter: ast.arg) -> bool:
    """`dict(...)` would turn a subclass or another mapping into something else."""
    arguments = function_of(parameter).args
    if parameter in (arguments.kwarg, arguments.vararg, scope_of(parameter).receiver):
        return False
    members = alternatives(parameter.annotation)
    types = {last_name(m.value if isinstance(m, ast.Subscript) else m) for m in members}
    uses = map(parent, variable_of(parameter).reads)
    used = {use.attr for use in uses if isinstance(use, ast.Attribute)}
    return types <= _DICT_TYPES and used <= _DICT_MEMBERS


def keeper_of(check: Check, mapping: ast.Name) -> Tracking | None:
    """What tracks the dict once the function is done with it."""
    for read in variable_of(mapping).reads:
        if set(reaching_bindings(read)).isdisjoint(reaching_bindings(mapping)):
            continue
        if found := next(iter(keepers(check, read)), None) or unseen_keeper(check, read):
            return found
    return None


def popped_parameter(
    check: Check, call: ast.Call, mapping: ast.Name, parameter: ast.arg
) -> Candidate | None:
    """`call` is the `pop`, or a call of a function that pops."""
    wrapper, original = wrapper_behind(check, mapping), original_behind(check, mapping)
    if not (tracking := original or wrapper or keeper_of(check, mapping)):
        return None
    plan = partial(copy_first, check, mapping, parameter)
    if wrapper and not original and parent(mapping) is call.func:
        plan = partial(_copy_or_delete, check, call, mapping, parameter)
    return popped(call, mapping, tracking, plan)


def _copy_or_delete(check: Check, call: ast.Call, mapping: ast.Name, parameter: ast.arg) -> Fix:
    """A wrapper sees a `del`, and with that the caller's dict still loses the key."""
    with suppress(NoFix):
        copy = copy_first(check, mapping, parameter)
        if copy.safe and keeper_of(check, mapping):
            return copy
    return spell_out(check, call, mapping)


def popped_local(check: Check, call: ast.Call, mapping: ast.Name) -> Candidate | None:
    """A dict that the function made itself, as a copy of a wrapper or before it stored it."""
    for binding in reaching_bindings(mapping):
        if not (value := assigned_value(binding)):
            continue
        for option in _options(value) or [value]:
            if candidate := _popped_copy(check, call, mapping, option):
                return candidate
        if _is_new_dict(check, value) and (kept := earlier_keepers(check, mapping)):
            return popped(call, mapping, kept[0], partial(copy_first, check, mapping, binding))
    return None


def _is_new_dict(check: Check, value: ast.expr) -> bool:
    is_display = isinstance(value, ast.Dict | ast.DictComp)
    return is_display or last_name(value) == "dict" or copied(check, value) is not None


def _popped_copy(
    check: Check, call: ast.Call, mapping: ast.Name, copy: ast.expr
) -> Candidate | None:
    original = copied(check, copy)
    if not original or container_type(check, original) in ("list", "other"):
        return None
    if not (keeper := keeper_of(check, mapping)):
        return None
    plan = partial(copy_plainly, check, copy, original)
    if wrapper := wrapper_behind(check, original):
        return popped(call, mapping, wrapper, plan)
    is_from_caller = parameter_behind(check, original) and not earlier_keepers(check, mapping)
    return popped(call, mapping, keeper, plan, "possible") if is_from_caller else None


def popped(
    call: ast.Call,
    mapping: ast.Name,
    tracking: Tracking,
    plan: Callable[[], Fix],
    evidence: Evidence = "certain",
) -> Candidate:
    message = f"TensorFlow tracks the dict `{mapping.id}`; after this `pop`, checkpoints fail."
    return Candidate(call, message, Verdict(evidence, [tracking.step], tracking.owner), plan)
