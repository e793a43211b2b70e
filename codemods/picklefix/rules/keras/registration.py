"""Registers a module-level function, so that a loader finds it by its name."""

from __future__ import annotations

import ast
import re

from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import Def, decorator_names
from picklefix.analysis.syntax.scopes import variable_of
from picklefix.frameworks import keras, tensorflow
from picklefix.model.plans import Change, InsertLines
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.imports import imported_name, spelling_of
from picklefix.refactor.placement import placement
from picklefix.rules.keras.sites import LOSS, METRIC, Site

IMPORT_IT = "Whatever loads the model must import this module."
_USE_CUSTOM_OBJECTS = "Use a module-level function, and give it to the loader in `custom_objects`."
_PRIVATE_KERAS = re.compile(r"tensorflow\.(?:python|contrib)(?:\.| +import +)keras\b")


def registration(check: Check, node: Def, site: Site) -> list[Change]:
    if keras.REGISTER in decorator_names(node):
        return []
    variable = variable_of(node)
    if node.decorator_list or not variable.is_global or len(variable.bindings) > 1:
        raise NoFix(
            f"`{node.name}` is no plain module-level function", "Make it one, and register it."
        )
    decorator, imports = decorator_for(check, site, node.name, placement(check, node))
    return [InsertLines(check.module.span(node), (f"@{decorator}",)), *imports]


def decorator_for(check: Check, site: Site, function: str, before: int) -> tuple[str, list[Change]]:
    """The decorator for a function that stands at `before`, and the import that it takes."""
    _require_registry(check, site)
    top, imported = check.module.tree.body[0], _packages_imported(check, before)
    arguments = f'(package="{_package(check, function)}")'
    for spelling in _same_keras(check, site):
        module = f"{spelling}.utils"
        if spelled := spelling_of(check, top, f"{module}.{keras.REGISTER}", before):
            return spelled + arguments, []
        if spelling.partition(".")[0] in imported:
            spelled, imports = imported_name(check, top, module, keras.REGISTER, before)
            return spelled + arguments, [*imports]
    raise NoFix(
        "Keras is not imported at the top of the file, where the function must be registered",
        "Import it there, or register the function by hand.",
    )


def _same_keras(check: Check, site: Site) -> list[str]:
    """The spellings that share the site's registry, its own first."""
    others = (name for name in keras.SPELLINGS if name != site.spelling)
    same = [name for name in others if check.versions.keras(name).major == site.version.major]
    # Keras 2 comes as several packages, each with a registry of its own.
    return [site.spelling] if site.is_keras_2 else [site.spelling, *same]


def _require_registry(check: Check, site: Site) -> None:
    if not site.is_keras_2:
        return
    is_old = check.versions.tensorflow.release < tensorflow.FIRST_WITH_KERAS_REGISTRY
    if is_old or check.module.search(_PRIVATE_KERAS):
        raise NoFix("this Keras has no registry of functions", _USE_CUSTOM_OBJECTS)
    if site.role not in (LOSS, METRIC) and check.versions.saves_hdf5:
        raise NoFix(
            f"Keras 2 does not look up a registered `{site.role}` of an HDF5 file",
            _USE_CUSTOM_OBJECTS,
        )


def _packages_imported(check: Check, before: int) -> set[str]:
    """Those that the file itself needs by then, so that one more import cannot fail."""
    names: list[str] = []
    body = check.module.tree.body
    imports = (s for s in body if isinstance(s, ast.Import | ast.ImportFrom))
    for statement in check.once("top-level imports", lambda: list(imports)):
        if check.module.position(statement) >= check.module.position_of(before):
            break
        if isinstance(statement, ast.Import):
            names += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and not statement.level:
            names.append(statement.module or "")
    return {name.partition(".")[0] for name in names}


def _package(check: Check, function: str) -> str:
    """The registry is global and its last entry wins, so no two functions may share a name."""
    project, module = check.program.project, check.module
    package = project.dotted_name(module)
    if _is_taken(check, package, function):
        package = module.path.relative_to(project.root).as_posix()
    return re.sub(r'["\\>]', "_", package)


def _is_taken(check: Check, package: str, function: str) -> bool:
    """By a module of the same name, such as one under `src/`, or by a hand-written decorator."""
    project, stem = check.program.project, package.rpartition(".")[2]
    paths = set(project.paths_named(stem))
    paths.update(project.paths_matching(function))
    for other in project.modules(paths - {str(check.module.path)}):
        if package == project.dotted_name(other) or _registers_under(other, package):
            return True
    return False


def _registers_under(module: Module, package: str) -> bool:
    call = rf"""{keras.REGISTER}\(\s*(?:package *= *)?["']{re.escape(package)}["']"""
    return bool(module.search(re.compile(call)))
