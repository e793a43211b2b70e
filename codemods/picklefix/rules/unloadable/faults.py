"""What the kinds of fault have in common."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import NamedTuple

from picklefix.analysis.program import Program
from picklefix.analysis.project.classes import PROPERTIES, definition_of
from picklefix.analysis.syntax.nodes import (
    call_of,
    decorator_names,
    is_dunder,
    is_load,
    last_name,
    parent,
)
from picklefix.analysis.syntax.scopes import Scope, member_bindings, receiver_reads
from picklefix.model.findings import Fix
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.methods.planner import NewCode

BY_HAND = "Write a `__reduce__` that gives the arguments of the constructor, and the attributes."


class Fault(NamedTuple):
    site: Scope  # the class or method to report
    message: str
    plan: Callable[[Check], Fix]


def builtin_base(program: Program, cls: Scope) -> str:
    """Its one base from outside the project. With several, how it is pickled is unknown."""
    external = program.classes.lineage(cls).external
    return external[0] if len(external) == 1 else ""


def is_only_on_instances(program: Program, cls: Scope, name: str) -> bool:
    """Whether an instance that has no state yet lacks the attribute."""
    definers = program.classes.definers(cls, name)
    statements = (parent(b) for owner in definers for b in member_bindings(owner, name))
    is_declared = all(isinstance(s, ast.AnnAssign) and not s.value for s in statements)
    return is_declared and not is_dunder(name)


def state_reads(program: Program, cls: Scope, member: ast.Attribute) -> Iterator[ast.Attribute]:
    """The instance's attributes that `self.member` needs, also through methods and properties."""
    members, entered = [member], set()
    for each in filter(is_load, members):  # which grows
        method = program.classes.method(cls, each.attr)
        if is_only_on_instances(program, cls, each.attr):
            yield each
        elif method and method not in entered:
            entered.add(method)
            if call_of(each) or decorator_names(method.node) & PROPERTIES:
                members += unguarded_members(method)


def unguarded_members(method: Scope) -> list[ast.Attribute]:
    """Each `self.x`; none if the method seems to cope with missing attributes."""
    users = [parent(read) for read in receiver_reads(method)]
    handlers = (node for node in ast.walk(method.node) if isinstance(node, ast.ExceptHandler))
    caught = " ".join(ast.unparse(h.type) if h.type else "Exception" for h in handlers)
    names = (
        last_name(user) for user in users if not isinstance(getattr(user, "func", None), ast.Call)
    )
    looks_first = not {"__dict__", "vars", "hasattr", "getattr"}.isdisjoint(names)
    if looks_first or "Attribute" in caught or "Exception" in caught:
        return []
    return [user for user in users if isinstance(user, ast.Attribute)]


def add_hooks(check: Check, code: NewCode, cls: Scope, template: str, **parts: str) -> Fix:
    """The template has `{Any}`, and the given parts."""
    for relative in check.program.references.family(cls).in_full():
        for name, hook in check.program.classes.summary(relative).hooks.items():
            if name not in ("__copy__", "__deepcopy__"):
                raise NoFix(f"`{name}` at {check.where(hook.node)} would be bypassed", BY_HAND)
        if any(map(_has_slot_names, check.program.classes.lineage(relative).classes)):
            raise NoFix(f"`{relative.name}` keeps attributes in slots", BY_HAND)
        if len(check.program.classes.lineage(relative).external) > 1:
            raise NoFix(f"`{relative.name}` has another base, with a state of its own", BY_HAND)
    code.add_methods(definition_of(cls), template.format(Any=code.imported("typing.Any"), **parts))
    return Fix("Give it a `__reduce__` that restores it as it was.", "", code.changes)


def _has_slot_names(cls: Scope) -> bool:
    bindings = cls.variables["__slots__"].bindings if "__slots__" in cls.variables else []
    return any(getattr(getattr(parent(b), "value", None), "elts", True) for b in bindings)
