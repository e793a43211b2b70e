"""What a closure takes from the scopes around it."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from picklefix.analysis.syntax.control import anchor, control_of, foreign_bindings
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    Loop,
    ancestors,
    block_of,
    index_in_block,
    is_load,
    parent,
    targets_of,
    under_main_guard,
    walk_body,
)
from picklefix.analysis.syntax.scopes import (
    Variable,
    inner_scope,
    is_linked,
    runs_inside,
    scope_of,
    variable_of,
)


@dataclass(frozen=True)
class Capture:
    variable: Variable
    uses: tuple[ast.Name, ...]  # inside the closure, writes included

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def is_written(self) -> bool:
        return not all(map(is_load, self.uses))


def outer_variables(node: Closure | ast.ClassDef) -> list[Capture]:
    """The captures and globals of the body, in the order of their first use."""
    outside = {*scope_of(node).chain(), scope_of(node).module.scope}
    uses: dict[Variable, list[ast.Name]] = {}
    names = [part for part in walk_body(node) if isinstance(part, ast.Name) and is_linked(part)]
    for name in sorted(names, key=lambda name: (name.lineno, name.col_offset)):
        if variable_of(name).scope in outside:
            uses.setdefault(variable_of(name), []).append(name)
    return [Capture(variable, tuple(found)) for variable, found in uses.items()]


def captures_of(node: Closure | ast.ClassDef) -> list[Capture]:
    return [capture for capture in outer_variables(node) if not capture.variable.is_global]


def globals_of(node: Closure | ast.ClassDef) -> list[Capture]:
    """The module's own variables that the body uses; builtins are left out."""
    found = outer_variables(node)
    return [c for c in found if c.variable.is_global and c.variable.bindings]


def own_variable(node: Closure) -> Variable | None:
    """The variable of its own scope that this def, or `name = lambda`, alone binds."""
    bindings: list[ast.AST] = [node] if isinstance(node, Def) else [*targets_of(parent(node))]
    if len(bindings) != 1 or not isinstance(bindings[0], Def | ast.Name):
        return None
    variable = variable_of(bindings[0])
    return variable if variable.bindings == bindings and variable.scope is scope_of(node) else None


def is_guarded(variable: Variable) -> bool:
    """Whether `if __name__ == "__main__":`, which a spawned worker skips, assigns the global."""
    return any(scope_of(b) is variable.scope and under_main_guard(b) for b in variable.bindings)


def loops_around(node: ast.AST) -> list[ast.AST]:
    """The loops of the node's own scope, innermost first."""
    found: list[ast.AST] = []
    child = node
    for above in ancestors(node):
        if above is scope_of(node).node:
            break
        if isinstance(above, Loop) and _is_repeated(child, above):
            found.append(above)
        child = above
    return found


def _is_repeated(part: ast.AST, loop: Loop) -> bool:
    return part not in loop.orelse and part is not getattr(loop, "iter", None)


def runs_once(node: ast.AST) -> bool:
    scopes = [*scope_of(node).chain()]
    if any(scope.kind != "class" for scope in scopes):
        return False
    return not any(loops_around(part) for part in (node, *(scope.node for scope in scopes)))


def values_at_creation(node: ast.AST, variable: Variable) -> list[ast.AST]:
    """The bindings that may be in force when the closure is made."""
    point = anchor(node, variable.scope)
    return control_of(variable.scope).reaching(point, variable) if point else variable.bindings


def first_use(node: Def) -> ast.stmt | None:
    """The statement of its block before which a local def is certainly not used."""
    variable = own_variable(node)
    if not variable or variable.scope.kind != "function" or loops_around(node):
        return None
    block, indices = block_of(node), []
    for read in variable.reads:
        beside = next((s for s in ancestors(read) if parent(s) is parent(node)), None)
        if not isinstance(beside, ast.stmt) or block_of(beside) is not block:
            return None
        if beside is not node:
            indices.append(index_in_block(beside))
    return block[min(indices)] if indices and min(indices) > index_in_block(node) else None


def is_bound_when_called(read: ast.Name, variable: Variable) -> bool:
    """Whether the read is in a def that is not used until the variable has a value."""
    reader = anchor(read, variable.scope)
    if not isinstance(reader, Def) or reader.decorator_list:
        return False
    use = first_use(reader)
    return use is not None and is_settled_at(use, variable)


def is_settled_at(node: ast.AST, variable: Variable) -> bool:
    """Whether the variable has a value at this point, and never gets another."""
    point = anchor(node, variable.scope)
    if point is None or foreign_bindings(variable):
        return False
    control = control_of(variable.scope)
    return control.is_bound(point, variable) and not control.following(point, variable)


def is_only_user(node: Closure, variable: Variable) -> bool:
    """Whether, from its creation on, this one closure alone reads and writes the variable."""
    owner = variable.scope
    if scope_of(node) is not owner or loops_around(node):
        return False
    mentions = [*variable.reads, *variable.bindings]
    if any(scope_of(other) is not owner and not runs_inside(other, node) for other in mentions):
        return False
    control = control_of(owner)
    is_settled = control.is_bound(node, variable) and not control.following(node, variable)
    # With no loop around the closure, only code below it can run after it.
    position = owner.module.position
    below = (m for m in mentions if scope_of(m) is owner and position(m) > position(node))
    return is_settled and not control.leads_to(node, below)


def is_shadowed_inside(node: Closure | ast.ClassDef, name: str) -> bool:
    """Whether `name` means something else anywhere in the body."""
    scopes = inner_scope(node).descendants()
    return any(name in s.variables or s.declared.get(name) is ast.Global for s in scopes)
