"""An exception is loaded by calling its class with `args`, which its `__init__` may not expect."""

from __future__ import annotations

import ast
import builtins
from functools import partial

from picklefix.analysis.program import Program
from picklefix.analysis.project.callees import reachable, run_by
from picklefix.analysis.project.rare_calls import callees_with
from picklefix.analysis.project.symbols import Parameter
from picklefix.analysis.syntax.arguments import argument, can_take, has_unpacking
from picklefix.analysis.syntax.nodes import (
    Def,
    call_of,
    last_name,
    parent,
    positional_parameters,
    walk_body,
)
from picklefix.analysis.syntax.scopes import Scope, enclosing_function
from picklefix.frameworks.schema import Effect
from picklefix.model.findings import Fix
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.methods.planner import NewCode
from picklefix.rules.rule import Verdict
from picklefix.rules.unloadable.faults import BY_HAND, Fault, add_hooks, builtin_base

BASES = {
    f"builtins.{name}": kind
    for name, kind in vars(builtins).items()
    if isinstance(kind, type) and issubclass(kind, BaseException)
}
# These have fields, such as `errno`, that only their own `__init__` sets.
_WITH_FIELDS = (OSError, SyntaxError, UnicodeError, ImportError, StopIteration, SystemExit)
_WITH_A_NAME = (AttributeError, NameError)  # their `name` is such a field, if a subclass sets it
_HOOKS = """
def __reduce__(self) -> tuple[{Any}, ...]:
    # Pickle would call `__init__` with `args`, which is not what it takes.
    return type(self).__new__, (type(self), *self.args), self.__dict__
"""


def fault_of(program: Program, cls: Scope) -> Fault | None:
    base, classes = builtin_base(program, cls), program.classes
    constructor = classes.method(cls, "__init__") if base in BASES else None
    if not constructor or classes.summary(cls).hooks or classes.stores(cls, "args"):
        return None
    if not (problem := _problem(program, constructor)):
        return None
    return Fault(cls, f"`{cls.name}` saves, but {problem}.", partial(_plan, cls, base))


def _problem(program: Program, constructor: Scope) -> str:
    node = constructor.node
    if not isinstance(node, Def) or node.decorator_list:
        return ""
    own, refused = (
        positional_parameters(node)[1:],
        "does not load: `__init__` cannot take its `args`",
    )
    if not any(can_take(node, count + 1) for count in range(len(own) + 1)):
        return refused  # it needs a keyword
    if not any(last_name(part) == "__init__" for part in walk_body(node)):
        # Then `args` has what was passed by position.
        calls = (caller.call for caller in program.references.callers(constructor).seen)
        named = (call for call in calls if call.keywords and not has_unpacking(call))
        return refused if any(not can_take(node, len(call.args) + 1) for call in named) else ""
    for call in walk_body(node):
        if not isinstance(call, ast.Call) or last_name(call.func) != "__init__" or call.keywords:
            continue
        is_bound = isinstance(getattr(call.func, "value", None), ast.Call)
        given = call.args[not is_bound :]
        if any(isinstance(each, ast.Starred) for each in given):
            is_shifted = own and len(given) == 1 and not can_take(node, 1)
            return refused if is_shifted else ""
        if not can_take(node, len(given) + 1):
            return refused
        if any(_is_other(program, value, p, own) for value, p in zip(given, own, strict=False)):
            return "loads with other `args`: `__init__` is run on its own result"
    return ""


def _is_other(program: Program, given: ast.expr, parameter: ast.arg, own: list[ast.arg]) -> bool:
    """Whether it is surely not the argument: another one, or a text that is made of it."""
    for source in program.definitions.sources(given).seen:
        is_text = isinstance(source, ast.JoinedStr | ast.BinOp) or last_name(source) == "format"
        if is_text and enclosing_function(source) is enclosing_function(given):
            return Parameter(parameter) not in program.values(given)
    return any(program.values(given) == (Parameter(p),) for p in own if p is not parameter)


def _plan(cls: Scope, base: str, check: Check) -> Fix:
    has_name = issubclass(BASES[base], _WITH_A_NAME) and any(
        check.program.classes.stores(cls, field) for field in ("name", "obj")
    )
    if has_name or issubclass(BASES[base], _WITH_FIELDS):
        raise NoFix(f"`{BASES[base].__name__}` has fields that only `__init__` sets", BY_HAND)
    family = check.program.references.family(cls).in_full()
    if cls.module.scope.declare("type").bindings or any("__new__" in c.variables for c in family):
        raise NoFix("`type(self).__new__` would not be the builtin one", BY_HAND)
    return add_hooks(check, NewCode(check, cls.node), cls, _HOOKS)


def judge_raised(program: Program, family: list[Scope]) -> Verdict | None:
    """What a pool's task raises is pickled for the parent."""
    tasks = program.once("pool tasks", partial(_run_by_pools, program))
    for cls in family if tasks else ():
        for read in program.references.name_reads(cls.node).seen:
            made = call_of(read)
            if made and isinstance(parent(made), ast.Raise) and enclosing_function(made) in tasks:
                pool = tasks[enclosing_function(made)]
                notes = [
                    (made, "raised in a task"),
                    (pool, "pickled on its way back from a worker"),
                ]
                return Verdict("certain", notes, family[0])
    return None


def _run_by_pools(program: Program) -> dict[Scope | None, ast.Call]:
    found: dict[Scope | None, ast.Call] = {}
    project = program.project
    paths = {
        path for word in program.known.launcher_words for path in project.paths_mentioning(word)
    }
    modules = project.modules(sorted(paths))
    callees = (each for module in modules for each in callees_with(program, Effect.RUNS, module))
    for call in filter(None, map(call_of, callees)):
        names = program.names(call.func) or [f"?.{last_name(call)}"]
        for entry in (entry for name in names for entry in program.known.calls(name)):
            is_pool = entry.effect & (Effect.RUNS | Effect.INHERITS) == Effect.RUNS
            task = argument(call, entry.on) if is_pool else None
            values = program.definitions.origins(task).seen if task else ()
            for function in (each for value in values for each in run_by(program, value)):
                found |= dict.fromkeys(reachable(program, function).seen, call)
    return found
