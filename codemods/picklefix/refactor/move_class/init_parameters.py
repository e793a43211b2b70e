"""Turns what only the constructor of a local class captures into its parameters."""

from __future__ import annotations

import ast

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.syntax.arguments import has_unpacking
from picklefix.analysis.syntax.captures import Capture
from picklefix.analysis.syntax.control import foreign_bindings, is_bound_at
from picklefix.analysis.syntax.nodes import (
    Def,
    ancestors,
    call_of,
    in_f_string,
    is_private,
    is_within,
    last_name,
    parent,
    receiving_call,
)
from picklefix.analysis.syntax.scopes import Scope, inner_scope, methods_of, scope_of, variable_of
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hazards import hazard
from picklefix.refactor.move_class.class_uses import instances_of
from picklefix.refactor.move_class.prerequisites import PASS_TO_INIT
from picklefix.refactor.settled import require_settled

_REBUILDING_METHODS = ("__new__", "__reduce__", "__reduce_ex__")


def instantiations(node: ast.ClassDef) -> list[ast.Call]:
    return [call for read in variable_of(node).reads if (call := call_of(read))]


def require_passable(check: Check, node: ast.ClassDef, capture: Capture) -> list[str]:
    """The risks of passing the variable at each instantiation. Raises where that is not exact."""
    cls = inner_scope(node)
    constructor = next(iter(methods_of(cls, "__init__")), None)
    if foreign_bindings(capture.variable) or is_private(capture.uses[0].id):
        raise NoFix(f"`__init__` shares `{capture.name}` with other code", PASS_TO_INIT)
    if any(capture.name in scope.declared for scope in cls.descendants()):
        raise NoFix(f"`__init__` declares `{capture.name}` nonlocal", PASS_TO_INIT)
    if _is_made_elsewhere(check, node) or not _all_can_pass(node, constructor, capture):
        raise NoFix(
            f"`__init__` uses `{capture.name}`, "
            "and not every instance is made where that can be passed",
            PASS_TO_INIT,
        )
    if not constructor or any(_runs_later(use, constructor) for use in capture.uses):
        return require_settled(check, node, capture)
    return []


def _runs_later(use: ast.Name, constructor: Scope) -> bool:
    if not is_within(use, constructor.node):
        return True
    around = (above for above in ancestors(use) if above is not constructor.node)
    delays = (above for above in around if isinstance(above, Def | ast.Lambda | ast.GeneratorExp))
    return any(is_within(delay, constructor.node) for delay in delays)


def _all_can_pass(node: ast.ClassDef, constructor: Scope | None, capture: Capture) -> bool:
    calls, own = instantiations(node), constructor.node if constructor else None
    takes_any_keyword = not isinstance(own, Def) or own.args.kwarg
    for call in calls:
        if is_within(call, node) or in_f_string(call):
            return False
        if any(other is not call and is_within(call, other) for other in calls):
            return False
        if scope_of(call).lookup(capture.name) is not capture.variable:
            return False
        if not is_bound_at(call.func, capture.variable):
            return False
        keywords = [keyword.arg for keyword in call.keywords]
        if capture.name in keywords or (takes_any_keyword and has_unpacking(call)):
            return False
    return True


def _is_made_elsewhere(check: Check, node: ast.ClassDef) -> bool:
    """Whether the constructor may run other than by a plain call of the class's name."""
    classes, cls = check.program.classes, inner_scope(node)
    lineage = classes.lineage(cls)
    if not all(map(_only_calls_or_names, variable_of(node).reads)) or classes.is_record(cls):
        return True
    if not all(any(check.program.known.extensible.get(name)) for name in lineage.external):
        return True
    if any(classes.method(cls, name) for name in _REBUILDING_METHODS):
        return True
    if any(_rebuilds(inner) for owner in lineage.classes for inner in ast.walk(owner.node)):
        return True
    route = hazard(check, instances_of(check, node), [Sink.TYPE_READ])
    return route is not None and last_name(parent(route.event.node)) != "__name__"


def _only_calls_or_names(read: ast.Name) -> bool:
    call = receiving_call(read)
    if call and last_name(call.func) in ("super", "isinstance"):
        return True
    return bool(call_of(read)) or isinstance(parent(read), ast.AnnAssign | ast.arg)


def _rebuilds(node: ast.AST) -> bool:
    """`type(self)(...)`, `cls(...)`, `self.__init__(...)`, or a look at the signature."""
    match node:
        case ast.Call(func=ast.Call(func=ast.Name("type")) | ast.Name("cls")):
            return True
        case ast.Call(func=ast.Attribute(ast.Name("self"), "__init__")):
            return True
        case ast.Call():
            return last_name(node) in ("__class__", "signature", "getfullargspec")
    return False
