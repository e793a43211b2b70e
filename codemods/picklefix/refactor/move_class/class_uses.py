"""Where a class and its instances go, and which of those uses could tell that it has moved."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence

from picklefix.analysis.flow.model import HELD, INSTANCES, Point, Sink, State
from picklefix.analysis.flow.search import PROVEN, start_at
from picklefix.analysis.project.classes import has_recipe
from picklefix.analysis.syntax.captures import captures_of, runs_once
from picklefix.analysis.syntax.nodes import (
    Def,
    ancestors,
    call_of,
    is_none,
    last_name,
    operands,
    parent,
    receiving_call,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    enclosing_method,
    inner_scope,
    methods_of,
    receiver_reads,
    scope_of,
)
from picklefix.analysis.values.mutation import Mutation
from picklefix.analysis.values.possible_changes import possible_changes
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hazards import hazard
from picklefix.refactor.hoist.by_value import by_value_risks
from picklefix.refactor.hoist.checkpoints import fallback_from
from picklefix.refactor.hoist.tasks import changes_outside

_LISTS_ITS_GLOBALS = re.compile(r"globals\(\)\.(?:items|values)|getmembers\(\s*sys\.modules")
_COMPARISONS = ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__")


def made_from(check: Check, node: ast.ClassDef | ast.Call) -> list[State]:
    """The class itself, and the instances that code makes of it by name."""
    itself = start_at(node)
    starts = [itself, itself._replace(path=INSTANCES)]
    for read in check.program.flow.expressions_reached(itself).in_full():
        member = parent(read)
        if isinstance(member, ast.Attribute) and (made := _instance_from(check, node, member)):
            starts.append(State(Point.EXPRESSION, made, HELD))
    return starts


def _instance_from(check: Check, node: ast.AST, member: ast.Attribute) -> ast.expr | None:
    """`Point._make(...)`, `Colour.RED`, or the call of an alternative constructor."""
    if not isinstance(node, ast.ClassDef) or member.attr == "_make":
        return call_of(member) if member.attr == "_make" else None
    cls, classes = inner_scope(node), check.program.classes
    if method := classes.method(cls, member.attr):
        builds = method.is_class_method and any(map(call_of, receiver_reads(method)))
        return call_of(member) if builds else None
    is_enum = any(name.startswith("enum.") for name in classes.lineage(cls).external)
    return member if is_enum and member.attr in cls.variables else None


def instances_of(check: Check, node: ast.ClassDef) -> list[State]:
    """Also what the class's own methods do with `self`."""
    return [*made_from(check, node), State(Point.EVERY_INSTANCE, inner_scope(node), HELD)]


def saving_risks(check: Check, node: ast.AST, instances: Sequence[State]) -> list[str]:
    """What goes by the failure to pickle it today."""
    risks = by_value_risks(check, node, instances)
    if fallback := fallback_from(check, instances):
        where = check.where(fallback)
        risks.append(f"it fails to pickle today, and so the fallback at {where} runs")
    return risks


def class_expressions(check: Check, node: ast.AST) -> list[ast.expr]:
    """Those that may evaluate to the class: its name, `type(instance)` and `instance.__class__`."""
    reads = check.program.flow.expressions_reached(start_at(node)).in_full()
    users = (parent(instance) for instance in _instance_expressions(check, reads))
    types = (user for user in users if last_name(user) in ("type", "__class__"))
    return [*reads, *(user for user in types if isinstance(user, ast.expr))]


def _instance_expressions(check: Check, reads: list[ast.expr]) -> list[ast.expr]:
    calls = filter(None, map(call_of, reads))
    return [
        use
        for call in calls
        for use in check.program.flow.expressions_reached(start_at(call)).in_full()
    ]


def is_made_findable(check: Check, node: ast.ClassDef | ast.Call) -> bool:
    """Whether the code already tells pickle where the class is, or how to do without it."""
    if isinstance(node, ast.ClassDef) and "__qualname__" in inner_scope(node).variables:
        return True
    if isinstance(node, ast.ClassDef) and has_recipe(node):
        return True
    for read in check.program.flow.expressions_reached(start_at(node)).in_full():
        above, call = parent(read), receiving_call(read)
        if isinstance(above, ast.Attribute) and isinstance(above.ctx, ast.Store):
            if above.attr in ("__qualname__", "__reduce__"):
                return True
        elif call and "copyreg.pickle" in check.program.names(call.func):
            return True
    return False


def require_importable(check: Check, starts: Sequence[State]) -> None:
    if check.module.document.is_notebook and hazard(check, starts, [Sink.SENT]):
        raise NoFix(
            "a spawned worker cannot import a class from a notebook",
            "Move it to a module (a .py file) and import it from there.",
        )


def require_unshared_task(check: Check, cls: Scope, starts: Sequence[State]) -> None:
    """In a worker, a task changes a copy: a loud error would become a silently wrong result."""
    for method in _run_as_tasks(check, cls, starts):
        assert isinstance(method.node, Def)
        others = (change for _, change in changes_outside(check, method.node) if change)
        if change := Mutation(check.program).made_by(method) or next(others, None):
            raise NoFix(
                f"it runs in a worker process, where {check.where(change)} would change a copy",
                "Return the results from the task, and collect them in the parent.",
            )


def task_risks(check: Check, cls: Scope, starts: Sequence[State]) -> list[str]:
    """The changes to an instance, or to what its methods capture, that cannot be ruled out."""
    methods = _run_as_tasks(check, cls, starts)
    reads: list[ast.AST] = [read for method in methods for read in receiver_reads(method)]
    assert isinstance(cls.node, ast.ClassDef)
    reads += [use for each in captures_of(cls.node) for use in each.uses] if methods else []
    change = next(possible_changes(check.program, reads), None)
    return [f"{check.where(change)} may change what a worker has only a copy of"] if change else []


def _run_as_tasks(check: Check, cls: Scope, starts: Sequence[State]) -> list[Scope]:
    route = hazard(check, starts, [Sink.RUN], trusted=PROVEN)
    if not route or last_name(route.event.node) == "Process":
        return []
    entries = {"__call__", *(last_name(edge.node) for edge in route.edges if edge.node)}
    return [method for method in methods_of(cls) if method.name in entries]


def sharing_risks(check: Check, node: ast.ClassDef | ast.Call) -> Iterator[str]:
    """What would notice that every call now uses one and the same class."""
    if listing := check.module.search(_LISTS_ITS_GLOBALS):
        yield f"`{listing[0]}` would find it among the module's names"
    if runs_once(node):
        return
    if read := next(reads_of_qualified_name(check, node), None):
        yield f"its qualified name, which shows at {check.where(read)}, would lose `<locals>`"
    test, key, comparison = identity_uses(check, node)
    if test:
        yield f"the test at {check.where(test)} would also match what other calls made"
    if key:
        yield f"it is a key at {check.where(key)}, and all calls would give the same one"
    if comparison:
        yield f"instances from different calls could be equal at {check.where(comparison)}"


def identity_uses(check: Check, node: ast.ClassDef | ast.Call) -> list[ast.AST | None]:
    """Where the class is tested for, where it is a key, and where `==` asks for it."""
    keys = check.program.flow.uses(start_at(node), PROVEN).in_full().get(Sink.HASHED, [])
    route = None
    if isinstance(node, ast.ClassDef) and _compares_by_class(check, inner_scope(node)):
        instances = instances_of(check, node)[1:]
        route = hazard(check, instances, [Sink.COMPARED, Sink.HASHED], trusted=PROVEN)
    elif isinstance(node, ast.ClassDef) and _is_plain_enum(check, inner_scope(node)):
        members = made_from(check, node)[2:]
        route = hazard(check, members, [Sink.HASHED], trusted=PROVEN)
    test = next(filter(_is_tested_against, class_expressions(check, node)), None)
    return [test, keys[0].node if keys else None, route.event.node if route else None]


def reads_of_qualified_name(check: Check, node: ast.ClassDef | ast.Call) -> Iterator[ast.AST]:
    """Directly, or in the `repr` of a dataclass. What is merely printed does not count."""
    if not isinstance(node, ast.ClassDef):
        return
    reads = class_expressions(check, node)
    yield from (read for read in reads if last_name(parent(read)) == "__qualname__")
    if _is_dataclass(check, inner_scope(node)):
        instances = _instance_expressions(check, reads)
        yield from (use for use in instances if last_name(parent(use)) in ("repr", "str"))
        # An instance may be part of whatever else the same function takes the `repr` of.
        nearby = (n for n in ast.walk(scope_of(node).node) if isinstance(n, ast.Call))
        yield from (call for call in nearby if last_name(call) == "repr")


def _is_tested_against(read: ast.expr) -> bool:
    method = enclosing_method(read)
    if method and method.name in _COMPARISONS:
        return False  # matters only where instances are compared
    user = next(above for above in ancestors(read) if not isinstance(above, ast.Tuple | ast.BinOp))
    if isinstance(user, ast.Call):
        is_subject = user.args[:1] == [read]
        is_test = last_name(user.func) in ("isinstance", "issubclass")
        return (is_test and not is_subject) or last_name(user.func) in ("suppress", "raises", "id")
    if isinstance(user, ast.Compare):
        return not any(map(is_none, operands(user)))
    return isinstance(user, ast.ExceptHandler | ast.MatchClass)


def _compares_by_class(check: Check, cls: Scope) -> bool:
    return _is_dataclass(check, cls) or bool(check.program.classes.method(cls, "__eq__"))


def _is_plain_enum(check: Check, cls: Scope) -> bool:
    """As keys, the members of one call's class differ from those of another's."""
    return "enum.Enum" in check.program.classes.lineage(cls).external


def _is_dataclass(check: Check, cls: Scope) -> bool:
    classes = check.program.classes
    return classes.is_record(cls) and "typing.NamedTuple" not in classes.lineage(cls).external
