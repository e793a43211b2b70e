"""The usual forms: a module-level function, and a `partial` of one."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.syntax.captures import is_shadowed_inside
from picklefix.analysis.syntax.scopes import Variable, inner_scope
from picklefix.model.plans import Change, Hoist
from picklefix.refactor import replacing, respelling
from picklefix.refactor.annotating.signatures import Annotations, annotations_for
from picklefix.refactor.context import NoFix
from picklefix.refactor.hoist.decorators import moving_decorator
from picklefix.refactor.hoist.moved import MovedFunction
from picklefix.refactor.hoist.sharing import sharing_partial
from picklefix.refactor.imports import imported_name
from picklefix.refactor.naming.free_names import free_name
from picklefix.refactor.naming.wishes import for_receiver
from picklefix.refactor.placement import MOVE_IT


def partial_of(
    moved: MovedFunction, callee: str, arguments: Sequence[str]
) -> tuple[str, Sequence[Change]]:
    """The code that binds the arguments, and the import or helper that it needs."""
    check, node = moved.check, moved.node
    imports: Sequence[Change]
    if moved.is_shared:
        partial, imports = sharing_partial(moved)
    else:
        partial, imports = imported_name(check, node, "functools", "partial", moved.before)
    root = partial.partition(".")[0]
    if moved.bound.recursive and any(is_shadowed_inside(f, root) for f in moved.group):
        raise NoFix(f"it has a `{root}` of its own", MOVE_IT)
    return f"{partial}({', '.join([callee, *arguments])})", imports


def bound_defaults(moved: MovedFunction) -> list[str]:
    return [f"{key}={moved.check.module.source(value)}" for key, value in moved.defaults.items()]


def leading_parameters(moved: MovedFunction) -> dict[str, str]:
    """The name that each bound value has in the new function. Outside a class none is `self`."""
    names = {name: name for name in moved.arguments}
    this = next((capture for capture in moved.bound.captures if capture.name == "self"), None)
    if this and all(respelling.can_respell(moved.check, node, this) for node in moved.group):
        parts = (part for node in moved.group for part in ast.walk(node))
        taken = {*names, *(part.id for part in parts if isinstance(part, ast.Name))}
        for scope in (scope for node in moved.group for scope in inner_scope(node).descendants()):
            taken.update(scope.variables, scope.declared)
        names["self"] = free_name(for_receiver(moved.node), taken | {"partial", "functools"})
    return names


def annotations_of(moved: MovedFunction, parameters: Mapping[str, str]) -> Annotations:
    """`parameters` has the new name of each bound value that takes an annotation."""
    values = moved.values
    captures = {new: values[old] for old, new in parameters.items()}
    return annotations_for(moved.check, moved.node, captures, moved.before)


def as_function(moved: MovedFunction, name: str, group: Mapping[Variable | None, str]) -> Hoist:
    """`group` has the code that now gives each function that this one may refer back to."""
    leading = leading_parameters(moved)
    prologue, renames = moved.bound.imports, list(moved.respelling.renames)
    renames += [(old, new) for old, new in leading.items() if old != new]
    for capture in moved.bound.recursive:
        code = group[capture.variable]
        if code == capture.name:
            continue
        if code.isidentifier() and respelling.can_respell(moved.check, moved.node, capture):
            renames.append((capture.name, code))
        else:
            prologue.append(f"{capture.name} = {code}")
    return Hoist(
        replacing.whole_span(moved.check, moved.node),
        name,
        moved.before,
        respelling=replace(moved.respelling, renames=tuple(renames)),
        leading=tuple(leading.values()),
        undefaulted=tuple(moved.defaults),
        prologue=tuple(prologue),
        decorator=moving_decorator(moved),
        keep_docstring=bool(moved.first(Sink.INSPECTED)),
    )
