"""A closure over `self` that reads only settled attributes can be given those instead."""

from __future__ import annotations

import ast
import re

from picklefix.analysis.limits import gathered
from picklefix.analysis.program import Program
from picklefix.analysis.project.class_summary import CONSTRUCTORS
from picklefix.analysis.project.computed_globals import is_written_to, set_by_name
from picklefix.analysis.syntax.captures import Capture, loops_around
from picklefix.analysis.syntax.nodes import (
    Closure,
    assigned_value,
    call_of,
    is_load,
    is_private,
    is_within,
    parent,
    statement_of,
)
from picklefix.analysis.syntax.scopes import Scope, method_received_by, module_of, scope_of
from picklefix.analysis.values.kinds import is_immutable
from picklefix.analysis.values.reflection import on_instances
from picklefix.refactor.context import Check

_BUILDS_AN_OBJECT = re.compile(r"\b(?!self\b|object\b|dict\b|list\b)[a-z]\w*\.__(?:post_)?init__\(")
_ATTRIBUTE_HOOKS = ("__setattr__", "__getattribute__")


def settled_attributes(check: Check, node: Closure, this: Capture) -> dict[str, ast.Attribute]:
    """A read of each attribute that the closure uses; empty unless all of them are settled.

    Settled: immutable, assigned before the closure is made, and by nothing afterwards.
    """
    method = method_received_by(this.uses[0])
    if not method or len(this.variable.bindings) > 1 or scope_of(node) is not method:
        return {}
    if check.siblings:
        return {}  # their code may assign them
    reads = [above for use in this.uses if isinstance(above := parent(use), ast.Attribute)]
    if len(reads) < len(this.uses) or any(call_of(read) or not is_load(read) for read in reads):
        return {}
    by_name = {read.attr: read for read in reads}
    proof = gathered(lambda: all(_is_settled(check, node, method, name) for name in by_name))
    return by_name if proof.seen and not proof.cut_offs else {}


def _is_settled(check: Check, node: Closure, method: Scope, name: str) -> bool:
    program, cls = check.program, method.owner_class
    assert cls
    if is_private(name) or not check.once((cls, "assigns"), lambda: _only_names_assign(check, cls)):
        return False
    family = program.references.family(cls).in_full()
    if any(name in relative.variables for relative in family):
        return False  # a property, perhaps
    if set_by_name(program, name):
        return False
    accesses = program.references.accesses(cls, name).in_full()
    stores = [use.access for use in accesses if not is_load(use.access)]
    values = [assigned_value(store) for store in stores]
    if not all(value and is_immutable(program, value) for value in values):
        return False
    if not all(method_received_by(getattr(store, "value", store)) for store in stores):
        return False
    is_certain = any(parent(statement_of(store)) is scope_of(store).node for store in stores)
    if not any(method in program.classes.summary(relative).construction for relative in family):
        own = (store for store in stores if scope_of(store).owner_class is cls)
        return is_certain and any(own) and all(scope_of(s).name in CONSTRUCTORS for s in stores)
    position = check.module.position
    come_first = all(
        scope_of(store) is method and position(statement_of(store)) < position(statement_of(node))
        for store in stores
    )
    shares_a_loop = any(is_within(store, loop) for store in stores for loop in loops_around(node))
    return method.name in CONSTRUCTORS and is_certain and come_first and not shares_a_loop


def is_built_again(program: Program, cls: Scope) -> bool:
    """Whether a constructor may run on an object that is in use, and assign its attributes anew."""
    family = program.references.family(cls).in_full()
    if any(program.classes.summary(relative).is_built_again for relative in family):
        return True
    users = program.references.name_reads(cls.node).in_full()
    return any(module_of(node).search(_BUILDS_AN_OBJECT) for node in (cls.node, *users))


def _only_names_assign(check: Check, cls: Scope) -> bool:
    """Whether no library, hook or computed name sets attributes of the class's instances."""
    program = check.program
    family = program.references.family(cls).in_full()
    bases = (name for relative in family for name in program.classes.lineage(relative).external)
    if any(map(program.known.reassigning_classes.get, bases)):
        return False
    if any(hook in relative.variables for relative in family for hook in _ATTRIBUTE_HOOKS):
        return False
    if is_built_again(program, cls):
        return False
    return not any(
        found.kind == "setattr" or is_written_to(found.node)
        for word in ("setattr", "vars", "__dict__")
        for found in on_instances(program, cls, word)
    )
