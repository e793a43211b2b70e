"""What is lost when code that dill or cloudpickle saves today becomes importable.

They write a local function or class into the file with its code, and one at module level only by
its name.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Sequence

from picklefix.analysis.flow.model import Event, Point, Sink, State
from picklefix.analysis.flow.search import PROVEN, SUSPECTED, Route, start_at
from picklefix.analysis.project.call_chains import import_of, is_in_package
from picklefix.analysis.project.symbols import Class
from picklefix.analysis.syntax.nodes import (
    Closure,
    ancestors,
    last_name,
    statement_of,
    text_constant,
)
from picklefix.analysis.syntax.scopes import Scope, enclosing_function, inner_scope, variable_of
from picklefix.analysis.values.module_state import changes_to, state_used_by
from picklefix.frameworks.by_value import PICKLERS
from picklefix.frameworks.schema import Effect
from picklefix.refactor.context import Check
from picklefix.refactor.hazards import BY_VALUE

_EFFECTS = Effect.BY_VALUE | Effect.BY_VALUE_WITHOUT_GLOBALS | Effect.FINGERPRINTS
_HASHING = re.compile(r"hash|digest|fingerprint|^(?:sha\d|md5|blake2|crc32|xxh)", re.IGNORECASE)
_SAVING = re.compile(
    r"(?:^|_)(?:save|dumps?|serialize|export|persist|publish|upload|deploy)(?:_|$)"
    r"|^(?:log|register|store|write|push)_(?:model|artifact|pipeline|object)"
)


def by_value_risks(check: Check, node: ast.AST, starts: Sequence[State]) -> list[str]:
    flow = check.program.flow
    # The search for the value itself has to finish. One that is cut off among its holders has
    # reached the project's own classes, which are saved by name.
    uses = flow.uses(starts[0]).in_full()
    # Guesses would follow the instances of such a class wherever a name matches. They are made
    # only if there is none, or if the value itself may meet such a pickler or unknown code.
    is_kept = any(_is_saved_by_name(check, cls) for cls in flow.holding_classes(starts).seen)
    is_near = any(sink in uses for sink in (*BY_VALUE, Sink.FINGERPRINTED, Sink.UNKNOWN_CODE))
    may_guess = (is_near or not is_kept) and check.program.may_have(_EFFECTS)

    def find(sinks: Sequence[Sink], accepts: Callable[[Route], bool]) -> Route | None:
        trusted = SUSPECTED if may_guess else PROVEN
        return flow.find_where(starts, [*sinks, Sink.UNKNOWN_CODE], accepts, trusted).seen

    if route := find([Sink.FINGERPRINTED, *BY_VALUE], lambda r: _is_hashed(check, r.event)):
        return [
            f"its code is hashed at {check.where(route.event.node)}; then only its name would "
            "be, and an edit to it would bring back cached results"
        ]
    if route := find(BY_VALUE, lambda r: _saves(check, r.event) and not _needs_module(check, r)):
        event = route.event
        how = f"is {event.note}" if event.note else f"may be saved by `{last_name(event.node)}`"
        return [
            f"it {how} at {check.where(event.node)}, with its code; saved by name, it would load "
            "only where this module can be imported"
        ]
    return _inside_saved_code(check, node) or _lost_globals(check, node, starts)


def _inside_saved_code(check: Check, node: ast.AST) -> list[str]:
    """A local function that is saved with its code takes along what is written inside it."""
    local = (a for a in ancestors(node) if isinstance(a, Closure) and inner_scope(a).is_local)
    for outer in local if check.program.may_have(_EFFECTS) else ():
        uses = check.program.flow.uses(start_at(outer)).in_full()
        for event in (event for sink in BY_VALUE for event in uses.get(sink, ())):
            return [
                f"the function around it is {event.note} at {check.where(event.node)}, and would "
                "then load only where this module can be imported"
            ]
    return []


def _lost_globals(check: Check, node: ast.AST, starts: Sequence[State]) -> list[str]:
    """By value, code takes its globals along as they are. By name, it gets the import's."""
    program = check.program
    if not isinstance(node, Closure | ast.ClassDef):
        return []
    if not (route := program.flow.find(starts, [Sink.SHIPPED, *BY_VALUE]).seen):
        return []
    if not is_in_package(program, check.module) and not import_of(program, check.module):
        return []  # a script's functions go by value wherever they stand
    functions = (s for s in inner_scope(node).descendants() if s.kind == "function")
    for variable, use in (pair for each in functions for pair in state_used_by(program, each)):
        for change in changes_to(program, variable, alone=True):
            return [
                f"it takes `{variable.name}` ({check.where(use)}) along by value at "
                f"{check.where(route.event.node)}; saved by name, it would miss the change at "
                f"{check.where(change)}"
            ]
    return []


def _is_hashed(check: Check, event: Event) -> bool:
    if event.sink is Sink.UNKNOWN_CODE:
        packages = check.program.known.fingerprint_methods.get(last_name(event.node))
        is_method = isinstance(getattr(event.node, "func", None), ast.Attribute)
        return is_method and bool(packages and check.program.project.imports_any(packages))
    function = enclosing_function(event.node)
    code = function.node if function else statement_of(event.node)
    calls = (node for node in ast.walk(code) if isinstance(node, ast.Call))
    return event.sink is Sink.FINGERPRINTED or any(_HASHING.search(last_name(c)) for c in calls)


def _saves(check: Check, event: Event) -> bool:
    """A library that has no table may save by value, as in `tracker.log_model(model)`."""
    call = event.node
    if event.sink is not Sink.UNKNOWN_CODE or not isinstance(call, ast.Call):
        return True
    if any((text_constant(node) or last_name(node)) in PICKLERS for node in ast.walk(call)):
        return True
    if not _SAVING.search(name := last_name(call)):
        return False
    is_foreign = bool(check.program.names(call.func))
    return is_foreign or not check.program.references.methods_named(name).seen


def _needs_module(check: Check, route: Route) -> bool:
    """Whether the file names one of the project's classes already, as the holder of the value."""
    classes: list[Scope] = []
    for point, subject, _, _ in (edge.state for edge in route.edges if edge.state.is_holder):
        if point in (Point.SOME_INSTANCE, Point.EVERY_INSTANCE):
            classes.append(subject)
        elif point is Point.EXPRESSION and isinstance(subject, ast.Call):
            made = check.program.values(subject.func)
            classes += [value.scope for value in made if isinstance(value, Class)]
    return any(_is_saved_by_name(check, cls) for cls in classes)


def _is_saved_by_name(check: Check, cls: Scope) -> bool:
    """A script's classes go by value, but then so do the functions that are hoisted beside them."""
    if cls.is_local:
        return False
    in_package = str(cls.module.path.with_name("__init__.py")) in check.program.project.contents
    if cls.module is check.module or in_package:
        return True
    return bool(check.program.imports.references(variable_of(cls.node)))
