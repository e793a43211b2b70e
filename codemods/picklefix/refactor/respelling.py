"""What must be written differently in a function that leaves its class or function."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator

from picklefix.analysis.syntax.captures import Capture, is_shadowed_inside, runs_once
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    all_parameters,
    ancestors,
    assigned_value,
    call_of,
    is_private,
    last_name,
    mangle,
    positional_parameters,
    walk_body,
)
from picklefix.analysis.syntax.scopes import Scope, inner_scope, is_linked, scope_of, variable_of
from picklefix.model.plans import Pairs, Respelling
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.placement import MOVE_IT, is_evaluable

_DEBUG_FIELD = re.compile(r"=\s*(?:[}:]|![rsa])")
_CLASS_CELL = ("super", "__class__")


def respelling(check: Check, node: Closure | ast.ClassDef, before: int) -> Respelling:
    if isinstance(node, ast.ClassDef):
        return Respelling()
    renames, super_arguments = _class_cell(check, node)
    annotations = own_annotations(node)
    aliases = type_aliases(node)
    quoted = [key for key, a in annotations.items() if not is_evaluable(check, a, node, before)]
    return Respelling(renames, _mangling_class(check, node), super_arguments, (*quoted,), aliases)


def can_respell(check: Check, node: Closure, capture: Capture) -> bool:
    """Whether every use of the variable can be replaced by going by its spelling."""
    return not (
        any(isinstance(above, ast.pattern) for use in capture.uses for above in ancestors(use))
        or any(isinstance(part, ast.ClassDef) for part in walk_body(node))
        or prints_its_source(check, node, [capture.uses[0].id])
        or is_shadowed_inside(node, capture.name)
    )


def prints_its_source(check: Check, node: ast.AST, names: Iterable[str]) -> bool:
    """Whether one of the names may be inside an `f"{expression=}"`."""
    wanted = set(names)
    strings = (n for n in ast.walk(node) if isinstance(n, ast.JoinedStr) and is_linked(n))
    printing = (string for string in strings if _DEBUG_FIELD.search(check.module.source(string)))
    return any(last_name(part) in wanted for string in printing for part in ast.walk(string))


def has_private_names(node: Closure) -> bool:
    return any(map(is_private, _spelled_names(node)))


def _spelled_names(node: Closure) -> Iterator[str]:
    """The identifiers inside a function that a class around it would mangle."""
    for part in ast.walk(node):
        if isinstance(part, ast.arg):
            yield part.arg
        elif isinstance(part, ast.Global | ast.Nonlocal):
            yield from part.names
        elif part is not node:
            values = (getattr(part, key, None) for key in ("id", "attr", "name", "asname", "rest"))
            yield from (value for value in values if isinstance(value, str))


def _mangling_class(check: Check, node: Closure) -> str:
    """The class whose name the function's private names must now spell out, if any."""
    class_name = scope_of(node).class_name
    private = set(filter(is_private, _spelled_names(node))) if class_name else set()
    if not private:
        return ""
    tangled = any(isinstance(n, ast.ClassDef | ast.alias | ast.MatchClass) for n in walk_body(node))
    if tangled or prints_its_source(check, node, private):
        raise NoFix(f"the private name `{min(private)}` cannot be spelled out there", MOVE_IT)
    return class_name


def _enclosing_class(node: ast.AST) -> Scope | None:
    return next((scope for scope in scope_of(node).chain() if scope.kind == "class"), None)


def _class_cell(check: Check, node: Closure) -> tuple[Pairs, str]:
    """How to spell `__class__`, and the arguments of `super()`, outside the class."""
    cls = _enclosing_class(node)
    uses = [use for use in _class_cell_uses(node) if _enclosing_class(use) is cls] if cls else []
    if not cls or not uses:
        return (), ""
    first = [mangle(p.arg, cls.name) for p in positional_parameters(node)[:1]]
    is_direct = all(scope_of(use) is inner_scope(node) for use in uses)
    has_arguments = all(first and call_of(use) for use in uses if use.id == "super")
    has_class = any(isinstance(part, ast.ClassDef) for part in walk_body(node))
    is_simple = is_direct and has_arguments and not has_class and _keeps_its_name(cls, node)
    if not is_simple or prints_its_source(check, node, _CLASS_CELL):
        raise NoFix("`super()` and `__class__` work only inside the class", "Make it a method.")
    return (("__class__", cls.name),), f"{cls.name}, {first[0]}" if first else ""


def _class_cell_uses(node: Closure) -> Iterator[ast.Name]:
    for part in walk_body(node):
        if isinstance(part, ast.Name) and part.id in _CLASS_CELL and is_linked(part):
            call = call_of(part)
            if part.id == "__class__" or not (call and call.args):
                yield part


def _keeps_its_name(cls: Scope, user: Closure) -> bool:
    """Whether the name of the class means that very class, for good, inside the function."""
    assert isinstance(cls.node, ast.ClassDef)
    variable = variable_of(cls.node)
    is_final = variable.is_global and len(variable.bindings) == 1 and runs_once(cls.node)
    is_visible = inner_scope(user).lookup(cls.name) is variable
    return is_final and is_visible and not cls.node.decorator_list


def own_annotations(node: Closure) -> dict[str, ast.expr]:
    class_name = scope_of(node).class_name
    found = {mangle(p.arg, class_name): p.annotation for p in all_parameters(node) if p.annotation}
    return found | {"return": node.returns} if isinstance(node, Def) and node.returns else found


def type_aliases(node: Closure) -> Pairs:
    """Local aliases such as `Point = tuple[int, int]`, which the annotations would lose."""
    parts = (part for annotation in own_annotations(node).values() for part in ast.walk(annotation))
    aliases = {}
    for name in (part.id for part in parts if isinstance(part, ast.Name)):
        variable = scope_of(node).lookup(name)
        if not variable.is_global and len(variable.bindings) == 1:
            value = assigned_value(variable.bindings[0])
            if isinstance(value, ast.Subscript | ast.BinOp | ast.Name) and _uses_only_globals(
                value
            ):
                aliases[name] = ast.unparse(value)
    return tuple(aliases.items())


def has_local_annotations(node: Closure) -> bool:
    """Those cannot be evaluated at module level, as a web framework does to parse a request."""
    parts = (part for annotation in own_annotations(node).values() for part in ast.walk(annotation))
    aliases = dict(type_aliases(node))
    names = (part.id for part in parts if isinstance(part, ast.Name) and part.id not in aliases)
    return not all(scope_of(node).lookup(name).is_global for name in names)


def _uses_only_globals(node: ast.expr) -> bool:
    return all(variable_of(n).is_global for n in ast.walk(node) if isinstance(n, ast.Name))
