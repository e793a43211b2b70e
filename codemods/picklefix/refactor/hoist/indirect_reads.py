"""Reads of an attribute that do not spell `x.name`, and so lie on no route from its store.

attrgetter("transforms")(model)
case Model(transforms=steps):
getattr(model, field)
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from picklefix.analysis.flow.model import ENTRY, ITEM, RESULT, Event, Point, Sink, State
from picklefix.analysis.flow.search import PROVEN
from picklefix.analysis.program import Program
from picklefix.analysis.project.rare_calls import references_to
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import call_of, last_name, text_constant
from picklefix.analysis.syntax.scopes import Scope
from picklefix.analysis.values.reflection import Reflection, may_be_on, never

_FUNCTION_TESTS = ("isfunction", "isroutine", "FunctionType", "LambdaType")
_TESTING_CALLS = ("isfunction", "isroutine", "isinstance", "type")
_PLACES = ((), (ITEM,), (ENTRY,))  # where in an attribute a function may be


def function_tests(program: Program, owner: Scope, name: str) -> Iterator[Event]:
    """Those that such a read of the attribute leads to, in the few files that have any."""
    for module in program.once("testing files", lambda: _testing_files(program)):
        for start in _reads(program, module, owner, name):
            events = program.flow.uses(start, PROVEN).seen.get(Sink.INSPECTED, ())
            yield from (event for event in events if last_name(event.node) in _TESTING_CALLS)


def _testing_files(program: Program) -> list[Module]:
    project = program.project
    paths = {path for word in _FUNCTION_TESTS for path in project.paths_matching(word)}
    return list(project.modules(sorted(paths)))


def _reads(program: Program, module: Module, owner: Scope, name: str) -> Iterator[State]:
    for call in _calls(program, module, "attrgetter"):
        if name in map(text_constant, call.args):
            yield from (State(Point.EXPRESSION, call, (RESULT, *place)) for place in _PLACES)
    for call in _calls(program, module, "getattr"):
        is_computed = len(call.args) > 1 and not text_constant(call.args[1])
        if is_computed and may_be_on(program, Reflection(call, call.args[0]), owner, never):
            yield from (State(Point.EXPRESSION, call, place) for place in _PLACES)
    for capture in _captures(module, name):
        yield from (State(Point.BINDING, capture, place) for place in _PLACES)


def _calls(program: Program, module: Module, word: str) -> list[ast.Call]:
    def find() -> list[ast.Call]:
        reads = references_to(program, word, within=module) if word in module.code else ()
        return list(filter(None, map(call_of, reads)))

    return program.once((module, word, "calls"), find)


def _captures(module: Module, name: str) -> Iterator[ast.MatchAs]:
    if not module.search(re.compile(r"\bcase [\w.]+\(")):
        return
    trees = (unit.node or module.tree for unit in module.units_mentioning(name))
    patterns = (n for tree in trees for n in ast.walk(tree) if isinstance(n, ast.MatchClass))
    for pattern in patterns:
        for key, part in zip(pattern.kwd_attrs, pattern.kwd_patterns, strict=True):
            if key == name and isinstance(part, ast.MatchAs) and part.name:
                yield part
