"""What is done with a function, also by code that no search from it comes to."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from picklefix.analysis.flow.model import (
    ENTRY,
    ITEM,
    AccessPath,
    Event,
    Point,
    Selector,
    Sink,
    State,
)
from picklefix.analysis.flow.search import PROVEN, Uses, start_at
from picklefix.analysis.limits import Answer, gathered
from picklefix.analysis.program import Program
from picklefix.analysis.project.rare_calls import callees_with
from picklefix.analysis.project.symbols import Class, Function
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.fallbacks import fallback_of
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import (
    Closure,
    accessed_object,
    call_of,
    dotted,
    is_load,
    is_within,
    last_name,
    parent,
    statement_of,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    enclosing_method,
    is_linked,
    method_received_by,
    module_of,
    scope_of,
)
from picklefix.analysis.values.class_objects import is_plainly_a_class
from picklefix.analysis.values.open_reads import open_subjects
from picklefix.analysis.values.reflection import Reflection, may_be_on, reflections
from picklefix.frameworks.schema import Effect
from picklefix.refactor.context import Check
from picklefix.refactor.hoist.indirect_reads import function_tests
from picklefix.refactor.hoist.passing_through import in_wrappers

_PATHS = {"vars": (ENTRY,), "__dict__": (ENTRY,), "getmembers": (ITEM, Selector("item", 1))}
_TELL_FORMS_APART = (Sink.NAME_READ, Sink.INSPECTED)
_MAY_TELL = re.compile(r"inspect\.|isfunction|FunctionType|LambdaType|__name__|\btype\(")
_HOSTED = ("fn", "func", "function", "callback", "handler", "hook", "middleware")
_FUNCTION_TESTS = ("isfunction", "isroutine", "ismethod")


def uses_of(check: Check, node: Closure) -> Uses:
    program = check.program
    uses = dict(program.flow.uses(start_at(node)).in_full())
    for sink in uses.keys() & _TELL_FORMS_APART:
        uses[sink] = [event for event in uses[sink] if not _is_hidden_cache(check, event.node)]
    unseen = (
        walked_over(program, uses),
        _by_open_reads(check, node, uses),
        _by_lenders(program, uses),
        _by_indirect_reads(program, uses),
        _by_hosts(check) if Sink.RETURNED_TO_PUBLIC in uses else (),
        _by_its_class(program, uses),
        _by_its_setter(program, uses),
        (event for event in in_wrappers(program, node) if event.sink in _TELL_FORMS_APART),
    )
    for event in [*chain(*unseen)]:
        uses[event.sink] = [*uses.get(event.sink, ()), event]
    return uses


def walked_over(program: Program, uses: Uses) -> Iterator[Event]:
    """What walks over the attributes of a value's owners do with it."""
    for owner in dict.fromkeys(event.owner for event in uses.get(Sink.STORED, ()) if event.owner):
        yield from program.once((owner, "walked"), partial(_by_walks, program, owner))


def _by_open_reads(check: Check, node: Closure, uses: Uses) -> Iterator[Event]:
    """In its own file, where it is lost from sight, and in the hooks that are given there."""
    program = check.program
    encoded = program.flow.events([start_at(node)], Sink.ENCODED).seen
    lost = [event.node for event in (*uses.get(Sink.UNKNOWN_CODE, ()), *encoded)]
    options = (keyword.value for call in lost for keyword in getattr(call, "keywords", ()))
    hooks = (v for each in options if last_name(each) for v in program.resolver.values(each))
    modules = [hook.scope.module for hook in hooks if isinstance(hook, Function | Class)]
    for module in dict.fromkeys([check.module, *map(module_of, lost), *modules]):
        for subject in open_subjects(program, module):
            events = () if is_within(subject, node) else program.flow.events_at(subject)
            yield from (event for event in events if event.sink in _TELL_FORMS_APART)


def _by_indirect_reads(program: Program, uses: Uses) -> Iterator[Event]:
    stores = ((event.owner, event.attribute) for event in uses.get(Sink.STORED, ()))
    for owner, name in dict.fromkeys(stores):
        if owner and name:
            yield from program.once(
                (owner, name, "tested"), partial(function_tests, program, owner, name)
            )


def _by_hosts(check: Check) -> list[Event]:
    """Users may hand what a factory returns to its own framework, as in `task.use(timer())`.

    That is in a folder around the factory's, and may ask the function for its name.
    """
    project, folder = check.program.project, check.module.path.parent

    def find() -> Iterator[Event]:
        paths = {p for name in _HOSTED for p in project.paths_matching(name, r"%s\.__name__")}
        near = (path for path in sorted(paths) if folder.is_relative_to(Path(path).parent))
        for module in project.modules(near):
            for read in module.attributes_named("__name__"):
                method = enclosing_method(read)
                is_hosted = is_load(read) and dotted(accessed_object(read)) in _HOSTED
                if is_hosted and method and not method.name.startswith("_"):
                    yield Event(Sink.NAME_READ, read, attribute="__name__")

    return check.once("hosts", lambda: list(find()))


def _by_its_class(program: Program, uses: Uses) -> Iterator[Event]:
    """Users hand what a method makes back to its class, as in `Sampler(Sampler.stretch())`."""
    for factory in (event.node for event in uses.get(Sink.RETURNED_TO_PUBLIC, ())):
        cls = scope_of(factory)
        for read in cls.module.attributes_named("__name__") if cls.kind == "class" else ():
            subject = accessed_object(read)
            is_open = isinstance(subject, ast.Name) and not is_plainly_a_class(program, subject)
            if is_open and is_load(read) and is_within(read, cls.node):
                yield Event(Sink.NAME_READ, read, attribute="__name__")


def _by_its_setter(program: Program, uses: Uses) -> Iterator[Event]:
    """What `setattr(owner, name, f)` leaves, a `getattr` beside it finds in the next call."""
    for store in (event.node for event in uses.get(Sink.STORED, ())):
        beside = ast.walk(scope_of(store).node) if last_name(store) == "setattr" else ()
        for read in (each for each in beside if isinstance(each, ast.Call) and is_linked(each)):
            events = program.flow.events_at(read) if last_name(read) == "getattr" else ()
            yield from (event for event in events if event.sink in _TELL_FORMS_APART)


def _by_lenders(program: Program, uses: Uses) -> Iterator[Event]:
    """In a method that is borrowed, as by `Other.describe(model)`, `self` may be anything."""
    project = program.project
    for name in dict.fromkeys(e.attribute for e in uses.get(Sink.STORED, ()) if e.attribute):
        for module in project.modules(project.paths_matching(name, r"self\.%s\.__\w")):
            for read in module.attributes_named(name):
                method = method_received_by(accessed_object(read))
                if method and isinstance(parent(read), ast.Attribute) and _is_lent(program, method):
                    yield from (
                        e for e in program.flow.events_at(read) if e.sink in _TELL_FORMS_APART
                    )


def _is_lent(program: Program, method: Scope) -> bool:
    assert method.owner_class
    reads = program.references.name_reads(method.owner_class.node)
    return bool(reads.cut_offs) or any(last_name(parent(r)) == method.name for r in reads.seen)


def _is_hidden_cache(check: Check, call: ast.AST) -> bool:
    """A cache copies the function's name. That is not seen if an object only calls the cache."""
    if not isinstance(call, ast.Call) or check.program.names(call.func) != [
        "functools.lru_cache()"
    ]:
        return False
    uses = check.program.flow.uses(start_at(call)).in_full()
    return Sink.STORED in uses and uses.keys().isdisjoint({Sink.ESCAPES, *_TELL_FORMS_APART})


def _by_walks(program: Program, owner: Scope) -> list[Event]:
    events: dict[Sink, Event] = {}
    for walk in (walk for kind in (*_PATHS, "dir") for walk in reflections(program, kind)):
        found = partial(program.once, walk, partial(_events_of, program, walk))
        # What a walk does is seen nearby, while `a.b.c` may come from all over the project.
        if not isinstance(walk.subject, ast.Name) and gathered(found) == Answer([]):
            continue
        if may_be_on(program, walk, owner, _may_tell):
            events |= {event.sink: event for event in found()}
    return list(events.values())


def _events_of(program: Program, walk: Reflection) -> list[Event]:
    if not _may_give_it(walk):
        return []
    events = _by_predicate(walk.node)
    if walk.kind in _PATHS:
        events += _noticed(program, walk.node, _PATHS[walk.kind])
    for call in ast.walk(statement_of(walk.node)):  # `for name in dir(model): getattr(model, name)`
        match call:
            case ast.Call(ast.Name("getattr"), [subject, ast.Name(), *_]):
                if dotted(subject) == dotted(walk.subject):
                    events += _noticed(program, call, ())
    return events


def _may_give_it(walk: Reflection) -> bool:
    """Not a listing of the class, nor one of classes or modules alone."""
    test = _predicate(walk.node)
    is_of_the_class = last_name(walk.subject) in ("type", "__class__")
    return not is_of_the_class and not (test and last_name(test) in ("isclass", "ismodule"))


def _noticed(program: Program, node: ast.expr, path: AccessPath) -> list[Event]:
    """What the walk is seen to do. Its values may go anywhere, so few searches would finish."""
    walked = program.flow.uses(State(Point.EXPRESSION, node, path), PROVEN)
    must_finish = walked.cut_offs and (_may_tell(node) or _has_a_probe(program, module_of(node)))
    uses = walked.in_full() if must_finish else walked.seen
    return [event for sink in (*_TELL_FORMS_APART, Sink.TRIED) for event in uses.get(sink, ())]


def _has_a_probe(program: Program, module: Module) -> bool:
    calls = map(call_of, callees_with(program, Effect.PICKLES, module))
    return any(map(fallback_of, filter(None, calls)))


def _may_tell(walk: ast.expr) -> bool:
    return bool(_MAY_TELL.search(ast.unparse(statement_of(walk))))


def _predicate(walk: ast.expr) -> ast.expr | None:
    return argument(walk, "predicate 1") if isinstance(walk, ast.Call) else None


def _by_predicate(walk: ast.expr) -> list[Event]:
    """As in `getmembers(model, isfunction)`."""
    test = _predicate(walk)
    is_telling = test and (isinstance(test, ast.Lambda) or last_name(test) in _FUNCTION_TESTS)
    return [Event(Sink.INSPECTED, walk)] if is_telling else []
