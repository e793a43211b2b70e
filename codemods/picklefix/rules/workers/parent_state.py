"""What else a forked worker inherits from its parent, besides the globals that a fix hands over.

A fix lets spawned workers run. If they then lack some of this, a loud error has become a quiet one.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator
from typing import TypeGuard

from picklefix.analysis.program import Program
from picklefix.analysis.project.call_chains import leading_to
from picklefix.analysis.project.symbols import Class, ProjectModule, is_uncertain
from picklefix.analysis.syntax.captures import captures_of
from picklefix.analysis.syntax.control import foreign_bindings
from picklefix.analysis.syntax.nodes import (
    Closure,
    ancestors,
    assigned_value,
    decorator_names,
    defaults_of,
    last_name,
    text_constant,
)
from picklefix.analysis.syntax.scopes import Variable, enclosing_function, module_of, variable_of
from picklefix.analysis.values.module_state import defining
from picklefix.analysis.values.possible_changes import possible_changes
from picklefix.frameworks.schema import Conduct
from picklefix.refactor.context import Check
from picklefix.rules.workers.conduct import ONLY_ONCE, conduct_of, setting_of
from picklefix.rules.workers.launches import Launch
from picklefix.rules.workers.needs import reads_in
from picklefix.rules.workers.order import may_precede
from picklefix.rules.workers.reach import ReachedCode, evaluated, is_under_guard
from picklefix.rules.workers.script import is_guard
from picklefix.rules.workers.steps import IMPORTS, is_code
from picklefix.rules.workers.tasks import packages_used, possible_worker_code

_SETTER = re.compile(
    r"(?i)set|use|able|conf|init|regist|patch|install|default|option|allow|load|create|mode|prec"
)
_IMPORTING = {"import_module", "__import__", "exec_module", "load_module", "run_path", "run_module"}


def after_import(program: Program, launch: Launch) -> ReachedCode:
    """The guards of the scripts that lead to a launch, and the functions on the way."""
    links = leading_to(program, launch.call)
    scripts = dict.fromkeys(module_of(link) for link in links if is_under_guard(link))
    guards = (each for script in scripts for each in script.tree.body if is_guard(each))
    functions = [(function, link) for link in links if (function := enclosing_function(link))]
    return ReachedCode(program, [node for each in guards for node in evaluated(each)], functions)


def may_be_a_setting(program: Program, launch: Launch, call: ast.AST) -> bool:
    """An unknown call of another library: by its name, or because the workers use that one."""
    used = packages_used(program, launch)
    names = program.names(call.func) if isinstance(call, ast.Call) else []
    return any(name.partition(".")[0] in used or _SETTER.search(name) for name in names)


class ParentState:
    """`skipped`: the code that the parent runs, and a spawned worker's import does not."""

    def __init__(self, check: Check, launch: Launch, skipped: Collection[ast.AST]) -> None:
        self._check, self._program, self._launch = check, check.program, launch
        self._workers = possible_worker_code(check.program, launch)
        self._all_skipped = set(skipped)
        self._run = {enclosing_function(node) for node in skipped}
        self._skipped = [node for node in skipped if node not in self._workers]

    def risks(self, handed: Collection[Variable]) -> Iterator[str]:
        yield from self._blocks()
        yield from self._warm_caches()
        yield from self._later_environment(handed)
        is_filled = False
        for name, reads in self._remade(handed):
            changes = list(possible_changes(self._program, reads, everywhere=True))
            is_filled |= any(change not in self._workers for change in changes)
            if change := next(filter(self._is_missed, changes), None):
                where = self._check.where(change)
                yield f"a spawned worker would not see what {where} may do to `{name}`"
        for variable in self._hidden_state():
            changes = [
                *possible_changes(self._program, variable.reads),
                *foreign_bindings(variable),
            ]
            missed = (c for c in changes if c in self._all_skipped and self._comes_first(c))
            if change := next(missed, None):
                where = self._check.where(change)
                yield f"a spawned worker would not see what {where} may do to `{variable.name}`"
        yield from self._set_through_parameters(handed)
        for node in self._skipped:
            if self._imports_for_effect(node, is_filled) and self._comes_first(node):
                where = self._check.where(node)
                yield f"a spawned worker would lack what the import at {where} registers"

    def settings(self) -> Iterator[str]:
        program = self._program
        repeated = {ast.dump(call) for call in self._workers.calls()}
        for node in (node for node in self._skipped if not _is_a_global(program, node)):
            conduct = conduct_of(program, node)
            is_doubtful = Conduct.MAY_SET in conduct and may_be_a_setting(
                program, self._launch, node
            )
            is_setting = Conduct.SETS in conduct or _makes_warnings_raise(node)
            is_lacking = (is_setting or is_doubtful) and ast.dump(node) not in repeated
            if is_lacking and self._comes_first(node):
                where = self._check.where(node)
                yield f"a spawned worker would skip {where}, which may be a setting"

    def _comes_first(self, node: ast.AST) -> bool:
        starts = self._launch.starts or [self._launch.call]
        return any(may_precede(self._program, node, start) is not False for start in starts)

    def _blocks(self) -> Iterator[str]:
        """A worker that is forked inside `with np.errstate(...)` stays inside."""
        program, launch = self._program, self._launch
        links = (link for start in launch.starts for link in leading_to(program, start))
        items = (i for link in links for a in ancestors(link) for i in getattr(a, "items", ()))
        for call in (i.context_expr for i in items if isinstance(i.context_expr, ast.Call)):
            if any(Conduct.SETS in program.known.conduct.get(n) for n in program.names(call.func)):
                yield f"a spawned worker would not have the setting of {self._check.where(call)}"

    def _warm_caches(self) -> Iterator[str]:
        """A forked worker inherits what the parent has put into a function's cache."""
        for function in self._workers.entered:
            if _is_cached(function.node) and function in self._run:
                nodes = ReachedCode(self._program, functions=[(function, function.node)]).nodes
                if any(conduct_of(self._program, node) & ONLY_ONCE for node in nodes):
                    yield f"a spawned worker would compute its own result of `{function.name}`"

    def _later_environment(self, handed: Collection[Variable]) -> Iterator[str]:
        """A worker's import sees what the script sets only after its own imports."""
        script = self._check.module
        imports = [script.span(s).start for s in script.tree.body if isinstance(s, IMPORTS)]
        for variable in dict.fromkeys(n.variable for n in reads_in(self._program, self._workers)):
            is_foreign = variable.scope.module is not script and variable not in handed
            values = filter(None, map(assigned_value, variable.bindings if is_foreign else ()))
            settings = (setting_of(part, script) for value in values for part in ast.walk(value))
            if any(found.start() > max(imports, default=0) for found in filter(None, settings)):
                yield f"a spawned worker would make `{variable.name}` from the changed environment"

    def _remade(self, handed: Collection[Variable]) -> Iterator[tuple[str, list[ast.AST]]]:
        """The objects that a worker makes for itself, each with the expressions that give it."""
        program = self._program
        for variable in dict.fromkeys(need.variable for need in reads_in(program, self._workers)):
            if variable in handed or is_code(variable):
                continue
            if variable.is_global:
                yield variable.name, [*variable.reads, *program.imports.references(variable)]
            else:
                nodes = (
                    n for n in [*self._skipped, *self._workers.nodes] if _is_named(n, variable)
                )
                yield variable.name, [n for n in nodes if variable in defining(program, n)]
        for function in self._workers.entered:
            assert isinstance(function.node, Closure)
            if _is_cached(function.node):
                callers = program.references.callers(function).in_full()
                yield f"{function.name}()", [caller.call for caller in callers]
            for default in _mutable_defaults(function.node):
                yield default.name, [*default.reads]

    def _set_through_parameters(self, handed: Collection[Variable]) -> Iterator[str]:
        """`tune(Config)`, where `tune` assigns `target.rate` of whatever it is given."""
        program = self._program
        needs = (need for need in reads_in(program, self._workers) if need.variable not in handed)
        read = {n.variable.name for n in needs if not is_code(n.variable)}
        for node in self._skipped if read else ():
            if _may_set_a_global(program, node, read) and self._comes_first(node):
                yield f"a spawned worker would not see what {self._check.where(node)} may set"

    def _hidden_state(self) -> Iterator[Variable]:
        """What functions keep from the import on, in a default or a closure, out of a fix's reach.

        A table that parent and workers both add to counts too: `ids.setdefault(word, len(ids))`.
        """
        for function in self._workers.entered:
            assert isinstance(function.node, Closure)
            yield from _mutable_defaults(function.node)
            for variable in (capture.variable for capture in captures_of(function.node)):
                if variable.scope not in self._workers.entered and variable.scope not in self._run:
                    yield variable

    def _is_missed(self, change: ast.AST) -> bool:
        """What the workers run too is each process's own, as a cache is."""
        if change in self._all_skipped:
            return change not in self._workers and self._comes_first(change)
        # `for each in callbacks: each.step()` is not seen to run any method.
        method = enclosing_function(change)
        name = method.name if method and method.owner_class else None
        calls = (n for n in self._skipped if isinstance(n, ast.Call) and last_name(n) == name)
        return any(map(self._comes_first, calls))

    def _imports_for_effect(self, node: ast.AST, is_filled: bool) -> bool:
        """`is_filled`: other code adds to something that the workers read, as to a registry."""
        if not isinstance(node, ast.alias):
            return isinstance(node, ast.Call) and last_name(node) in _IMPORTING
        if node.name == "*" or not variable_of(node).reads:
            return True
        values = self._program.resolver.of_binding(node) if is_filled else ()
        is_own = any(isinstance(value, ProjectModule) for value in values)
        return is_own or (is_filled and bool(self._program.definitions.of(node).in_full()))


def _may_set_a_global(program: Program, node: ast.AST, names: Collection[str]) -> bool:
    """Or a class attribute, through a variable of a function. If in doubt, by its name."""
    match node:
        case ast.Attribute(ast.Name() as owner, name, ast.Store()) if name in names:
            is_named = True
        case ast.Call(ast.Name("setattr"), [ast.Name() as owner, _, _]):
            is_named = False
        case _:
            return False
    variable = variable_of(owner)
    if variable.is_global or variable.scope.receiver in variable.bindings:
        return False
    values = program.definitions.origins(owner).in_full()
    is_unknown = is_named and all(is_uncertain((value,)) for value in values)
    return is_unknown or any(isinstance(value, Class | ProjectModule) for value in values)


def _mutable_defaults(function: Closure) -> Iterator[Variable]:
    for parameter, default in defaults_of(function).items():
        if isinstance(default, ast.List | ast.Dict | ast.Set | ast.Call):
            yield variable_of(parameter)


def _is_a_global(program: Program, node: ast.AST) -> bool:
    """As `config.label` is, which is handed over if workers read it."""
    owners = program.values(node.value) if isinstance(node, ast.Attribute) else ()
    return any(isinstance(owner, ProjectModule) for owner in owners)


def _is_named(node: ast.AST, variable: Variable) -> TypeGuard[ast.Attribute]:
    return isinstance(node, ast.Attribute) and node.attr == variable.name


def _is_cached(function: ast.AST) -> bool:
    return any("cache" in name or "memo" in name for name in decorator_names(function))


def _makes_warnings_raise(node: ast.AST) -> bool:
    is_filter = isinstance(node, ast.Call) and last_name(node) in ("simplefilter", "filterwarnings")
    return is_filter and any(text_constant(part) == "error" for part in ast.walk(node))
