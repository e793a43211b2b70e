"""Gives each worker the parent's values of some globals as it starts.

A forked worker gets them without pickling, so under fork nothing changes.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from picklefix.analysis.project.symbols import (
    Class,
    Instance,
    ProjectModule,
    is_uncertain,
    literals,
)
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import (
    Def,
    call_of,
    in_f_string,
    is_load,
    is_none,
    last_name,
    parent,
    receiving_call,
    under_main_guard,
)
from picklefix.analysis.syntax.scopes import enclosing_function, module_of, scope_of, variable_of
from picklefix.analysis.values.kinds import unpicklable_kind
from picklefix.analysis.values.module_state import class_method_of
from picklefix.model.plans import AddHelper, Change, ExtendCall, InsertLines
from picklefix.refactor import replacing
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.imports import import_line, imported_name
from picklefix.refactor.naming.free_names import free_name
from picklefix.rules.workers.copies import copy_risks
from picklefix.rules.workers.launches import STOPGAP, Launch, named_method, sets_start_method
from picklefix.rules.workers.needs import Need, shared_makers
from picklefix.rules.workers.options import may_hide
from picklefix.rules.workers.order import is_set_at, may_precede
from picklefix.rules.workers.tasks import initializer_code, worker_code

PASS_IT = f"Pass the value to the worker as an argument, or keep it on the dataset. {STOPGAP}"
_LOOKS = ast.Attribute | ast.Subscript | ast.Compare | ast.FormattedValue | ast.For | ast.BinOp


class Handover(NamedTuple):
    changes: list[Change]
    risks: list[str]


def _refusal(reason: str) -> NoFix:
    return NoFix(reason, PASS_IT)


def hand_over(
    check: Check,
    launch: Launch,
    needs: Sequence[Need],
    before: int,
    is_skipped: Callable[[ast.AST], bool] = under_main_guard,
) -> Handover:
    """`is_skipped`: whether a worker's import passes over a node of the top level."""
    require_room(check, launch, needs[0])
    for need in needs:
        require_transferable(check, launch, need, is_skipped)
    writer = _Writer(check, launch, before)
    for need in needs:
        writer.add(need)
    doubts = (risk for need in needs for risk in copy_risks(check, need))
    return Handover(writer.finished(), [*_risks(check, launch), *dict.fromkeys(doubts)])


def require_room(check: Check, launch: Launch, need: Need) -> None:
    call, wanted, name = launch.call, launch.launcher.initializer, need.variable.name
    if module_of(call) is not check.module:
        raise _refusal(f"the workers that need `{name}` are made at {check.where(call)}")
    if not wanted or launch.subclass or in_f_string(call):
        raise _refusal(f"this {launch.label} cannot be told to set `{name}` in its workers")
    hidden = [wanted] if argument(call, wanted) else [wanted, launch.launcher.initargs]
    if any(may_hide(check.program, call, each) for each in hidden if each):
        raise _refusal(f"the unpacked arguments of {launch.label} may have `{wanted.split()[0]}`")


def require_transferable(
    check: Check, launch: Launch, need: Need, is_skipped: Callable[[ast.AST], bool]
) -> None:
    program, name = check.program, need.variable.name
    if not need.imports and (kind := unpicklable_kind(program, need.use, inherited=True)):
        raise NoFix(
            f"`{name}` is {kind}, which cannot go to a worker",
            f"Make it in the worker, or in an initializer. {STOPGAP}",
        )
    if need.target.is_global and not is_set_at(program, need.target, launch.call):
        # A star import gives a global that has no binding of its own.
        is_starred = need.target is not need.variable and not need.target.bindings
        if not (is_starred and is_set_at(program, need.variable, launch.call)):
            raise _refusal(f"`{name}` may have no value yet where {launch.label} is made")
    if change := _rebound_too_late(check, launch, need):
        raise _refusal(
            f"`{name}` is assigned at {check.where(change)}, after {launch.label} is made"
        )
    if noticed := _would_notice(launch, need, check, is_skipped):
        raise _refusal(f"the workers would get a copy of `{name}`, and {noticed}")
    for maker in shared_makers(program, need.variable):
        if _is_of_another_method(check, launch, maker):
            raise NoFix(
                f"`{name}` is made at {check.where(maker)}, for another start method than the "
                "workers'",
                "Make it from the workers' context, once the start method is set, and run "
                "picklefix again.",
            )


def _rebound_too_late(check: Check, launch: Launch, need: Need) -> ast.AST | None:
    """A forked worker has the value of the moment at which it starts."""
    program, call, restarts = check.program, launch.call, launch.launcher.restarts
    starts = [start for start in launch.starts if start is not call]
    goes_on = bool(restarts and (argument(call, restarts) or may_hide(program, call, restarts)))
    is_unseen = bool(launch.launcher.starts) and not starts
    for change in need.rebindings(program):
        if (starts or goes_on or is_unseen) and _is_in_a_callback(check, launch, change):
            return change
        follows = may_precede(program, call, change)
        if follows is False or change in worker_code(program, launch):
            continue
        if not follows and not enclosing_function(change):
            continue  # another module's own default
        is_seen = (may_precede(program, change, start, call) is not False for start in starts)
        if goes_on or is_unseen or any(is_seen):
            return change
    return None


def _is_in_a_callback(check: Check, launch: Launch, change: ast.AST) -> bool:
    """A function that is handed on may run at any time."""
    program, function = check.program, enclosing_function(change)
    if not function or function.owner_class or not isinstance(function.node, Def):
        return False
    if change in worker_code(program, launch) or change in initializer_code(program, launch):
        return False
    return not all(map(call_of, program.references.name_reads(function.node).in_full()))


def _would_notice(
    launch: Launch, need: Need, check: Check, is_skipped: Callable[[ast.AST], bool]
) -> str:
    match parent(need.use):
        case ast.Compare(left, [ast.Is() | ast.IsNot()], [right]):
            if not any(isinstance(side, ast.Constant) for side in (left, right)):
                return f"{check.where(need.use)} compares it by identity"
    way = worker_code(check.program, launch).way_to(need.use)
    if not launch.launcher.initargs and any(f.name == "__setstate__" for _, f in way):
        return f"`__setstate__` reads it at {check.where(need.use)}, before it could be set"
    for read in need.variable.reads if need.is_changed_in_place else ():
        call = receiving_call(read)
        is_looked_at = isinstance(parent(read), _LOOKS) or (call and last_name(call) == "len")
        if not (is_looked_at or enclosing_function(read) or is_skipped(read)) and is_load(read):
            return f"{check.where(read)} keeps the one from the import"
    return ""


def _is_of_another_method(check: Check, launch: Launch, maker: ast.Call) -> bool:
    """A lock that was made for fork cannot go to a spawned process."""
    program = check.program
    made, wanted = named_method(program, maker), named_method(program, launch.call)
    if made is not None or last_name(maker).startswith("Raw"):
        return False
    if any(".Manager()." in name for name in program.names(maker.func)):
        return False
    units = check.module.units_mentioning("set_start_method")
    settings = [c for unit in units for c in unit.nodes(ast.Call) if sets_start_method(program, c)]
    if settings:
        return not all(may_precede(program, setting, maker) for setting in settings)
    return wanted is not None


def _risks(check: Check, launch: Launch) -> Iterator[str]:
    launcher = launch.launcher
    is_new = launcher.supplies and not argument(launch.call, launcher.initializer)
    if is_new and check.program.project.uses_name("seed_everything", r"%s\(.*(?:workers|, *True)"):
        yield "Lightning seeds the workers of a loader only while it has no `worker_init_fn`"
    elif is_new and check.program.project.uses_name(launcher.initializer.split()[0], r"\.%s"):
        yield f"other code reads or sets the `{launcher.initializer.split()[0]}` of a loader"


class _Writer:
    """The function that sets the globals, and the arguments that bring it to the workers."""

    def __init__(self, check: Check, launch: Launch, before: int) -> None:
        self._check, self._launch, self._before = check, launch, before
        self._changes: list[Change] = []
        self._globals: dict[str, None] = {}
        self._imports: dict[str, None] = {}
        self._values: dict[str, str] = {}  # how the parent spells each -> its parameter

    def add(self, need: Need) -> None:
        target = need.target
        if need.imports and target.scope.module is self._check.module:
            self._globals[target.name] = None
            self._imports.update(dict.fromkeys(map(import_line, need.imports)))
        elif (spelled := self._spelling(need)) not in self._values:
            taken = {*self._values.values(), *self._check.module.scope.variables}
            self._values[spelled] = free_name([f"parent_{target.name.strip('_').lower()}"], taken)

    def _spelling(self, need: Need) -> str:
        check, target, call = self._check, need.target, self._launch.call
        if not target.is_global:
            own = check.program.classes.stores(target.scope, target.name)
            stores = [*need.rebindings(check.program), *filter(class_method_of, own)]
            owners = {owner for store in stores for owner in _owners(check, store)}
            wanted = Class(target.scope)
            owner = self._global_for(wanted) if owners <= {wanted} else None
        elif target.scope.module is not check.module:
            owner = self._module_name(target.scope.module)
        elif scope_of(call).lookup(target.name) is target:
            self._globals[target.name] = None
            return target.name
        else:
            owner = None
        if not owner or need.imports:
            raise _refusal(f"`{target.name}` cannot be named where {self._launch.label} is made")
        return f"{owner}.{target.name}"

    def _global_for(self, value: Class | ProjectModule) -> str | None:
        """A name that has the value, both in a worker and at the call."""
        check, scope = self._check, scope_of(self._launch.call)
        for variable in list(check.module.scope.variables.values()):
            bindings = variable.bindings
            if len(bindings) == 1 and isinstance(bindings[0], ast.alias | ast.ClassDef):
                is_plain = scope.lookup(variable.name) is variable and self._is_early(bindings[0])
                if is_plain and check.program.resolver.of_variable(variable) == (value,):
                    return variable.name
        return None

    def _is_early(self, binding: ast.AST) -> bool:
        statement = parent(binding) if isinstance(binding, ast.alias) else binding
        return statement in self._check.module.tree.body

    def _module_name(self, module: Module) -> str | None:
        """Imports it, if the file has only taken names from it so far."""
        check = self._check
        if name := self._global_for(ProjectModule(check.program.project.place_of(module))):
            return name
        for statement in check.module.tree.body:
            if not isinstance(statement, ast.ImportFrom) or not statement.module:
                continue
            package, _, name = statement.module.rpartition(".")
            if check.program.imports.source_of(check.module, statement) is module:
                is_unhidden = scope_of(self._launch.call).lookup(name).is_global
                if is_unhidden and check.namer.is_free(name):
                    source = "." * statement.level + package
                    line = f"from {source} import {name}" if source else f"import {name}"
                    change = InsertLines(check.module.span(statement), (line,))
                    self._changes += [change] if change not in self._changes else []
                    return name if replacing.has_own_lines(check, statement) else None
        return None

    def finished(self) -> list[Change]:
        check, call, launcher = self._check, self._launch.call, self._launch.launcher
        old = argument(call, launcher.initializer)
        parameters, values = [*self._values.values()], [*self._values]
        body = [f"global {', '.join(self._globals)}"] if self._globals else []
        body += [*self._imports, *(f"{name} = {value}" for name, value in self._values.items())]
        rest = [launcher.supplies] if launcher.supplies else ["*args"]
        is_target = not launcher.initargs and not launcher.supplies
        rest += ["**kwargs"] * (is_target and "kwargs" in launcher.data and self._has("kwargs 4"))
        if old and not is_none(old):
            callee = old.id if isinstance(old, ast.Name) and _is_plain_function(old) else ""
            if not callee:
                callee = free_name(["target" if is_target else "initializer"], self._globals)
                parameters, values = [*parameters, callee], [*values, check.module.source(old)]
            line = f"{callee}({', '.join(rest)})"
            is_optional = _may_be_none(check, old) and not is_target
            body += [f"if {callee} is not None:", f"    {line}"] if is_optional else [line]
        parameters += ["/"] * bool(parameters and "**kwargs" in rest)
        parameters += rest if old or launcher.supplies else []
        name = self._helper("run_worker" if is_target else "init_worker", parameters, body)
        return [*self._changes, *self._at_the_call(name, values, old)]

    def _has(self, wanted: str) -> bool:
        call = self._launch.call
        return bool(argument(call, wanted)) or may_hide(self._check.program, call, wanted)

    def _helper(self, stem: str, parameters: list[str], body: list[str]) -> str:
        """The name is not reserved: a pass writes only one helper of each name."""
        names = (f"_{stem}_{number}" if number > 1 else f"_{stem}" for number in count(1))
        name = next(filter(self._check.namer.is_unspelled, names))
        lines = (f"def {name}({', '.join(parameters)}):", *(f"    {line}" for line in body))
        self._changes.append(AddHelper(self._before, lines))
        return name

    def _at_the_call(self, name: str, values: list[str], old: ast.expr | None) -> list[Change]:
        check, call, launcher = self._check, self._launch.call, self._launch.launcher
        span, statement = check.module.span(call), replacing.simple_statement(check, call)
        keyword = launcher.initializer.split()[0]
        if values and launcher.initargs and not old and not argument(call, launcher.initargs):
            initargs = f"({', '.join(values)}{',' * (len(values) == 1)})"
            keywords = ((keyword, name), (launcher.initargs.split()[0], initargs))
            return [ExtendCall(span, keywords, statement=statement)]
        changes: list[Change] = []
        if values:
            partial, imports = imported_name(check, call, "functools", "partial", self._before)
            name, changes = f"{partial}({', '.join([name, *values])})", [*imports]
        if old:
            return [*changes, replacing.replacement(check, old, name)]
        return [*changes, ExtendCall(span, ((keyword, name),), statement=statement)]


def _owners(check: Check, store: ast.AST) -> Sequence[object]:
    """In a class method, `cls` is also each class on which that is called."""
    if not isinstance(store, ast.Attribute):
        return ()
    program, method = check.program, class_method_of(store)
    callers = program.references.callers(method).in_full() if method else []
    receivers = (getattr(caller.call.func, "value", store.value) for caller in callers)
    values = (value for each in (store.value, *receivers) for value in program.values(each))
    return [Class(value.scope) if isinstance(value, Instance) else value for value in values]


def _is_plain_function(name: ast.Name) -> bool:
    variable = variable_of(name)
    bindings = variable.bindings
    is_final = len(bindings) == 1 and isinstance(bindings[0], Def | ast.alias)
    return variable.is_global and is_final and not under_main_guard(bindings[0])


def _may_be_none(check: Check, node: ast.expr) -> bool:
    values = check.program.values(node)
    return is_uncertain(values) or any(map(is_none, literals(values)))
