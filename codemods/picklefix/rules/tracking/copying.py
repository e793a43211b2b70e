"""Copy-then-pop."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from picklefix.analysis.project.symbols import literals
from picklefix.analysis.syntax.captures import loops_around
from picklefix.analysis.syntax.nodes import (
    ancestors,
    assigned_value,
    block_of,
    call_of,
    is_none,
    is_within,
    last_name,
    parent,
    receiving_call,
    statement_of,
)
from picklefix.analysis.syntax.scopes import scope_of, variable_of
from picklefix.model.findings import Fix
from picklefix.model.plans import Change, CopyParameter, InsertLines, Wrap
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.replacing import has_own_lines, replacement
from picklefix.rules.tracking.owners import ASSUMED_LAYER, Tracking
from picklefix.rules.tracking.readers import Key, Readers, is_changed, key_used
from picklefix.rules.tracking.wrappers import earlier_keepers, earlier_reads, is_handed_on

_COPY_IT = "Pop from `dict(...)` of it; `.copy()` of a tracked dict is tracked too."


def copy_first(check: Check, mapping: ast.Name, binding: ast.AST) -> Fix:
    """`mapping` is popped from, or is given to a function that pops from it."""
    name = mapping.id
    reads = [read for read in variable_of(mapping).reads if scope_of(read) is scope_of(mapping)]
    changing = [read for read in reads if read is mapping or is_changed(read)]
    keys = {key_used(read) for read in changing}
    pops = [read for read in changing if read is mapping or last_name(parent(read)) == "pop"]
    place = _place(check, mapping, pops)
    changes: list[Change] = [CopyParameter(check.module.span(place), name)]
    risks = []
    if isinstance(binding, ast.arg):
        readers = Readers(check, keys).of_parameter(binding)
        if reader := next(readers, None):
            risks.append(f"the code at {check.where(reader)} would still see the popped keys")
    if kept := _kept_earlier(check, mapping):
        stores = _stores_again(check, mapping, place, changing, keys)
        changes += stores
        if not stores:
            risks.append(f"the dict that is kept at {check.where(kept)} would still have the keys")
        elif config := _config_on_keras_3(check, mapping):
            risks.append(
                f"on Keras 3 the config at {check.where(config)} has the popped keys today"
            )
    return Fix(f"Copy it first: `{name} = dict({name})`.", "; ".join(risks), tuple(changes))


def copy_plainly(check: Check, copy: ast.expr, original: ast.expr) -> Fix:
    """Puts `dict(...)` where a wrapper is copied in another way."""
    _require_builtin_dict(copy)
    if last_name(copy) == "deepcopy":
        return Fix("Make the copy a plain `dict`.", "", (Wrap(check.module.span(copy), "dict"),))
    code = f"dict({check.module.source(original)})"
    return Fix(f"Copy it with `{code}`.", "", (replacement(check, copy, code),))


def _require_builtin_dict(node: ast.AST) -> None:
    if scope_of(node).lookup("dict").bindings:
        raise NoFix("`dict` means something else here", "Pop from `{**mapping}`.")


def _place(check: Check, mapping: ast.Name, pops: list[ast.Name]) -> ast.stmt:
    """The statement to copy before: best, one that is outside loops and precedes every pop."""
    _require_builtin_dict(mapping)
    own = statement_of(mapping)
    if scope_of(own) is not scope_of(mapping):
        raise NoFix("it is popped inside a comprehension or a lambda", _COPY_IT)
    may_be_none = _may_be_none(check, mapping)
    for statement in (*_common_statements(mapping, pops), own):
        is_elif = check.module.text.startswith("elif", check.module.span(statement).start)
        is_sure = not may_be_none or not _is_guarded(mapping, statement)
        if is_sure and not is_elif and has_own_lines(check, statement):
            return statement
    raise NoFix("there is no place before the `pop` where `dict(...)` is sure to work", _COPY_IT)


def _common_statements(mapping: ast.Name, pops: list[ast.Name]) -> Iterator[ast.stmt]:
    for statement in ancestors(mapping):
        if statement is scope_of(mapping).node:
            return
        if isinstance(statement, ast.stmt) and not loops_around(statement):
            block = block_of(statement)
            if all(any(is_within(pop, other) for other in block) for pop in pops):
                yield statement


def _may_be_none(check: Check, mapping: ast.Name) -> bool:
    if any(map(is_none, literals(check.program.definitions.origins(mapping, depth=1).in_full()))):
        return True
    return any(map(_is_tested, variable_of(mapping).reads))


def _is_tested(read: ast.Name) -> bool:
    above = parent(read)
    if isinstance(above, ast.Compare):
        return above.left is read
    is_condition = isinstance(above, ast.If | ast.IfExp | ast.While | ast.BoolOp | ast.UnaryOp)
    return is_condition or last_name(receiving_call(read) or read) in ("isinstance", "hasattr")


def _is_guarded(mapping: ast.Name, statement: ast.stmt) -> bool:
    """Whether the statement can run without evaluating `mapping`."""
    if statement is not statement_of(mapping):
        return True
    between = (node for node in ancestors(mapping) if is_within(node, statement))
    return any(isinstance(node, ast.IfExp | ast.BoolOp) for node in between)


def _kept_earlier(check: Check, mapping: ast.Name) -> ast.AST | None:
    """Where the dict may have got another holder, which today loses the keys with it."""
    if keepers := earlier_keepers(check, mapping):
        return keepers[0].node
    return next(iter(earlier_reads(mapping, _gets_a_holder)), None)


def _gets_a_holder(read: ast.Name) -> bool:
    holders = (ast.Assign, ast.AnnAssign, ast.List, ast.Tuple, ast.Dict)
    return isinstance(parent(read), holders) or is_handed_on(read)


def _stores_again(
    check: Check, mapping: ast.Name, first: ast.stmt, changing: list[ast.Name], keys: set[Key]
) -> list[InsertLines]:
    """The attributes that were the same dict take the copy, once the keys are gone from it."""
    method, keepers = scope_of(mapping), earlier_keepers(check, mapping)
    if not method.receiver or not keepers or parent(first) is not method.node:
        return []
    if not all(_is_own_store(check, keeper, mapping, keys) for keeper in keepers):
        return []
    names = {keeper.attribute for keeper in keepers}
    window = _statements_through(first, changing)
    nodes = {node for statement in window for node in ast.walk(statement)}
    if any(isinstance(node, ast.Return | ast.Yield) for node in nodes):
        return []
    uses = nodes.intersection(variable_of(method.receiver).reads)
    if any(_may_see(use, names) for use in uses) or not has_own_lines(check, window[-1]):
        return []
    lines = tuple(f"{method.receiver.arg}.{name} = {mapping.id}" for name in sorted(names))
    return [InsertLines(check.module.span(window[-1]), lines, after=True)]


def _config_on_keras_3(check: Check, mapping: ast.Name) -> ast.AST | None:
    """A Keras 3 layer keeps a copy from before the pop, and may need that to be rebuilt."""
    for keeper in earlier_keepers(check, mapping):
        if keeper.owner and keeper.reason == ASSUMED_LAYER:
            uses = check.program.references.accesses(keeper.owner, keeper.attribute).in_full()
            for use in uses:
                if scope_of(use.access).name == "get_config":
                    return use.access
    return None


def _statements_through(first: ast.stmt, reads: list[ast.Name]) -> list[ast.stmt]:
    """Those of a block from `first` to the last that holds one of the reads."""
    block = block_of(first)
    last = max(n for n, s in enumerate(block) if any(is_within(read, s) for read in reads))
    return block[block.index(first) : last + 1]


def _is_own_store(check: Check, keeper: Tracking, mapping: ast.Name, keys: set[Key]) -> bool:
    """Whether this class or a base always does `self.name = the dict`."""
    cls, store = scope_of(mapping).owner_class, keeper.node
    if not cls or keeper.owner is not cls or not isinstance(assigned_value(store), ast.Name):
        return False
    if parent(statement_of(store)) is not scope_of(store).node:
        return False
    if check.program.classes.stores(cls, keeper.attribute) != [store]:
        return False
    # Code that reads such a key works only on Keras 3, whose layers copy the dict.
    uses = check.program.references.accesses(cls, keeper.attribute).in_full()
    return not any(key_used(use.access) in keys - {None} for use in uses)


def _may_see(receiver: ast.AST, attributes: set[str]) -> bool:
    above = parent(receiver)
    if not isinstance(above, ast.Attribute):
        return True
    return above.attr in attributes or (call_of(above) is not None and above.attr != "add_weight")
