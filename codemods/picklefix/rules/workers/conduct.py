"""What one node does, as far as that matters when a spawned worker runs it again."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import reduce
from operator import or_

from picklefix.analysis.program import Program
from picklefix.analysis.project.callees import run_by
from picklefix.analysis.project.symbols import (
    Class,
    External,
    Function,
    Literal,
    ProjectModule,
    Value,
)
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.nodes import (
    is_load,
    last_name,
    parent,
    receiving_call,
    text_constant,
)
from picklefix.analysis.syntax.scopes import module_of
from picklefix.analysis.values.module_state import defining
from picklefix.frameworks.schema import Conduct

ONLY_ONCE = Conduct.WRITES | Conduct.VARIES | Conduct.DRAWS | Conduct.SHARES
_ORDERING_CALLS = {"list", "tuple", "enumerate", "zip", "iter", "join", "array", "map", "fromkeys"}
_ORDERLESS_CALLS = {"sorted", "set", "frozenset", "len", "min", "max", "any", "all"}
_SET_MAKERS = ("builtins.set()", "builtins.frozenset()")
_EDITS_ARGUMENTS = re.compile(
    r"argv(?:\[[^\]\n]*\])? *\+?=(?!=)|argv\.(?:pop|append|extend|insert|remove)|del +sys\.argv"
    r"|FileType"
)
_SETS_KEY = r"environ\[.%s.\] *\+?=(?!=)"
_CHANGES_FOLDER = re.compile(r"chdir")
_DEPEND_ON_THE_FOLDER = {"getcwd", "cwd", "abspath", "realpath", "resolve", "absolute"}


def conduct_of(program: Program, node: ast.AST) -> Conduct:
    """Without what the project's functions do that it calls."""
    if not isinstance(node, ast.expr):
        return Conduct.PURE
    return program.once((node, "conduct"), lambda: reduce(or_, _parts(program, node), Conduct.PURE))


def _parts(program: Program, node: ast.expr) -> Iterator[Conduct]:
    if isinstance(node, ast.Call):
        yield from (_of_call(program, node, callee) for callee in program.values(node.func))
    elif isinstance(node, ast.Attribute | ast.Subscript) and not is_load(node):
        yield from (_of_store(program, node, owner) for owner in program.values(node.value))
    if _is_put_in_order(node) and _is_set(program, node):
        yield Conduct.VARIES  # each process hashes strings in its own way
    # A spawned worker gets arguments, environment and folder as the parent has left them.
    name, module = last_name(node), module_of(node)
    if name in ("argv", "parse_args", "parse_known_args") and module.search(_EDITS_ARGUMENTS):
        yield Conduct.VARIES
    if (key := _environment_key(node)) and module.search(re.compile(_SETS_KEY % re.escape(key))):
        yield Conduct.VARIES
    if name in _DEPEND_ON_THE_FOLDER and module.search(_CHANGES_FOLDER):
        yield Conduct.VARIES


def _environment_key(node: ast.expr) -> str | None:
    """Of the variable that the node reads."""
    match node:
        case ast.Subscript(owner, key) if last_name(owner) == "environ":
            is_read = is_load(node) or isinstance(parent(node), ast.AugAssign)
            return text_constant(key) if is_read else None
        case ast.Call(ast.Attribute(owner, "get"), [key, *_]) if last_name(owner) == "environ":
            return text_constant(key)
        case ast.Call(args=[key, *_]) if last_name(node) == "getenv":
            return text_constant(key)
    return None


def _of_call(program: Program, call: ast.Call, callee: Value) -> Conduct:
    table, method = program.known.conduct, f"?.{last_name(call)}"
    if run_by(program, callee):
        return Conduct.PURE
    if isinstance(callee, Class):
        bases = program.classes.lineage(callee.scope).external
        return next((each for base in bases for each in table.get(base)), Conduct.PURE)
    if not isinstance(callee, External):
        return next(iter(table.get(method)), Conduct.UNKNOWN)
    name = callee.name
    if program.known.shared.get(name):
        return Conduct.SHARES
    if _opens_for_writing(call, is_method="()" in name):
        return Conduct.WRITES
    by_method = table.get(method) if "()" in name else []
    found = [*filter(None, by_method), *table.get(name), *by_method]
    if not found:
        is_procedure = isinstance(parent(call), ast.Expr) and "()" not in name
        return Conduct.UNKNOWN | Conduct.MAY_SET if is_procedure else Conduct.UNKNOWN
    return found[0] & ~Conduct.SETS if isinstance(parent(call), ast.withitem) else found[0]


def _opens_for_writing(call: ast.Call, *, is_method: bool) -> bool:
    if not last_name(call).endswith(("open", "FileHandler", "basicConfig", "File", "memmap")):
        return False
    mode = argument(call, f"mode filemode {int(not is_method)}")
    return mode is not None and text_constant(mode) not in ("r", "rb", "rt")


def _of_store(program: Program, target: ast.Attribute | ast.Subscript, owner: Value) -> Conduct:
    """A store into another library is a setting, and so is a new attribute of a definition."""
    if isinstance(owner, ProjectModule | Class | Function) and isinstance(target, ast.Attribute):
        return Conduct.PURE if defining(program, target) else Conduct.SETS
    if not isinstance(owner, External):
        return Conduct.PURE
    listed = program.known.conduct.get(owner.name)
    if "()" in owner.name:
        return Conduct.SETS if Conduct.SETS in listed else Conduct.PURE
    return Conduct.TUNES if Conduct.TUNES in listed else Conduct.SETS


def _is_put_in_order(node: ast.expr) -> bool:
    above, call = parent(node), receiving_call(node)
    if isinstance(above, ast.comprehension) and above.iter is node:
        result = parent(above)
    elif call and last_name(call) in _ORDERING_CALLS:
        result = call
    else:
        return getattr(above, "iter", None) is node or isinstance(above, ast.Starred)
    user = receiving_call(result)
    return not isinstance(result, ast.SetComp) and not (
        user and last_name(user) in _ORDERLESS_CALLS
    )


def _is_set(program: Program, node: ast.expr) -> bool:
    for value in program.definitions.origins(node, depth=1).in_full():
        made = value.node if isinstance(value, Literal) else None
        if isinstance(made, ast.Set | ast.SetComp):
            return True
        if isinstance(value, External) and value.name.startswith(_SET_MAKERS):
            return True
        if isinstance(made, ast.BinOp) and made is node:
            return _is_set(program, made.left) or _is_set(program, made.right)
        if isinstance(made, ast.BinOp):
            sides = (name for side in (made.left, made.right) for name in program.names(side))
            return any(name.startswith(_SET_MAKERS) for name in sides)
    return False
