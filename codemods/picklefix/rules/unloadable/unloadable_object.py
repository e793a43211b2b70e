"""An object that pickle saves, and then fails to load or loads as something else."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial

from picklefix.analysis.flow.model import HELD, Event, Point, Sink, State
from picklefix.analysis.flow.search import Route, start_at
from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.program import Program
from picklefix.analysis.project.classes import definition_of
from picklefix.analysis.syntax.nodes import Closure, call_of, parent
from picklefix.analysis.syntax.scopes import Scope, inner_scope, module_of
from picklefix.model.findings import STRONGEST_FIRST, Fix
from picklefix.refactor import patched_methods
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hoist.planner import plan_hoist
from picklefix.refactor.move_class.class_uses import instances_of, is_made_findable
from picklefix.rules import signs, text_search
from picklefix.rules.evidence import judge, judge_function
from picklefix.rules.rule import Candidate, Rule, Verdict
from picklefix.rules.unloadable import exceptions, forwarding, private_methods, rebuilt
from picklefix.rules.unloadable.faults import Fault, builtin_base

_HEADER = re.compile(r"class +(\w+) *\(")
_OWN_METHODS = re.compile(r"def\s+(?:__(?:init|new|setitem|array_finalize)__|extend)\b")
_BASES = frozenset(
    name.removesuffix("()").rpartition(".")[2]
    for name in (*rebuilt.BASES, *exceptions.BASES, "Tuple", "Dict", "List", "DefaultDict")
)


def screen(check: Check) -> Iterator[int]:
    code, heirs = check.module.code, _heir_names(check.program)
    for header in _HEADER.finditer(code) if check.mentioned(heirs) else ():
        section = text_search.section_at(check, header.start())
        end = section.end if section else len(code)
        if header[1] in heirs and _OWN_METHODS.search(code, header.start(), end):
            yield header.start()
    if check.mentions("__getattr__"):
        yield from text_search.matches(check, r"def\s+__getattr__")
    yield from text_search.calls_of(check, patched_methods.BINDERS)
    yield from private_methods.screen(check)


def _heir_names(program: Program) -> frozenset[str]:
    return program.project.heir_names(_BASES)


def fault_of(program: Program, cls: Scope) -> Fault | None:
    """Why its instances do not load. An inherited fault is that of the class where it starts."""

    def compute() -> Fault | None:
        if program.classes.is_unpickled(cls):
            return None
        fault = forwarding.fault_of(program, cls)
        if not fault and cls.name in _heir_names(program):
            fault = rebuilt.fault_of(program, cls) or exceptions.fault_of(program, cls)
        bases = program.classes.lineage(cls).classes[1:] if fault and fault.site is cls else ()
        further = (b for b in bases if cls not in program.classes.lineage(b).members)
        inherited = filter(None, (fault_of(program, base) for base in further))
        return next((other for other in inherited if other.site.kind == "class"), fault)

    return program.once((cls, "fault"), compute)


def find(check: Check, units: list[Unit]) -> Iterator[Candidate]:
    for unit in units:
        classes = [inner_scope(node) for node in _classes_of(check, unit)]
        for cls in classes:
            fault = fault_of(check.program, cls)
            if fault and cls in (fault.site, fault.site.owner_class):
                verdict = partial(_judge, check, cls)
                yield Candidate(fault.site.node, fault.message, verdict, partial(fault.plan, check))
        for call in unit.nodes(ast.Call):
            if patch := patched_methods.patch_made_by(check.program, call):
                message = "This method is saved by its name alone, and does not load as it was."
                verdict = partial(_judge_patch, check, call)
                yield Candidate(call, message, verdict, partial(_plan_patch, check, patch))
    yield from private_methods.find(check)


def _classes_of(check: Check, unit: Unit) -> Iterator[ast.AST]:
    """The unit's own class and those inside it; for `__getattr__`, the class around it."""
    classes = [unit.node, *unit.nodes(ast.ClassDef)] if unit.node else unit.nodes(ast.ClassDef)
    heirs = _heir_names(check.program)
    yield from (node for node in classes if isinstance(node, ast.ClassDef) and node.name in heirs)
    for method in unit.functions():
        if method.name == "__getattr__" and (cls := inner_scope(method).owner_class):
            yield cls.node


def _judge(check: Check, cls: Scope) -> Verdict | None:
    program, node = check.program, definition_of(cls)
    if is_made_findable(check, node):
        return None
    # The class itself is saved by name, and loads.
    verdict = judge(check, node, [*instances_of(check, node)[1:], *_slices(program, cls)])
    if program.known.chosen or (verdict and verdict.evidence != "possible"):
        return verdict
    if builtin_base(program, cls) in exceptions.BASES:
        family = program.references.family(cls).seen
        heirs = [other for other in family if cls in program.classes.lineage(other).members]
        verdict = exceptions.judge_raised(program, heirs) or verdict
    elif public := signs.saved_class(program, Route((), Event(Sink.ESCAPES, node, owner=cls))):
        return Verdict("likely", [(node, f"users may save the public class `{public.name}`")], cls)
    return verdict or Verdict("possible", holder=cls)


def _slices(program: Program, cls: Scope) -> Iterator[State]:
    """A slice of an array is of the array's class."""
    is_array = builtin_base(program, cls) == rebuilt.ARRAY
    reads = program.references.name_reads(cls.node).seen if is_array else []
    for made in filter(None, map(call_of, reads)):
        for part in map(parent, program.flow.expressions_reached(start_at(made)).seen):
            if isinstance(part, ast.Subscript) and isinstance(part.slice, ast.Slice):
                yield State(Point.EXPRESSION, part, HELD)


def _judge_patch(check: Check, call: ast.Call) -> Verdict | None:
    return judge(check, call, [start_at(call)], ignoring=[Sink.RETURNED_TO_PUBLIC])


def _plan_patch(check: Check, patch: patched_methods.Patch) -> Fix:
    """The object saves today, so it must not come to hold a function that does not."""
    fix = patched_methods.plan_partial(check, patch)
    risks = [fix.risk]
    for function in patch.functions:
        node = function.node
        assert isinstance(node, Closure)
        if not function.is_local and not isinstance(node, ast.Lambda):
            continue
        try:
            if not _is_moved_too(check, node, patch.call):
                risks.append(f"the function at {check.where(node)} must move to module level too")
        except NoFix as refusal:
            reason = f"the function at {check.where(node)} cannot be pickled, or moved"
            raise NoFix(reason, patched_methods.BY_HAND) from refusal
    return Fix(fix.description, "; ".join(filter(None, risks)), fix._plan)


def _is_moved_too(check: Check, node: Closure, patch: ast.Call) -> bool:
    """Whether this run reports the function, and has a safe fix for it."""
    settings = check.settings
    if module_of(node) is not check.module or not plan_hoist(check, node).safe:
        return False
    rule = "UnpicklableLambda" if isinstance(node, ast.Lambda) else "UnpicklableLocalFunction"
    if rule in settings.ignore or rule not in (settings.select or [rule]):
        return False
    # In a `partial` it goes where the patch goes, so the next pass finds it there.
    if (saved := _judge_patch(check, patch)) and saved.evidence == "certain":
        return True
    verdict, rank = judge_function(check, node), STRONGEST_FIRST.index
    return verdict is not None and rank(verdict.evidence) <= rank(settings.min_evidence)


RULE = Rule(
    "UnloadableObject",
    "An object is saved without an error, and does not load as it was.",
    screen,
    find,
)
