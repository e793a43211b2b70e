"""Replaces a class's own lock with one that pickles as a new, free lock."""

from __future__ import annotations

import ast

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.project.symbols import Class
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.nodes import (
    dotted,
    last_name,
    method_call_on,
    parent,
    receiving_call,
    statement_of,
)
from picklefix.analysis.syntax.scopes import enclosing_method, scope_of
from picklefix.model.findings import Fix
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hazards import hazard
from picklefix.refactor.methods.planner import NewCode

_BY_HAND = "Leave it out in `__getstate__`, and make it anew in `__setstate__`."
_LOCK = '''
class {name}:
    """A lock cannot be pickled, so an object that is loaded gets a new one."""

    def __init__(self) -> None:
        self._lock = {maker}()
        self.acquire, self.release = self._lock.acquire, self._lock.release

    def __enter__(self) -> bool:
        return self.acquire()

    def __exit__(self, *error: object) -> None:
        self.release()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()
'''


def plan_lock(check: Check, call: ast.Call) -> Fix:
    program, maker = check.program, argument(call, "default_factory") or call.func
    is_own = enclosing_method(call) or (scope_of(call).kind == "class" and maker is not call.func)
    if not is_own or any(isinstance(value, Class) for value in program.values(maker)):
        raise NoFix("it is not the object's own, and a new one would exclude nobody", _BY_HAND)
    for use in program.flow.expressions_reached(start_at(call)).in_full():
        if _needs_a_real_lock(check, call, use):
            raise NoFix(f"it is more than taken and released, at {check.where(use)}", _BY_HAND)
    code, (full_name,) = NewCode(check, call), program.names(maker)
    spelled, wish = code.imported(full_name), f"_Picklable{full_name.rpartition('.')[2]}"
    name = code.add_helper(wish, lambda name: _LOCK.format(name=name, maker=spelled))
    code.replace(maker, name)
    statement = statement_of(call)
    if isinstance(statement, ast.AnnAssign) and dotted(statement.annotation) == dotted(maker):
        code.retype(statement, name)
    return Fix(f"Use `{name}`, which loads as a new lock.", "", code.changes)


def _needs_a_real_lock(check: Check, lock: ast.Call, use: ast.expr) -> bool:
    """One that stays held is a signal. In a worker, only a `with` shows what it guards."""
    if taken := method_call_on(use):
        calls = (node for node in ast.walk(scope_of(use).node) if isinstance(node, ast.Call))
        is_paired = {"acquire", "release"} <= set(map(last_name, calls))
        is_sent = hazard(check, [start_at(lock)], [Sink.SENT])
        return taken[0] not in ("acquire", "release") or not is_paired or bool(is_sent)
    if isinstance(parent(use), ast.Attribute):
        return True
    call = receiving_call(use)
    if not call or last_name(call) == "enter_context":
        return False
    is_unknown = any(e.sink is Sink.UNKNOWN_CODE for e in check.program.flow.events_at(use))
    return is_unknown or bool(check.program.names(call.func))
