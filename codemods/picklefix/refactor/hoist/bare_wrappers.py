"""A decorator's wrapper stays where it is, and takes the name under which pickle can find it.

def timed(function):
    @wraps(function)            without this, `pool.map(work, items)` fails
    def wrapper(*args): ...
    return wrapper

@timed
def work(item): ...
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.syntax.captures import captures_of, runs_once
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    call_of,
    defaults_of,
    operands,
    parent,
    positional_parameters,
    under_main_guard,
)
from picklefix.analysis.syntax.scopes import Scope, Variable, inner_scope, scope_of, variable_of
from picklefix.model.findings import Fix
from picklefix.model.plans import InsertLines
from picklefix.refactor import replacing
from picklefix.refactor.context import Check
from picklefix.refactor.hoist.by_value import by_value_risks
from picklefix.refactor.hoist.decorators import is_exported
from picklefix.refactor.hoist.inert import shared_values
from picklefix.refactor.hoist.reloading import risks_if_saved
from picklefix.refactor.hoist.tasks import require_unshared_task, task_risks
from picklefix.refactor.hoist.uses import uses_of
from picklefix.refactor.hoist.worker_globals import stale_state_risks
from picklefix.refactor.methods.planner import NewCode
from picklefix.refactor.saved_files import hoist_warning

# Anything else that is done with the wrapper could notice its new name or signature.
_HARMLESS = {Sink.DECORATES, Sink.CALLED, Sink.PICKLED, Sink.SENT, Sink.RUN, Sink.KEPT, Sink.COPIED}
_HARMLESS |= {Sink.STORED, Sink.CHOSEN, Sink.ESCAPES, Sink.HOOKED, Sink.COMPARED, Sink.HASHED}
_HARMLESS |= {Sink.RETURNED_TO_PUBLIC}
# Each of these can get at a module's function by a computed name, or reads what `wraps` copies.
_REFLECTIVE = (
    *("globals", "getmembers", "import_module", "signature", "getfullargspec", "get_type_hints"),
    *("__module__", "__doc__", "__annotations__", "autospec", "create_autospec", "doctest"),
)


def plan_wraps(check: Check, node: Closure) -> Fix | None:
    """None unless it is the wrapper of a decorator that the project applies with `@` alone."""
    if not isinstance(node, Def) or not (wrapped := _wrapped_by(node)):
        return None
    decorators = _applications(check, scope_of(node))
    if not decorators or not replacing.has_own_lines(check, node):
        return None
    definitions = [each for each in map(parent, decorators) if isinstance(each, Def)]
    if len(definitions) < len(decorators) or not all(map(_is_found_by_name, definitions)):
        return None
    for definition in definitions:
        require_unshared_task(check, definition)
    risks = [*_noticed(check, node, definitions), *_made_anew(check, node, wrapped, decorators)]
    for function in (node, *definitions):
        risks += [*stale_state_risks(check, function, ()), *task_risks(check, function)]
        risks += risks_if_saved(check, function)
    warning, unloadable = hoist_warning(check, [start_at(node)])
    risks += [*unloadable, *by_value_risks(check, node, [start_at(node)])]
    code = NewCode(check, node)
    line = f"@{code.needed('functools.wraps')}({wrapped.name})"
    return Fix(
        f"Add `{line}`, so that pickle finds it under the name of what it wraps.{warning}",
        "; ".join(dict.fromkeys(risks)),
        (*code.changes, InsertLines(check.module.span(node), (line,))),
    )


def _wrapped_by(node: Def) -> Variable | None:
    """The one parameter of the function around it, if that does nothing but return it."""
    decorator = scope_of(node)
    if node.decorator_list or not _always_returns(decorator, node):
        return None
    assert isinstance(decorator.node, Def)
    match [*map(variable_of, positional_parameters(decorator.node))]:
        case [wrapped] if len(wrapped.bindings) == 1:
            return wrapped if wrapped in inner_scope(node).free.values() else None
    return None


def _always_returns(function: Scope, inner: Def) -> bool:
    if not isinstance(function.node, Def) or function.node.decorator_list or function.owner_class:
        return False
    variable = variable_of(inner)
    return variable.bindings == [inner] and [*variable.reads] == [*function.returns] != []


def _applications(check: Check, decorator: Scope) -> list[ast.expr]:
    """Each `@decorator`, or `@factory(...)` if it is local to one. Empty if it has other uses."""
    outermost = scope_of(decorator.node) if decorator.is_local else decorator
    assert isinstance(decorator.node, Def)
    if outermost.is_local or (
        decorator.is_local and not _always_returns(outermost, decorator.node)
    ):
        return []
    reads = check.program.references.name_reads(outermost.node).in_full()
    uses = [call_of(read) or read if decorator.is_local else read for read in reads]
    is_applied = all(use in getattr(parent(use), "decorator_list", ()) for use in uses)
    return uses if is_applied else []


def _is_found_by_name(definition: Def) -> bool:
    scope = inner_scope(definition)
    is_at_import = runs_once(definition) and not under_main_guard(definition)
    return is_at_import and not scope.is_local and variable_of(definition).bindings == [definition]


def _noticed(check: Check, node: Def, definitions: list[Def]) -> Iterator[str]:
    """`wraps` changes the name and signature of everything that the decorator is on."""
    uses = uses_of(check, node)
    places = [uses[sink][0].node for sink in uses if sink not in _HARMLESS]
    # Libraries read the signatures of methods and tests, and other decorators may register a name.
    places += [
        definition
        for definition in definitions
        if len(definition.decorator_list) > 1
        or inner_scope(definition).owner_class
        or definition.name.startswith("test")
    ]
    *_, outermost = scope_of(node).chain()
    if is_exported(check, outermost.name):
        yield f"whatever users put under `@{outermost.name}` would change its name and signature"
    if word := next(filter(check.program.project.uses_name, _REFLECTIVE), None):
        yield f"the project uses `{word}`, and so may notice its new name and signature"
    for place in places[:1]:
        yield f"its new name and signature may be noticed at {check.where(place)}"


def _made_anew(
    check: Check, node: Def, wrapped: Variable, decorators: list[ast.expr]
) -> Iterator[str]:
    """Whoever loads it runs the decorator again, and so does not get what it has captured here."""
    captured = {c.name: c.uses[0] for c in captures_of(node) if c.variable is not wrapped}
    for name in shared_values(check, node, captured)[:1]:
        yield f"a process that loads it would start with a new `{name}`"
    given = [part for each in decorators if isinstance(each, ast.Call) for part in _arguments(each)]
    functions = (node, *(each for each in map(parent, decorators) if isinstance(each, Def)))
    given += [default for function in functions for default in defaults_of(function).values()]
    made = [v for name in captured.values() for v in variable_of(name).bindings]
    computed: list[ast.AST] = [part for part in given if not _is_literal(part)]
    computed += [binding for binding in made if not isinstance(binding, ast.arg)]
    for part in computed[:1]:
        yield f"a process that loads it would compute the value at {check.where(part)} again"


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def _is_literal(node: ast.expr) -> bool:
    is_compound = isinstance(node, ast.Tuple | ast.UnaryOp | ast.BinOp)
    return isinstance(node, ast.Constant) or (is_compound and all(map(_is_literal, operands(node))))
