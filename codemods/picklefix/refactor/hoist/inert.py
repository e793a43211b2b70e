"""Whether a copy of a capture could be told from the original.

A copy shares a closure, and so what it captures. It copies a `partial`, with its arguments.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence
from functools import partial

from picklefix.analysis.program import Program
from picklefix.analysis.project.symbols import Parameter, functions_of, instance_classes
from picklefix.analysis.syntax.captures import captures_of
from picklefix.analysis.syntax.control import reads_reached
from picklefix.analysis.syntax.nodes import (
    Closure,
    call_of,
    defaults_of,
    dotted,
    is_load,
    is_none,
    is_within,
    last_name,
    operands,
    parent,
    receiving_call,
    targets_of,
    walk,
)
from picklefix.analysis.syntax.scopes import is_linked, variable_of
from picklefix.analysis.values.definitions import Ruling
from picklefix.analysis.values.kinds import Immutability, is_immutable
from picklefix.analysis.values.mutation import Mutation
from picklefix.analysis.values.plain_data import PlainData
from picklefix.refactor.context import Check

_PASSING_ON = (ast.Tuple, ast.List, ast.Dict, ast.IfExp, ast.BoolOp)
_ORDERS = ast.Lt | ast.LtE | ast.Gt | ast.GtE
_OF_NUMBERS = ("min", "max", "int", "float", "round", "abs", "range")
_SETTINGS = re.compile(r"(?i)(?:^|_)(?:cfg|conf|config|args|opt|opts|options|hparams|flags)$")
_SCALARS = re.compile(
    r"(?:^|_)(?:dtype|device|dim|axis|size|eps|len|length|epochs|name|path|dir)$|_(?:idx|id)$"
    r"|^(?:num|n)_|(?:unk|pad|padding|ignore)_index$|(?:warmup|total|max|decay)_steps$"
    r"|(?:^|_)(?:title|prefix|suffix|postfix|filename|period|interval|degree)$"
)
_RECORDS = ("dict", "SimpleNamespace", "Namespace")
_ARRAYS = frozenset({"ndarray"})  # a tensor may be a parameter, or have a gradient's history


def shared_values(check: Check, node: Closure, values: Mapping[str, ast.expr]) -> list[str]:
    """The names of those whose copy could be told from the original, or might fail."""
    return [name for name, value in values.items() if not is_inert(check, value, node)]


def is_inert(check: Check, value: ast.expr, user: ast.AST) -> bool:
    """Whether it is plain data that nothing changes, keeps elsewhere, or compares by identity."""
    program, plain = check.program, PlainData(check.program, _ARRAYS)
    is_a_number = _is_only_computed_with(value, user)

    looks_plain = _is_named_as_a_scalar(value, user) or _is_a_count(value, user)
    is_named_plain = looks_plain and not _is_changed_at_its_source(program, value)

    def judge(node: ast.AST) -> Ruling:
        if isinstance(node, ast.expr) and is_load(node) and is_immutable(program, node):
            return True
        if is_a_number and _is_a_setting(node):
            uses = _telling_uses(program, node) if isinstance(node, ast.Attribute) else []
            return not any(is_sure for _, is_sure in uses)
        if isinstance(node, ast.Lambda | ast.Call) and _is_a_formula(program, node):
            return True
        is_binding = isinstance(node, ast.Attribute | ast.Name) and not is_load(node)
        if not is_binding and not isinstance(node, ast.arg):
            return plain(node)
        telling = program.once((node, "telling"), partial(_telling_uses, program, node))
        is_told_apart = any(is_sure or not is_within(use, user) for use, is_sure in telling)
        return not is_told_apart and (is_named_plain or plain(node))

    is_scalar = is_named_plain or is_immutable(program, value)
    is_handed_out = not is_scalar and _is_handed_out(program, value, user)
    return not is_handed_out and program.definitions.proves([value], judge)


def _is_a_formula(program: Program, value: ast.expr) -> bool:
    """A lambda over immutable values, or the `partial` that it may have become."""
    immutable = Immutability(program)

    def judge(node: ast.AST) -> Ruling:
        if isinstance(node, ast.Lambda):
            return [*(each.uses[0] for each in captures_of(node)), *defaults_of(node).values()]
        if isinstance(node, ast.Call) and program.names(node.func) == ["functools.partial"]:
            return [*node.args, *(keyword.value for keyword in node.keywords)]
        return immutable(node)

    return program.definitions.proves([value], judge)


def _reads(value: ast.expr, user: ast.AST) -> list[ast.AST]:
    alike = (part for part in walk(user) if dotted(part) and dotted(part) == dotted(value))
    return [part for part in alike if is_linked(part) and is_load(part)]


def _is_only_computed_with(value: ast.expr, user: ast.AST) -> bool:
    uses = [parent(read) for read in _reads(value, user)]
    return bool(uses) and all(
        isinstance(use, ast.BinOp | ast.UnaryOp)
        or (isinstance(use, ast.Compare) and all(isinstance(op, _ORDERS) for op in use.ops))
        or (isinstance(use, ast.Call) and dotted(use.func) in _OF_NUMBERS)
        for use in uses
    )


def _is_a_count(value: ast.expr, user: ast.AST) -> bool:
    """As `planes` is in `planes // 4` or `range(planes)`. Nothing is learned through those."""

    def counts(use: ast.AST) -> bool:
        match use:
            case ast.BinOp(_, ast.FloorDiv(), ast.Constant(int())) | ast.Call(ast.Name("range")):
                return True
        return False

    uses = [parent(read) for read in _reads(value, user)]
    return isinstance(value, ast.Name) and bool(uses) and all(map(counts, uses))


def _is_named_as_a_scalar(value: ast.expr, user: ast.AST) -> bool:
    """As `dtype` and `unk_index` are, if the closure does not look inside them or call them."""
    if not isinstance(value, ast.Name) or not _SCALARS.search(value.id):
        return False
    reads = _reads(value, user)
    return not any(call_of(read) or _is_looked_into(read) for read in reads)


def _is_changed_at_its_source(program: Program, value: ast.expr) -> bool:
    """Then it is no scalar, whatever its name."""
    names = (each for each in program.definitions.sources(value).seen if isinstance(each, ast.Name))
    return bool(Mutation(program).among(r for name in names for r in variable_of(name).reads))


def _is_looked_into(read: ast.AST) -> bool:
    match parent(read):
        case ast.Attribute() | ast.Starred():
            return True
        case ast.Subscript(whole) | ast.For(iter=whole) | ast.comprehension(iter=whole):
            return whole is read
    return False


def _is_a_setting(node: ast.AST) -> bool:
    """As `self.cfg.warmup` and `args["rate"]` are. A configuration holds no learned tensor."""
    if not isinstance(node, ast.Attribute | ast.Subscript) or not is_load(node):
        return False
    return bool(_SETTINGS.search(last_name(node.value))) or _is_a_setting(node.value)


def _is_handed_out(program: Program, value: ast.expr, user: ast.AST) -> bool:
    """Whether the closure gives it to its callers or to a new object, and so to anyone."""
    pending = _reads(value, user)
    for node in pending:
        above, call = parent(node), receiving_call(node)
        if isinstance(above, ast.Return | ast.Yield | ast.Lambda):
            return True
        if call and instance_classes(program.values(call)):
            return True
        if isinstance(above, _PASSING_ON) and getattr(above, "test", None) is not node:
            pending.append(above)
        elif call and _may_give_back(program, call):
            pending.append(call)
        elif isinstance(above, ast.Assign):
            names = (target for target in above.targets if isinstance(target, ast.Name))
            pending += [r for name in names for r in reads_reached(name) if r not in pending]
    return False


def _may_give_back(program: Program, call: ast.Call) -> bool:
    """A library's record, or a function of the project that returns a parameter."""
    parts = [result for each in functions_of(program.values(call.func)) for result in each.returns]
    for part in parts:
        parts += operands(part) if isinstance(part, _PASSING_ON) else ()
    values = (value for part in parts for value in program.values(part))
    return last_name(call) in _RECORDS or any(isinstance(value, Parameter) for value in values)


def _telling_uses(program: Program, binding: ast.AST) -> list[tuple[ast.AST, bool]]:
    """A change, a test with `is`, and, less surely, a store by which others can change it."""
    uses: Sequence[ast.expr]
    if isinstance(binding, ast.Attribute):
        uses = program.references.namesakes(binding).in_full()
    else:
        uses = [*variable_of(binding).reads, *program.imports.references(variable_of(binding))]
    if change := Mutation(program).among(filter(is_load, uses)):
        return [(change, True)]
    found: list[tuple[ast.AST, bool]] = []
    for use in uses:
        above = parent(use)
        if isinstance(above, ast.Compare) and not any(map(is_none, operands(above))):
            found += [(use, True) for each in above.ops if isinstance(each, ast.Is | ast.IsNot)]
        elif is_load(use) and any(isinstance(each, ast.Attribute) for each in targets_of(above)):
            found.append((use, False))
    return found
