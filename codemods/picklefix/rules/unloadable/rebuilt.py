"""Subclasses of tuples, containers and arrays, which pickle rebuilds as it would their bases."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.program import Program
from picklefix.analysis.project.class_summary import Field
from picklefix.analysis.project.classes import definition_of
from picklefix.analysis.project.symbols import External, Function, Parameter, instance_classes
from picklefix.analysis.syntax.arguments import can_take
from picklefix.analysis.syntax.nodes import (
    Def,
    assigned_value,
    is_within,
    last_name,
    parent,
    positional_parameters,
    walk_body,
)
from picklefix.analysis.syntax.scopes import Scope, scope_of, variable_of
from picklefix.analysis.values.kinds import unpicklable_field, unpicklable_kind
from picklefix.analysis.values.plain_data import PlainData
from picklefix.frameworks.stdlib import NAMED_TUPLE_CLASSES
from picklefix.model.findings import Fix
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hazards import hazard
from picklefix.refactor.methods.planner import NewCode
from picklefix.refactor.move_class.class_uses import instances_of
from picklefix.rules.unloadable.faults import (
    BY_HAND,
    Fault,
    add_hooks,
    builtin_base,
    state_reads,
    unguarded_members,
)

_VALUES = ("builtins.tuple", "builtins.str", "builtins.bytes", "builtins.int", "builtins.float")
# How pickle fills each container: by these methods, after it has called the class with so many
# arguments (None: it does not call it).
_CONTAINERS = {
    "builtins.dict": ("__setitem__", None),
    "builtins.list": ("extend", None),
    "collections.OrderedDict": ("__setitem__", 0),
    "collections.defaultdict": ("__setitem__", 1),
    "collections.Counter": ("__setitem__", 1),
}
_IDEMPOTENT = ast.Mod | ast.BitAnd | ast.BitOr
_READ_BY_TUPLE = {"__iter__", "__len__"}
ARRAY = "numpy.ndarray"
_ARRAY_PROPERTIES = ("shape", "dtype", "strides", "flat")
BASES = (*_VALUES, *NAMED_TUPLE_CLASSES, *_CONTAINERS, ARRAY)

_VALUE_HOOKS = """
def __reduce__(self) -> tuple[{Any}, ...]:
    # Pickle would call `__new__` with the plain value, which is not what it takes.
    return {base}.__new__, (type(self), {content}), {attributes}
"""
_CONTAINER_HOOKS = """
def __reduce__(self) -> tuple[{Any}, ...]:
    # Pickle would rebuild this as a plain {base}, without the attributes that it needs.
    return {maker}.__new__, (type(self),), (self.__dict__, {content})

def __setstate__(self, state: {Any}) -> None:
    {restore}
    self.__dict__.update(attributes)
    {fill}
"""
_UNPACK = "attributes, items = state if isinstance(state, tuple) else (state, ())"
_ARRAY_HOOKS = """
def __reduce__(self) -> tuple[{Any}, ...]:
    # An array pickles its data alone, and would lose the attributes.
    make, arguments, state = super().__reduce__()
    return make, arguments, (state, self.__dict__)

def __setstate__(self, state: {Any}) -> None:
    array, attributes = state if len(state) == 2 else (state, ())
    super().__setstate__(array)
    self.__dict__.update(attributes)
"""


def fault_of(program: Program, cls: Scope) -> Fault | None:
    base = builtin_base(program, cls)
    if base not in BASES or program.classes.summary(cls).hooks.keys() - {
        "__copy__",
        "__deepcopy__",
    }:
        return None
    if base == ARRAY and (stores := list(_array_stores(program, cls))):
        problem, plan = f"without its `{stores[0].attr}`", partial(_plan_array, cls, stores)
        return Fault(cls, f"`{cls.name}` saves, but loads {problem}.", plan)
    if base in _CONTAINERS:
        problem, plan = _container_problem(program, cls, base), partial(_plan_container, cls, base)
    else:
        problem, plan = _value_problem(program, cls, base), partial(_plan_value, cls, base)
    return (
        Fault(cls, f"`{cls.name}` saves, but does not load as it was: {problem}.", plan)
        if problem
        else None
    )


def _value_problem(program: Program, cls: Scope, base: str) -> str:
    maker = program.classes.method(cls, "__new__")
    if base == ARRAY or not maker or not isinstance(maker.node, Def) or maker.node.decorator_list:
        return ""
    calls = (node for node in walk_body(maker.node) if isinstance(node, ast.Call))
    given = [call.args[1:] for call in calls if last_name(call.func) == "__new__"]
    if base in NAMED_TUPLE_CLASSES:  # `__new__` gets the fields, one by one
        spelled = [args for args in given if not any(isinstance(a, ast.Starred) for a in args)]
        is_wrong = any(not can_take(maker.node, len(args) + 1) for args in spelled if args)
        has_keywords = any(getattr(node, "keywords", ()) for node in walk_body(maker.node))
        return "pickle gives `__new__` its fields" if is_wrong and not has_keywords else ""
    if any(_converts(maker.node, *args[:1]) for args in given):
        return "`__new__` would convert its value a second time"
    is_packed = base == "builtins.tuple" and any(_packs(maker.node, *args[:1]) for args in given)
    is_wrong = is_packed or not can_take(maker.node, 2)
    return f"pickle gives `__new__` one plain {base.partition('.')[2]}" if is_wrong else ""


def _converts(maker: Def, content: ast.expr | None = None) -> bool:
    """As with `percent / 100` or `f"<{word}>"`. A remainder, or a value that is tested, may not."""
    is_formula = isinstance(content, ast.BinOp) and not isinstance(content.op, _IDEMPOTENT)
    is_template = isinstance(content, ast.JoinedStr) and len(content.values) > 1
    if not content or not (is_formula or is_template):
        return False
    given = [
        read for first in positional_parameters(maker)[1:2] for read in variable_of(first).reads
    ]
    is_tested = any(isinstance(node, ast.If | ast.IfExp) for node in walk_body(maker))
    return not is_tested and any(is_within(read, content) for read in given)


def _packs(maker: Def, content: ast.expr | None = None) -> bool:
    """Whether the tuple is made of the arguments, so that a loaded one would be nested."""
    own = positional_parameters(maker)[1:]
    if isinstance(content, ast.Tuple | ast.List):
        is_first = own and any(getattr(item, "id", "") == own[0].arg for item in content.elts)
        return bool(is_first) and not _is_unpacked(own[0])
    rest = maker.args.vararg
    return bool(rest and not own and getattr(content, "id", "") == rest.arg and _is_final(rest))


def _is_unpacked(parameter: ast.arg) -> bool:
    """As by `if isinstance(x, tuple): x, y = x`, which takes what pickle gives."""
    return any(isinstance(parent(each), ast.Tuple) for each in variable_of(parameter).bindings)


def _is_final(parameter: ast.arg) -> bool:
    return variable_of(parameter).bindings == [parameter]


def _plan_value(cls: Scope, base: str, check: Check) -> Fix:
    name = "tuple" if base in NAMED_TUPLE_CLASSES else base.partition(".")[2]
    _require_builtins(cls, name)
    family = check.program.references.family(cls).in_full()
    is_plain = name == "tuple" and not any(_READ_BY_TUPLE & c.variables.keys() for c in family)
    has_slots = any("__slots__" in other.variables for other in family)
    return add_hooks(
        check,
        NewCode(check, cls.node),
        cls,
        _VALUE_HOOKS,
        base=name,
        content="tuple(self)" if is_plain else f"*{name}.__getnewargs__(self)",
        attributes='getattr(self, "__dict__", None)' if has_slots else "self.__dict__",
    )


def _container_problem(program: Program, cls: Scope, base: str) -> str:
    if program.classes.stores(cls, "__dict__"):
        return ""  # its items are its attributes, and only `__init__` makes them so
    filler, count = _CONTAINERS[base]
    constructor = program.classes.method(cls, "__init__")
    if not _can_be_called(program, cls, count):
        return f"pickle calls it with {'one argument' if count else 'no arguments'}"
    for field in _attributes(program, cls) if count else ():
        values = (v for value in field.values for v in program.values(value))
        is_changed = any(scope_of(store) is not constructor for store in field.stores)
        if is_changed or any(isinstance(value, Parameter) for value in values):
            return f"pickle leaves out its `{field.name}`"
    method = program.classes.method(cls, filler)
    members = unguarded_members(method) if method else ()
    for read in (read for member in members for read in state_reads(program, cls, member)):
        # Where the class is called first, the attribute is there, with its default.
        is_option = any(isinstance(value, Parameter) for value in program.values(read))
        if program.classes.stores(cls, read.attr) and (count is None or is_option):
            return f"pickle calls `{filler}` before it restores `{read.attr}`"
    return ""


def _can_be_called(program: Program, cls: Scope, count: int | None) -> bool:
    constructor = program.classes.method(cls, "__init__")
    node = constructor.node if constructor else None
    if count is None or not isinstance(node, Def) or node.decorator_list:
        return True
    return can_take(node, count + 1)


def _attributes(program: Program, cls: Scope) -> list[Field]:
    return [f for f in program.classes.summary(cls).fields if f.name != "default_factory"]


def _plan_container(cls: Scope, base: str, check: Check) -> Fix:
    left_out = _attributes(check.program, cls) if _CONTAINERS[base][1] else []
    stores = [store for field in left_out for store in field.stores]
    _require_picklable(check, stores)
    _require_builtins(cls, "list", "dict", "tuple")
    name = base.rpartition(".")[2]
    code = NewCode(check, cls.node)
    spelled = name if base.startswith("builtins.") else code.imported(base)
    parts = {"base": name, "maker": spelled, "restore": _UNPACK}
    parts["content"] = f"list({spelled}.items(self))"
    parts["fill"] = f"for key, value in items:\n        {spelled}.__setitem__(self, key, value)"
    if name == "list":
        parts |= {"content": "list.copy(self)", "fill": "list.extend(self, items)"}
    elif name == "defaultdict":
        parts["content"] += ", self.default_factory"
        parts["restore"] = "attributes, items, self.default_factory = state"
    fix = add_hooks(check, code, cls, _CONTAINER_HOOKS, **parts)
    return replace(fix, risk=_copy_risk(check, cls, base) or _foreign_risk(check, stores))


def _copy_risk(check: Check, cls: Scope, base: str) -> str:
    """A copy goes by `__reduce__` too. Today it is rebuilt as the base is, or it fails."""
    instances = instances_of(check, definition_of(cls))[1:]
    if _can_be_called(check.program, cls, _CONTAINERS[base][1]):
        route = hazard(check, instances, [Sink.COPIED])
        return (
            f"the copy at {check.where(route.event.node)} would be built in another way"
            if route
            else ""
        )
    saves = check.program.flow.events(instances, Sink.PICKLED).in_full()
    if any(getattr(each.node, "name", "") in ("__getitem__", "__iter__") for each in saves):
        return f"a batch of such samples would be a `{cls.name}`, and no longer a plain dict"
    return ""


def _require_builtins(cls: Scope, *names: str) -> None:
    for name in (*names, "type"):
        if cls.module.scope.declare(name).bindings:
            raise NoFix(f"`{name}` has another meaning in this module", BY_HAND)


def _array_stores(program: Program, cls: Scope) -> Iterator[ast.Attribute]:
    for name in ("__new__", "__init__", "__array_finalize__"):
        method = program.classes.method(cls, name)
        if not method or not isinstance(method.node, Def):
            continue
        own = {getattr(result, "id", "") for result in method.returns}
        own |= {method.receiver.arg} if method.receiver and name != "__new__" else set()
        for store in walk_body(method.node):
            match store:
                case ast.Attribute(ast.Name(owner), field, ast.Store()) if owner in own:
                    yield from [] if field in _ARRAY_PROPERTIES else [store]


def _plan_array(cls: Scope, stores: list[ast.Attribute], check: Check) -> Fix:
    _require_picklable(check, stores)
    fix = add_hooks(check, NewCode(check, cls.node), cls, _ARRAY_HOOKS)
    return replace(fix, risk=fix.risk or _foreign_risk(check, stores))


def _foreign_risk(check: Check, stores: list[ast.Attribute]) -> str:
    """The object loads today. A library's object may not: a `SharedMemory` is found by name."""
    program, known = check.program, check.program.known
    for store in stores:
        value = assigned_value(store)
        if not value or program.definitions.proves([value], PlainData(program, known.data_types)):
            continue
        for origin in program.definitions.origins(value).in_full():
            if isinstance(origin, External) and origin.name.endswith("()"):
                maker = origin.name.removesuffix("()")
                if not maker.startswith("builtins.") and not known.plain_data.get(maker):
                    return f"`{store.attr}` would be saved too, and a `{maker}` may not load again"
    return ""


def _require_picklable(check: Check, stores: list[ast.Attribute]) -> None:
    program = check.program
    for store in stores:
        value = assigned_value(store)
        values = program.definitions.origins(value).in_full() if value else ()
        functions = (v.scope for v in values if isinstance(v, Function))
        is_closure = any(f.is_local or isinstance(f.node, ast.Lambda) for f in functions)
        is_blocked = any(unpicklable_field(program, cls) for cls in instance_classes(values))
        if value and (is_closure or is_blocked or unpicklable_kind(program, value)):
            raise NoFix(
                f"`{store.attr}` cannot be pickled, so saving it too would fail",
                "Write `__reduce__` and `__setstate__` to save the other attributes.",
            )
