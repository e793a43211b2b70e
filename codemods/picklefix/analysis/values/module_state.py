"""The globals and class attributes that a function uses, and who changes them after import.

A spawned worker imports each module anew, so it has this state as the import leaves it.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from picklefix.analysis.project.computed_globals import set_by_name
from picklefix.analysis.project.symbols import Class
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    call_of,
    is_load,
    parent,
    under_main_guard,
    walk_body,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    Variable,
    is_linked,
    module_of,
    scope_of,
    variable_of,
)
from picklefix.analysis.values.mutation import Mutation, default_reads
from picklefix.analysis.values.possible_changes import possible_changes
from picklefix.analysis.values.reflection import reflections

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_CODE = Def | ast.ClassDef | ast.alias


def state_used_by(program: Program, function: Scope) -> list[tuple[Variable, ast.expr]]:
    """Each use in its own body, with the variable where the project defines that state."""

    def compute() -> Iterator[tuple[Variable, ast.expr]]:
        assert isinstance(function.node, Closure)
        for node in walk_body(function.node):
            if isinstance(node, ast.Name | ast.Attribute) and is_linked(node):
                yield from ((variable, node) for variable in defining(program, node))

    return program.once((function, "state"), lambda: list(compute()))


def defining(program: Program, use: ast.Name | ast.Attribute) -> list[Variable]:
    """The globals and class attributes that an expression may name, followed through imports."""
    bindings: list[ast.AST]
    if isinstance(use, ast.Attribute):
        owners = program.values(use.value)
        bindings = [b for owner in owners for b in program.definitions.stores(owner, use.attr)]
        bindings = [b for b in bindings if not class_method_of(b)]
        if any(isinstance(binding, ast.Attribute) for binding in bindings):
            return []  # the instance has its own, which travels with it
    elif variable_of(use).is_global:
        bindings = program.imports.bindings(scope_of(use).module, use.id)
    else:
        bindings = [b for b in variable_of(use).bindings if isinstance(b, ast.alias)]
    for binding in bindings:
        if isinstance(binding, ast.alias):
            bindings += [b for b in program.definitions.of(binding).in_full() if b not in bindings]
    return list(dict.fromkeys(variable_of(b) for b in bindings if not isinstance(b, _CODE)))


def class_method_of(store: ast.AST) -> Scope | None:
    """The one that has this `cls.name = ...`."""
    if not isinstance(store, ast.Attribute) or not isinstance(store.value, ast.Name):
        return None
    variable = variable_of(store.value)
    method = variable.scope
    return method if method.is_class_method and method.receiver in variable.bindings else None


def changes_to(program: Program, variable: Variable, *, alone: bool = False) -> list[ast.AST]:
    """The places, in any file, that assign it or change it in place once the import is over.

    `alone`: only its own module is imported, as by a process that loads a pickle.
    """

    def compute() -> list[ast.AST]:
        stores: list[ast.AST]
        if variable.is_global:
            uses = [*variable.reads, *program.imports.references(variable)]
            stores = [*variable.bindings, *program.imports.stores_elsewhere(variable)]
        else:
            accesses = program.references.accesses(variable.scope, variable.name).in_full()
            origins = program.definitions.origins
            uses = [use.access for use in accesses if use.exact and is_load(use.access)]
            stores = [
                access
                for access, _ in accesses
                if isinstance(access, ast.Attribute) and not is_load(access)
                if any(isinstance(owner, Class) for owner in origins(access.value, 2).in_full())
            ]
            stores += _stores_by_name(program, variable)
        uses += [read for use in uses for read in default_reads(use)]
        changing = (use for use in uses if Mutation(program).among([use]))
        only = variable.scope.module if alone else None
        return [place for place in [*stores, *changing] if runs_after_import(program, place, only)]

    return program.once((variable, alone, "changes"), compute)


def _stores_by_name(program: Program, attribute: Variable) -> Iterator[ast.expr]:
    """As `setattr(cls, name, value)`, by which a class of settings is often overridden."""
    named = ((call, call.args[0]) for call in set_by_name(program, attribute.name))
    for call, owner in [*reflections(program, "setattr"), *named]:
        if Class(attribute.scope) in program.definitions.origins(owner, depth=1).seen:
            yield call


def doubtful_changes_to(program: Program, variable: Variable) -> Iterator[ast.AST]:
    """Those of a global that cannot be ruled out, as by `parser.read(path)`."""
    uses = [*variable.reads, *program.imports.references(variable)] if variable.is_global else []
    late = (use for use in uses if runs_after_import(program, use))
    return possible_changes(program, late)


def runs_after_import(program: Program, node: ast.AST, only: Module | None = None) -> bool:
    """Not at the top level, nor in a function that only the top level uses, as a decorator is."""
    places, seen = [node], set()
    for place in places:
        functions = [scope for scope in scope_of(place).chain() if scope.kind == "function"]
        if under_main_guard(place) or (only and not functions and module_of(place) is not only):
            return True
        if not functions or (outermost := functions[-1]) in seen:
            continue
        seen.add(outermost)
        if outermost.owner_class or not isinstance(outermost.node, Def):
            callers = program.references.callers(outermost).in_full()
            if only and not callers:
                return True
            places += [caller.call for caller in callers]
            continue
        reads = program.references.name_reads(outermost.node).in_full()
        is_entry_point = outermost.node.decorator_list or not reads
        if is_entry_point or any(not call_of(r) and not _decorates(r) for r in reads):
            return True
        places += reads
    return False


def _decorates(node: ast.AST) -> bool:
    return node in getattr(parent(node), "decorator_list", ())
