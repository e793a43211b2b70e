"""The project's functions that may run when a given one does."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from picklefix.analysis import limits
from picklefix.analysis.limits import Answer, gathered, reached
from picklefix.analysis.project.class_summary import CONSTRUCTORS
from picklefix.analysis.project.symbols import (
    Class,
    Function,
    Instance,
    Partial,
    Value,
    functions_of,
)
from picklefix.analysis.project.testing import is_in_test
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.nodes import Closure, call_of, is_load, receiving_call, walk_body
from picklefix.analysis.syntax.scopes import Scope, enclosing_method, is_linked

if TYPE_CHECKING:
    from picklefix.analysis.program import Program


def reachable(program: Program, function: Scope) -> Answer[list[Scope]]:
    """The function, then those that it calls or hands on, at any depth and in any file."""

    def compute() -> list[Scope]:
        found, seen = [function], {function}
        for caller in found:
            if len(found) > limits.CALLEES.most:
                reached(limits.CALLEES)
                break
            found += [callee for callee in callees(program, caller) if callee not in seen]
            seen.update(found)
        return found

    return gathered(lambda: program.once((function, "reachable"), compute))


def callees(program: Program, function: Scope) -> list[Scope]:
    def compute() -> Iterator[Scope]:
        assert isinstance(function.node, Closure)
        for node in walk_body(function.node):
            if isinstance(node, ast.expr) and is_linked(node) and is_load(node):
                if call_of(node):
                    values = program.definitions.origins(node, depth=1).in_full()
                    yield from (found for value in values for found in run_by(program, value))
                elif isinstance(node, ast.Name | ast.Attribute) and receiving_call(node):
                    yield from (v.scope for v in program.values(node) if isinstance(v, Function))

    return program.once((function, "callees"), lambda: list(dict.fromkeys(compute())))


def runs_only_in(program: Program, cls: Scope, task: Scope, method: Scope) -> bool:
    """Whether the task uses that method of its object, and no other code is seen to."""
    summary = program.classes.summary(cls)
    inside = summary.used_by([task])
    leading = (each for each in inside[1:] if method in summary.used_by([each]))
    calls = (caller.call for each in leading for caller in program.references.callers(each).seen)
    return method in inside and all(
        enclosing_method(call) in inside or is_in_test(program.project, call) for call in calls
    )


def run_by(program: Program, value: Value) -> list[Scope]:
    """The functions that a call of the value starts with."""
    match value:
        case Function():
            return [value.scope]
        case Partial():
            targets = (v for v in program.values(value.call.args[0]) if not isinstance(v, Partial))
            return [found for target in targets for found in run_by(program, target)]
        case Class() | Instance():
            calls = ("__call__", *sorted(program.known.call_methods))
            names = ("__new__", *CONSTRUCTORS) if isinstance(value, Class) else calls
            methods = [m for name in names if (m := program.classes.method(value.scope, name))]
            factories = default_factories(program, value.scope) if isinstance(value, Class) else []
            return methods + [f for each in factories for f in functions_of(program.values(each))]
    return []


def default_factories(program: Program, cls: Scope) -> list[ast.expr]:
    """What the generated constructor of a dataclass calls for its defaults."""
    fields = program.classes.fields(cls) if program.classes.is_record(cls) else []
    calls = (field.value for field in fields if isinstance(field.value, ast.Call))
    return [*filter(None, (argument(call, "default_factory factory") for call in calls))]
