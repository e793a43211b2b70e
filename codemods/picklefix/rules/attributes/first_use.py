"""Leaves a handle out of the pickle where its class opens it whenever it is missing.

if self.file is None:              the guard
    self.file = h5py.File(...)     what is assigned under it is reset together
return self.file["x"][index]       every read must come after a guard
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.project.class_summary import CONSTRUCTORS
from picklefix.analysis.syntax.conditions import conditions_of
from picklefix.analysis.syntax.nodes import (
    ancestors,
    assigned_value,
    block_of,
    call_of,
    dotted,
    index_in_block,
    is_load,
    is_private,
    is_within,
    parent,
    statement_of,
    targets_of,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    is_linked,
    member_bindings,
    method_received_by,
    methods_of,
    scope_of,
    variable_of,
)
from picklefix.analysis.values.final_names import is_final
from picklefix.model.findings import Fix
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.methods.planner import NewCode
from picklefix.rules.attributes.culprits import Culprit
from picklefix.rules.attributes.reopening import sequential_read
from picklefix.rules.attributes.state_hooks import add_state_hooks

_WHY = "# An open file cannot be pickled; it is opened again on first use."
_ABSENT = "absent"


def plan_leaving_out(check: Check, culprit: Culprit) -> Fix | None:
    """None unless the class is seen to rebuild all that would be left out."""
    method, statement = scope_of(culprit.node), statement_of(culprit.node)
    cls = method.owner_class
    if not cls or (
        culprit.remade and culprit.remade.form == "file" and sequential_read(check, culprit.node)
    ):
        return None
    guards, block = _guards_of(check, method, statement)
    stores = [target for each in block for target in targets_of(each)]
    kept = {store.node for store in culprit.events(check.program, Sink.STORED)}
    names = [t.attr for t in stores if isinstance(t, ast.Attribute) and method_received_by(t.value)]
    if not guards or not kept <= set(stores) or any(map(is_private, names)):
        return None
    blanks = {name: _blank_value(check, cls, name, block) for name in names}
    if not all(blanks.values()) or not all(_is_repeatable(check, cls, s, names) for s in block):
        return None
    if not all(blanks.get(name) in values for name, values in map(_missing, guards)):
        return None
    if not all(_is_guarded(check, read, guards, block) for read in _reads(check, cls, names)):
        return None
    lines = [
        f'state.pop("{name}", None)' if blank == _ABSENT else f'state["{name}"] = {blank}'
        for name, blank in blanks.items()
    ]
    code = NewCode(check, cls.node)
    try:
        risk = add_state_hooks(check, code, cls, "\n".join([_WHY, *lines]), shares=True)
    except NoFix:
        return None
    return Fix("Leave it out of the pickle, since the class opens it again.", risk, code.changes)


def _guards_of(
    check: Check, method: Scope, statement: ast.stmt
) -> tuple[list[ast.If], list[ast.stmt]]:
    """The `if` around the statement, or those around each call of its method; and its block."""
    above = parent(statement)
    if isinstance(above, ast.If):
        return [above] if block_of(statement) is above.body and not above.orelse else [], above.body
    if above is not method.node or not method.owner_class:
        return [], []
    uses = check.program.references.accesses(method.owner_class, method.name).in_full()
    calls = [parent(call_of(use.access) or use.access) for use in uses]
    guards = [g for call in calls if isinstance(g := parent(call), ast.If) and g.body == [call]]
    is_sole = len(guards) == len(calls) and len(methods_of(method.owner_class, method.name)) == 1
    return guards if is_sole else [], block_of(statement)


def _missing(guard: ast.If) -> tuple[str, tuple[str, ...]]:
    """The attribute that it tests, and the values for which it opens."""
    match guard.test:
        case ast.Compare(ast.Attribute(ast.Name("self"), name), [ast.Is()], [ast.Constant(None)]):
            return name, ("None",)
        case ast.UnaryOp(ast.Not(), ast.Attribute(ast.Name("self"), name)):
            return name, ("None", "False")
        case ast.UnaryOp(ast.Not(), ast.Call(ast.Name("hasattr"), [_, ast.Constant(str(name))])):
            return name, (_ABSENT,)
        case ast.Compare(
            ast.Call(ast.Name("getattr"), [_, ast.Constant(str(name)), ast.Constant(None)]),
            [ast.Is()],
            [ast.Constant(None)],
        ):
            return name, ("None", _ABSENT)
    return "", ()


def _blank_value(check: Check, cls: Scope, name: str, block: list[ast.stmt]) -> str:
    """What a new object has there; empty if other code gives it other values."""
    uses = check.program.references.accesses(cls, name).in_full()
    stores = [
        u.access for u in uses if not is_load(u.access) and statement_of(u.access) not in block
    ]
    definers = check.program.classes.definers(cls, name)
    defaults = [b for owner in definers for b in member_bindings(owner, name)]
    values = [assigned_value(store) for store in [*stores, *defaults]]
    texts = {ast.unparse(v) if isinstance(v, ast.Constant) else "" for v in values}
    return texts.pop() if len(texts) == 1 else "" if texts else _ABSENT


def _is_repeatable(check: Check, cls: Scope, statement: ast.stmt, reset: list[str]) -> bool:
    """An assignment from what the constructor has settled, or a docstring."""
    if isinstance(statement, ast.Expr):
        return isinstance(statement.value, ast.Constant)
    if not targets_of(statement):
        return False
    for node in ast.walk(statement):
        if isinstance(node, ast.Attribute) and method_received_by(node.value):
            uses = check.program.references.accesses(cls, node.attr).in_full()
            writers = {scope_of(u.access).name for u in uses if u.exact and not is_load(u.access)}
            if node.attr not in reset and not (writers and writers <= set(CONSTRUCTORS)):
                return False
        elif isinstance(node, ast.Name) and is_linked(node) and not method_received_by(node):
            variable = variable_of(node)
            if variable.is_global and not is_final(check.program, variable):
                return False
            is_inside = all(parent(statement_of(b)) is parent(statement) for b in variable.bindings)
            if not variable.is_global and not (
                is_inside and not isinstance(variable.bindings[0], ast.arg)
            ):
                return False
        elif isinstance(node, ast.Subscript) and not is_load(node):
            return False
    return True


def _reads(check: Check, cls: Scope, names: list[str]) -> Iterator[ast.expr]:
    for name in names:
        uses = check.program.references.accesses(cls, name).in_full()
        yield from (use.access for use in uses if is_load(use.access))


def _is_guarded(check: Check, read: ast.expr, guards: list[ast.If], block: list[ast.stmt]) -> bool:
    if any(is_within(read, part) for part in (*guards, *block)):
        return True
    if not isinstance(read, ast.Attribute) or not (method := method_received_by(read.value)):
        return False
    if method.name in ("__del__", "close") and _is_tested(read):
        return True
    statements = (above for above in ancestors(read) if isinstance(above, ast.stmt))
    inside = (s for s in statements if scope_of(s) is method)
    earlier = (each for s in inside for each in block_of(s)[: index_in_block(s)])
    return any(each in guards or _runs_a_guard(check, each, method, guards) for each in earlier)


def _is_tested(read: ast.Attribute) -> bool:
    tests = [test for test, _ in conditions_of(read)]
    tests += [above.test for above in ancestors(read) if isinstance(above, ast.If)]
    return any(dotted(part) == dotted(read) for test in tests for part in ast.walk(test))


def _runs_a_guard(check: Check, statement: ast.stmt, method: Scope, guards: list[ast.If]) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name("self"), name))) if method.owner_class:
            called = check.program.classes.method(method.owner_class, name)
            return called is not None and any(parent(guard) is called.node for guard in guards)
    return False
