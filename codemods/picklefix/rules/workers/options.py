"""The values of options: what a call is given, and which branches the given constants rule out."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from itertools import pairwise, product
from typing import Any

from picklefix.analysis.program import Program
from picklefix.analysis.syntax.arguments import argument, argument_for, has_unpacking
from picklefix.analysis.syntax.nodes import (
    Closure,
    ancestors,
    assigned_value,
    block_of,
    defaults_of,
    function_of,
    index_in_block,
    last_name,
    method_call_on,
    parent,
    text_constant,
)
from picklefix.analysis.syntax.scopes import scope_of, variable_of
from picklefix.analysis.values.definitions import Ruling

Running = Container[ast.AST] | None  # the code whose calls count; None for the whole project

_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], object]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
}


def given(program: Program, call: ast.Call, wanted: str, running: Running = None) -> list[ast.expr]:
    """What the call may get for an argument: spelled out, or through `**options`."""
    if spelled := argument(call, wanted):
        return [spelled]
    return _Entries(program, wanted.split()[0], running).of_call(call).values


def may_hide(program: Program, call: ast.Call, wanted: str) -> bool:
    """Whether unpacking may give the call an argument that it does not spell out."""
    if argument(call, wanted):
        return False
    entries = _Entries(program, wanted.split()[0]).of_call(call)
    is_starred = any(isinstance(item, ast.Starred) for item in call.args)
    return is_starred or entries.is_open or bool(entries.values)


class _Entries:
    """What the mappings that a call unpacks have under one key."""

    def __init__(self, program: Program, key: str, running: Running = None) -> None:
        self._program = program
        self._running = running
        self._key = key
        self.values: list[ast.expr] = []
        self.is_open = False  # some of them have entries that cannot be seen

    def of_call(self, call: ast.Call) -> _Entries:
        for mapping in self._keywords(call):
            if self._program.definitions.find(mapping, self._judge).cut_offs:
                self.is_open = True
        return self

    def _keywords(self, call: ast.Call) -> list[ast.expr]:
        self.values += [keyword.value for keyword in call.keywords if keyword.arg == self._key]
        return [keyword.value for keyword in call.keywords if not keyword.arg]

    def _judge(self, node: ast.AST) -> Ruling:
        program = self._program
        match node:
            case ast.Dict(keys, values):
                pairs = list(zip(keys, values, strict=True))
                self.values += [value for key, value in pairs if text_constant(key) == self._key]
                return [value for key, value in pairs if not key]
            case ast.Call() if last_name(node) == "dict":
                return [*node.args, *self._keywords(node)]
            case ast.BinOp(left, ast.BitOr(), right):
                return [left, right]
            case ast.arg() if node is function_of(node).args.kwarg:
                callers = program.references.callers(scope_of(node)).in_full()
                self.is_open |= not callers
                calls = (c for c, _ in callers if self._running is None or c in self._running)
                return [mapping for call in calls for mapping in self._keywords(call)]
        earlier = program.definitions.of(node).in_full()
        self.is_open |= not earlier
        return [*earlier, *(self._additions(node) if isinstance(node, ast.Name) else ())]

    def _additions(self, name: ast.Name) -> Iterator[ast.expr]:
        """By `options[key] = value` and `options.update(...)`."""
        for read in variable_of(name).reads:
            above, (method, call) = parent(read), method_call_on(read) or ("", None)
            if call and method == "update":
                yield from (*call.args, *self._keywords(call))
            elif isinstance(above, ast.Subscript) and text_constant(above.slice) == self._key:
                self.values += filter(None, [assigned_value(above)])


def constants(program: Program, node: ast.expr, running: Running) -> list[object]:
    """The constants that an expression may be. `...` stands for anything else."""
    found: list[object] = []

    def judge(each: ast.AST) -> Ruling:
        earlier: list[ast.AST]
        if isinstance(each, ast.arg) and running is not None:
            earlier = [*_passed(program, each, running)]
        else:
            earlier = program.definitions.of(each).in_full()
        if not earlier:
            found.append(each.value if isinstance(each, ast.Constant) else ...)
        return earlier

    return [...] if program.definitions.find(node, judge).cut_offs else found


def _passed(program: Program, parameter: ast.arg, running: Container[ast.AST]) -> list[ast.expr]:
    function, found = function_of(parameter), []
    for call, shift in program.references.callers(scope_of(parameter)).in_full():
        if call in running:
            default = None if has_unpacking(call) else defaults_of(function).get(parameter)
            if not (value := argument_for(call, parameter, function, shift) or default):
                return []
            found.append(value)
    return found


def is_ruled_out(program: Program, node: ast.AST, running: Running) -> bool:
    """As the pool of `run(jobs=1)` is, by `if jobs > 1:` or by `if jobs == 1: return ...`."""
    for part, above in pairwise([node, *ancestors(node), ast.Module([], [])]):
        if isinstance(part, Closure):
            break
        if isinstance(above, ast.If | ast.IfExp) and part is not above.test:
            is_first = part in above.body if isinstance(above, ast.If) else part is above.body
            if _truth(program, above.test, running) is (not is_first):
                return True
        for earlier in block_of(part)[: index_in_block(part)] if isinstance(part, ast.stmt) else ():
            match earlier:
                case ast.If(test, [*_, ast.Return()]) if _truth(program, test, running):
                    return True
    return False


def _truth(program: Program, test: ast.expr, running: Running) -> bool | None:
    outcomes: set[bool | None] = {None}
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            truth = _truth(program, operand, running)
            return None if truth is None else not truth
        case ast.BoolOp(kind, values):
            outcomes = {_truth(program, value, running) for value in values}
            if (decisive := isinstance(kind, ast.Or)) in outcomes:
                return decisive
        case ast.Compare(left, [kind], [right]) if type(kind) in _COMPARISONS:
            pairs = product(constants(program, left, running), constants(program, right, running))
            with suppress(TypeError):
                compare = _COMPARISONS[type(kind)]
                outcomes = {None if ... in pair else bool(compare(*pair)) for pair in pairs}
        case ast.Name() | ast.Attribute() | ast.Constant():
            outcomes = {None if c is ... else bool(c) for c in constants(program, test, running)}
    return outcomes.pop() if len(outcomes) == 1 else None
