"""An LMDB environment cannot be subclassed, so its holder saves how to open it again."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from picklefix.analysis.flow.model import Event, Sink
from picklefix.analysis.flow.search import PROVEN, start_at
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.nodes import (
    assigned_value,
    block_of,
    dotted,
    is_none,
    is_private,
    last_name,
    method_call_on,
    parent,
    root_of,
    statement_of,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    enclosing_method,
    method_received_by,
    module_of,
    scope_of,
    variable_of,
)
from picklefix.analysis.values.definitions import Judge
from picklefix.analysis.values.final_names import is_final
from picklefix.model.findings import Fix
from picklefix.refactor import replacing
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hazards import hazard
from picklefix.refactor.methods.planner import NewCode
from picklefix.rules.attributes.culprits import Culprit, transactions_of
from picklefix.rules.attributes.reopening import REOPEN_BY_HAND, replacement_risks
from picklefix.rules.attributes.state_hooks import add_state_hooks

_HELPER = '''
class {name}:
    """Opens an LMDB environment, which cannot be pickled, and remembers how."""

    arguments: <Any> = <weakref.WeakKeyDictionary>()

    @classmethod
    def open(cls, path: <Any>, **options: <Any>) -> <Any>:
        env = {opener}(path, **options)
        cls.arguments[env] = <os.path>.realpath(path), options
        return env

    @classmethod
    def reopen(cls, path: str, options: <Any>) -> <Any>:
        # LMDB lets a process have each path open only once.
        shared = [env for env, given in cls.arguments.items() if given[0] == path]
        return shared[-1] if shared else cls.open(path, **options)
'''
_SAVING = """
# An LMDB handle cannot be pickled, so `__setstate__` opens it again.
if state.get("{env}") in {helper}.arguments:
    state.update({env}={helper}.arguments[self.{env}]{others})
"""
_LOADING = """
if isinstance(state.get("{env}"), tuple):
    self.{env} = {helper}.reopen(*state["{env}"]){others}
"""
_NEW_ATTRIBUTE = "_lmdb_env"


def is_part_of_an_environment(check: Check, call: ast.Call) -> bool:
    """Whether the finding at the `lmdb.open` of the same file covers this one."""
    source = check.program.definitions.find(getattr(call.func, "value", call), _opens(check)).seen
    return isinstance(source, ast.Call) and call in transactions_of(check.program, source)


def _opens(check: Check) -> Judge:
    return lambda node: (isinstance(node, ast.Call) and _is_opening(check, node)) or None


def _is_opening(check: Check, call: ast.Call) -> bool:
    return check.program.names(call.func) == ["lmdb.open"]


def plan_environment(check: Check, culprit: Culprit, call: ast.Call) -> Fix:
    code, stores = NewCode(check, call), _stores_of(check, call)
    parts = [part for part in culprit.members if _stores_of(check, part)]
    first = _require_one_place(check, stores or _stores_of(check, parts[0]))
    cls = first.owner
    assert cls and isinstance(first.node, ast.Attribute)
    root = root_of(call.func)
    if not isinstance(root, ast.Name) or not variable_of(root).is_global or len(call.args) > 1:
        raise NoFix("it is not opened by a plain call of a global name", REOPEN_BY_HAND)
    helper = code.add_template("_Lmdb", _HELPER, opener=check.module.source(call.func))
    env = first.attribute if stores else _keep(check, code, cls, call, helper)
    for each in _openings(check, cls, call, env) if stores else ():
        code.replace(each.func, f"{helper}.open")
    remade = dict(_remaking(check, parts, first.node, env))
    others = "".join(f", {name}=None" for name in remade)
    saving = _SAVING.format(env=env, helper=helper, others=others)
    others = "".join(f"\n    self.{name} = {made}" for name, made in remade.items())
    loading = _LOADING.format(env=env, helper=helper, others=others)
    risks = [*replacement_risks(check, culprit), *_closing_risks(check, culprit)]
    risks.append(add_state_hooks(check, code, cls, saving, loading, shares=True))
    description = "Save how it was opened, and open it again on loading."
    return Fix(description, "; ".join(filter(None, risks)), code.changes)


def _stores_of(check: Check, node: ast.expr) -> list[Event]:
    return check.program.flow.uses(start_at(node), PROVEN).in_full().get(Sink.STORED, [])


def _require_one_place(check: Check, stores: list[Event]) -> Event:
    for store in stores:
        is_own = isinstance(store.node, ast.Attribute) and method_received_by(store.node.value)
        names = check.program.names(assigned_value(store.node) or store.node)
        is_bare = any(name.startswith("lmdb.open()") for name in names)
        is_same = (store.owner, store.attribute) == (stores[0].owner, stores[0].attribute)
        if not (is_own and is_bare and is_same) or is_private(store.attribute):
            raise NoFix(
                f"it is kept in a container or in several places, as at {check.where(store.node)}",
                "Keep the paths, and open each environment on first use.",
            )
    return stores[0]


def _keep(check: Check, code: NewCode, cls: Scope, call: ast.Call, helper: str) -> str:
    """A transaction does not tell its environment, so the object now keeps that too."""
    statement, method = statement_of(call), enclosing_method(call)
    is_own = (
        method and method.receiver and method.receiver.arg == "self" and scope_of(call) is method
    )
    is_first = isinstance(statement, ast.Assign) and _first_name(statement.value) is root_of(
        call.func
    )
    is_free = (
        _NEW_ATTRIBUTE not in check.module.words
        and check.once((cls, "keeps"), lambda: call) is call
    )
    if not (is_own and is_first and is_free and replacing.has_own_lines(check, statement)):
        raise NoFix(
            "only a transaction of it is kept",
            "Keep the environment in an attribute too, then run picklefix again.",
        )
    arguments = ", ".join(map(ast.unparse, [*call.args, *call.keywords]))
    code.add_statements(statement, f"self.{_NEW_ATTRIBUTE} = {helper}.open({arguments})")
    code.replace(call, f"self.{_NEW_ATTRIBUTE}")
    return _NEW_ATTRIBUTE


def _first_name(node: ast.expr) -> ast.expr:
    while isinstance(node := root_of(node), ast.Call):
        node = node.func
    return node


def _openings(check: Check, cls: Scope, call: ast.Call, env: str) -> list[ast.Call]:
    """Every call that opens the attribute, as in the branches of an `if`."""
    stores = check.program.classes.stores(cls, env)
    values = filter(None, map(assigned_value, stores))
    found = (check.program.definitions.find(value, _opens(check)).seen for value in values)
    others = [each for each in found if isinstance(each, ast.Call) and each is not call]
    for other in others:
        is_read_only = getattr(argument(other, "readonly"), "value", None) is True
        if not is_read_only or len(other.args) > 1 or module_of(other) is not check.module:
            raise NoFix(
                f"it is also opened in another way, at {check.where(other)}", REOPEN_BY_HAND
            )
    return list(dict.fromkeys([call, *others]))


def _remaking(
    check: Check, parts: list[ast.expr], first: ast.AST, env: str
) -> Iterator[tuple[str, str]]:
    """The attribute of each transaction and database, and the code that makes it again."""
    seen: set[str] = set()
    for part in sorted(parts, key=lambda part: module_of(part).position(part)):
        assert isinstance(part, ast.Call)
        store, statement = _require_one_place(check, _stores_of(check, part)), statement_of(part)
        is_beside = block_of(statement) is block_of(statement_of(first)) or (
            parent(statement) is scope_of(first).node
        )
        others = check.program.classes.stores(store.owner, store.attribute) if store.owner else []
        is_only = all(each is store.node or is_none(assigned_value(each)) for each in others)
        given = [*part.args, *(keyword.value for keyword in part.keywords)]
        has_cursor = any(
            _stores_of(check, made[1])
            for use in check.program.flow.expressions_reached(start_at(part)).in_full()
            if (made := method_call_on(use)) and made[0] == "cursor"
        )
        if has_cursor or not (is_beside and is_only and all(_stays(check, g, seen) for g in given)):
            raise NoFix(
                f"what is begun at {check.where(part)} could not be begun again as it was",
                "Begin it in a `with` block where it is used, then run picklefix again.",
            )
        arguments = ", ".join(map(ast.unparse, [*part.args, *part.keywords]))
        seen.add(f"self.{store.attribute}")
        yield store.attribute, f"self.{env}.{last_name(part)}({arguments})"


def _stays(check: Check, value: ast.expr, remade: set[str]) -> bool:
    """Whether the expression means the same in `__setstate__`."""
    if isinstance(value, ast.Name):
        variable = variable_of(value)
        return variable.is_global and value.id != "state" and is_final(check.program, variable)
    match value:
        case ast.Call(ast.Attribute(text, "encode"), given, []):
            return all(_stays(check, part, remade) for part in (text, *given))
    return isinstance(value, ast.Constant) or dotted(value) in remade


def _closing_risks(check: Check, culprit: Culprit) -> Iterator[str]:
    """A copy in the same process shares the environment, and so would close the original's."""
    uses = check.program.flow.expressions_reached(culprit.starts[0]).in_full()
    closings = [use for use in uses if (method_call_on(use) or [""])[0] == "close"]
    for closing in closings:
        is_automatic = scope_of(closing).name == "__del__"
        if is_automatic or hazard(check, culprit.starts, [Sink.PICKLED, Sink.COPIED]):
            yield f"a copy in this process shares it, and may close it at {check.where(closing)}"
            return
