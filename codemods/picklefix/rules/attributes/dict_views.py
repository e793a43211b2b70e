"""Plans `list(view)`, which is exact if the dict is final and the view is iterated or searched."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from picklefix.analysis.flow.aliases import Aliases
from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import PROVEN, start_at
from picklefix.analysis.project.symbols import external_names, instance_classes, is_uncertain
from picklefix.analysis.syntax.captures import loops_around
from picklefix.analysis.syntax.nodes import (
    in_f_string,
    is_within,
    last_name,
    parent,
    receiving_call,
)
from picklefix.analysis.syntax.scopes import module_of, scope_of, variable_of
from picklefix.analysis.values.kinds import is_proved_dict
from picklefix.analysis.values.mutation import Mutation
from picklefix.analysis.values.reflection import never, on_instances
from picklefix.model.findings import Fix
from picklefix.model.plans import Wrap
from picklefix.refactor.context import Check, NoFix

_BY_HAND = "Store the dict and take the view where it is needed, for instance in a property."
_NAMESPACES = ("__dict__", "vars", "globals", "locals")
_VIEWS = ("keys", "values", "items")
_VIEW_MEMBERS = ("isdisjoint", "mapping")
# What treats every iterable alike.
_ITERATING_PACKAGES = ("itertools.", "collections.", "math.", "multiprocessing.", "tqdm.")
_MAPPING_CALLS = ("dict", "update", "Counter", "OrderedDict", "defaultdict", "ChainMap", "__init__")
_ITERATING_CALLS = """
    all any bool dict enumerate filter frozenset iter len list map max min reversed set sorted sum
    tuple zip join extend update fromkeys setattr __init__
"""


def is_used_as_something_else(check: Check, view: ast.Call) -> bool:
    """A tensor has `values()` and a table has `keys()`; no view can be indexed or has a shape."""
    if not is_uncertain(check.program.definitions.origins(_mapping_of(view)).in_full()):
        return False
    flow, start = check.program.flow, start_at(view)
    reads = flow.uses(start, PROVEN).in_full().get(Sink.ATTRIBUTE_READ, ())
    if any(read.attribute not in _VIEW_MEMBERS for read in reads):
        return True
    return any(map(_is_no_use_for_a_view, flow.expressions_reached(start).in_full()))


def _is_no_use_for_a_view(use: ast.expr) -> bool:
    match parent(use):
        case ast.Subscript(value=indexed):
            return indexed is use
        case ast.BinOp(op=ast.Add() | ast.Mult() | ast.Div() | ast.MatMult() | ast.Pow()):
            return True
    return False


def _mapping_of(view: ast.Call) -> ast.expr:
    assert isinstance(view.func, ast.Attribute)
    return view.func.value


def plan_list(check: Check, view: ast.Call) -> Fix:
    if in_f_string(view) or any(scope_of(view).lookup(name).bindings for name in ("list", "dict")):
        raise NoFix("`list` cannot be used here", _BY_HAND)
    risks = list(_use_risks(check, view))
    if not _is_pickled_at_once(check, view):
        risks += [*_change_risks(check, _mapping_of(view)), *_library_risks(check, view)]
    if last_name(view) != "items" and not _is_of_a_dict(check, view):
        risks.append(
            f"`{last_name(view)}()` may be that of a table or a tensor, and no view at all"
        )
    if comparison := _comparison(check, view):
        risks.append(f"what holds it is compared at {check.where(comparison)}")
    uses = check.program.flow.expressions_reached(start_at(view)).in_full()
    search = next(filter(_is_searched, uses), None) if last_name(view) != "values" else None
    if search and last_name(view) == "items":
        risks.append(f"the search at {check.where(search)} would compare every item")
    # A view finds a key by its hash. A list would compare it with each, which a tensor refuses.
    maker = "dict.fromkeys" if search and last_name(view) == "keys" else "list"
    for call in filter(None, map(receiving_call, uses if maker != "list" else ())):
        if last_name(call) in _MAPPING_CALLS:
            risks.append(f"`{last_name(call)}` at {check.where(call)} would take it for a mapping")
    change = Wrap(check.module.span(view), maker)
    return Fix(f"Use `{maker}(...)` of it.", "; ".join(dict.fromkeys(risks)), (change,))


def _is_searched(use: ast.expr) -> bool:
    above = parent(use)
    return isinstance(above, ast.Compare) and isinstance(above.ops[0], ast.In | ast.NotIn)


def _is_of_a_dict(check: Check, view: ast.Call) -> bool:
    """Or else is seen to be used, and only in ways that give the same for a list of anything."""
    if is_proved_dict(check.program, _mapping_of(view)):
        return True
    uses = check.program.flow.expressions_reached(start_at(view)).in_full()[1:]
    passing = ast.Assign | ast.AnnAssign | ast.IfExp | ast.BoolOp
    ends = [use for use in uses if not isinstance(parent(use), passing)]
    return bool(ends) and all(map(_is_only_iterated, ends))


def _is_only_iterated(use: ast.expr) -> bool:
    if call := receiving_call(use):
        return last_name(call) in _ITERATING_CALLS.split()
    return isinstance(parent(use), ast.For | ast.comprehension | ast.Starred | ast.Compare)


def _is_pickled_at_once(check: Check, view: ast.Call) -> bool:
    return any(event.sink is Sink.PICKLED for event in check.program.flow.events_at(view))


def _use_risks(check: Check, view: ast.Call) -> Iterator[str]:
    for use in check.program.flow.expressions_reached(start_at(view)).in_full():
        where, above = check.where(use), parent(use)
        if _is_used_as_a_set(use):
            raise NoFix(f"it is used as a set, not just iterated, at {where}", _BY_HAND)
        sinks = {event.sink for event in check.program.flow.events_at(use)}
        if Sink.FORMATTED in sinks or isinstance(above, ast.FormattedValue):
            yield f"it prints differently at {where}"
        elif (call := receiving_call(use)) and _may_tell_a_list(check, call, sinks):
            yield f"`{last_name(call)}` at {where} may treat a list differently"


def _is_used_as_a_set(use: ast.expr) -> bool:
    match parent(use):
        case ast.Compare(ops=[ast.In() | ast.NotIn()], left=left):
            return left is use
        case ast.Compare(ops=[ast.Is() | ast.IsNot()], comparators=[ast.Constant()]):
            return False
        case ast.Compare() | ast.BinOp() | ast.Attribute() | ast.Match():
            return True
        case ast.AugAssign(op=operator, target=target):
            return target is use or not isinstance(operator, ast.Add)
        case ast.Call(func=ast.Name("isinstance" | "type" | "hasattr")):
            return True
    return False


def _may_tell_a_list(check: Check, call: ast.Call, sinks: set[Sink]) -> bool:
    if not sinks.isdisjoint({Sink.PICKLED, Sink.SENT}):
        return False
    if last_name(call) in _ITERATING_CALLS.split():
        return False
    if libraries := check.program.names(call.func):
        return not all(name.startswith(_ITERATING_PACKAGES) for name in libraries)
    return Sink.UNKNOWN_CODE in sinks


def _change_risks(check: Check, mapping: ast.expr) -> Iterator[str]:
    """A view follows its dict, and a list does not."""
    program, aliases = check.program, Aliases(check.program, mapping)
    if any(last_name(node) in _NAMESPACES for node in aliases.route):
        raise NoFix("it follows a namespace, which changes with every assignment", _BY_HAND)
    others = (use for use in aliases.expressions() if last_name(parent(use)) not in _VIEWS)
    later = [use for use in others if not _is_early(check, use, aliases)]
    change = Mutation(program, deep=False).among(later) or _filling(aliases, later)
    change = change or _change_of_containers(check, aliases)
    if change := change or _indirect_change(check, aliases, later):
        raise NoFix(
            f"the dict changes at {check.where(change)}, and a list would not follow it", _BY_HAND
        )
    for use in later:
        if any(event.sink is Sink.UNKNOWN_CODE for event in program.flow.events_at(use)):
            yield f"the call at {check.where(use)} may change the dict"


def _library_risks(check: Check, view: ast.Call) -> Iterator[str]:
    """Quantization and adapters swap the layers of a `ModuleDict`, though not its keys."""
    program, mapping = check.program, _mapping_of(view)
    values = program.definitions.origins(mapping).in_full()
    if isinstance(mapping, ast.Attribute):
        for owner in program.definitions.origins(mapping.value).in_full():
            values += program.resolver.member(owner, mapping.attr)
    for name in external_names(values):
        keeps_its_keys = last_name(view) == "keys" and name.endswith("()")
        if program.known.changing_dicts.get(name) and not keeps_its_keys:
            yield f"a library may change what is in the `{name.replace('()', '')}`"


def _indirect_change(check: Check, aliases: Aliases, uses: list[ast.expr]) -> ast.AST | None:
    """Through `table.update` as a callback, or through `getattr(owner, name)` or `vars(owner)`."""
    program = check.program
    for member in map(parent, uses):
        if isinstance(member, ast.Attribute) and member.attr in program.known.mutating_methods:
            return member
    attributes = (node for node in aliases.route if isinstance(node, ast.Attribute))
    owners = (cls for node in attributes for cls in instance_classes(program.values(node.value)))
    for cls in dict.fromkeys(owners):
        computed = (found.node for found in on_instances(program, cls, "getattr"))
        own = (on_instances(program, cls, word, never) for word in ("vars", "__dict__"))
        walks = (found.node for each in own for found in each)
        items = (item for walk in walks if isinstance(item := parent(walk), ast.Subscript))
        if change := Mutation(program, deep=False).among([*computed, *items]):
            return change
    return None


def _comparison(check: Check, view: ast.Call) -> ast.AST | None:
    """Of a dataclass or container with the view in it. Views of keys are equal in any order."""
    program, start = check.program, start_at(view)
    uses = program.flow.uses(start).in_full()
    owners = filter(None, (store.owner for store in uses.get(Sink.STORED, ())))
    events = list(uses.get(Sink.COMPARED, ()))
    if any(program.classes.is_record(c) or program.classes.method(c, "__eq__") for c in owners):
        events += program.flow.events([start], Sink.COMPARED).in_full()
    tests = (event.node for event in events if isinstance(event.node, ast.Compare))
    return next((t for t in tests if isinstance(t.ops[0], ast.Eq | ast.NotEq)), None)


def _filling(aliases: Aliases, uses: list[ast.expr]) -> ast.AST | None:
    """Merely reading a `defaultdict` adds keys to it."""
    if not any(last_name(maker) == "defaultdict" for maker in aliases.makers):
        return None
    return next((use for use in uses if isinstance(parent(use), ast.Subscript)), None)


def _change_of_containers(check: Check, aliases: Aliases) -> ast.AST | None:
    """For a dict such as `config["labels"]`, any change within `config` may be a change to it."""
    containers = list(aliases.containers)
    for container in containers:
        whole = Aliases(check.program, container)
        if change := Mutation(check.program).among(_after_the_view(check, whole)):
            return change
        containers += [outer for outer in whole.containers if outer not in containers]
    return None


def _after_the_view(check: Check, aliases: Aliases) -> list[ast.expr]:
    return [use for use in aliases.expressions() if not _is_early(check, use, aliases)]


def _is_early(check: Check, use: ast.expr, aliases: Aliases) -> bool:
    """The scope that makes the dict may fill it before handing it on, also through a helper."""
    if use in aliases.makers or _is_before_handover(use, aliases):
        return True
    helper = scope_of(use)
    if helper.kind != "function" or not helper.name.startswith("_") or helper.is_generator:
        return False
    if helper.name.endswith("__") or helper.is_local:
        return False
    callers = check.program.references.callers(helper).in_full()
    return bool(callers) and all(_is_before_handover(c.call, aliases) for c in callers)


def _is_before_handover(use: ast.expr, aliases: Aliases) -> bool:
    scope, module = scope_of(use), module_of(use)
    if not any(scope_of(maker) is scope for maker in aliases.makers):
        return False
    handovers = [node for node in aliases.handovers if scope_of(node) is scope]
    if scope.kind == "module":
        # Code below a function that takes the view may run after that function has.
        nearby = (node for node in aliases.route if module_of(node) is module)
        handovers += [node for node in nearby if scope_of(node) is not scope]
    elif not handovers or (scope.name != "__init__" and not _is_local_name(use)):
        return False  # an earlier call may have taken a view of the same dict
    if any(is_within(node, loop) for loop in loops_around(use) for node in handovers):
        return False
    return all(module.position(use) < module.position(node) for node in handovers)


def _is_local_name(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and variable_of(node).scope is scope_of(node)
