"""Code that assigns globals or attributes by their names as text, as configuration loaders do."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from picklefix.analysis.project.rare_calls import references_to
from picklefix.analysis.project.symbols import ProjectModule
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import call_of, is_load, last_name, parent, text_constant
from picklefix.analysis.syntax.scopes import enclosing_function, module_of, variable_of

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_WRITTEN = r"\s*(?:\.(?:update|setdefault|pop|clear)|\[.*\]\s*\S?=[^=])"
_WHOLE_STORES = {
    "setattr": r"%s\s*\((?!\s*(?:self|cls)\b)",
    "reload": r"%s\s*\(\s*\w",
    "vars": r"%s\s*\((?!\s*(?:self|cls)\b).*\)" + _WRITTEN,
    "__dict__": r"(?<!\bself)\.%s" + _WRITTEN,
}


def computed_stores(program: Program, module: Module) -> list[ast.AST]:
    """As `globals().update(options)`, or in any file `setattr(config, name, value)`."""
    by_place = program.once("computed stores", lambda: _by_place(program))
    own = program.once((module, "computed stores"), lambda: list(_by_globals(module)))
    return [*own, *by_place.get(program.project.place_of(module), ())]


def set_by_name(program: Program, name: str) -> list[ast.Call]:
    """Each `setattr(owner, "name", value)`, whatever the owner."""

    def compute() -> Iterator[ast.Call]:
        paths = program.project.paths_matching(name, r"""["']%s["']\s*,""")
        modules = (each for each in program.project.modules(paths) if "setattr" in each.code)
        callees = (c for each in modules for c in references_to(program, "setattr", within=each))
        calls = filter(None, map(call_of, callees))
        return (call for call in calls if call.args[1:] and text_constant(call.args[1]) == name)

    return program.once((name, "set by name"), lambda: list(compute()))


def is_written_to(mapping: ast.AST) -> bool:
    above = parent(mapping)
    return not is_load(above) or last_name(above) in ("update", "setdefault", "pop", "clear")


def _by_globals(module: Module) -> Iterator[ast.AST]:
    for word in ("globals", "exec"):
        reads = module.scope.declare(word).reads if module.contains(word) else ()
        for call in filter(None, map(call_of, reads)):
            above = parent(call)
            if word == "exec":
                yield from [call] if len(call.args) == 1 and not enclosing_function(call) else ()
            elif isinstance(above, ast.Subscript | ast.Attribute):
                yield from [call] if is_written_to(call) else ()
            elif last_name(above) == "exec":
                yield call


def _by_place(program: Program) -> dict[str, list[ast.AST]]:
    found: dict[str, list[ast.AST]] = defaultdict(list)
    for store, owner in _whole_stores(program):
        places = [v.place for v in program.resolver.values(owner) if isinstance(v, ProjectModule)]
        if _is_own_module(owner):
            places.append(program.project.place_of(module_of(store)))
        for place in places:
            found[place].append(store)
    return found


def _whole_stores(program: Program) -> Iterator[tuple[ast.expr, ast.expr]]:
    """What may assign any attribute of an object, each with that object."""
    for word, template in _WHOLE_STORES.items():
        for node in references_to(program, word, template):
            match word, call_of(node) or node:
                case "setattr", ast.Call(args=[owner, name, _]) as call if not text_constant(name):
                    yield call, owner
                case "reload", ast.Call(args=[owner]) as call:
                    yield call, owner
                case "vars", ast.Call(args=[owner]) as names if is_written_to(names):
                    yield names, owner
                case "__dict__", ast.Attribute(owner) as names if is_written_to(names):
                    yield names, owner


def _is_own_module(node: ast.expr) -> bool:
    """`sys.modules[__name__]`, or a variable that is given that."""
    bindings = variable_of(node).bindings if isinstance(node, ast.Name) else []
    values = [node, *(getattr(parent(binding), "value", None) for binding in bindings)]
    return any(isinstance(v, ast.Subscript) and last_name(v.slice) == "__name__" for v in values)
