"""Chooses what a closure becomes: the simplest form that the code around cannot tell from it."""

from __future__ import annotations

import ast
import re
from enum import Enum, auto

from picklefix.analysis.classes import methods_of
from picklefix.analysis.flow.model import Fate
from picklefix.analysis.nodes import Def, positional_parameters
from picklefix.analysis.scopes import Scope
from picklefix.rules.support.hoisting.callable_class import class_obstacle
from picklefix.rules.support.hoisting.positions import may_override_default
from picklefix.rules.support.hoisting.sites import can_keep_name
from picklefix.rules.support.hoisting.subject import WRITE_A_CLASS, Subject
from picklefix.rules.support.moving import MOVE_IT
from picklefix.rules.support.rule import Check, NoFix

_FIELDS_OF_PARTIAL = ("func", "args", "keywords")
_FUNCTION_TEST = re.compile(r"FunctionType|LambdaType|isfunction")
_ALL_ATTRIBUTES = re.compile(r"self\.__dict__|vars\(self\)")
_BOUND_TO_THEIR_SCOPE = ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await


class Form(Enum):
    FUNCTION = auto()
    PARTIAL = auto()
    CLASS = auto()


def choose_form(subject: Subject) -> Form:
    _require_no_method(subject)
    if not subject.values and not subject.needs_identity and not _needs_a_label(subject):
        read = subject.first(Fate.INSPECTED, Fate.SIGNATURE_READ)
        if read and subject.respelling.quoted:
            what = "its annotations would have to be quoted, and they can be read"
            raise subject.refusal(read, what, MOVE_IT)
        return Form.FUNCTION
    _require_any_callable(subject)
    _require_repeatable(subject)
    if subject.written or may_override_default(subject):
        if obstacle := class_obstacle(subject):
            raise NoFix(f"only a callable class would be exact, and {obstacle}", WRITE_A_CLASS)
        return Form.CLASS
    if subject.check.settings.form == "class" and subject.values and not class_obstacle(subject):
        return Form.CLASS
    read = subject.first(Fate.SIGNATURE_READ)
    if read and (subject.defaults or subject.respelling.quoted):
        subject.risks.append(f"its signature, read at {subject.check.where(read.node)}, changes")
    return Form.PARTIAL


def _needs_a_label(subject: Subject) -> bool:
    """A def whose name is read, but taken at module level, lives on as a `partial` of that name."""
    is_read = isinstance(subject.node, Def) and subject.first(Fate.NAME_READ)
    return bool(is_read) and not can_keep_name(subject)


def _require_no_method(subject: Subject) -> None:
    replacing = [event for event in subject.events(Fate.DECORATES) if event.note]
    for event in [*subject.events(Fate.CLASS_ATTRIBUTE), *replacing]:
        what = "it becomes a method or takes another definition's name"
        raise subject.refusal(event, what, "Define it under that name, or use `functools.wraps`.")


def _require_any_callable(subject: Subject) -> None:
    """Refuses where the code around needs a real function."""
    node = subject.node
    if event := subject.first(Fate.INSPECTED):
        what = "a `partial` would not pass for a function where it is inspected"
        raise subject.refusal(event, what)
    for event in subject.events(Fate.NAME_READ):
        if isinstance(node, ast.Lambda) or event.note == "__qualname__":
            raise subject.refusal(event, "a `partial` has no name, and the name is read")
    for event in subject.events(Fate.ATTRIBUTE_READ, Fate.ATTRIBUTE_SET):
        if event.note in _FIELDS_OF_PARTIAL:
            what = f"a `partial` has a `{event.note}` of its own, and that attribute is used"
            raise subject.refusal(event, what)
    marks = [event for event in subject.events(Fate.ATTRIBUTE_SET) if event.note != "__name__"]
    if marks and subject.first(Fate.ATTRIBUTES_SAVED):
        what = "a scheduler would put its attributes in its state, and one is set"
        raise subject.refusal(marks[0], what, "Keep that value somewhere else.")
    for event in subject.events(Fate.STORED):
        if event.owner and _sifts_out_functions(subject.check, event.owner):
            what = f"`{event.owner.name}` tells functions from its other attributes, and keeps it"
            raise subject.refusal(event, what)
    takes_receiver = any(p.arg in ("self", "cls") for p in positional_parameters(node)[:1])
    if takes_receiver and subject.first(Fate.UNKNOWN_CODE, Fate.RETURNED_TO_PUBLIC, Fate.PATCHES):
        reason = "it looks like a method, and a `partial` would not be given `self`"
        raise NoFix(reason, "Define it in the class.")
    if isinstance(node, Def) and subject.scripted:
        what = "TorchScript compiles a def but no `partial`, and it is compiled"
        raise subject.refusal(subject.scripted, what, "Make it a method or a submodule.")


def _sifts_out_functions(check: Check, cls: Scope) -> bool:
    """As a hand-written `state_dict` does."""
    if not cls.module.search(_FUNCTION_TEST):
        return False
    sources = (cls.module.source(method.node) for method in methods_of(cls))
    return any(_FUNCTION_TEST.search(code) and _ALL_ATTRIBUTES.search(code) for code in sources)


def _require_repeatable(subject: Subject) -> None:
    """The object is made at the site, and once more inside a function that refers to itself."""
    parts = (part for default in subject.defaults.values() for part in ast.walk(default))
    if any(isinstance(part, _BOUND_TO_THEIR_SCOPE) for part in parts):
        raise NoFix("one of its defaults assigns or waits", MOVE_IT)
    is_marked = subject.first(Fate.ATTRIBUTE_SET, Fate.NAME_READ)
    if subject.bound.recursive and (subject.defaults or is_marked or subject.is_compared):
        reason = "it refers to itself in a way that a new `partial` would not preserve"
        raise NoFix(reason, WRITE_A_CLASS)
