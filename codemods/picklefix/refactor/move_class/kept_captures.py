"""Lets each instance of a moved class keep what its methods took from the enclosing function."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from picklefix.analysis.flow.model import Sink, State
from picklefix.analysis.syntax.captures import Capture, is_shadowed_inside
from picklefix.analysis.syntax.nodes import ancestors, walk_body
from picklefix.analysis.syntax.scopes import Scope, inner_scope, scope_of
from picklefix.analysis.values.kinds import is_immutable, unpicklable_kind
from picklefix.analysis.values.reflection import lists_attributes
from picklefix.refactor import respelling
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hazards import hazard
from picklefix.refactor.hoist.copies import possible_copy
from picklefix.refactor.hoist.inert import is_inert

_ATTRIBUTE_HOOKS = ("__slots__", "__setattr__", "__getattr__", "__getattribute__")
# With an underscore before them, these are attributes of a module, a thread or a process.
_TAKEN = (
    "modules",
    "parameters",
    "buffers",
    "version",
    "apply",
    "target",
    "args",
    "kwargs",
    "name",
    "config",
)


def can_keep(check: Check, node: ast.ClassDef, capture: Capture) -> bool:
    """Whether each use can read `self._name` instead, and nothing would notice the attribute."""
    program, cls = check.program, inner_scope(node)
    lineage = program.classes.lineage(cls).classes
    if any(hook in owner.variables for owner in lineage for hook in _ATTRIBUTE_HOOKS):
        return False
    if (
        program.classes.summary(cls).hooks
        or attribute_for(check, node, capture) in check.module.words
    ):
        return False
    if lists_attributes(program, cls):
        return False
    is_nested = any(isinstance(part, ast.ClassDef) for part in walk_body(node))
    if is_nested or is_shadowed_inside(node, capture.name):
        return False
    is_printed = respelling.prints_its_source(check, node, [capture.name])
    return not is_printed and all(_has_self(use, cls) for use in capture.uses)


def _has_self(use: ast.Name, cls: Scope) -> bool:
    this = scope_of(use).lookup("self")
    method = this.scope
    is_own = method.owner_class is cls and this.bindings == [method.receiver]
    in_pattern = any(isinstance(above, ast.pattern) for above in ancestors(use))
    return is_own and not method.is_class_method and not in_pattern


def attribute_for(check: Check, node: ast.ClassDef, capture: Capture) -> str:
    classes, cls, name = check.program.classes, inner_scope(node), capture.name.lstrip("_")
    is_taken = name in _TAKEN and classes.lineage(cls).external
    is_inherited = classes.stores(cls, f"_{name}") or classes.owner_of(cls, f"_{name}")
    return f"_outer_{name}" if is_taken or is_inherited else f"_{name}"


def keeping_line(check: Check, node: ast.ClassDef, capture: Capture) -> str:
    """Assigned as usual, a layer would join its holder's `state_dict()` and follow its `eval()`."""
    name, bases = (
        attribute_for(check, node, capture),
        check.program.classes.lineage(inner_scope(node)).external,
    )
    if any(map(check.program.known.hooked_state.get, bases)) and not is_immutable(
        check.program, capture.uses[0]
    ):
        return f"self.__dict__.update({name}={capture.name})  # so that it is no submodule"
    return f"self.{name} = {capture.name}"


def new_constructor(node: ast.ClassDef, names: Sequence[str], lines: Sequence[str]) -> list[str]:
    if not node.bases:
        return [f"def __init__(self, *, {', '.join(names)}):", *lines]
    signature = f"def __init__(self, *args, {', '.join(names)}, **kwargs):"
    return [signature, *lines, "super().__init__(*args, **kwargs)"]


def require_picklable(check: Check, capture: Capture) -> None:
    if kind := unpicklable_kind(check.program, capture.uses[0]):
        raise NoFix(
            f"it uses `{capture.name}`, {kind}, which cannot be pickled either",
            "Move the class to module level, and let it make that for itself.",
        )


def keeping_risks(
    check: Check, node: ast.ClassDef, capture: Capture, instances: Sequence[State]
) -> Iterator[str]:
    """Copies share their class, and so what it captures. They copy an attribute."""
    if not is_inert(check, capture.uses[0], node):
        route = hazard(check, instances, [Sink.COPIED])
        if copy := f"at {check.where(route.event.node)}" if route else possible_copy(check, node):
            yield f"an instance may be copied {copy}; each copy would get its own `{capture.name}`"
    if route := hazard(check, instances, [Sink.SCRIPTED]):
        yield f"an instance is {route.event.note} at {check.where(route.event.node)}"
