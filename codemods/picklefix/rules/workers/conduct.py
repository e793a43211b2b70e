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
    ProjectModule,
    Value,
    functions_of,
)
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import (
    is_load,
    last_name,
    parent,
    receiving_call,
    text_constant,
)
from picklefix.analysis.syntax.scopes import module_of
from picklefix.analysis.values.containers import entries
from picklefix.analysis.values.definitions import Ruling
from picklefix.analysis.values.module_state import defining
from picklefix.frameworks.schema import Conduct

ONLY_ONCE = Conduct.WRITES | Conduct.VARIES | Conduct.DRAWS | Conduct.SHARES
_ORDERING_CALLS = {"list", "tuple", "enumerate", "zip", "iter", "join", "array", "map", "fromkeys"}
_ORDERLESS_CALLS = {"sorted", "set", "frozenset", "len", "min", "max", "any", "all"}
_SET_MAKERS = ("builtins.set()", "builtins.frozenset()")
_SET_METHODS = ("union", "intersection", "difference", "symmetric_difference")
_EDITS_ARGUMENTS = re.compile(
    r"argv(?:\[[^\]\n]*\])? *\+?=(?!=)|argv\.(?:pop|append|extend|insert|remove)|del +sys\.argv"
    r"|FileType"
)
_SETTER = re.compile(r"set_|seterr|add_|(?:un)?register|install|enable|disable")
_SETS_KEY = r"environ\s*\[\s*.%s.\s*\]\s*\+?=(?!=)"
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
    elif _is_registrar(program, node):
        yield Conduct.SETS
    if _is_put_in_order(node) and _is_set(program, node):
        yield Conduct.VARIES  # each process hashes strings in its own way
    # A spawned worker gets arguments, environment and folder as the parent has left them.
    name, module = last_name(node), module_of(node)
    if name in ("argv", "parse_args", "parse_known_args") and module.search(_EDITS_ARGUMENTS):
        yield Conduct.VARIES
    if setting_of(node, module):
        yield Conduct.VARIES
    if name in _DEPEND_ON_THE_FOLDER and module.search(_CHANGES_FOLDER):
        yield Conduct.VARIES


def setting_of(node: ast.AST, module: Module) -> re.Match[str] | None:
    """Where a file sets the environment variable that the node reads."""
    key = _environment_key(node)
    return module.search(re.compile(_SETS_KEY % re.escape(key))) if key else None


def _environment_key(node: ast.AST) -> str | None:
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
    if run_by(program, callee) or _is_registrar(program, call.func):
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
    is_procedure = isinstance(parent(call), ast.Expr) and "()" not in name
    if not found:
        return Conduct.UNKNOWN | Conduct.MAY_SET if is_procedure else Conduct.UNKNOWN
    if (
        is_procedure
        and found[0] in (Conduct.PURE, Conduct.READS)
        and _SETTER.match(last_name(call))
    ):
        return Conduct.SETS  # a table's `yaml.*` does not speak for `yaml.add_constructor`
    return found[0] & ~Conduct.SETS if isinstance(parent(call), ast.withitem) else found[0]


def _is_registrar(program: Program, node: ast.expr) -> bool:
    """The `register` that `singledispatch` gives a function, and `ABCMeta` a class."""
    if not isinstance(node, ast.Attribute) or node.attr != "register":
        return False
    is_on_code = any(isinstance(owner, Function | Class) for owner in program.values(node.value))
    return is_on_code and not defining(program, node) and not functions_of(program.values(node))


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
    def judge(each: ast.AST) -> Ruling:
        if not isinstance(each, ast.expr) or not is_load(each):
            return None
        if any(name.startswith(_SET_MAKERS) for name in program.names(each)):
            return True
        match each:
            case ast.Set() | ast.SetComp():
                return True
            case ast.BinOp(left, ast.Sub() | ast.BitAnd() | ast.BitOr() | ast.BitXor(), right):
                sides = [left, right]
                return any(last_name(side) in ("keys", "items") for side in sides) or sides
            case ast.Call() if last_name(each) in _SET_METHODS:
                return not program.names(each.func) or "builtins.set" in program.names(each.func)[0]
            case ast.Call():
                return [r for f in functions_of(program.values(each.func)) for r in f.returns]
            case ast.Subscript(whole):
                return _is_of_sets(program, whole) or [e.value for e in entries(program, whole)]
        return None

    return program.definitions.find(node, judge).in_full() is not None


def _is_of_sets(program: Program, table: ast.expr) -> bool:
    made = (s for s in program.definitions.sources(table).in_full() if isinstance(s, ast.Call))
    return any("builtins.set" in program.names(factory) for m in made for factory in m.args[:1])
