"""Finds a class of the project by the name that a user gives."""

from __future__ import annotations

import ast
import re
from difflib import get_close_matches
from typing import TYPE_CHECKING

from picklefix.analysis.project.symbols import Class, ProjectModule
from picklefix.analysis.syntax.scopes import Scope, inner_scope

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_CLASS = re.compile(rb"\bclass +(\w+)")


def classes_named(program: Program, name: str) -> list[Scope]:
    """By its full name, by the name that a package exports it under, or by the end of its name."""
    package, _, last = name.rpartition(".")
    project, namesakes = program.project, _namesakes(program, last)
    exact = [cls for cls in namesakes if program.full_name(cls) == name]
    modules = project.modules(project.paths_named(package.rpartition(".")[2]))
    exported = [
        value.scope
        for module in modules
        if f".{project.dotted_name(module)}".endswith(f".{package}")
        for value in program.resolver.member(ProjectModule(project.place_of(module)), last)
        if isinstance(value, Class)
    ]
    endings = [cls for cls in namesakes if program.full_name(cls).endswith(f".{name}")]
    return exact or list(dict.fromkeys(exported)) or endings


def _namesakes(program: Program, name: str) -> list[Scope]:
    project = program.project
    return [
        inner_scope(node)
        for module in project.modules(project.paths_matching(name, "class +%s"))
        for unit in module.units_mentioning(name)
        for node in unit.nodes(ast.ClassDef)
        if node.name == name
    ]


def similar_names(program: Program, name: str) -> list[str]:
    """Full names that the user may have meant, the best first."""
    texts = program.project.contents.values()
    words = {word.decode().lower(): word.decode() for raw in texts for word in _CLASS.findall(raw)}
    close = get_close_matches(name.rpartition(".")[2].lower(), words)
    for word in close:
        if found := [program.full_name(cls) for cls in _namesakes(program, words[word])]:
            return get_close_matches(name, found, cutoff=0)
    return []
