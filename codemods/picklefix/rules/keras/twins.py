"""Equal lambdas that capture nothing share one registered function."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Sequence

from picklefix.analysis.syntax.nodes import Closure, Def, all_parameters, defaults_of, parent
from picklefix.analysis.syntax.scopes import inner_scope, scope_of
from picklefix.analysis.syntax.shapes import shape_of
from picklefix.refactor.context import Check
from picklefix.refactor.respelling import has_private_names
from picklefix.rules.keras.sites import LOSS, Site


def can_share(check: Check, node: Closure, sites: Sequence[Site]) -> bool:
    """A loss is logged under its name, so two must not have the same."""
    is_inline = isinstance(node, ast.Lambda) and isinstance(parent(node), ast.Call | ast.keyword)
    if not is_inline or inner_scope(node).free or defaults_of(node) or has_private_names(node):
        return False
    return "#" not in check.module.source(node) and all(site.role != LOSS for site in sites)


def _shape(node: Closure) -> Hashable:
    """`Lambda` goes by the names of parameters, such as `training`."""
    inner_scope(node)
    return shape_of(node), *(parameter.arg for parameter in all_parameters(node))


def shared_name(check: Check, node: Closure, decorate: Callable[[str], str]) -> str:
    """The first of a pass is written, and the next pass finds it for the others."""
    key = _shape(node), decorate("_"), "Keras twins"
    name = check.once(key, lambda: check.namer.for_closure(node))
    return name if scope_of(node).lookup(name).is_global else check.namer.for_closure(node)


def written_twin(
    check: Check, node: Closure, decorate: Callable[[str], str], before: int
) -> str | None:
    """One that this run has written. The author of any other is free to change it."""
    module = check.module
    for other in (statement for statement in module.tree.body if isinstance(statement, Def)):
        start, name = module.span(other).start, other.name
        if start > before or module.document.origin(start) is not None:
            continue
        if _shape(other) != _shape(node) or not scope_of(node).lookup(name).is_global:
            continue
        wanted = [ast.parse(code, mode="eval").body for code in [decorate(name)] if code]
        if [*map(ast.unparse, other.decorator_list)] == [*map(ast.unparse, wanted)]:
            return name
    return None
