"""Follows module-level names through imports, in both directions."""

from __future__ import annotations

import ast
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from picklefix.analysis import limits
from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.limits import exceeds
from picklefix.analysis.project.computed_globals import computed_stores, set_by_name
from picklefix.analysis.project.symbols import ProjectModule
from picklefix.analysis.syntax.control import foreign_bindings, reads_reached
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import (
    accessed_object,
    assigned_value,
    is_load,
    parent,
    text_constant,
)
from picklefix.analysis.syntax.scopes import Variable, variable_of

if TYPE_CHECKING:
    from picklefix.analysis.program import Program


Chooser = Callable[[str], bool]  # of files, by their paths


def star_statements(module: Module) -> list[ast.ImportFrom]:
    _ = module.scope
    return [s for alias in module.star_imports if isinstance(s := parent(alias), ast.ImportFrom)]


def exports(module: Module, name: str) -> bool:
    """Whether `from module import *` would pass the name on, if the module has it."""
    variable = module.scope.declare("__all__")
    if not variable.bindings:
        return not name.startswith("_")
    listing = assigned_value(variable.bindings[0])
    if (
        len(variable.bindings) > 1
        or variable.reads
        or not isinstance(listing, ast.List | ast.Tuple)
    ):
        return True
    return any(text_constant(item) in (name, None) for item in listing.elts)


class Imports:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._project = program.project
        self._reads: dict[tuple[Variable, Chooser | None], list[ast.expr]] = {}
        self._wide: dict[Variable, bool] = {}
        self._imported: dict[Unit, dict[str, list[tuple[ast.ImportFrom, ast.alias]]]] = {}
        self._sources: dict[ast.ImportFrom, Module | None] = {}
        self._neighbourhoods: dict[Module, set[str]] = {}

    def star_sources(self, module: Module, name: str) -> Iterator[Module]:
        for statement in star_statements(module):
            source = self.source_of(module, statement)
            if source and source is not module and exports(source, name):
                yield source

    def source_of(self, importer: Module, statement: ast.ImportFrom) -> Module | None:
        if statement not in self._sources:
            place = self._project.from_place(importer, statement)
            self._sources[statement] = self._project.source_of(place) if place else None
        return self._sources[statement]

    def visible(self, module: Module, name: str) -> list[Variable]:
        """The bound variables of that name in the module and in those that it star-imports."""
        modules = [module]
        may_be_passed = star_statements(module) and self.is_named_elsewhere(module, name)
        for current in modules if may_be_passed else ():
            modules += [m for m in self.star_sources(current, name) if m not in modules]
        return [variable for m in modules if (variable := m.scope.declare(name)).bindings]

    def is_named_elsewhere(self, module: Module, name: str) -> bool:
        """If not, no chain of star imports need be followed for it."""
        return any(path != str(module.path) for path in self._project.paths_mentioning(name))

    def bindings(self, module: Module | None, name: str | None) -> list[ast.AST]:
        variables = self.visible(module, name) if module and name else []
        return [binding for variable in variables for binding in variable.bindings]

    def _neighbours(self, module: Module) -> set[str]:
        """The files that could import the module, judged by their text."""
        if module not in self._neighbourhoods:
            project, place = self._project, self._project.place_of(module)
            paths = set(project.paths_mentioning(os.path.basename(place).removesuffix(".py")))
            if module.path.name == "__init__.py":
                paths.update(project.paths_under(place))
            self._neighbourhoods[module] = paths
        return self._neighbourhoods[module]

    def star_importers(self, module: Module) -> list[Module]:
        paths = self._project.star_importing(self._project.place_of(module))
        return [
            other
            for other in self._project.modules(paths)
            if any(self.source_of(other, s) is module for s in star_statements(other))
        ]

    def references(self, variable: Variable, among: Chooser | None = None) -> list[ast.expr]:
        """Every expression that reads a global: in any other file, or in those chosen."""
        if (variable, among) not in self._reads:
            found = (read for _, reads in self._importers(variable, among) for read in reads())
            self._reads[variable, among] = list(dict.fromkeys(found))
        return self._reads[variable, among]

    def is_widely_used(self, variable: Variable) -> bool:
        """Whether more files import a global than can all be read."""
        if variable not in self._wide:
            importers: set[Module] = set()
            found = (m for m, _ in self._importers(variable) if m not in importers)
            is_common = exceeds(self._project.paths_mentioning(variable.name), limits.IMPORTERS)
            self._wide[variable] = is_common and exceeds(
                map(importers.add, found), limits.IMPORTERS
            )
        return self._wide[variable]

    def _importers(
        self, variable: Variable, among: Chooser | None = None
    ) -> Iterator[tuple[Module, Callable[[], Iterable[ast.expr]]]]:
        """Each import of a global, with a way to get its reads: those take more parsing."""
        exporters = [(variable.scope.module, variable.name)] if variable.is_global else []
        for module, name in exporters:
            passed_on = []
            is_wanted = exports(module, name) and self.is_named_elsewhere(module, name)
            for other in self.star_importers(module) if is_wanted else ():
                if self._project.matches(str(other.path), name):
                    yield other, partial(getattr, other.scope.declare(name), "reads")
                passed_on.append((other, name))
            for other in self._possible_importers(module, name, among):
                for alias in self._aliases(other, module, name):
                    yield other, partial(reads_reached, alias)
                    local = variable_of(alias)
                    passed_on += [(other, local.name)] if local.is_global else []
                if accesses := list(self._through_module(other, module, name)):
                    yield other, accesses.copy
            exporters += [exporter for exporter in passed_on if exporter not in exporters]

    def _possible_importers(
        self, module: Module, name: str, among: Chooser | None = None
    ) -> Iterator[Module]:
        neighbours = self._neighbours(module)
        for path in self._project.paths_mentioning(name):
            # A package matters for passing the name on.
            if path in neighbours and (not among or path.endswith("__init__.py") or among(path)):
                yield from self._project.modules([path])

    def _aliases(self, importer: Module, exporter: Module, name: str) -> Iterator[ast.alias]:
        for unit in importer.units_importing(name):
            if unit not in self._imported:
                by_name = self._imported[unit] = defaultdict(list)
                for statement in unit.nodes(ast.ImportFrom):
                    for alias in statement.names:
                        by_name[alias.name].append((statement, alias))
            for statement, alias in self._imported[unit].get(name, ()):
                if self.source_of(importer, statement) is exporter:
                    yield alias

    def _through_module(self, importer: Module, exporter: Module, name: str) -> Iterator[ast.expr]:
        wanted = ProjectModule(self._project.place_of(exporter))
        for access in importer.attributes_outside(name):
            if is_load(access) and wanted in self._program.resolver.values(accessed_object(access)):
                yield access

    def changes_after_import(self, variable: Variable) -> bool:
        """Whether a function, or another file, assigns the global."""
        return bool(foreign_bindings(variable)) or self.assigned_elsewhere(variable)

    def assigned_elsewhere(self, variable: Variable) -> bool:
        """Whether some file sets `module.name`, or may under a computed name."""
        return any(self.stores_elsewhere(variable))

    def stores_elsewhere(self, variable: Variable) -> Iterator[ast.AST]:
        module = variable.scope.module
        wanted = ProjectModule(self._project.place_of(module))
        if any(isinstance(binding, ast.Name) for binding in variable.bindings):  # data, not code
            yield from computed_stores(self._program, module)
            for call in set_by_name(self._program, variable.name):
                yield from [call] * (wanted in self._program.resolver.values(call.args[0]))
        for other in self._possible_importers(module, variable.name):
            for access in other.attributes_outside(variable.name):
                owner = accessed_object(access)
                if not is_load(access) and wanted in self._program.resolver.values(owner):
                    yield access
