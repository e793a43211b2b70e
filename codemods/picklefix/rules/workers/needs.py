"""The globals that workers read, and those of them that a spawned worker has no right value for."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from picklefix.analysis.program import Program
from picklefix.analysis.project.call_chains import leading_to
from picklefix.analysis.project.symbols import ProjectModule
from picklefix.analysis.syntax.nodes import (
    Def,
    ancestors,
    assigned_value,
    call_of,
    is_load,
    is_none,
    last_name,
    parent,
    targets_of,
    under_main_guard,
)
from picklefix.analysis.syntax.scopes import Variable, enclosing_function, module_of, variable_of
from picklefix.analysis.values.module_state import changes_to, defining, runs_after_import
from picklefix.analysis.values.mutation import Mutation
from picklefix.frameworks.schema import Conduct
from picklefix.rules.workers.conduct import conduct_of
from picklefix.rules.workers.launches import Launch
from picklefix.rules.workers.order import may_precede
from picklefix.rules.workers.reach import ReachedCode, is_under_guard
from picklefix.rules.workers.tasks import initializer_code, worker_code

_BRANCHES = ast.If | ast.IfExp | ast.BoolOp | ast.Try | ast.Match
_PER_PROCESS = ("weakref.", "threading.local", "contextvars.")


class Need(NamedTuple):
    variable: Variable  # where the project defines it
    use: ast.expr  # in a worker
    is_changed_in_place: bool = False  # so other references to the object are stale too

    @property
    def target(self) -> Variable:
        """What a worker must assign. `from config import TABLE` makes a global of its own."""
        own = variable_of(self.use) if isinstance(self.use, ast.Name) else None
        return own if own and own.is_global else self.variable

    @property
    def imports(self) -> list[ast.alias]:
        """If only an import that workers skip binds it."""
        aliases = [b for b in self.variable.bindings if isinstance(b, ast.alias)]
        return aliases if len(aliases) == len(self.variable.bindings) == 1 else []

    def rebindings(self, program: Program) -> list[ast.AST]:
        target = self.target
        if target.is_global:
            return [*target.bindings, *program.imports.stores_elsewhere(target)]
        return [change for change in changes_to(program, target) if not is_load(change)]


class Stale(NamedTuple):
    need: Need
    change: ast.AST  # what gives the parent its value
    is_missing: bool = False  # the worker has no value at all
    always_fails: bool = False


def reads_in(program: Program, code: ReachedCode) -> Iterator[Need]:
    for node in code.nodes:
        if isinstance(node, ast.Name | ast.Attribute) and (is_load(node) or _is_updated(node)):
            own = variable_of(node) if isinstance(node, ast.Name) else None
            found = defining(program, node) or ([own] if own and own.is_global else [])
            yield from (Need(variable, node) for variable in found if variable.bindings)
            if not found and isinstance(node, ast.Attribute):
                yield from (Need(variable, node) for variable in _added(program, node))


def _added(program: Program, read: ast.Attribute) -> Iterator[Variable]:
    """A global that only another file assigns, as in `config.options = ...`."""
    for owner in program.values(read.value):
        module = isinstance(owner, ProjectModule) and program.project.source_of(owner.place)
        if module and program.imports.assigned_elsewhere(module.scope.declare(read.attr)):
            yield module.scope.declare(read.attr)


def _is_updated(node: ast.AST) -> bool:
    return isinstance(parent(node), ast.AugAssign)


def is_set_by(program: Program, code: ReachedCode, need: Need) -> bool:
    """Whether the code gives the variable a value that does not depend on the old one."""
    stores = need.rebindings(program) if need.target.is_global else changes_to(program, need.target)
    return any(
        store in code and not _is_updated(store)
        for store in stores
        if not (isinstance(store, ast.expr) and is_load(store))
    )


def shared_makers(program: Program, variable: Variable) -> list[ast.Call]:
    """The calls that make it a lock, a queue or shared memory, or a container of those."""
    values = filter(None, map(assigned_value, variable.bindings))
    calls = (part for value in values for part in ast.walk(value) if isinstance(part, ast.Call))
    return [call for call in calls if Conduct.SHARES in conduct_of(program, call)]


def stale_reads(program: Program, launch: Launch) -> list[Stale]:
    def compute() -> Iterator[Stale]:
        for need in reads_in(program, worker_code(program, launch)):
            if found := _stale(program, launch, need):
                yield found

    return program.once((launch.call, "stale"), lambda: list(compute()))


def _stale(program: Program, launch: Launch, need: Need) -> Stale | None:
    variable, code = need.variable, worker_code(program, launch)
    kinds = {isinstance(b, ast.Name) for b in variable.bindings if not isinstance(b, ast.alias)}
    if kinds == {False} and any(isinstance(b, Def | ast.ClassDef) for b in variable.bindings):
        return None  # a definition is a finding of its own
    if not launch.launcher.imports_script and _travels_by_value(launch, need):
        return None
    # Also with several imports, as `import torch.utils.data` beside `import torch`.
    is_library = bool(variable.bindings) and all(
        isinstance(b, ast.alias) for b in variable.bindings
    )
    changes = [] if is_library else changes_to(program, variable)
    changes = changes or [b for b in variable.bindings if _is_skipped(program, b)]
    makers = [m for m in shared_makers(program, variable) if not runs_after_import(program, m)]
    if not (changes or makers) or is_set_by(program, code, need):
        return None
    if makers and launch.launcher.imports_script:
        return Stale(need._replace(is_changed_in_place=True), makers[0])
    stores = variable.bindings or need.rebindings(program)
    is_missing = all(_is_skipped(program, store) for store in stores)
    if not is_missing:
        if _only_writes(program, need) or any(
            c in initializer_code(program, launch) for c in changes
        ):
            return None
        if any(name.startswith(_PER_PROCESS) for name in program.names(need.use)):
            return None
        uses = (node for node in code.nodes if last_name(node) == variable.name)
        is_borg = any(last_name(t) == "__dict__" for use in uses for t in targets_of(parent(use)))
        if is_borg or any(c in code for c in changes):
            # Each process keeps its own, unless the code that starts the workers fills it for them.
            callers = {enclosing_function(link) for link in leading_to(program, launch.call)}
            changes = [c for c in changes if enclosing_function(c) in callers]
        # A name that was imported from the module does not see it rebound, under fork either.
        changes = [c for c in changes if need.target is variable or _is_in_place(c)]
    moments = launch.starts or [launch.call]
    earlier = [
        change
        for change in changes
        if change not in code and any(may_precede(program, change, at) for at in moments)
    ]
    if not earlier:
        return None
    fails = (is_missing or _is_placeholder(program, need)) and _is_certain(code, need.use)
    need = need._replace(is_changed_in_place=not is_missing and any(map(_is_in_place, earlier)))
    return Stale(need, earlier[0], is_missing, fails)


def _is_in_place(change: ast.AST) -> bool:
    return isinstance(change, ast.expr) and is_load(change)


def _is_skipped(program: Program, binding: ast.AST) -> bool:
    if enclosing_function(binding):
        tops = (link for link in leading_to(program, binding) if not enclosing_function(link))
        return runs_after_import(program, binding) or all(map(under_main_guard, tops))
    return under_main_guard(binding)


def _travels_by_value(launch: Launch, need: Need) -> bool:
    """With the functions of the script, which is any file that the tasks could be run from."""
    module = module_of(need.use)
    is_script = module is module_of(launch.call) or any(map(is_under_guard, need.variable.bindings))
    return is_script and isinstance(need.use, ast.Name)


def _only_writes(program: Program, need: Need) -> bool:
    """As in `results.append(x)`: the old contents make no difference."""
    change = Mutation(program).among([need.use])
    return change is not None and (not is_load(change) or isinstance(parent(change), ast.Expr))


def _is_placeholder(program: Program, need: Need) -> bool:
    """Whether the import leaves it `None`, and this use then raises."""
    above = parent(need.use)
    raises = isinstance(above, ast.Attribute | ast.BinOp) or call_of(need.use) is not None
    raises |= isinstance(above, ast.Subscript) and above.value is need.use
    raises &= not (isinstance(above, ast.BinOp) and isinstance(above.op, ast.Mod))
    bindings = (b for b in need.variable.bindings if not _is_skipped(program, b))
    return raises and all(is_none(assigned_value(binding)) for binding in bindings)


def _is_certain(code: ReachedCode, use: ast.AST) -> bool:
    """Whether no branch, handler or early return lies on the way from the task to the use."""
    for node in [use, *(site for site, _ in code.way_to(use)[1:])]:
        function = enclosing_function(node)
        assert function
        inner = node
        for above in ancestors(node):
            if above is function.node:
                break
            if isinstance(above, _BRANCHES) and getattr(above, "test", None) is not inner:
                return False
            inner = above
        body = getattr(function.node, "body", None)
        earlier = body[: body.index(inner)] if isinstance(body, list) and inner in body else []
        if any(isinstance(part, ast.Return) for each in earlier for part in ast.walk(each)):
            return False
    return True


def continued_generator(
    program: Program, launch: Launch, parent_code: ReachedCode
) -> ast.Call | None:
    """A draw in a worker from a global generator that the parent seeds.

    A forked worker goes on from the parent's state. A spawned one starts over, or at random.
    """
    code = worker_code(program, launch)
    if launch.launcher.reseeds or _packages(program, code, Conduct.SEEDS):
        return None
    seeded = _packages(program, parent_code, Conduct.SEEDS)
    draws = _packages(program, code, Conduct.DRAWS).items()
    return next((call for package, call in draws if seeded.keys() & {package, ""}), None)


def _packages(program: Program, code: ReachedCode, conduct: Conduct) -> dict[str, ast.Call]:
    """By the generator's package; by the empty name for `seed_everything` and the like."""
    return {
        "" if program.known.conduct.pattern(name).startswith("*") else name.partition(".")[0]: call
        for call in reversed(code.calls())
        if conduct in conduct_of(program, call)
        for name in program.names(call.func)
    }
