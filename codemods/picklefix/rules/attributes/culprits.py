"""The values that cannot be pickled and that code stores, beyond what a table names outright."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from picklefix.analysis.flow.model import Event, Sink, State
from picklefix.analysis.flow.search import PROVEN, start_at
from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.program import Program
from picklefix.analysis.project.symbols import Class, Function, Instance, literals
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.control import reads_reached
from picklefix.analysis.syntax.nodes import (
    dotted,
    last_name,
    method_call_on,
    parent,
    root_of,
    targets_of,
    text_constant,
)
from picklefix.analysis.syntax.scopes import variable_of
from picklefix.analysis.values.kinds import (
    GENERATOR,
    MODULE,
    STREAM,
    VIEW,
    created_kind,
    is_module,
    is_view,
    unpicklable_kind,
)
from picklefix.frameworks.schema import Remade
from picklefix.refactor.context import Check
from picklefix.rules.attributes import screen
from picklefix.rules.attributes.module_arguments import may_be_given_a_module

WRAPPER = "a wrapper around a function"
ITERATOR = "a running iterator"
CLOSURE = "a library's local function"
ITERTOOL = "an itertools object"
_LISTINGS = ("keys", "values", "items")
_ITERATIONS = ast.For | ast.comprehension | ast.Starred | ast.YieldFrom
# A call right inside one of these is not kept.
_USED_UP = _ITERATIONS | ast.withitem | ast.Expr | ast.Compare


class Culprit(NamedTuple):
    node: ast.expr
    kind: str
    remade: Remade | None = None
    members: tuple[ast.expr, ...] = ()  # the parts of it that are handles too

    @property
    def starts(self) -> list[State]:
        return [start_at(each) for each in (self.node, *self.members)]

    def events(self, program: Program, sink: Sink) -> list[Event]:
        uses = (program.flow.uses(start, PROVEN).seen for start in self.starts)
        return [event for each in uses for event in each.get(sink, ())]


def culprits_in(check: Check, unit: Unit) -> Iterator[Culprit]:
    for call in unit.nodes(ast.Call):
        if not isinstance(parent(call), _USED_UP) and (culprit := _made_by(check, call)):
            yield culprit
    statements: list[ast.Assign | ast.AnnAssign]
    statements = [*unit.nodes(ast.Assign), *unit.nodes(ast.AnnAssign)]
    for statement in statements:
        for value in _alternatives(statement.value) if statement.value else ():
            if isinstance(value, ast.GeneratorExp):
                yield Culprit(value, GENERATOR)
            elif is_stored(statement) and (kind := _imported_kind(check, statement, value)):
                yield Culprit(value, kind)


def is_stored(statement: ast.AST) -> bool:
    return any(isinstance(target, ast.Attribute) for target in targets_of(statement))


def _made_by(check: Check, call: ast.Call) -> Culprit | None:
    program, is_kept = check.program, is_stored(parent(call))
    is_chained = isinstance(parent(call), ast.Attribute)
    if not is_chained and is_view(program, call):
        return Culprit(call, VIEW)
    maker = argument(call, "default_factory") or call
    if not screen.may_make_a_handle(check, last_name(maker), is_stored=is_kept):
        return None
    remade = remade_by(program, call)
    form = remade.form if remade else ""
    if (is_kept or form == "npz") and (kind := _kind_by_arguments(program, call, form)):
        return Culprit(call, kind, remade)
    if (is_chained and form not in ("hdf5", "lmdb")) or not (kind := created_kind(program, call)):
        return None
    members = members_of(program, call, sure=True) if form == "hdf5" else ()
    members = transactions_of(program, call) if form == "lmdb" else members
    return Culprit(call, kind, remade, tuple(members))


def remade_by(program: Program, call: ast.Call) -> Remade | None:
    """The table's entry for the call, or for the base of the project's class that it makes."""
    match program.values(argument(call, "default_factory") or call.func):
        case [Class(cls)]:
            names = program.classes.lineage(cls).external
        case [callee]:
            names = (getattr(callee, "name", ""),)
        case _:
            return None
    return next((entry for name in names for entry in program.known.remade.get(name)), None)


def _kind_by_arguments(program: Program, call: ast.Call, form: str) -> str | None:
    names = program.names(call.func)
    if form == "npz":
        return "an open npz file" if call.args and _is_npz(program, call.args[0]) else ""
    if any(program.known.wrappers.get(name.removesuffix("()")) for name in names) and call.args:
        given = program.definitions.origins(call.args[0], depth=1).seen
        return WRAPPER if any(isinstance(value, Function) for value in given) else ""
    if _iterates_a_handle(program, call):
        return ITERATOR
    is_itertool = any(name.startswith("itertools.") for name in names)
    return ITERTOOL if is_itertool and last_name(call) in screen.ITERATORS else ""


def _is_npz(program: Program, path: ast.expr) -> bool:
    def ends_so(node: ast.AST) -> bool | list[ast.AST] | None:
        match node:
            case ast.JoinedStr([*_, last]) | ast.BinOp(_, ast.Add() | ast.Div(), last):
                return [last]
            case ast.BinOp(text, ast.Mod()) | ast.Call(ast.Attribute(text, "format")):
                return [text]
            case ast.Call(args=[*_, last]) if last_name(node) in ("join", "Path", "str"):
                return [last]
        return (text_constant(node) or "").endswith(".npz") or None

    return program.definitions.find(path, ends_so).seen is not None


def _iterates_a_handle(program: Program, call: ast.expr) -> bool:
    """As `iter(loader)` and `cycle(enumerate(file))` do."""
    if not isinstance(call, ast.Call) or last_name(call) not in screen.ITERATORS:
        return False
    if not any(name.startswith(("builtins.", "itertools.")) for name in program.names(call.func)):
        return False
    for given in call.args:
        for value in program.definitions.origins(given, depth=1).seen:
            made = [getattr(value, "name", "").removesuffix("()")]
            bases = (
                program.classes.lineage(value.scope).external
                if isinstance(value, Instance)
                else made
            )
            if any(map(program.known.iterated.get, bases)):
                return True
        if _iterates_a_handle(program, given):
            return True
        if unpicklable_kind(program, given) in (GENERATOR, "an open file"):
            return True
    return False


def members_of(program: Program, file: ast.expr, *, sure: bool) -> list[ast.expr]:
    """What is taken out of an HDF5 file by name. Not `sure`: also by a key of unknown type."""
    found = [file]
    for group in found:
        is_whole = isinstance(group, ast.Attribute) or last_name(group) in _LISTINGS
        uses = [] if is_whole else program.flow.expressions_reached(start_at(group)).in_full()
        for member, key in (taken for use in uses for taken in _taken_from(use)):
            if member not in found and (
                group is file or not key or _is_name(program, key, sure=sure)
            ):
                found.append(member)
    return found[1:]


def _taken_from(group: ast.expr) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    """Each with its key, if it has one."""
    match parent(group), method_call_on(group):
        case ast.Subscript(whole, key, ast.Load()) as member, _ if whole is group:
            yield member, key
        case ast.Attribute(_, "attrs") as attributes, _:
            yield attributes, None
        case _, ("get", ast.Call(args=[key, *_]) as member):
            yield member, key
        case _, (name, listing) if name in _LISTINGS:
            yield listing, None
            loop = parent(listing)
            if name != "keys" and isinstance(loop, ast.For | ast.comprehension):
                target = getattr(loop.target, "elts", [loop.target])[-1]
                reads = reads_reached(target) if isinstance(target, ast.Name) else ()
                yield from ((read, None) for read in reads)


def _is_name(program: Program, key: ast.expr, *, sure: bool) -> bool:
    shapes = literals(program.values(key))
    if any(isinstance(shape, ast.JoinedStr) or text_constant(shape) for shape in shapes):
        return True
    is_index = any(isinstance(shape, ast.Constant | ast.Slice | ast.Tuple) for shape in shapes)
    return last_name(key) in ("str", "format") or not (sure or is_index)


def transactions_of(program: Program, environment: ast.expr) -> list[ast.expr]:
    """The transactions and databases that are made from it."""
    uses = program.flow.expressions_reached(start_at(environment)).in_full()
    calls = filter(None, map(method_call_on, uses))
    return [call for name, call in calls if name in ("begin", "open_db")]


def _imported_kind(check: Check, statement: ast.stmt, value: ast.expr) -> str:
    """For a module or stream that is imported under this name, or that a caller passes."""
    program = check.program
    sources = [value]
    target = targets_of(statement)[-1]
    if isinstance(value, ast.Name) and isinstance(target, ast.Attribute):
        dot = check.module.span(target).end - len(target.attr) - 1
        if may_be_given_a_module(check, dot, value.id):
            sources = program.definitions.sources(value).seen
    for source in sources:
        if isinstance(source, ast.Call):
            if last_name(source) == "import_module" and is_module(program, source):
                return MODULE
        elif _is_imported(source):
            if is_module(program, source):
                return MODULE
            if not program.known.streams.isdisjoint(program.names(source)):
                return STREAM
    return ""


def _is_imported(value: ast.expr) -> bool:
    root = root_of(value)
    bindings = variable_of(root).bindings if isinstance(root, ast.Name) and dotted(value) else []
    return any(isinstance(binding, ast.alias) for binding in bindings)


def _alternatives(value: ast.expr) -> list[ast.expr]:
    """The parts of `a if test else b`, `a or b` and `test and a` that can be the result."""
    match value:
        case ast.IfExp():
            parts = [value.body, value.orelse]
        case ast.BoolOp():
            parts = value.values if isinstance(value.op, ast.Or) else value.values[-1:]
        case _:
            return [value]
    return [alternative for part in parts for alternative in _alternatives(part)]
