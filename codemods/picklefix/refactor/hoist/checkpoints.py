"""Where a function that can be saved would make a checkpoint that loads wrongly, or not at all."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence

from picklefix.analysis.flow.model import Event, Sink, State
from picklefix.analysis.flow.search import PROVEN, start_at
from picklefix.analysis.limits import gathered
from picklefix.analysis.program import Program
from picklefix.analysis.project.class_summary import CONSTRUCTORS
from picklefix.analysis.project.computed_globals import set_by_name
from picklefix.analysis.project.rare_calls import callees_with
from picklefix.analysis.project.symbols import external_names, is_uncertain
from picklefix.analysis.syntax.fallbacks import fallback_of
from picklefix.analysis.syntax.nodes import (
    call_of,
    dotted,
    is_load,
    is_within,
    last_name,
    parent,
    statement_of,
    targets_of,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    enclosing_function,
    method_received_by,
    methods_of,
    scope_of,
)
from picklefix.analysis.values.kinds import is_immutable
from picklefix.frameworks.schema import Effect
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hazards import PICKLING
from picklefix.refactor.hoist.attributes import is_built_again
from picklefix.refactor.hoist.moved import MovedFunction
from picklefix.refactor.hoist.uses import walked_over

_STATE_METHODS = ("state_dict", "get_extra_state")
_RESTORES = re.compile(r"load|restore|resume|set_(extra_)?state")
_THEN_SAVES = r"%s(?:[^\n]*\n){0,20}?[^\n]*\.(?:save|dump)"  # a handler that may save
_REFUSED = "which the default `torch.load` refuses once it has a function"


def checkpoint_risks(moved: MovedFunction) -> Iterator[str]:
    _require_no_twin(moved)
    check = moved.check
    for event in moved.events(Sink.KEPT):
        if Effect.GROUPS in event.effect:
            yield f"it would be in the optimizer's `state_dict()`, {_REFUSED}"
    if any(_is_on_a_scheduler(check, e.node) for e in moved.events(Sink.STORED) if not e.owner):
        yield f"it would be in the scheduler's `state_dict()`, {_REFUSED}"
    for event in moved.events(Sink.STORED):
        if event.owner and _is_in_state(check, event.owner, event.attribute):
            yield f"it would be in the `state_dict()` of `{event.owner.name}`, {_REFUSED}"
    for event in moved.events(Sink.PICKLED):
        if last_name(event.node) == "save" and (load := _strict_loader(check)):
            yield f"it would be in a file of plain data, {_REFUSED}, as at {check.where(load)}"
    is_labelled = moved.values and moved.first(Sink.NAME_READ)
    if is_labelled and moved.first(Sink.ATTRIBUTES_SAVED) and _loads_by_key(check):
        yield "its name would be a new key of the scheduler's state, which old checkpoints lack"
    if moved.values and moved.first(Sink.ATTRIBUTES_SAVED) and (load := _load_by_template(check)):
        yield (
            "the scheduler's state would have `{}` for it in place of `None`, and the load at "
            f"{check.where(load)} holds old checkpoints against that"
        )
    if fallback := fallback_from(check, [start_at(moved.node)]):
        yield f"it fails to pickle today, and so the fallback at {check.where(fallback)} runs"


def _is_on_a_scheduler(check: Check, store: ast.AST) -> bool:
    """As `scheduler.step = ...` is. A library's scheduler has all its attributes for a state."""
    if not isinstance(store, ast.Attribute) or is_load(store):
        return False
    values = check.program.definitions.origins(store.value).in_full()
    kinds = (name.removesuffix("()") for name in external_names(values))
    if any(map(check.program.known.state_classes.get, kinds)):
        return True
    return is_uncertain(values) and "sched" in last_name(store.value).lower()


def _loads_by_key(check: Check) -> bool:
    """`torch.distributed.checkpoint` demands every key of the state that it loads into."""
    return check.program.project.uses_name("checkpoint", r"distributed(?:\.| +import +)%s")


def _load_by_template(check: Check) -> ast.Call | None:
    """`scheduler.load_state_dict(read(path, scheduler.state_dict()))`"""
    program = check.program

    def loads() -> Iterator[ast.Call]:
        paths = program.project.paths_matching("load_state_dict", r"sched\w*\.%s\(")
        for module in program.project.modules(paths):
            for load in filter(None, map(call_of, module.attributes_named("load_state_dict"))):
                own = f"{dotted(getattr(load.func, 'value', load))}.state_dict()"
                sources = (program.definitions.sources(given).in_full() for given in load.args)
                made = (source for each in sources for source in each)
                passed = (part for s in made if isinstance(s, ast.Call) for part in s.args)
                if "sched" in own and own in map(ast.unparse, passed):
                    yield load

    return program.once("load by template", lambda: next(loads(), None))


def fallback_from(check: Check, starts: Sequence[State]) -> ast.AST | None:
    """The code that runs today because saving the value fails."""
    program = check.program
    if route := program.flow.find(starts, [Sink.TRIED]).seen:
        return route.event.node
    walks = walked_over(program, program.flow.uses(starts[0], PROVEN).seen)
    if probe := next((event for event in walks if event.sink is Sink.TRIED), None):
        return probe.node
    # A method that saves `self` is reached without a call: `try: net.save()`.
    route = program.flow.find(starts, PICKLING).seen
    saver = enclosing_function(route.event.node) if route else None
    callers = program.references.callers(saver).seen if saver else []
    found = next(filter(None, (fallback_of(caller.call) for caller in callers)), None)
    if found or not program.flow.find(starts, [Sink.KEPT]).seen:
        return found
    return program.once("open fallback", lambda: gathered(lambda: _open_fallback(program)).seen)


def _open_fallback(program: Program) -> ast.AST | None:
    """One that saves something else instead, in a function that users may give any model."""
    project = program.project
    modules = project.modules(project.paths_matching("except", _THEN_SAVES))
    callees = (each for module in modules for each in callees_with(program, Effect.PICKLES, module))
    saves = list(filter(None, map(call_of, callees)))
    for save in saves:
        handler, function = fallback_of(save), enclosing_function(save)
        if not handler or not function or not any(is_within(other, handler) for other in saves):
            continue
        if any(is_uncertain(program.definitions.origins(a).seen[-1:]) for a in save.args[:1]):
            return handler
    return None


def _state_methods(check: Check, cls: Scope) -> list[str]:
    definers = check.program.classes.definers
    methods = (m for n in _STATE_METHODS for each in definers(cls, n) for m in methods_of(each, n))
    return check.program.once((cls, "state code"), lambda: [ast.unparse(m.node) for m in methods])


def _has_attributes_as_state(check: Check, cls: Scope) -> bool:
    bases = check.program.classes.lineage(cls).external
    return any(map(check.program.known.state_classes.get, bases))


def _is_in_state(check: Check, cls: Scope, attribute: str) -> bool:
    sources = _state_methods(check, cls)
    code = "\n".join(sources)
    if re.search(rf"self\.{attribute}\b(?![(.])", code):
        return check.program.is_machine_learning
    if re.search(rf"""["']{attribute}["']|callable\(|isfunction|FunctionType|LambdaType""", code):
        return False
    if _has_attributes_as_state(check, cls):
        return all(re.search(r"super\(|__dict__|vars\(", source) for source in sources)
    takes_all = re.search(r"self\.__dict__|vars\(self\)", code)
    return bool(takes_all) and check.program.is_machine_learning


def sifts_out_functions(check: Check, store: Event) -> bool:
    """Whether an inherited `state_dict()` is filtered by a test that a `partial` fails."""
    code = "\n".join(_state_methods(check, store.owner)) if store.owner else ""
    return bool(re.search(r"isfunction|isroutine|FunctionType|LambdaType", code))


def _strict_loader(check: Check) -> ast.AST | None:
    """A load that takes plain data only, if the project has no other kind."""
    program = check.program

    def compute() -> ast.AST | None:
        loads = list(filter(None, map(call_of, callees_with(program, Effect.LOADS_WEIGHTS))))
        for load in loads:
            entries = (e for name in program.names(load.func) for e in program.known.calls(name))
            if any(e.unless and program.resolver.holds(e.unless, load) for e in entries):
                return None
        return next(iter(loads), None)

    return program.once("strict loader", lambda: gathered(compute).seen)


def _require_no_twin(moved: MovedFunction) -> None:
    """Restored into another instance, it would go on reading the `self` that was saved with it."""
    check = moved.check
    this = next((c for c in moved.bound.captures if method_received_by(c.uses[0])), None)
    method = this and method_received_by(this.uses[0])
    if not this or not method or not (cls := method.owner_class):
        return
    stored = [e.attribute for e in moved.events(Sink.STORED) if e.owner is cls]
    stored += map(last_name, targets_of(statement_of(moved.node)))
    if not any(_is_restored(check, cls, name) for name in stored):
        return
    for use in this.uses:
        if not _is_fixed(check, cls, parent(use)):
            raise NoFix(
                f"it is restored with the state of a `{cls.name}`, and would then read the `self` "
                "that was saved with it instead of the new one",
                "Make it a method, and call that where the attribute is called now.",
            )


def _is_restored(check: Check, cls: Scope, attribute: str) -> bool:
    if _is_in_state(check, cls, attribute) and _has_attributes_as_state(check, cls):
        return True
    owners = check.program.classes.lineage(cls).classes
    methods = (m for owner in owners for m in methods_of(owner) if _RESTORES.search(m.name))
    writes = rf"self\.{attribute} *=[^=]|__dict__(\.update| *=[^=]|\[)|setattr\(self|vars\(self"
    sources = (ast.unparse(m.node) for m in methods if m.receiver and not m.is_class_method)
    return any(re.search(writes, source) for source in sources)


def _is_fixed(check: Check, cls: Scope, read: ast.AST) -> bool:
    """Whether it reads an immutable attribute that only constructors assign."""
    if not isinstance(read, ast.Attribute) or _has_attributes_as_state(check, cls):
        return False
    uses = check.program.references.accesses(cls, read.attr).in_full()
    stores = [use.access for use in uses if not is_load(use.access)]
    is_early = bool(stores) and all(scope_of(store).name in CONSTRUCTORS for store in stores)
    is_kept = is_early and not set_by_name(check.program, read.attr)
    return is_kept and is_immutable(check.program, read) and not is_built_again(check.program, cls)
