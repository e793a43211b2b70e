"""The globals that dill leaves out when it saves a function's code, and how to bind them."""

from __future__ import annotations

import ast
import re
from pathlib import Path

from picklefix.analysis.flow.timing import Timing, timing
from picklefix.analysis.project.call_chains import is_in_package, leading_to
from picklefix.analysis.project.symbols import Class, Function, Instance, Values
from picklefix.analysis.syntax.captures import Capture, captures_of, outer_variables
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    assigned_value,
    defaults_of,
    index_in_block,
    is_main_guard,
    last_name,
    top_statement,
)
from picklefix.analysis.syntax.scopes import Variable, enclosing_function, inner_scope, module_of
from picklefix.analysis.values.kinds import unpicklable_kind
from picklefix.analysis.values.mutation import Mutation
from picklefix.frameworks.by_value import SAVED_BY_DILL
from picklefix.model.findings import Fix
from picklefix.model.plans import Change
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.placement import is_ready_before
from picklefix.refactor.replacing import has_own_lines
from picklefix.refactor.settled import listed
from picklefix.rules.late_binding.defaults import bind_as_defaults

_USE_RECURSE = "Save it with `dill.dump(..., recurse=True)` or with cloudpickle."
_IMPORT_INSIDE = "Import it inside the function."
_ALWAYS_RECURSES = re.compile(r"""settings\s*\[\s*["']recurse["']\s*\]\s*=\s*True""")


def are_dropped(check: Check) -> bool:
    """Whether the project uses dill, and does not tell it to save globals."""

    def compute() -> bool:
        project = check.program.project
        users = project.modules(project.paths_matching("dill"))
        return project.uses_name("dill") and not any(m.search(_ALWAYS_RECURSES) for m in users)

    return check.once("dill", compute)


def may_save(check: Check) -> bool:
    """Whether the file uses dill, or imports from a module of the project that saves with it."""
    project = check.program.project
    savers = (
        path
        for template in (r"pickle_module *= *%s", r"%s *\. *dump")
        for path in project.paths_matching("dill", template)
    )
    return check.mentions("dill", *(Path(path).stem for path in savers))


def lost_by(check: Check, node: Closure, save: ast.AST | None = None) -> list[Capture]:
    """Until the `save` is known, all that some save would lose."""
    needed = _globals_read(check, node)
    if check.once("script", lambda: _is_script(check)) and (not save or _is_main_at(check, save)):
        return needed
    # The loader imports the module, and so has every global as the import leaves it.
    is_saved_by_name = isinstance(node, Def) and not inner_scope(node).is_local
    changes = check.program.imports.changes_after_import
    return [] if is_saved_by_name else [c for c in needed if changes(c.variable)]


def _globals_read(check: Check, node: Closure) -> list[Capture]:
    """Without the builtins, and without the dunders that every module has."""
    return [
        capture
        for capture in outer_variables(node)
        if capture.variable.is_global
        and not capture.name.endswith("__")
        and check.program.names(capture.uses[0]) != [f"builtins.{capture.name}"]
    ]


def _is_script(check: Check) -> bool:
    """Whether the file does its work when it is run, so that its functions live in `__main__`."""
    body = check.module.tree.body
    if check.module.document.is_notebook or any(map(is_main_guard, body)):
        return True
    calls = [s.value for s in body if isinstance(s, ast.Expr) and isinstance(s.value, ast.Call)]
    if any(isinstance(v, Function) for call in calls for v in check.program.values(call.func)):
        return True
    doers = {"dump", "dumps", "save", *(s.name for s in body if isinstance(s, Def))}
    statements = (s for s in body if not isinstance(s, Def | ast.ClassDef))
    return any(_calls_one_of(statement, doers) for statement in statements)


def _is_main_at(check: Check, save: ast.AST) -> bool:
    """A module of a package is mostly imported, though it may have a demo under a main guard."""
    if not is_in_package(check.program, check.module):
        return True
    tops = (link for link in leading_to(check.program, save) if not enclosing_function(link))
    return any(module_of(top) is check.module for top in tops)


def _calls_one_of(statement: ast.stmt, names: set[str]) -> bool:
    if isinstance(statement, ast.Assign):  # a module may well compute its constants
        names = names & {"dump", "dumps"}
    calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
    return any(last_name(call) in names or last_name(call).startswith("save") for call in calls)


def bind(check: Check, saved: Closure) -> Fix:
    """The functions of this file that it uses are saved in the same way, and need the same."""
    functions: list[Closure] = [saved]
    changes: list[Change] = []
    risks: list[str] = []
    for function in functions:
        needed = _globals_read(check, function)
        for capture in needed:
            _require_final(check, function, capture)
            _require_savable(check, capture)
            risks += _sharing_risks(check, capture)
        for capture in (*needed, *captures_of(function)):
            functions += [f for f in _functions_in(check, capture) if f not in functions]
        if not needed:
            continue
        if isinstance(function, Def):
            _require_plain(check, function)
        changes.append(bind_as_defaults(check, function, needed, keyword_only=True))
    names = listed(_globals_read(check, saved))
    helpers = ", here and in the functions that it calls" if len(changes) > 1 else ""
    return Fix(f"Bind {names} as keyword-only defaults{helpers}.", "; ".join(risks), tuple(changes))


def _require_savable(check: Check, capture: Capture) -> None:
    for alias in capture.variable.bindings:
        is_dotted = isinstance(alias, ast.alias) and "." in alias.name and not alias.asname
        if is_dotted and (name := getattr(alias, "name", "")) not in check.program.known.modules:
            raise NoFix(
                f"the loader would import `{capture.name}` without `{name}`", _IMPORT_INSIDE
            )
    kind = unpicklable_kind(check.program, capture.uses[0])
    if kind and kind not in SAVED_BY_DILL:
        raise NoFix(
            f"`{capture.name}` is {kind}, which dill cannot save with the function",
            "Make it inside the function, or pass it to each call.",
        )


def _sharing_risks(check: Check, capture: Capture) -> list[str]:
    """Loaded by the same script, the function changes the script's own global today."""
    is_data = not any(isinstance(binding, ast.alias) for binding in capture.variable.bindings)
    if is_data and check.module.contains("load") and Mutation(check.program).among(capture.uses):
        return [f"once loaded, it would change its own copy of `{capture.name}`"]
    return []


def _require_plain(check: Check, function: Def) -> None:
    if function.decorator_list or not has_own_lines(check, function):
        raise NoFix(f"`{function.name}` is decorated, or shares its line", _USE_RECURSE)


def _functions_in(check: Check, capture: Capture) -> list[Closure]:
    """This file's functions that a variable is, or holds."""
    values = filter(None, map(assigned_value, capture.variable.bindings))
    parts = [part for value in values for part in _held(value)]
    found: dict[Closure, None] = {}
    for value in (v for node in (capture.uses[0], *parts) for v in check.program.values(node)):
        if not isinstance(value, Function | Class | Instance):
            continue
        if value.scope.module is not check.module:
            continue
        if not isinstance(value.scope.node, Closure) or value.scope.owner_class:
            raise NoFix(
                f"`{capture.name}` needs a class, whose methods lose their globals too",
                _USE_RECURSE,
            )
        found[value.scope.node] = None
    return list(found)


def _held(value: ast.expr) -> list[ast.expr]:
    """The items of a display, and the arguments of a call such as `partial` or `vectorize`."""
    match value:
        case ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.Dict(values=parts):
            return [*parts, *(inner for part in parts for inner in _held(part))]
        case ast.ListComp(elt=part) | ast.DictComp(value=part):
            return [part]
        case ast.Call():
            return [*value.args, *(keyword.value for keyword in value.keywords)]
    return []


def _require_final(check: Check, function: Closure, capture: Capture) -> None:
    variable = capture.variable
    when = timing(check.program, function, variable)
    if when is Timing.UNBOUND and len(variable.bindings) == 1:
        is_ready = is_ready_before(check, variable, len(check.module.text))
        if is_ready and _runs_after(check, function, variable.bindings[0]):
            when = Timing.SETTLED
    if when is Timing.UNBOUND:
        raise NoFix(
            f"`{capture.name}` may have no value yet where the function is defined", _USE_RECURSE
        )
    is_replaced = check.program.imports.assigned_elsewhere(variable) or _is_patched(check, variable)
    if when is not Timing.SETTLED or is_replaced:
        raise NoFix(
            f"`{capture.name}` is assigned again, and a default would keep the old value",
            _USE_RECURSE,
        )


def _runs_after(check: Check, function: Closure, binding: ast.AST) -> bool:
    """Whether it is made in a function that nothing can call until the binding has run."""
    body = check.module.tree.body
    earlier = body[: index_in_block(top_statement(binding)) + 1]
    definitions = [s for s in earlier if isinstance(s, Def | ast.ClassDef)]
    leading = [top_statement(function)]  # the definitions whose call may lead to the function
    for known in leading:
        name = getattr(known, "name", "")
        leading += [d for d in definitions if d not in leading and name in _names_in([d])]
    if not inner_scope(function).is_local or not isinstance(leading[0], Def | ast.ClassDef):
        return False
    # A decorator may call what it is given.
    decorators = (d for each in leading for d in getattr(each, "decorator_list", ()))
    if any(isinstance(v, Function | Class) for d in decorators for v in _callees(check, d)):
        return False
    names = {getattr(each, "name", "") for each in leading}
    return names.isdisjoint(_names_in([code for s in earlier for code in _run_at_once(s)]))


def _callees(check: Check, decorator: ast.expr) -> Values:
    return check.program.values(decorator.func if isinstance(decorator, ast.Call) else decorator)


def _run_at_once(statement: ast.stmt) -> list[ast.AST]:
    if isinstance(statement, ast.ClassDef):
        inner = (code for member in statement.body for code in _run_at_once(member))
        return [*statement.decorator_list, *statement.keywords, *inner]
    if isinstance(statement, Def):
        return [*statement.decorator_list, *defaults_of(statement).values()]
    return [statement]


def _names_in(nodes: list[ast.AST]) -> set[str]:
    return {part.id for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name)}


def _is_patched(check: Check, variable: Variable) -> bool:
    """By `mock.patch("job.OFFSET")`, `setattr(job, "OFFSET", 2)` and the like."""
    stem = re.escape(Path(check.program.project.place_of(check.module)).stem)
    setter = r"(?:patch|patch\.object|setattr)\(\s*"
    owner = rf"""f?["'][^"']*(?:{stem}|__main__|\}})\.|[^,]+,\s*["']"""
    target = rf"""{setter}(?:{owner}){variable.name}["']"""
    several = rf"patch\.multiple\([^)]*\b{variable.name} *="
    return any(check.program.project.search(variable.name, re.compile(f"{target}|{several}")))
