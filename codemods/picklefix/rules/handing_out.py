"""Whether what a function makes is handed out for keeping, or only to be run."""

from __future__ import annotations

import ast

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import PROVEN, Route, start_at
from picklefix.analysis.program import Program
from picklefix.analysis.project.symbols import Function
from picklefix.analysis.project.testing import is_in_test, is_test_file
from picklefix.analysis.syntax.captures import captures_of
from picklefix.analysis.syntax.decorators import FUNCTION_PARAMETERS, is_decorator_part
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    all_parameters,
    decorator_names,
    defaults_of,
    last_name,
)
from picklefix.analysis.syntax.scopes import inner_scope, scope_of
from picklefix.frameworks.by_value import PICKLERS
from picklefix.refactor.naming.words import words_of
from picklefix.rules.signs import is_in_a_passing_object

_PARAMETERS_OF_A_HOOK = (2, 3)
_HELPERS_OF_A_FORMULA = 2


def is_left_to_users(program: Program, culprit: ast.AST, route: Route) -> bool:
    """For what a public function returns, or leaves on its argument."""
    event = route.event
    if not program.is_machine_learning or is_in_a_passing_object(program, route):
        return False
    if event.sink is Sink.STORED_ON_ARGUMENT:
        assert isinstance(event.node, ast.arg)
        return not scope_of(event.node).owner_class and not _takes_functions(program, event.node)
    holders = [edge.state.subject for edge in route.edges if edge.state.is_holder]
    if _is_deprecated(event.node) or any(map(_is_a_wrapper, holders)):
        return False
    if not _hands_out_a_function(program, route):
        return False
    calls_made = (last_name(each) for each in holders if isinstance(each, ast.Call))
    is_iterator = any(name in program.known.iterator_wrappers for name in calls_made)
    if is_iterator or _is_for_definitions(culprit) or _saves_by_value(program):
        return False
    if any(_is_a_procedure(program, each) for each in (culprit, *holders)):
        return False
    # If the project calls it through a variable, the flow has seen what becomes of the result.
    calls = program.flow.uses(start_at(event.node), PROVEN).seen.get(Sink.CALLED, [])
    seen = (call for call in calls if isinstance(call.node, ast.Call))
    return all(is_in_test(program.project, call.node) for call in seen)


def _hands_out_a_function(program: Program, route: Route) -> bool:
    """As a factory does. One part of a result, or what a method gives, is mostly used at once."""
    if not isinstance(factory := route.event.node, Def) or inner_scope(factory).owner_class:
        return False
    if any(selector.kind == "item" for selector in route.edges[-1].state.path):
        return False
    return all(program.classes.owner_of(cls, "__call__") for cls in route.holders)


def _takes_functions(program: Program, parameter: ast.arg) -> bool:
    """Pickle saves those without their attributes."""
    given = program.references.passed_for(parameter).seen
    values = [value for each in given for value in program.values(each)]
    is_seen_to = bool(values) and all(isinstance(value, Function) for value in values)
    return is_seen_to or parameter.arg in FUNCTION_PARAMETERS


def _is_a_procedure(program: Program, node: object) -> bool:
    """As opposed to a formula with a few settings, which users put in a model or a dataset.

    It works on a model, or is one of several local functions that are built on each other.
    """
    if not isinstance(node, Closure):
        return False
    names = [capture.name for capture in captures_of(node)]
    if len(parameters := all_parameters(node)) not in _PARAMETERS_OF_A_HOOK:
        names += [parameter.arg for parameter in parameters[:1]]
    scope = scope_of(node)
    variables = scope.variables.values() if scope.kind == "function" else ()
    defs = (v for v in variables if any(isinstance(b, Def) for b in v.bindings))
    helpers = [v for v in defs if any(scope_of(read) is not scope for read in v.reads)]
    is_a_part = len(helpers) > _HELPERS_OF_A_FORMULA
    return is_a_part or not program.known.driven_names.isdisjoint(names)


def is_for_export(program: Program, culprit: ast.AST) -> bool:
    """What is made to turn a model into ONNX or the like goes with the model, once that is done."""
    functions = (scope for scope in scope_of(culprit).chain() if scope.kind == "function")
    return any(not program.known.export_words.isdisjoint(words_of(f.name)) for f in functions)


def _is_for_definitions(node: ast.AST) -> bool:
    """As a decorator is, or a context manager."""
    if not isinstance(node, Closure):
        return False
    required = (each for each in all_parameters(node) if each not in defaults_of(node))
    names = [parameter.arg.rstrip("_").rpartition("_")[2] for parameter in required]
    takes_one = len(names) == 1 and names[0] in FUNCTION_PARAMETERS
    return takes_one or "contextmanager" in decorator_names(node)


def _is_a_wrapper(holder: object) -> bool:
    """It takes a function's place, and is no data. Nor is what it captures, then."""
    return isinstance(holder, Def) and is_decorator_part(holder)


def _is_deprecated(function: ast.AST) -> bool:
    """By a decorator, or by a warning that it gives at every call."""
    body = function.body if isinstance(function, Def) else []
    calls = (each.value for each in body if isinstance(each, ast.Expr))
    texts = (ast.unparse(call) for call in calls if last_name(call) == "warn")
    return any("deprecat" in text.lower() for text in (*decorator_names(function), *texts))


def _saves_by_value(program: Program) -> bool:
    """With a default of `pickle_module=cloudpickle`, its users are free to keep closures."""
    project = program.project
    paths = (path for name in PICKLERS for path in project.paths_matching(name, r"=\s*%s\s*[,)]"))
    return program.once("by value", lambda: not all(is_test_file(project, p) for p in paths))
