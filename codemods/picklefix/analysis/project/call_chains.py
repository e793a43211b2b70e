"""Backwards from a piece of code, through its callers, to the top level of the scripts."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from picklefix.analysis import limits
from picklefix.analysis.project.files import Project
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import Def, last_name, receiving_call, text_constant
from picklefix.analysis.syntax.scopes import Scope, enclosing_function

if TYPE_CHECKING:
    from picklefix.analysis.program import Program


def leading_to(
    program: Program, node: ast.AST, others: Callable[[Scope], Iterable[ast.AST]] = lambda _: ()
) -> list[ast.AST]:
    """The node, then each call that is under way while it runs, nearest first.

    `others` gives further calls that run a function.
    """
    links = [node]
    seen: set[Scope] = set()
    for link in links:
        if (function := enclosing_function(link)) and function not in seen:
            if len(seen) >= limits.CALLEES.most:
                limits.reached(limits.CALLEES)
                break
            seen.add(function)
            links += [*callers_of(program, function), *others(function)]
    return links


def callers_of(program: Program, function: Scope) -> list[ast.Call]:
    """With the calls that it is given to, as in `app.run(main)`."""
    calls = [caller.call for caller in program.references.callers(function).in_full()]
    if isinstance(function.node, Def) and not function.owner_class:
        reads = program.references.name_reads(function.node).in_full()
        calls += filter(None, map(receiving_call, reads))
    return calls


def import_of(program: Program, module: Module) -> ast.AST | None:
    """A statement or a call by which another file imports the module."""
    project = program.project
    place = project.place_of(module)
    name = module.path.parent.name if module.path.name == "__init__.py" else module.path.stem
    paths = project.paths_matching(name) if name.isidentifier() else ()
    for other in project.modules(path for path in paths if path != str(module.path)):
        for unit in other.units_mentioning(name):
            statements: list[ast.Import | ast.ImportFrom]
            statements = [*unit.nodes(ast.Import), *unit.nodes(ast.ImportFrom)]
            for statement in statements:
                if place in _places(project, other, statement):
                    return statement
            for call in unit.nodes(ast.Call):
                is_import = last_name(call) in ("import_module", "__import__") and call.args
                wanted = text_constant(call.args[0]) if is_import else None
                if wanted and place == project.imported_place(other, wanted):
                    return call
    return None


def _places(
    project: Project, importer: Module, statement: ast.Import | ast.ImportFrom
) -> list[str | None]:
    if isinstance(statement, ast.Import):
        return [project.imported_place(importer, alias.name) for alias in statement.names]
    source = project.from_place(importer, statement)
    return [source, *(source and project.child(source, alias.name) for alias in statement.names)]


def is_in_package(program: Program, module: Module) -> bool:
    """A file with a shebang counts as a script wherever it lies."""
    package = str(module.path.with_name("__init__.py"))
    return package in program.project.contents and not module.text.startswith("#!")
