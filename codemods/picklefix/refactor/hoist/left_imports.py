"""The imports of the enclosing function that only the moved function used.

One goes if running it later makes no difference. Any other stays, marked for linters.
"""

from __future__ import annotations

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterator

from picklefix.analysis.limits import gathered
from picklefix.analysis.project.call_chains import callers_of
from picklefix.analysis.project.testing import is_in_test
from picklefix.analysis.syntax.nodes import (
    Closure,
    ancestors,
    block_of,
    index_in_block,
    is_within,
    parent,
)
from picklefix.analysis.syntax.scopes import Variable, module_of, runs_inside, scope_of, variable_of
from picklefix.model.plans import Change, ReplaceExpression, Span, Wait
from picklefix.refactor import placement, replacing
from picklefix.refactor.context import Check
from picklefix.refactor.hoist.moved import MovedFunction
from picklefix.refactor.imports import MOST_TURNS, imported_packages, without_names
from picklefix.refactor.respelling import own_annotations

Statement = ast.Import | ast.ImportFrom
# Importing these can fail, or does something.
_NOT_INERT = {"this", "antigravity", "readline", "rlcompleter", "tkinter", "curses", "fcntl"}
_NOT_INERT |= {"resource", "pwd", "grp", "termios", "winreg", "msvcrt", "ssl", "lzma", "sqlite3"}


def left_imports(moved: MovedFunction) -> Iterator[Change]:
    check = moved.check
    annotations = [a for node in moved.group for a in own_annotations(node).values()]
    names = (n for a in annotations for n in ast.walk(a) if isinstance(n, ast.Name))
    named = (scope_of(moved.node).lookup(name.id) for name in names)
    unused: dict[Statement, list[ast.alias]] = defaultdict(list)
    for variable in dict.fromkeys([*moved.bound.imported, *named]):
        if not _is_local_import(variable):
            continue
        others = [
            read
            for read in variable.reads
            if not any(runs_inside(read, node) for node in moved.group)
            and not any(is_within(read, annotation) for annotation in annotations)
        ]
        if not others:
            for alias in variable.bindings:
                statement = parent(alias)
                assert isinstance(alias, ast.alias)
                assert isinstance(statement, Statement)
                unused[statement].append(alias)
        elif len(others) <= MOST_TURNS:
            # They may be moving too: take turns, so that the last to go removes it.
            yield from (Wait(check.module.span(read)) for read in others)
    for statement, aliases in unused.items():
        if _can_go(moved, statement, aliases):
            yield without_names(check, statement, aliases)
        else:
            yield from _marked(check, statement)


def _is_local_import(variable: Variable) -> bool:
    is_imported = all(isinstance(binding, ast.alias) for binding in variable.bindings)
    return variable.scope.kind == "function" and bool(variable.bindings) and is_imported


def _can_go(moved: MovedFunction, statement: Statement, aliases: list[ast.alias]) -> bool:
    check, scope = moved.check, variable_of(aliases[0]).scope
    if parent(statement) is not scope.node or placement.reads_locals(check, scope):
        return False
    start, end = check.module.span(statement)
    if "#" in check.module.text[start : check.module.line_end(end)]:
        return False
    return (
        replacing.is_removable(check, statement)
        and all(replacing.can_rename(check, alias, []) for alias in aliases)
        and all(_can_run_later(moved, statement, alias) for alias in aliases)
    )


def _can_run_later(moved: MovedFunction, statement: Statement, alias: ast.alias) -> bool:
    if isinstance(statement, ast.ImportFrom):
        name = "" if statement.level else statement.module or ""
    else:
        name = alias.name
    package, loaded = name.partition(".")[0], imported_packages(moved.check, moved.before)
    # `import os.path` may be what makes `os.path` work for other code.
    if package in sys.stdlib_module_names and package not in _NOT_INERT:
        return name == package
    if package in loaded:
        return name == package and isinstance(statement, ast.Import)
    is_framework = package in moved.check.program.known.machine_learning
    return (
        is_framework
        and _is_last_effect(statement)
        and not _matters_to_callers(moved, statement, package)
    )


def _is_last_effect(statement: Statement) -> bool:
    """Whether the function goes on to nothing, such as seeding, that must follow the import."""
    pending: list[ast.AST] = [*block_of(statement)[index_in_block(statement) + 1 :]]
    for node in pending:
        if isinstance(node, ast.Call) or getattr(node, "decorator_list", None):
            return False
        if isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(node.ctx, ast.Load):
            return False
        pending += [node.args] if isinstance(node, Closure) else ast.iter_child_nodes(node)
    return True


def _matters_to_callers(moved: MovedFunction, statement: Statement, package: str) -> bool:
    """One may count on an `ImportError`, or set seeds or the environment once it is imported."""
    program = moved.check.program
    calls = gathered(lambda: callers_of(program, scope_of(statement)))
    for call in (call for call in calls.seen if not is_in_test(program.project, call)):
        module = module_of(call)
        if re.search(rf"(?m)^(?:import|from) {package}\b", module.text):
            continue
        if module.contains("environ", "seed") or any(
            hasattr(a, "handlers") for a in ancestors(call)
        ):
            return True
    return bool(calls.cut_offs)


def _marked(check: Check, statement: Statement) -> Iterator[ReplaceExpression]:
    start = check.module.span(statement).start
    line = check.module.text[start : check.module.line_end(start)].rstrip()
    if replacing.has_own_lines(check, statement) and "noqa" not in line and line[-1] != "\\":
        yield ReplaceExpression(Span(start, start + len(line)), f"{line}  # noqa: F401")
