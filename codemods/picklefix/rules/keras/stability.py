"""Whether a value may be read when the layer is made, instead of each time that it is called."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from picklefix.analysis.project.classes import PROPERTIES
from picklefix.analysis.project.symbols import Instance, Parameter
from picklefix.analysis.syntax.captures import loops_around
from picklefix.analysis.syntax.nodes import (
    Closure,
    decorator_names,
    is_load,
    is_private,
    is_within,
    last_name,
    method_call_on,
    parent,
    text_constant,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    methods_of,
    module_of,
    receiver_reads,
    scope_of,
    variable_of,
)
from picklefix.analysis.values.containers import entries
from picklefix.analysis.values.mutation import Mutation
from picklefix.refactor.context import Check, NoFix

_CONSTRUCTORS = ("__init__", "__post_init__")
_KEEP_IN_A_WEIGHT = "Keep it in a non-trainable weight of a `Layer` subclass."


def require_stable(check: Check, node: Closure, read: ast.expr) -> None:
    spelled = check.module.source(read)
    if change := _late_mutation(check, node, read):
        raise NoFix(
            f"`{spelled}` is changed at {check.where(change)}, and a layer copies its arguments",
            _KEEP_IN_A_WEIGHT,
        )
    while isinstance(read, ast.Attribute):
        if is_private(read.attr):
            raise NoFix(f"`{spelled}` is a private name", "Assign it to a local variable first.")
        if store := next(_late_stores(check, node, read), None):
            raise NoFix(
                f"`{spelled}` gets a value at {check.where(store)}, and the function sees that",
                _KEEP_IN_A_WEIGHT,
            )
        read = read.value
        change = None if _owners_of(check, read) else _late_mutation(check, node, read)
        if isinstance(change, ast.Call):
            raise NoFix(
                f"`{spelled}` may change in the call at {check.where(change)}",
                "Make the layer after that call, then run picklefix again.",
            )


def _late_mutation(check: Check, node: Closure, read: ast.expr) -> ast.AST | None:
    others: list[ast.expr] = []
    if isinstance(read, ast.Attribute):
        others += _accesses(check, read)
    elif isinstance(read, ast.Name):
        others += variable_of(read).reads
    later = [other for other in others if is_load(other) and not _precedes(check, other, node)]
    # Whatever it is returned or handed to may change it at any time.
    containers = (other for other in others if is_load(other) and entries(check.program, other))
    handed = (
        use for load in containers for use in check.program.flow.uses_elsewhere(load).in_full()
    )
    elsewhere = [use for use in handed if scope_of(use) is not scope_of(node) and use not in others]
    changers = [*later, *_reads_by_callers(check, read), *elsewhere]
    return Mutation(check.program, deep=False).among(changers)


def _reads_by_callers(check: Check, read: ast.expr) -> Iterator[ast.expr]:
    """For a parameter: what its callers go on to do with the argument."""
    parameters = [v.node for v in check.program.values(read) if isinstance(v, Parameter)]
    for parameter in parameters:
        for given in check.program.references.passed_for(parameter).in_full():
            if isinstance(given, ast.Name):
                position = module_of(given).position
                yield from (r for r in variable_of(given).reads if position(r) > position(given))


def _owners_of(check: Check, node: ast.expr) -> list[Scope]:
    values = check.program.definitions.origins(node, depth=1).in_full()
    return [value.scope for value in values if isinstance(value, Instance)]


def _accesses(check: Check, read: ast.Attribute) -> list[ast.expr]:
    """The reads and writes of what may be the same attribute."""
    program = check.program
    if owners := _owners_of(check, read.value):
        uses = (
            use
            for owner in owners
            for use in program.references.accesses(owner, read.attr).in_full()
        )
        return [use.access for use in uses]
    return [*program.references.namesakes(read).in_full()]


def _late_stores(check: Check, node: Closure, read: ast.Attribute) -> Iterator[ast.AST]:
    """What may give the attribute a value after the function is made."""
    for owner in _owners_of(check, read.value):
        method = check.program.classes.method(owner, read.attr)
        if method and decorator_names(method.node) & PROPERTIES:
            yield method.node
    stores = [access for access in _accesses(check, read) if not is_load(access)]
    stores += _dynamic_stores(check, read.attr)
    stores += (
        s for owner in _owners_of(check, read.value) for s in _by_name(check, owner, read.attr)
    )
    yield from (store for store in stores if not _precedes(check, store, node))


def _dynamic_stores(check: Check, name: str) -> Iterator[ast.Call]:
    for unit in check.module.units_mentioning("setattr"):
        for call in unit.nodes(ast.Call):
            is_setattr = last_name(call) == "setattr" and len(call.args) == 3
            if is_setattr and text_constant(call.args[1]) in (name, None):
                yield call


def _by_name(check: Check, owner: Scope, name: str) -> Iterator[ast.Call]:
    """`self.__dict__.update(...)`, and calls that take the object with the attribute's name."""
    for method in methods_of(owner):
        for receiver in receiver_reads(method):
            is_namespace = last_name(parent(receiver)) in ("__dict__", "vars")
            update = method_call_on(parent(receiver)) if is_namespace else None
            yield from [update[1]] if update and update[0] == "update" else ()
    for unit in check.module.units_mentioning(name):
        for call in unit.nodes(ast.Call):
            is_named = name in map(text_constant, call.args[1:])
            if is_named and last_name(call) not in ("getattr", "hasattr"):
                yield from [call] if owner in _owners_of(check, call.args[0]) else ()


def _precedes(check: Check, access: ast.AST, node: Closure) -> bool:
    """Whether the access is over and done with when the function is made."""
    here, there = scope_of(node), scope_of(access)
    if there is not here:
        return _constructs(check, there) and _is_before_the_build(check, access, here)
    if any(is_within(access, loop) for loop in loops_around(node)):
        return False
    # A second call of a method would change what the first call's model sees.
    runs_once = isinstance(access, ast.Name) or not here.owner_class or _constructs(check, here)
    return runs_once and check.module.position(access) < check.module.position(node)


def _is_before_the_build(check: Check, access: ast.AST, builder: Scope) -> bool:
    """A constructor that builds the model, or has its base do so, may assign afterwards."""
    if not builder.owner_class:
        return True
    constructor, position = scope_of(access), module_of(access).position
    calls = [caller.call for caller in check.program.references.callers(builder).in_full()]
    own = [call for call in calls if scope_of(call) is constructor]
    if own:
        return all(position(access) < position(call) for call in own)
    return not (_is_of_subclass(check, constructor, builder) and _constructs(check, builder))


def _is_of_subclass(check: Check, method: Scope, base_method: Scope) -> bool:
    cls = method.owner_class
    bases = check.program.classes.lineage(cls).classes[1:] if cls else ()
    return base_method.owner_class in bases


def _constructs(check: Check, function: Scope, seen: frozenset[Scope] = frozenset()) -> bool:
    """Whether a method runs only while its object is being made."""
    if function.name in _CONSTRUCTORS:
        return True
    if not function.owner_class or function in seen:
        return False
    callers = [
        scope_of(caller.call) for caller in check.program.references.callers(function).in_full()
    ]
    return bool(callers) and all(_constructs(check, c, seen | {function}) for c in callers)
