"""Closures with equal bodies share one function.

Those of one pass are given the same name, and the transformer writes only the first. The next
pass finds it there.
"""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TypeVar

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    all_parameters,
    decorator_names,
    parent,
    text_constant,
    walk_body,
)
from picklefix.analysis.syntax.scopes import Scope, Variable, inner_scope, variable_of
from picklefix.analysis.syntax.shapes import shape_of
from picklefix.model.plans import ASSIGNED_LAMBDA_WAIVER
from picklefix.refactor import placement
from picklefix.refactor.context import Check
from picklefix.refactor.hoist.moved import MovedFunction
from picklefix.refactor.hoist.positions import is_called_by_position
from picklefix.refactor.hoist.sites import is_reachable
from picklefix.refactor.respelling import own_annotations

Name = TypeVar("Name", bound=str | None)
_TELLS_THEM_APART = (Sink.NAME_READ, Sink.INSPECTED, Sink.SIGNATURE_READ, Sink.LABELLED)


def _shape(moved: MovedFunction, cls: Scope | None) -> Hashable | None:
    """As a function, or a method of the class. None if it must be one of its own."""
    spelling, module = moved.respelling, moved.check.module
    if decorator_names(moved.node):
        return None
    if len(moved.group) > 1 or moved.bound.recursive or moved.first(*_TELLS_THEM_APART):
        return None
    if len(spelling.renames) > len(moved.attributes) or spelling.class_name:
        return None
    if isinstance(moved.node, Def) and variable_of(moved.node).is_global:
        return None  # other code knows it by its name
    if not moved.values and (moved.is_compared or _may_be_subscribed(moved)):
        return None
    start, end = module.span(moved.node)
    if isinstance(moved.node, Def):
        start, end = module.line_start(max(module.line_start(start) - 1, 0)), module.line_end(end)
    if "#" in ASSIGNED_LAMBDA_WAIVER.sub("", module.text[start:end]):
        return None  # its comments would be lost
    captures = sorted(moved.bound.captures, key=lambda c: cls is not None and c is not moved.this)
    bound: list[Variable | str] = [
        *map(ast.unparse, moved.attributes.values()),
        *(c.variable for c in captures),
    ]
    prologue = "\n".join(moved.bound.imports)
    return cls, shape_of(moved.node, bound, prologue, undefaulted=moved.defaults)


def _may_be_subscribed(moved: MovedFunction) -> bool:
    """As by `signal.connect(f)`, which may ignore a function that it has already."""
    given = (event.node for event in moved.events(Sink.UNKNOWN_CODE))
    has_effects = any(isinstance(part, ast.Call | ast.stmt) for part in walk_body(moved.node))
    return has_effects and any(isinstance(parent(call), ast.Expr) for call in given)


def shared_name(
    moved: MovedFunction,
    added: Mapping[str, str],
    choose: Callable[[], Name],
    cls: Scope | None = None,
) -> Name:
    """The name that an equal closure was given in this pass; else a chosen one."""
    if (shape := _shape(moved, cls)) is None:
        return choose()
    types = (*map(_code, own_annotations(moved.node).values()), *added.values())
    named: list[tuple[Name, Closure]] = moved.check.once((shape, types, "twins"), list)
    for name, other in named:
        if _can_call(moved, other) and (cls or is_reachable(moved, str(name))):
            return name
    if chosen := choose():
        named.append((chosen, moved.node))
    return chosen


def written_twin(
    moved: MovedFunction, added: Mapping[str, str], leading: Sequence[str], cls: Scope | None = None
) -> str | None:
    """A function of the file, or a method of the class, that is what a hoist would write.

    It comes from this run, or has a name that this one could have had. Any other is equal only by
    chance, and its author is free to change it. `added` has the new annotations.
    """
    check, shape = moved.check, _shape(moved, cls)
    for function in _private_functions(check, cls).get(shape, ()) if shape else ():
        name, start = function.name, check.module.span(function).start
        is_new = check.module.document.origin(start) is None
        if not is_new and (cls or name[1:] not in check.namer.wishes(moved.node)):
            continue
        is_usable = cls or (_is_final(moved, function) and is_reachable(moved, name))
        if (
            is_usable
            and _can_call(moved, function)
            and _types_suit(moved, function, added, leading)
        ):
            return name
    return None


def _is_final(moved: MovedFunction, function: Def) -> bool:
    check, variable = moved.check, variable_of(function)
    if len(variable.bindings) > 1 or check.program.imports.assigned_elsewhere(variable):
        return False
    return placement.is_ready_before(check, variable, moved.before)


def _private_functions(check: Check, cls: Scope | None) -> Mapping[Hashable, list[Def]]:
    def find() -> Mapping[Hashable, list[Def]]:
        found: dict[Hashable, list[Def]] = defaultdict(list)
        for node in getattr((cls or check.module.scope).node, "body", ()):
            if isinstance(node, Def) and re.match("_[^_]", node.name):
                inner_scope(node)
                found[cls, shape_of(node)] += [] if node.decorator_list else [node]
        return found

    return check.once((cls, "private functions"), find)


def _can_call(moved: MovedFunction, other: Closure) -> bool:
    """Whether its callers would find the parameters that they name."""
    own = [parameter.arg for parameter in all_parameters(moved.node)]
    theirs = [parameter.arg for parameter in all_parameters(other)][-len(own) :] if own else []
    if len(theirs) < len(own):  # the other has them as captures
        return False
    stars = [
        parameter.arg for parameter in (moved.node.args.vararg, moved.node.args.kwarg) if parameter
    ]
    renamed = {a for a, b in zip(own, theirs, strict=True) if a != b and a not in stars}
    if not renamed:
        return True
    return renamed.isdisjoint(moved.defaults) and is_called_by_position(moved)


def _types_suit(
    moved: MovedFunction, other: Def, added: Mapping[str, str], leading: Sequence[str]
) -> bool:
    node = moved.node
    own = {p.arg: _code(p.annotation) for p in all_parameters(node) if p.annotation}
    own |= {"return": _code(node.returns)} if isinstance(node, Def) and node.returns else {}
    names = [*leading, *(parameter.arg for parameter in all_parameters(node)), "return"]
    theirs = [*(parameter.annotation for parameter in all_parameters(other)), other.returns]
    return all(
        code == added.get(name, own[name])
        if name in own
        else code in ("", "Any", "typing.Any", added.get(name))
        for name, code in zip(names, map(_code, theirs), strict=True)
    )


def _code(annotation: ast.expr | None) -> str:
    return (text_constant(annotation) or ast.unparse(annotation)) if annotation else ""
