"""What becomes of a local function's decorator when the function moves.

@torch.no_grad()    it has no state, and moves along
@wraps(f)           update_wrapper(partial(_wrapper, f), f)
@lru_cache(8)       _Cached(partial(_score, weights), 8), so that each still has its own
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.project.imports import exports
from picklefix.analysis.syntax.arguments import has_unpacking
from picklefix.analysis.syntax.decorators import is_bare_wrapper
from picklefix.analysis.syntax.nodes import Closure, Def, last_name, root_of
from picklefix.analysis.syntax.scopes import scope_of, variable_of
from picklefix.analysis.values.mutation import Mutation
from picklefix.model.plans import Change
from picklefix.refactor import placement, replacing, wrappers
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hoist.moved import MovedFunction
from picklefix.refactor.methods.planner import NewCode

_BY_HAND = "Move it to module level if that is acceptable; else write a class with `__call__`."
_WRAPS = "functools.wraps()"


def require_known(check: Check, node: Closure) -> None:
    """At most one that is applied at the old place, and below that one that moves along."""
    decorators = getattr(node, "decorator_list", [])
    others = decorators[:-1] if _moving(check, node) else decorators
    names = check.program.names(others[0]) if others else [_WRAPS]
    is_known = names == [_WRAPS] or (
        names and all(map(check.program.known.wrappers.get, _plain(names)))
    )
    start, end = replacing.whole_span(check, node).start, check.module.span(node).start
    if len(others) > 1 or not is_known or "#" in check.module.text[start:end]:
        raise NoFix(
            "it is decorated, and at module level the decorators would run once, at import",
            _BY_HAND,
        )


def _plain(names: list[str]) -> Iterator[str]:
    """`@torch.compile(...)` is listed without its call, and `@torch.no_grad` with one."""
    return (name.removesuffix("()") for name in names)


def _moving(check: Check, node: Closure) -> ast.expr | None:
    """The innermost, if it can stand at module level and does the same there."""
    for decorator in node.decorator_list[-1:] if isinstance(node, Def) else ():
        callee, given = decorator, []
        if isinstance(decorator, ast.Call):
            callee = decorator.func
            given = [*decorator.args, *(keyword.value for keyword in decorator.keywords)]
        names, before = check.program.names(callee), placement.placement(check, node)
        is_stateless = names and all(map(check.program.known.modes.get, names))
        if is_stateless and all(
            placement.is_constant(check, p, before) for p in (root_of(callee), *given)
        ):
            return decorator
    return None


def moving_decorator(moved: MovedFunction) -> str:
    decorator = _moving(moved.check, moved.node)
    return ast.unparse(decorator) if decorator else ""


def wraps_at_the_site(moved: MovedFunction) -> bool:
    return len(getattr(moved.node, "decorator_list", ())) > bool(moving_decorator(moved))


def is_wraps(moved: MovedFunction) -> bool:
    decorators = getattr(moved.node, "decorator_list", ())
    return any(moved.check.program.names(decorator) == [_WRAPS] for decorator in decorators)


def takes_a_name(moved: MovedFunction) -> bool:
    """From what it wraps: by `@wraps`, or by a call of that or of `update_wrapper`."""
    marks = (last_name(event.node) for event in moved.events(Sink.ATTRIBUTE_SET))
    return is_wraps(moved) or any(mark in ("wraps", "update_wrapper") for mark in marks)


def decorated(moved: MovedFunction, code: str) -> tuple[str, tuple[Change, ...]]:
    """`code` gives the plain function. This gives what the decorator made of it."""
    assert isinstance(moved.node, Def)
    check, decorator = moved.check, moved.node.decorator_list[0]
    is_plain_call = not (isinstance(decorator, ast.Call) and has_unpacking(decorator))
    if moved.bound.recursive or moved.bound.delayed_to or not is_plain_call:
        raise NoFix("it is decorated, and refers to itself or to what comes later", _BY_HAND)
    if event := moved.first(Sink.ATTRIBUTES_SAVED):
        raise moved.refusal(event, "a scheduler would put what it wraps in its state")
    new = NewCode(check, moved.node)
    if is_wraps(moved) and isinstance(decorator, ast.Call):
        arguments = map(ast.unparse, [*decorator.args, *decorator.keywords])
        code = f"{new.imported('functools.update_wrapper')}({', '.join([code, *arguments])})"
        return new.written(code), new.changes
    wrappers.require_only_called(check, start_at(moved.node))
    if wrappers.is_cache(check, decorator):
        uses = (use for capture in moved.bound.captures for use in capture.uses)
        wrappers.require_unchanged(
            check,
            moved.written[0].uses[0] if moved.written else Mutation(check.program).among(uses),
        )
        moved.risks.append(wrappers.RECOMPUTED)
    return wrappers.rewrapped(check, new, decorator, code), new.changes


def require_applied_by_hand(moved: MovedFunction) -> None:
    """Under the name of what it wraps, a wrapper pickles today; and only a function can bind."""
    check = moved.check
    if not takes_a_name(moved):
        moved.risks += _as_a_decorator(moved) if is_bare_wrapper(moved.node) else []
        return
    bindings = check.program.flow.bindings_reached(start_at(moved.node)).in_full()
    named = [binding for binding in bindings if variable_of(binding).is_global]
    events = moved.events(Sink.DECORATES, Sink.PATCHES, Sink.PUBLISHED)
    for place in [*named, *(event.node for event in events)]:
        raise NoFix(
            f"it also takes the place of a definition, at {check.where(place)}",
            "For the uses that are saved, write a class with `__call__`.",
        )
    moved.risks += _as_a_decorator(moved)


def _as_a_decorator(moved: MovedFunction) -> list[str]:
    scopes = list(scope_of(moved.node).chain())
    for factory in [scope for scope in scopes if scope.kind == "function"][-1:]:
        is_hidden = factory.owner_class and factory.name.startswith("_")
        is_offered = not is_hidden and is_exported(moved.check, scopes[-1].name)
        if is_offered or moved.first(Sink.RETURNED_TO_PUBLIC):
            return [f"users may apply `{factory.name}` with `@`, where a `partial` is no method"]
    return []


def is_exported(check: Check, name: str) -> bool:
    """By the file's `__all__`, or by a package's `__init__.py`."""
    importers = check.program.project.paths_matching(name, r"(?:import|^\s+).*%s")
    takers = [check.module, *check.program.imports.star_importers(check.module)]
    is_offered = check.module.contains("__all__") or any(m.path.stem == "__init__" for m in takers)
    is_listed = is_offered and exports(check.module, name)
    return is_listed or any(path.endswith("__init__.py") for path in importers)
