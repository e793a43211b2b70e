"""Reads the code that decides what an instance puts in its pickle."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from picklefix.analysis.project.symbols import Class, Function
from picklefix.analysis.syntax.nodes import assigned_value, call_of, parent, receiving_call
from picklefix.analysis.syntax.scopes import Scope, is_linked, variable_of
from picklefix.frameworks.schema import Effect

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_BY_VALUE = Effect.BY_VALUE | Effect.BY_VALUE_WITHOUT_GLOBALS


def registered_reducer(program: Program, cls: Scope) -> Scope | None:
    """The function that `copyreg` has for this very class. Subclasses do not inherit it."""
    return program.once("reducers", lambda: dict(_registrations(program))).get(cls)


def _registrations(program: Program) -> Iterator[tuple[Scope, Scope]]:
    project = program.project
    for module in project.modules(project.paths_mentioning("copyreg")):
        words = ("pickle", "dispatch_table")
        units = dict.fromkeys(unit for word in words for unit in module.units_mentioning(word))
        for unit in units:
            pairs = [
                (call.args[0], call.args[1])
                for call in unit.nodes(ast.Call)
                if len(call.args) > 1 and "copyreg.pickle" in program.names(call.func)
            ]
            pairs += [
                (target.slice, reducer)
                for statement in unit.nodes(ast.Assign)
                for target in statement.targets
                if isinstance(target, ast.Subscript) and (reducer := assigned_value(target))
                if "copyreg.dispatch_table" in program.names(target.value)
            ]
            yield from (
                (cls.scope, function.scope)
                for key, reducer in pairs
                for cls in program.values(key)
                for function in program.values(reducer)
                if isinstance(cls, Class) and isinstance(function, Function)
            )


def is_saved_by_value(program: Program, node: ast.AST) -> bool:
    """Whether it is a call of `cloudpickle.dumps` or the like, which leaves only bytes."""
    names = program.names(node.func) if isinstance(node, ast.Call) and is_linked(node) else []
    return any(entry.effect & _BY_VALUE for name in names for entry in program.known.calls(name))


def is_used_up(program: Program, read: ast.AST) -> bool:
    """Whether a saving hook takes something else from the attribute than the object in it."""
    while isinstance(parent(read), ast.Tuple | ast.List | ast.Dict):
        read = parent(read)
    call = receiving_call(read)
    if isinstance(parent(read), ast.Attribute) and is_linked(read) and program.names(read):
        return True  # a setting of a library's object, as in `self.writer.log_dir`
    match parent(read):
        case ast.comprehension(ast.Name() as item, whole) if whole is read and is_linked(item):
            return all(is_used_up(program, each) for each in variable_of(item).reads)
    is_tested = isinstance(parent(read), ast.Compare | ast.UnaryOp)
    return is_tested or bool(call_of(read)) or bool(call and is_saved_by_value(program, call))
