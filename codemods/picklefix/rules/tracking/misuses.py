"""The uses of a tracked list or dict after which TensorFlow refuses to write a checkpoint."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.syntax.nodes import assigned_value, last_name, parent
from picklefix.analysis.syntax.scopes import variable_of
from picklefix.analysis.values.containers import Entry, entries, insertions
from picklefix.frameworks import tensorflow
from picklefix.refactor.context import Check
from picklefix.rules.tracking.contents import container_type, is_number, is_trackable, is_untracked
from picklefix.rules.tracking.owners import Tracking, keepers, tracked_attribute
from picklefix.rules.tracking.wrappers import attributes_beside, earlier_keepers, is_handed_on

REORDERS = ("pop", "insert", "reverse", "remove", "sort", "clear")
CHANGES = (*REORDERS, "popitem", "append", "extend", "update", "setdefault")
_GROWS = ("append", "extend")
_ASSIGN, _DELETE = "item assignment", "item deletion"
_MOVED_ITEM = "this moves or replaces an item of a list of containers, layers or variables"
_BAD_KEY = "a key that is no string leads to a container, layer or variable"


class Misuse(NamedTuple):
    node: ast.AST
    note: str
    tracking: Tracking


def misuses(check: Check, unit: Unit) -> Iterator[Misuse]:
    for container, change in _changes(unit):
        if isinstance(container, ast.Name):
            yield from _of_alias(check, container, change)
        else:
            yield from _of_attribute(check, container, change)
    for display in (*unit.nodes(ast.Dict), *unit.nodes(ast.DictComp)):
        yield from _of_display(check, display)


def _changes(unit: Unit) -> Iterator[tuple[ast.expr, str]]:
    """Each expression that is changed in place, and how."""
    for call in unit.nodes(ast.Call):
        if isinstance(call.func, ast.Attribute) and call.func.attr in CHANGES:
            yield call.func.value, call.func.attr
    targets = [target for node in unit.nodes(ast.Assign) for target in node.targets]
    targets += [target for node in unit.nodes(ast.Delete) for target in node.targets]
    targets += [node.target for node in unit.nodes(ast.AugAssign)]
    for target in targets:
        if isinstance(target, ast.Tuple):
            targets += target.elts
        elif isinstance(target, ast.Subscript):
            yield target.value, _DELETE if isinstance(target.ctx, ast.Del) else _ASSIGN


def _bad_key(check: Check, found: list[Entry]) -> ast.expr | None:
    numbered = (entry for entry in found if entry.key and is_number(check, entry.key))
    return next((entry.key for entry in numbered if is_trackable(check, entry.value)), None)


def _of_display(check: Check, display: ast.expr) -> Iterator[Misuse]:
    if key := _bad_key(check, entries(check.program, display)):
        yield from (Misuse(key, _BAD_KEY, keeper) for keeper in keepers(check, display))


def _of_alias(check: Check, name: ast.Name, change: str) -> Iterator[Misuse]:
    variable = variable_of(name)
    if not any(map(is_handed_on, variable.reads)) and not any(
        map(attributes_beside, variable.bindings)
    ):
        return
    kind = container_type(check, name)
    # A dict's `pop` is for `TrackedDictPop`.
    if kind == "other" or (change == "pop" and kind != "list"):
        return
    note = f"this changes it through `{name.id}`, outside its wrapper"
    for keeper in earlier_keepers(check, name):
        if kind or keeper.attribute:
            yield Misuse(parent(name), note, keeper)
    if kind == "dict" and (key := _bad_key(check, list(insertions(name)))):
        for read in filter(is_handed_on, variable_of(name).reads):
            yield from (Misuse(key, _BAD_KEY, keeper) for keeper in keepers(check, read))


def _of_attribute(check: Check, container: ast.expr, change: str) -> Iterator[Misuse]:
    attribute = container
    while isinstance(attribute, ast.Subscript):
        attribute = attribute.value
    tracking = None if change in _GROWS else tracked_attribute(check, attribute)
    if not tracking:
        return
    kind = container_type(check, container)
    if kind == "dict" and change == "popitem":
        yield Misuse(parent(container), "this changes the dict outside its wrapper", tracking)
    elif kind == "dict" and (key := _bad_key(check, list(insertions(container)))):
        yield Misuse(key, _BAD_KEY, tracking)
    elif kind == "list" and _loses_trackable(check, container, tracking, change):
        yield Misuse(parent(container), _MOVED_ITEM, tracking)


def is_wrapped(check: Check, tracking: Tracking) -> bool:
    """False for an attribute that is never assigned, or only in `NoDependency`."""
    if not tracking.owner or not tracking.attribute:
        return True
    stores = check.program.classes.stores(tracking.owner, tracking.attribute)
    values = [value for store in stores if (value := assigned_value(store))]
    return bool(values) and not any(map(is_untracked, values))


def _loses_trackable(check: Check, items: ast.expr, tracking: Tracking, change: str) -> bool:
    if change not in (*REORDERS, _DELETE, _ASSIGN):
        return False
    if check.versions.tensorflow.release <= tensorflow.LAST_TRACKING_SCALARS:
        return True
    found = entries(check.program, items)
    if tracking.owner and last_name(items) == tracking.attribute:
        stores = check.program.classes.stores(tracking.owner, tracking.attribute)
        values = filter(None, map(assigned_value, stores))
        found += [entry for value in values for entry in entries(check.program, value)]
        uses = check.program.references.accesses(tracking.owner, tracking.attribute).in_full()
        found += [entry for use in uses if use.exact for entry in insertions(use.access)]
    if change == _ASSIGN:  # filling a list of placeholders replaces nothing that is tracked
        found = [entry for entry in found if entry.key is None]
    return any(is_trackable(check, entry.value) for entry in found)
