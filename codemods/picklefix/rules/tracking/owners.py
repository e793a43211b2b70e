"""The objects that wrap the lists and dicts that are assigned to them."""

from __future__ import annotations

import ast
from typing import NamedTuple

from picklefix.analysis.flow.model import Point, Sink, State
from picklefix.analysis.flow.search import PROVEN
from picklefix.analysis.project.symbols import Instance
from picklefix.analysis.syntax.nodes import last_name, parent, receiving_call
from picklefix.analysis.syntax.scopes import Scope, enclosing_method
from picklefix.frameworks import keras, tensorflow
from picklefix.refactor.context import Check

ASSUMED_LAYER = "a `tf.keras` layer (of Keras 2, it is assumed; the fix is harmless on Keras 3)"
_OPTS_OUT = ("_setattr_tracking", "no_automatic_dependency_tracking")


class Tracking(NamedTuple):
    """Where, and by what, a container is tracked."""

    node: ast.AST
    reason: str
    owner: Scope | None = None
    attribute: str = ""

    @property
    def step(self) -> tuple[ast.AST, str]:
        return self.node, f"tracked by {self.reason}"


def tracker(check: Check, cls: Scope) -> str | None:
    """What the class is, if it tracks its attributes."""
    classes = check.program.classes
    reasons = (base_tracker(check, base) for base in classes.lineage(cls).external)
    reason = next(filter(None, reasons), None)
    if not reason or classes.method(cls, "__setattr__"):
        return None
    return None if cls.module.contains(*_OPTS_OUT) else reason


def base_tracker(check: Check, base: str) -> str | None:
    if base in tensorflow.TRACKING_CLASSES:
        return f"a `{base}`"
    spelling = keras.spelling_in(base)
    if not spelling or not keras.is_layer_class(base):
        return None
    version, release = check.versions.keras(spelling), check.versions.tensorflow.release
    if spelling == "keras" and release < tensorflow.FIRST_WITH_ONE_KERAS:
        return None
    if version.major < 3 and not version.is_assumed:
        return f"a layer of {version}"
    if version.is_assumed and (spelling != "keras" or version.major < 3):
        return ASSUMED_LAYER
    return None


def tracked_attribute(check: Check, node: ast.AST) -> Tracking | None:
    """For `x.name`, where `x` is visibly an object that tracks."""
    if not isinstance(node, ast.Attribute):
        return None
    if f"{tensorflow.CHECKPOINT}()" in check.program.names(node.value):
        return Tracking(node, f"a `{tensorflow.CHECKPOINT}`")
    for value in check.program.values(node.value):
        if isinstance(value, Instance) and (reason := tracker(check, value.scope)):
            return Tracking(node, reason, value.scope, node.attr)
    return None


def keepers(check: Check, value: ast.expr) -> list[Tracking]:
    """The tracking objects that the value of an expression goes on to be stored on."""
    call = receiving_call(value)
    is_keyword = isinstance(parent(value), ast.keyword)
    if call and is_keyword and tensorflow.CHECKPOINT in check.program.names(call.func):
        return [Tracking(call, f"a `{tensorflow.CHECKPOINT}`")]
    here, found = _class_around(value), []
    for store in (
        check.program.flow.uses(State(Point.EXPRESSION, value), PROVEN)
        .in_full()
        .get(Sink.STORED, ())
    ):
        # A mixin that stores the value is tracked through the class that uses it.
        is_inherited = here and store.owner in check.program.classes.lineage(here).members
        owner = here if is_inherited else store.owner
        if owner and (reason := tracker(check, owner)):
            found.append(Tracking(store.node, reason, owner, store.attribute))
    return found


def unseen_keeper(check: Check, value: ast.expr) -> Tracking | None:
    """A base class from another package, whose constructor a tracking class gives the value."""
    cls, call = _class_around(value), receiving_call(value)
    if not cls or not call or last_name(call) != "__init__" or not (reason := tracker(check, cls)):
        return None
    bases = check.program.classes.lineage(cls).external
    unseen = [b for b in bases if not keras.spelling_in(b) and not b.startswith("tensorflow.")]
    return Tracking(call, f"{reason}, if its base `{unseen[0]}` keeps it", cls) if unseen else None


def _class_around(node: ast.AST) -> Scope | None:
    method = enclosing_method(node)
    return method.owner_class if method else None
