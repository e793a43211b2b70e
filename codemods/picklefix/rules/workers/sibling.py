"""Moves definitions from a script to a new module beside it, with all that they need."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import count, groupby, islice
from pathlib import PurePath

from picklefix.analysis.project.call_chains import is_in_package
from picklefix.analysis.syntax.nodes import Def, is_load, top_statement
from picklefix.analysis.syntax.scopes import Variable, is_linked, variable_of
from picklefix.analysis.values.module_state import changes_to
from picklefix.frameworks.schema import Conduct
from picklefix.model.findings import Fix
from picklefix.model.plans import Change, NewModule, ReplaceStatement, Span
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.imports import import_text
from picklefix.refactor.naming.words import snake_case
from picklefix.refactor.replacing import whole_span
from picklefix.rules.workers.script import is_guard
from picklefix.rules.workers.steps import IMPORTS, Step, steps_of, writers_of

Definition = Def | ast.ClassDef

_ARGUMENTS = re.compile(r"\bargv\b|\bparse_(?:known_)?args\b")
_BY_HAND = "Move it to a module, and give it what it needs from the script as arguments."


def plan_sibling(check: Check, nodes: Sequence[Definition]) -> Fix:
    if check.module.document.is_notebook:
        raise NoFix("it is defined in a notebook", "Move it to a module, and import it from there.")
    move = _Move(check, nodes)
    name = _free_name(check)
    names = ", ".join(f"`{node.name}`" for node in nodes)
    return Fix(
        f"Move {names} to the new module `{name}.py`.",
        f"`__name__` and `__file__` change for the moved code, and whatever loads the file must be "
        f"able to import `{name}`",
        (move.new_module(f"{name}.py"), *move.edits(_spelling(check, name))),
    )


def _free_name(check: Check) -> str:
    stem = f"{snake_case(check.module.path.stem)}_defs"
    stem = stem if stem.isidentifier() and stem.isascii() else "script_defs"
    names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
    project, own = check.program.project, str(check.module.path)
    # `train-a` and `train_a.py` would want the same name in one run.
    rivals = sorted(
        path
        for path in project.paths_under(str(check.module.path.parent))
        if snake_case(PurePath(path).stem) == snake_case(check.module.path.stem)
        if PurePath(path).parent == check.module.path.parent
    )
    free = (name for name in names if not project.paths_named(name))
    return next(islice(free, rivals.index(own) if own in rivals else 0, None))


def _spelling(check: Check, name: str) -> str:
    """As the script imports its neighbours: a file that is run by its path has no package."""
    module, package = check.module, check.program.project.dotted_name(check.module).split(".")[:-1]
    imports = [s for s in module.tree.body if isinstance(s, IMPORTS)]
    if any(getattr(statement, "level", 0) for statement in imports):
        return f".{name}"
    sources = (getattr(s, "module", None) or s.names[0].name for s in imports)
    is_absolute = package and any(source.split(".")[0] == package[0] for source in sources)
    is_absolute = is_absolute or module.path.name == "__main__.py"
    return (
        ".".join([*package, name]) if is_absolute and is_in_package(check.program, module) else name
    )


class _Move:
    def __init__(self, check: Check, nodes: Sequence[Definition]) -> None:
        self._check, self._nodes = check, nodes
        self._steps = steps_of(check.program, check.module)
        writers = writers_of(check.program, self._steps)
        needed = [s for s in self._steps if any(node in s.statements for node in nodes)]
        self._imported: set[Variable] = set()
        for step in needed:
            for variable in _globals_in(check, step):
                own = [s for s in writers[variable] if not _only_calls_changers(s, variable)]
                if all(writer.is_import for writer in own):
                    self._imported.add(variable)
                else:
                    self._require_constant(variable, writers[variable])
                needed += [s for s in own if s not in needed and not _is_plain_import(s)]
        self._needed = sorted(needed, key=lambda step: step.index)
        self._moved = {each for step in needed if not step.is_import for each in step.statements}

    def _require_constant(self, variable: Variable, writers: list[Step]) -> None:
        """An import of the new module must give it the value that it has in the script."""
        check, name = self._check, variable.name
        changes = changes_to(check.program, variable)
        changes += [s.statements[0] for s in writers if is_guard(s.statements[0])]
        changes += [s.statements[0] for s in writers if _only_calls_changers(s, variable)]
        if changes:
            raise NoFix(
                f"it needs `{name}`, which the script sets at {check.where(changes[0])}: once "
                "moved or imported, it would silently not have that value",
                _BY_HAND,
            )
        for step in writers:
            source = "".join(map(check.module.source, step.statements))
            reads_arguments = not step.is_definition and _ARGUMENTS.search(source)
            if step.conduct & ~Conduct.TUNES or reads_arguments:
                raise NoFix(
                    f"it needs `{name}`, and every loader would have to run "
                    f"{check.where(step.statements[0])} again",
                    _BY_HAND,
                )

    def new_module(self, name: str) -> NewModule:
        check, module, header = self._check, self._check.module, []
        for step in filter(_is_plain_import, self._steps):
            for statement in (s for s in step.statements if isinstance(s, IMPORTS)):
                is_future = getattr(statement, "module", "") == "__future__"
                aliases = [
                    alias
                    for alias in statement.names
                    if is_future or alias.name == "*" or variable_of(alias) in self._imported
                ]
                start = module.line_start(module.span(statement).start)
                follows_a_gap = not module.text[
                    module.line_start(max(start - 1, 0)) : start
                ].strip()
                header += [""] * follows_a_gap + (
                    [import_text(statement, aliases)] if aliases else []
                )
        lines = "\n".join(line for line, _ in groupby(header)).strip().splitlines()
        return NewModule(name, tuple(lines), tuple(_span(check, step) for step in self._needed))

    def edits(self, source: str) -> Iterator[Change]:
        """The import stands where the first definition stood, so old files still load here."""
        names = sorted(v.name for v in self._variables(self._moved) if self._is_kept(v))
        runs = groupby(self._steps, lambda step: step.statements[0] in self._moved)
        line: tuple[str, ...] = (f"from {source} import {', '.join(names)}",)
        for steps in (list(run) for is_moved, run in runs if is_moved):
            first, last = _span(self._check, steps[0]), _span(self._check, steps[-1])
            module = self._check.module
            below = module.line_end(last.end) + 1
            line += ("",) * bool(line and module.text[below : module.line_end(below)].strip())
            yield ReplaceStatement(Span(first.start, last.end), line, with_comments=True)
            line = ()
        for step in filter(_is_plain_import, self._steps):
            statement = step.statements[0]
            assert isinstance(statement, IMPORTS)
            kept = [a for a in statement.names if a.name == "*" or not self._is_unused(a)]
            span = self._check.module.span(statement)
            has_comment = "#" in self._check.module.document.lines(*span)
            if kept != statement.names and len(step.statements) == 1 and not has_comment:
                lines = (import_text(statement, kept),) if kept else ()
                yield ReplaceStatement(span, lines, keeps_gap=True)

    def _variables(self, statements: set[ast.stmt]) -> set[Variable]:
        steps = (step for step in self._steps if step.statements[0] in statements)
        found = (
            variable_of(n) for s in steps for n in s.own if hasattr(n, "variable") and _binds(n)
        )
        return {variable for variable in found if variable.is_global}

    def _is_kept(self, variable: Variable) -> bool:
        """Whether the script, a file that imports it or one that it has saved may want the name."""
        is_read = any(top_statement(read) not in self._moved for read in variable.reads)
        staying = (s for s in self._steps if s.statements[0] not in self._moved)
        return (
            is_read
            or any(node in variable.bindings for node in self._nodes)
            or any(variable in _globals_in(self._check, step) for step in staying)
            or bool(self._check.program.imports.references(variable))
        )

    def _is_unused(self, alias: ast.alias) -> bool:
        variable = variable_of(alias)
        return variable in self._imported and not self._is_kept(variable)


def _binds(node: ast.AST) -> bool:
    return not (isinstance(node, ast.expr) and is_load(node))


def _span(check: Check, step: Step) -> Span:
    last = check.module.span(step.statements[-1])
    return Span(whole_span(check, step.statements[0]).start, last.end)


def _globals_in(check: Check, step: Step) -> list[Variable]:
    """Also those of its functions' bodies and of its annotations."""

    def compute() -> Iterator[Variable]:
        for node in (node for each in step.statements for node in ast.walk(each)):
            if isinstance(node, ast.Name):
                own = variable_of(node) if is_linked(node) else check.module.scope.declare(node.id)
                yield from [own] if own.is_global and own.bindings else []

    return check.once((step, "globals"), lambda: list(dict.fromkeys(compute())))


def _only_calls_changers(step: Step, variable: Variable) -> bool:
    """Whether it changes the variable without naming it."""
    return not any(getattr(node, "variable", None) is variable for node in step.own) and not (
        step.is_definition
    )


def _is_plain_import(step: Step) -> bool:
    return all(isinstance(statement, IMPORTS) for statement in step.statements)
