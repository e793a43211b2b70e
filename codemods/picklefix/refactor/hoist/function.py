"""The usual forms: a module-level function, and a `partial` of one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.syntax.captures import is_shadowed_inside
from picklefix.analysis.syntax.scopes import Variable
from picklefix.model.plans import Change, Hoist
from picklefix.refactor import respelling
from picklefix.refactor.context import NoFix
from picklefix.refactor.hoist.moved import MovedFunction
from picklefix.refactor.hoist.sharing import sharing_partial
from picklefix.refactor.imports import imported_name
from picklefix.refactor.placement import MOVE_IT


def partial_of(moved: MovedFunction, name: str) -> tuple[str, Sequence[Change]]:
    """The code that binds the function's captures and defaults, and the import that it needs."""
    check, node = moved.check, moved.node
    imports: Sequence[Change]
    if moved.is_shared:
        partial, imports = sharing_partial(moved)
    else:
        partial, imports = imported_name(check, node, "functools", "partial", moved.before)
    root = partial.partition(".")[0]
    if moved.bound.recursive and any(is_shadowed_inside(f, root) for f in moved.group):
        raise NoFix(f"it has a `{root}` of its own", MOVE_IT)
    arguments = [name, *moved.arguments.values()]
    arguments += [f"{key}={check.module.source(value)}" for key, value in moved.defaults.items()]
    return f"{partial}({', '.join(arguments)})", imports


def as_function(moved: MovedFunction, name: str, group: Mapping[Variable | None, str]) -> Hoist:
    """`group` has the code that now gives each function that this one may refer back to."""
    prologue, renames = moved.bound.imports, list(moved.respelling.renames)
    for capture in moved.bound.recursive:
        code = group[capture.variable]
        if code == capture.name:
            continue
        if code.isidentifier() and respelling.can_respell(moved.check, moved.node, capture):
            renames.append((capture.name, code))
        else:
            prologue.append(f"{capture.name} = {code}")
    return Hoist(
        moved.check.module.span(moved.node),
        name,
        moved.before,
        respelling=replace(moved.respelling, renames=tuple(renames)),
        leading=tuple(moved.arguments),
        undefaulted=tuple(moved.defaults),
        prologue=tuple(prologue),
        keep_docstring=bool(moved.first(Sink.INSPECTED)),
    )
