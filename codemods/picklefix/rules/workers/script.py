"""What a file runs from its top level, and the workers that this starts."""

from __future__ import annotations

import ast
from functools import cached_property
from typing import NamedTuple

from picklefix.analysis.program import Program
from picklefix.analysis.project.symbols import ProjectModule
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import Def, call_of, top_statement
from picklefix.analysis.syntax.scopes import module_of, variable_of
from picklefix.analysis.values.start_methods import chooses_fork
from picklefix.rules.workers.launches import Launch, launches_among
from picklefix.rules.workers.options import is_ruled_out
from picklefix.rules.workers.reach import ReachedCode, evaluated, is_under_guard


class Start(NamedTuple):
    node: ast.AST
    launch: Launch


class Script:
    """`guarded`: with the code under the main guard, which an import skips."""

    def __init__(self, program: Program, module: Module, *, guarded: bool) -> None:
        self._program, self._module, self._guarded = program, module, guarded
        # Definitions stay unparsed, but for classes in a file where a body could make a pool.
        has_words = program.project.mentioned_in(module, program.known.launcher_words)
        skipped = Def if has_words else Def | ast.ClassDef
        self._nodes = [
            node
            for statement in module.tree.body
            if not isinstance(statement, skipped) and (guarded or not is_guard(statement))
            for node in evaluated(statement)
        ]
        self.running = ReachedCode(program, self._nodes, keep=self._is_entered)

    def _is_entered(self, node: ast.AST) -> bool:
        return self._guarded or not is_under_guard(node)

    def _runs(self, node: ast.AST) -> bool:
        return self._is_entered(node) and not is_ruled_out(self._program, node, self.running)

    @cached_property
    def reach(self) -> ReachedCode:
        """As `running`, less the branches that the arguments of its calls rule out."""
        return ReachedCode(self._program, self._nodes, keep=self._runs)

    def calls(self) -> list[ast.Call]:
        return list(filter(self._runs, self.reach.calls()))

    @cached_property
    def starts(self) -> list[Start]:
        program = self._program
        launches = launches_among(program, [*self.running.calls(), *self._imported_calls()])
        if not launches or chooses_fork(program, self._module):
            return []
        return [
            Start(node, launch)
            for launch in launches
            if launch.launcher.imports_script and launch.counts(self.running)
            if launch.call not in self.running or self._is_reached(launch.call)
            for node in launch.starts
            if self._is_reached(node)
        ]

    def _is_reached(self, node: ast.AST) -> bool:
        return node in self.reach and self._runs(node)

    def _imported_calls(self) -> list[ast.Call]:
        """For a loader that another module makes as it is imported."""
        program, found = self._program, []
        names = (node for node in self.running.nodes if isinstance(node, ast.Name))
        variables = dict.fromkeys(variable_of(name) for name in names if not call_of(name))
        for alias in (b for each in variables for b in each.bindings if isinstance(b, ast.alias)):
            sources = [module_of(b) for b in program.definitions.of(alias).in_full()]
            values = program.resolver.of_binding(alias)
            places = (value.place for value in values if isinstance(value, ProjectModule))
            found += [*sources, *filter(None, map(program.project.source_of, places))]
        words = program.known.launcher_words
        modules = (m for m in dict.fromkeys(found) if program.project.mentioned_in(m, words))
        return [call for module in modules for call in module.top_level.nodes(ast.Call)]

    def site_of(self, node: ast.AST) -> ast.AST:
        """The code at the top level that leads to a node."""
        way = self.reach.way_to(node)
        return way[0][0] if way else node

    def statement_of(self, node: ast.AST) -> ast.stmt:
        return top_statement(self.site_of(node))


def is_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and is_under_guard(statement.test)
