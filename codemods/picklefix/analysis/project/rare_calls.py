"""The rare end of a search: a project has many values, and few places that copy or list one."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from picklefix.analysis.syntax.nodes import is_load, last_name, parent
from picklefix.analysis.syntax.scopes import variable_of
from picklefix.frameworks.schema import Effect

if TYPE_CHECKING:
    from picklefix.analysis.program import Program
    from picklefix.analysis.syntax.modules import Module


def references_to(
    program: Program, word: str, template: str = "%s", within: Module | None = None
) -> Iterator[ast.expr]:
    """Each `x.word`, and each read of a builtin or an import of that name, under any alias."""
    project = program.project
    for path in [str(within.path)] if within else project.paths_matching(word, template):
        module = project.load(path)
        yield from filter(is_load, module.attributes_named(word))
        statements = (
            s for unit in module.units_importing(word) for s in unit.nodes(ast.ImportFrom)
        )
        aliases = (alias for s in statements for alias in s.names if alias.name == word)
        own = module.scope.declare(word)
        variables = [*map(variable_of, aliases), *([] if own.bindings else [own])]
        yield from (read for variable in dict.fromkeys(variables) for read in variable.reads)


def callees_with(
    program: Program, effect: Effect, within: Module | None = None
) -> Iterator[ast.expr]:
    """The expressions that name something which the tables give that effect, called or not."""
    known, project = program.known, program.project
    spellings = program.once((effect, "spellings"), lambda: known.spellings(effect))
    words: Collection[str] = frozenset(spelling[-1] for spelling in spellings)
    if within:
        words = project.mentioned_in(within, frozenset(words))
    used = {s[-1] for s in spellings if s[-1] in words and all(map(project.uses_name, s))}
    for word in sorted(used):
        for node in references_to(program, word, within=within):
            for named in _with_members(node):
                names = program.names(named) or [f"?.{last_name(named)}"]
                if any(effect & entry.effect for name in names for entry in known.calls(name)):
                    yield named


def _with_members(node: ast.expr) -> list[ast.expr]:
    """For an entry such as `wrappers.*`, the callee is one step further."""
    above = parent(node)
    return [node, above] if isinstance(above, ast.Attribute) else [node]
