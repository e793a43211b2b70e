"""Reads of an attribute that do not spell `x.name`, and so lie on no route from its store.

attrgetter("transforms")(model)
case Model(transforms=steps):
getattr(model, field)
"""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from picklefix.analysis.flow.model import ENTRY, ITEM, RESULT, Event, Point, Sink, State
from picklefix.analysis.flow.search import PROVEN
from picklefix.analysis.limits import gathered
from picklefix.analysis.program import Program
from picklefix.analysis.project.rare_calls import references_to
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import call_of, last_name, text_constant
from picklefix.analysis.syntax.scopes import Scope
from picklefix.analysis.values.open_reads import FUNCTION_TESTS
from picklefix.analysis.values.reflection import Reflection, may_be_on, never

_TESTING_CALLS = ("isfunction", "isroutine", "isinstance", "type")
_CLASS_PATTERN = re.compile(r"\bcase +[\w.]+ *\(")
_PLACES = ((), (ITEM,), (ENTRY,))  # where in an attribute a function may be
_COMPUTED = ""


def function_tests(program: Program, owner: Scope, name: str) -> list[Event]:
    """Those that such a read of the attribute leads to, in the few files that have any."""
    reads = program.once("indirect reads", lambda: gathered(lambda: _reads_by_name(program)).seen)
    computed = (
        read
        for read in reads.get(_COMPUTED, ())
        if may_be_on(program, Reflection(read.subject, read.subject.args[0]), owner, never)
    )
    return [
        test for read in (*reads.get(name, ()), *computed) for test in _tests_after(program, read)
    ]


def _tests_after(program: Program, read: State) -> Iterator[Event]:
    for place in _PLACES:
        uses = program.flow.uses(read.with_path((*read.path, *place)), PROVEN).seen
        yield from (e for e in uses.get(Sink.INSPECTED, ()) if last_name(e.node) in _TESTING_CALLS)


def _reads_by_name(program: Program) -> Mapping[str, list[State]]:
    project, found = program.project, defaultdict(list)
    paths = {path for word in FUNCTION_TESTS for path in project.paths_matching(word)}
    for module in project.modules(sorted(paths)):
        for name, read in _reads(program, module):
            found[name].append(read)
    return found


def _reads(program: Program, module: Module) -> Iterator[tuple[str, State]]:
    for call in _calls(program, module, "attrgetter"):
        for name in filter(None, map(text_constant, call.args)):
            yield name, State(Point.EXPRESSION, call, (RESULT,))
    for call in _calls(program, module, "getattr"):
        if len(call.args) > 1 and not text_constant(call.args[1]):
            yield _COMPUTED, State(Point.EXPRESSION, call)
    for unit in module.units([found.start() for found in module.search_all(_CLASS_PATTERN)]):
        for pattern in ast.walk(unit.node or module.tree):
            if isinstance(pattern, ast.MatchClass):
                parts = zip(pattern.kwd_attrs, pattern.kwd_patterns, strict=True)
                captures = ((name, part) for name, part in parts if getattr(part, "name", None))
                yield from ((name, State(Point.BINDING, part)) for name, part in captures)


def _calls(program: Program, module: Module, word: str) -> Iterator[ast.Call]:
    reads = references_to(program, word, within=module) if word in module.code else ()
    return filter(None, map(call_of, reads))
