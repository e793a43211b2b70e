"""Two definitions under one registered name: the loader silently takes the later for both."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from picklefix.analysis.syntax.arguments import argument, has_unpacking
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import Def, is_none, text_constant
from picklefix.analysis.syntax.scopes import module_of
from picklefix.frameworks import keras
from picklefix.model.findings import Fix
from picklefix.model.plans import InsertLines, Span
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.replacing import replacement, whole_span
from picklefix.rules.keras.registration import package_for, registering_call
from picklefix.rules.keras.saving import is_script

Definition = Def | ast.ClassDef


def _keys(check: Check, node: Definition) -> Iterator[tuple[str, ast.expr]]:
    """With their decorators. A file is saved under the first."""
    for decorator in node.decorator_list:
        if call := registering_call(check, decorator):
            package, name = argument(call, "package 0"), argument(call, "name 1")
            parts = [
                text_constant(package) if package else "Custom",
                text_constant(name) if name and not is_none(name) else node.name,
            ]
            is_known = None not in parts and not has_unpacking(call)
            yield ">".join(map(str, parts)) if is_known else "", decorator


def _registry(check: Check) -> list[tuple[str, Definition]]:
    def compute() -> Iterator[tuple[str, Definition]]:
        project = check.program.project
        for module in project.modules(project.paths_matching(keras.REGISTER)):
            definitions = (s for s in module.tree.body if isinstance(s, Definition))
            yield from ((key, node) for node in definitions for key, _ in _keys(check, node) if key)

    return check.once("keras registry", lambda: list(compute()))


def rival_of(check: Check, node: ast.ClassDef) -> tuple[str, Definition] | None:
    """The key, and a definition that may be loaded in place of this one."""
    key, module = next(_keys(check, node), [""])[0], check.module
    if not key or node not in module.tree.body:
        return None
    for other in (other for its_key, other in _registry(check) if its_key == key):
        if module_of(other) is not module:
            if _may_meet(check, module, module_of(other)):
                return key, other
        elif other.name != node.name and module.position(other) > module.position(node):
            return key, other
    return None


def _may_meet(check: Check, one: Module, other: Module) -> bool:
    """A script shares its process only with what it imports."""
    pairs, matches = ((one, other), (other, one)), check.program.project.matches
    return all(
        not is_script(check.program, a) or matches(str(a.path), b.path.stem) for a, b in pairs
    )


def plan_own_key(check: Check, node: ast.ClassDef, rival: Definition) -> Fix:
    _, decorator = next(_keys(check, node))
    call = registering_call(check, decorator)
    assert call
    function = check.module.source(call.func) if call is decorator else ""
    package = package_for(check, node.name, avoiding={key for key, _ in _registry(check)})
    if not function:
        raise NoFix("its decorator is made elsewhere", "Register it with a `package=` of its own.")
    code = f'{function}(package="{package}")'
    description = f"Register it as `{package}>{node.name}`."
    if module_of(rival) is check.module:  # no file has ever loaded as this class
        return Fix(description, "", (replacement(check, decorator, code),))
    start = whole_span(check, node).start
    change = InsertLines(Span(start, start), (f"@{code}",))
    return Fix(f"{description} The old name stays, for the files that have it.", "", (change,))
