"""Chooses what a closure becomes: the simplest form that the code around cannot tell from it."""

from __future__ import annotations

import ast
from enum import Enum, auto

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.syntax.nodes import Def, positional_parameters
from picklefix.analysis.syntax.scopes import scope_of
from picklefix.refactor.context import NoFix
from picklefix.refactor.hoist.callable_class import class_obstacle
from picklefix.refactor.hoist.checkpoints import sifts_out_functions
from picklefix.refactor.hoist.class_patches import patching_risks
from picklefix.refactor.hoist.compiling import recompiling_risks
from picklefix.refactor.hoist.moved import WRITE_A_CLASS, MovedFunction
from picklefix.refactor.hoist.positions import may_override_default
from picklefix.refactor.hoist.sharing import FIELDS_OF_PARTIAL
from picklefix.refactor.hoist.sites import can_keep_name
from picklefix.refactor.placement import MOVE_IT
from picklefix.refactor.respelling import has_local_annotations

_BOUND_TO_THEIR_SCOPE = ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await


class Form(Enum):
    FUNCTION = auto()
    PARTIAL = auto()
    CLASS = auto()


def choose_form(moved: MovedFunction) -> Form:
    _require_no_method(moved)
    if (lost := moved.first(Sink.UNKNOWN_CODE)) and has_local_annotations(moved.node):
        where = moved.check.where(lost.node)
        moved.risks.append(f"its annotations name locals, and the call at {where} may read them")
    if not moved.values and not moved.needs_identity and not _needs_a_label(moved):
        read = moved.first(Sink.INSPECTED, Sink.SIGNATURE_READ)
        if read and moved.respelling.quoted:
            what = "its annotations would have to be quoted, and they can be read"
            raise moved.refusal(read, what, MOVE_IT)
        return Form.FUNCTION
    _require_any_callable(moved)
    _require_repeatable(moved)
    moved.risks += [*patching_risks(moved), *recompiling_risks(moved), *_given_to_a_base(moved)]
    if moved.written or may_override_default(moved):
        if obstacle := class_obstacle(moved):
            raise NoFix(f"only a callable class would be exact, and {obstacle}", WRITE_A_CLASS)
        return Form.CLASS
    if (
        moved.check.settings.form == "class"
        and moved.values
        and not getattr(moved.node, "decorator_list", ())
        and not class_obstacle(moved)
    ):
        return Form.CLASS
    if (copy := moved.first(Sink.DUPLICATED)) and (
        moved.is_compared or moved.first(Sink.ATTRIBUTE_SET)
    ):
        moved.risks.append(f"the copy at {moved.check.where(copy.node)} would be another object")
    read = moved.first(Sink.SIGNATURE_READ)
    if read and (moved.defaults or moved.respelling.quoted):
        moved.risks.append(f"its signature, read at {moved.check.where(read.node)}, changes")
    return Form.PARTIAL


def _needs_a_label(moved: MovedFunction) -> bool:
    """A def whose name is read, but taken at module level, lives on as a `partial` of that name."""
    is_read = isinstance(moved.node, Def) and moved.first(Sink.NAME_READ)
    return bool(is_read) and not can_keep_name(moved)


def _require_no_method(moved: MovedFunction) -> None:
    replacing = [event for event in moved.events(Sink.DECORATES) if event.note]
    for event in [*moved.events(Sink.CLASS_ATTRIBUTE), *replacing]:
        what = "it becomes a method or takes another definition's name"
        raise moved.refusal(event, what, "Define it under that name, or use `functools.wraps`.")


def _require_any_callable(moved: MovedFunction) -> None:
    """Refuses where the code around needs a real function."""
    node = moved.node
    if event := moved.first(Sink.INSPECTED):
        what = "a `partial` would not pass for a function where it is inspected"
        raise moved.refusal(event, what)
    for event in moved.events(Sink.NAME_READ):
        if isinstance(node, ast.Lambda) or event.attribute == "__qualname__":
            raise moved.refusal(event, "a `partial` has no name, and the name is read")
    for event in moved.events(Sink.ATTRIBUTE_READ, Sink.ATTRIBUTE_SET):
        if event.attribute in FIELDS_OF_PARTIAL:
            what = f"a `partial` has a `{event.attribute}` of its own, and that attribute is used"
            raise moved.refusal(event, what)
    for event in moved.events(Sink.STORED):
        if sifts_out_functions(moved.check, event):
            what = "`state_dict()` leaves functions out, but not a `partial`, and it is stored"
            raise moved.refusal(event, what, "Make it a method.")
    marks = [event for event in moved.events(Sink.ATTRIBUTE_SET) if event.attribute != "__name__"]
    if marks and moved.first(Sink.ATTRIBUTES_SAVED):
        what = "a scheduler would put its attributes in its state, and one is set"
        raise moved.refusal(marks[0], what, "Keep that value somewhere else.")
    takes_receiver = any(p.arg in ("self", "cls") for p in positional_parameters(node)[:1])
    if takes_receiver and moved.first(Sink.UNKNOWN_CODE, Sink.RETURNED_TO_PUBLIC, Sink.PATCHES):
        reason = "it looks like a method, and a `partial` would not be given `self`"
        raise NoFix(reason, "Define it in the class.")
    if isinstance(node, Def) and moved.scripted:
        what = "TorchScript compiles a def but no `partial`, and it is compiled"
        raise moved.refusal(moved.scripted, what, "Make it a method or a submodule.")


def _given_to_a_base(moved: MovedFunction) -> list[str]:
    """A method that nothing in the project calls may be its base's way to ask for code."""
    program = moved.check.program
    for method in (event.node for event in moved.events(Sink.RETURNED_TO_PUBLIC)):
        cls = scope_of(method)
        bases = program.classes.lineage(cls).external if cls.kind == "class" else ()
        if bases and not program.classes.saved_kind(cls):
            return [f"`{bases[0]}` may get it from {moved.check.where(method)}, and compile it"]
    return []


def _require_repeatable(moved: MovedFunction) -> None:
    """The object is made at the site, and once more inside a function that refers to itself."""
    parts = (part for default in moved.defaults.values() for part in ast.walk(default))
    if any(isinstance(part, _BOUND_TO_THEIR_SCOPE) for part in parts):
        raise NoFix("one of its defaults assigns or waits", MOVE_IT)
    is_marked = moved.first(Sink.ATTRIBUTE_SET, Sink.NAME_READ)
    if moved.bound.recursive and (moved.defaults or is_marked or moved.is_compared):
        reason = "it refers to itself in a way that a new `partial` would not preserve"
        raise NoFix(reason, WRITE_A_CLASS)
