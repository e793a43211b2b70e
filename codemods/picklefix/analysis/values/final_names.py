"""Names that mean the same whenever they are read, once their module is imported."""

from __future__ import annotations

import ast
import sys
from typing import TYPE_CHECKING

from picklefix.analysis.project.symbols import External
from picklefix.analysis.syntax.nodes import is_load, parent
from picklefix.analysis.syntax.scopes import Variable, variable_of
from picklefix.analysis.values.kinds import is_module

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_CHANGING = ("sys.", "os.environ", "tempfile.tempdir")


def is_final(program: Program, variable: Variable) -> bool:
    """Whether a global, once bound, is never assigned again: by name or by reflection."""
    module = variable.scope.module
    if len(program.imports.bindings(module, variable.name)) > 1:
        return False
    return not (variable.bindings and program.imports.assigned_elsewhere(variable))


def is_final_import(program: Program, alias: ast.alias) -> bool:
    if isinstance(parent(alias), ast.Import):
        return True
    originals = program.definitions.of(alias).in_full()
    if any(program.imports.changes_after_import(variable_of(each)) for each in originals):
        return False
    values = program.resolver.of_binding(alias)
    return not any(isinstance(v, External) and _may_change(program, v.name) for v in values)


def is_library_constant(program: Program, node: ast.Attribute) -> bool:
    """As `math.pi` and `nn.ReLU` are. Not `args.rate` or `FLAGS.rate`, which an object holds."""
    values = program.values(node)
    names = [value.name for value in values if isinstance(value, External)]
    if not names or len(names) < len(values) or not is_module(program, node.value):
        return False
    known = program.known.packages | sys.stdlib_module_names
    return all(name.partition(".")[0] in known and not _may_change(program, name) for name in names)


def _may_change(program: Program, name: str) -> bool:
    """By itself, or because the project patches it."""
    word, project = name.rpartition(".")[2], program.project
    modules = project.modules(project.paths_matching(word, r"\.%s *[-+*/|]?=[^=]"))
    stores = (
        use for module in modules for use in module.attributes_named(word) if not is_load(use)
    )
    owner = name.rpartition(".")[0]
    return name.startswith(_CHANGING) or any(
        owner in program.names(getattr(store, "value", store)) for store in stores
    )


def is_mocked(program: Program, name: str) -> bool:
    """As by `mock.patch("meter.time")` or `monkeypatch.setattr(meter, "time", clock)`."""
    project = program.project
    paths = {*project.paths_mentioning("patch"), *project.paths_mentioning("setattr")}
    template = r"""(?:patch|setattr|^\s*(?=["']))[^\n]*["'.]%s["']"""
    mentioning = (path for path in project.paths_mentioning(name) if path in paths)
    return any(project.matches(path, name, template) for path in mentioning)
