"""Wraps each assignment of an attribute in `NoDependency`, where that can lose no weight."""

from __future__ import annotations

import ast

from picklefix.analysis.project.symbols import Function
from picklefix.analysis.syntax.nodes import (
    assigned_value,
    is_load,
    is_none,
    parent,
    receiving_call,
    targets_of,
)
from picklefix.analysis.syntax.scopes import Scope, module_of
from picklefix.analysis.values.containers import part_of
from picklefix.analysis.values.mutation import Mutation
from picklefix.frameworks import tensorflow
from picklefix.model.findings import Fix
from picklefix.model.plans import Wrap
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.imports import imported_name
from picklefix.refactor.placement import placement
from picklefix.rules.tracking.contents import additions, is_plain, is_untracked
from picklefix.rules.tracking.owners import tracked_attribute

KEEP_IT_TRACKED = (
    "Wrapping it in `NoDependency` would drop any weights in it from training and from "
    "checkpoints. Use string keys, and finish building a list before you assign it."
)
_ONLY_READ = (
    *("builtins.", "json.", "logging.", "math.", "numpy.", "statistics.", "tensorflow."),
    *("random.choice", "random.sample"),
)


def untrack(check: Check, cls: Scope, name: str) -> Fix:
    program = check.program
    if program.classes.method(cls, name):
        raise NoFix(f"`{name}` is a property", KEEP_IT_TRACKED)
    uses = program.references.accesses(cls, name).in_full()
    reads: list[ast.expr] = [use.access for use in uses if is_load(use.access)]
    reads += [use for read in reads for use in _handed_out(check, read)]
    stores = [
        u.access
        for u in uses
        if not is_load(u.access) and program.definitions.confirms(u, cls).in_full()
    ]
    values = [value for store in stores if (value := _value_to_wrap(check, store))]
    for value in (*values, *(added for read in reads for added in additions(read))):
        if not is_plain(check, value, given=reads):
            where = check.where(value)
            raise NoFix(f"the value at {where} is not provably plain data", KEEP_IT_TRACKED)
    if escape := next((read for read in reads if _escapes(check, read)), None):
        where = check.where(escape)
        raise NoFix(f"it is handed on at {where}, where anything could be put in", KEEP_IT_TRACKED)
    version = check.versions.tensorflow
    module = tensorflow.no_dependency_module(version.release)
    before = min(placement(check, value) for value in values)
    wrapper, imports = imported_name(check, values[0], module, "NoDependency", before)
    wraps = [Wrap(check.module.span(value), wrapper) for value in values]
    description = f"Wrap each assignment in `NoDependency`, imported as in {version}."
    return Fix(description, "", (*imports, *wraps))


def _handed_out(check: Check, read: ast.expr) -> list[ast.expr]:
    """Where callers have the container, or a part of it, that a method returns."""
    while part := part_of(read):
        read = part
    return check.program.flow.uses_elsewhere(read).in_full()


def _value_to_wrap(check: Check, store: ast.expr) -> ast.expr | None:
    statement, value = parent(store), assigned_value(store)
    if isinstance(statement, ast.Delete) or (value and (is_none(value) or is_untracked(value))):
        return None
    # In `self.a = b = NoDependency(...)`, nothing would unwrap it for `b`.
    is_alone = targets_of(statement) == [store] and tracked_attribute(check, store)
    is_argument = not isinstance(value, ast.Tuple | ast.Yield)  # these may lack their brackets
    if not value or not is_alone or not is_argument or module_of(store) is not check.module:
        raise NoFix(
            f"the assignment at {check.where(store)} cannot be wrapped, and would track it again",
            KEEP_IT_TRACKED,
        )
    return value


def _escapes(check: Check, read: ast.expr) -> bool:
    """Whether the container, or one inside it, may be filled out of sight."""
    if any(not isinstance(target, ast.Name) for target in _targets_taking(read)):
        return True
    if part := part_of(read):
        return _is_changed_by_callee(check, part)
    call = receiving_call(read)
    if not call or any(name.startswith(_ONLY_READ) for name in check.program.names(call.func)):
        return False
    is_seen = all(isinstance(callee, Function) for callee in check.program.values(call.func))
    return not is_seen or _is_changed_by_callee(check, read)


def _targets_taking(read: ast.expr) -> list[ast.expr]:
    above = parent(read)
    return targets_of(above) if read not in targets_of(above) else []


def _is_changed_by_callee(check: Check, value: ast.expr) -> bool:
    return bool(receiving_call(value) and Mutation(check.program).among([value]))
