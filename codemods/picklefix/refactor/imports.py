"""The imports that new code needs: reused, added at the top, or repeated inside it."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from picklefix.analysis.project.imports import star_statements
from picklefix.analysis.project.symbols import Class, External, Function, external_names
from picklefix.analysis.syntax.captures import Capture, values_at_creation
from picklefix.analysis.syntax.control import is_bound_at
from picklefix.analysis.syntax.nodes import block_of, dotted, index_in_block, is_private, parent
from picklefix.analysis.syntax.scopes import scope_of, variable_of
from picklefix.analysis.values.final_names import is_final_import
from picklefix.analysis.values.reflection import listings_of
from picklefix.model.plans import AddHelper, Change, Import, ReplaceStatement, Span, Wait
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.replacing import has_own_lines, must_come_first, statement_start

_COMMENT_LINES = re.compile(r"(?:[ \t]*(?:#[^\n]*)?\r?\n)*")
_BEFORE_A_BLANK_LINE = re.compile(r"(?s).*\S[^\n]*\n(?=[ \t]*\r?\n)")
_FOLLOWS_ON = re.compile(r"\n(?:import|from) ")
MOST_TURNS = 8  # of fixes that wait for each other to drop an import
_PINNED_COMMENTS = re.compile(r"(?:#![^\n]*\n)?(?:#[^\n]*coding[:=][^\n]*\n)?")


def repeated_imports(check: Check, node: ast.AST, capture: Capture) -> list[str] | None:
    """For a name that only imports bind: the statements to repeat in the new function."""
    variable = capture.variable
    aliases = [binding for binding in variable.bindings if isinstance(binding, ast.alias)]
    if not aliases:
        return None
    if not variable.is_global and not all(is_final_import(check.program, a) for a in aliases):
        return None  # repeated, it would give the value at each call
    lines = list(dict.fromkeys(map(import_line, aliases)))
    is_only_imported = len(aliases) == len(variable.bindings) and not is_private(capture.uses[0].id)
    is_certain = variable.is_global or is_bound_at(node, variable)
    if is_only_imported and is_certain and (len(lines) == 1 or _are_submodules(aliases)):
        return lines
    bindings = values_at_creation(node, variable)
    values = (value for b in bindings for value in check.program.resolver.of_binding(b))
    if all(isinstance(value, Function | Class) for value in values):
        return None
    raise NoFix(
        f"`{capture.name}` comes from an import that is conditional or replaced, and a module "
        "cannot be pickled",
        "Move the function to module level and import inside it.",
    )


def _are_submodules(aliases: list[ast.alias]) -> bool:
    """`import os.path` beside `import os`: both bind the package."""
    is_plain = all(isinstance(parent(a), ast.Import) and not a.asname for a in aliases)
    return is_plain and len({parent(parent(alias)) for alias in aliases}) == 1


def import_line(alias: ast.alias) -> str:
    statement = parent(alias)
    if isinstance(statement, ast.ImportFrom):
        return ast.unparse(ast.ImportFrom(statement.module, [alias], statement.level))
    return ast.unparse(ast.Import([alias]))


def import_text(statement: ast.Import | ast.ImportFrom, aliases: list[ast.alias]) -> str:
    """The statement, with only these of its names."""
    if isinstance(statement, ast.ImportFrom):
        return ast.unparse(ast.ImportFrom(statement.module, aliases, statement.level))
    return ast.unparse(ast.Import(aliases))


def without_names(
    check: Check, statement: ast.Import | ast.ImportFrom, aliases: list[ast.alias]
) -> ReplaceStatement:
    kept = [alias for alias in statement.names if alias not in aliases]
    lines = (import_text(statement, kept),) if kept else ()
    return ReplaceStatement(check.module.span(statement), lines)


def with_import_dropped(check: Check, read: ast.expr, changes: Sequence[Change]) -> list[Change]:
    """For changes that take away a read of a name from the standard library, perhaps its last."""
    if not isinstance(read, ast.Name):
        return [*changes]
    module, variable = check.module, variable_of(read)
    alias = variable.bindings[0] if len(variable.bindings) == 1 else None
    if alias not in _top_level_aliases(check) or module.document.is_notebook:
        return [*changes]
    assert isinstance(alias, ast.alias)
    if others := [other for other in variable.reads if other is not read]:
        # Take turns, so that the last to go removes it.
        return [*changes, *(Wait(module.span(other)) for other in others[:MOST_TURNS])]
    statement = parent(alias)
    assert isinstance(statement, ast.Import | ast.ImportFrom)
    # It may also stand in `__all__`, or in an annotation.
    mentions = len([*module.search_all(re.compile(rf"\b{variable.name}\b"))])
    if mentions > 2 or "#" in module.document.lines(*module.span(statement)):
        return [*changes]
    if check.program.imports.references(variable) or not has_own_lines(check, statement):
        return [*changes]
    removal = replace(without_names(check, statement, [alias]), keeps_gap=True)
    match changes:
        case [Import(header, source, name, None), *rest] if not removal.lines:
            # With no neighbour left to stand beside, the new import takes the old one's place.
            is_alone = not _FOLLOWS_ON.match(module.text, module.line_end(removal.span.end))
            if (
                is_alone
                and removal.span.end <= header.end
                and not _has_a_line_above(check, statement)
            ):
                return [*rest, replace(removal, lines=(f"from {source} import {name}",))]
    return [*changes, removal]


def _has_a_line_above(check: Check, statement: ast.stmt) -> bool:
    """Whether another import stands right above it."""
    above = block_of(statement)[: index_in_block(statement)][-1:]
    imports = (each for each in above if isinstance(each, ast.Import | ast.ImportFrom))
    return any(each.end_lineno == statement.lineno - 1 for each in imports)


def imported_name(
    check: Check, site: ast.AST, module: str, name: str, before: int
) -> tuple[str, list[Import]]:
    """How to spell `module.name` at the site, and the import that this takes, if any."""
    spelled = spelling_of(check, site, f"{module}.{name}", before)
    # A package need not expose its submodules as attributes, so at most the last name is added.
    if spelled and spelled.count(".") < 2:
        return spelled, []
    if _is_star_imported(check, site, module, name, before):
        return name, []
    header = _header(check, before)
    is_unhidden = scope_of(site).lookup(name).is_global and not _has_unseen_star_import(check)
    is_unlisted = not listings_of(check.program, check.module, passed_on=True)
    if is_unhidden and is_unlisted and check.namer.is_free(name):
        return name, [Import(header, module, name)]
    alias = f"_{name}"
    while not check.namer.is_unspelled(alias):
        alias += "_"
    return alias, [Import(header, module, name, alias)]


def imported_module(
    check: Check, site: ast.AST, module: str, name: str, before: int
) -> tuple[str, list[Import]] | None:
    """As `imported_name`, for a name that is clear only with its module, such as `operator.gt`."""
    if spelled := spelling_of(check, site, f"{module}.{name}", before):
        return spelled, []
    is_unhidden = scope_of(site).lookup(module).is_global and not _has_unseen_star_import(check)
    is_unlisted = not listings_of(check.program, check.module, passed_on=True)
    if is_unhidden and is_unlisted and check.namer.is_free(module):
        return f"{module}.{name}", [Import(_header(check, before), module, "")]
    return None


def _is_star_imported(check: Check, site: ast.AST, module: str, name: str, before: int) -> bool:
    """Whether the file already takes that very thing from a star import, and uses it."""
    variable = scope_of(site).lookup(name)
    statements = star_statements(check.module)
    if not statements or not variable.is_global or variable.bindings or not variable.reads:
        return False
    is_early = all(
        isinstance(parent(s), ast.Module) and check.module.span(s).end <= before for s in statements
    )
    return is_early and check.program.resolver.of_variable(variable) == (
        External(f"{module}.{name}"),
    )


def _has_unseen_star_import(check: Check) -> bool:
    """It could bring any public name, and so replace one that is imported above it."""
    statements = star_statements(check.module)
    # What a framework exports under a standard name, it took from the standard library.
    unknown = (s for s in statements if s.level or _package(s) not in check.program.known.packages)
    return any(not check.program.imports.source_of(check.module, s) for s in unknown)


def _package(statement: ast.ImportFrom) -> str:
    return (statement.module or "").partition(".")[0]


def spelling_of(check: Check, site: ast.AST, wanted: str, before: int) -> str | None:
    """A way to spell a dotted name through an import that is unconditional, earlier and final."""
    spellings = [
        variable_of(alias).name + wanted.removeprefix(imported)
        for imported, alias, end in check.once("imports", lambda: list(_brought(check)))
        if f"{wanted}.".startswith(f"{imported}.")
        and end <= before
        and scope_of(site).lookup(variable_of(alias).name) is variable_of(alias)
        and check.once((alias, "final"), partial(_is_final, check, alias))
    ]
    return min(spellings, key=len, default=None)


def _brought(check: Check) -> Iterator[tuple[str, ast.alias, int]]:
    """What each top-level import brings, and where its statement ends."""
    for alias in _top_level_aliases(check):
        end = check.module.span(parent(alias)).end
        names = external_names(check.program.resolver.of_binding(alias))
        yield from ((name, alias, end) for name in names if not _is_renamed(alias, name))


def _is_final(check: Check, alias: ast.alias) -> bool:
    """Whether every binding of its name, also by a star import, is an import of the same."""
    of_binding = check.program.resolver.of_binding
    bindings = check.program.imports.bindings(check.module, variable_of(alias).name)
    return all(isinstance(b, ast.alias) and of_binding(b) == of_binding(alias) for b in bindings)


def _is_renamed(alias: ast.alias, name: str) -> bool:
    """After `Molecule = Any`, the project's word means more to a reader than it does to Python."""
    package, _, member = name.rpartition(".")
    return package in sys.stdlib_module_names and alias.name not in (name, member)


def for_type_checkers(check: Check, site: ast.AST, lines: set[str], before: int) -> list[Change]:
    """Imports that never run, below those of the file or cell."""
    flag, imports = imported_name(check, site, "typing", "TYPE_CHECKING", before)
    module, end = check.module, _header(check, before).end
    following = next(s for s in module.tree.body if statement_start(check, s) >= end)
    match following:
        case ast.If(test, [*_, ast.Import() | ast.ImportFrom() as last]) if dotted(test) == flag:
            span = module.span(last)
            own = module.text[span.start : module.line_end(span.end)].rstrip()
            if has_own_lines(check, last) and "\n" not in own and "#" not in own:
                return [ReplaceStatement(span, _in_order({own, *lines}))]
    block = (f"if {flag}:", *(f"    {line}" for line in _in_order(lines)))
    return [*imports, AddHelper(statement_start(check, following), block)]


def _in_order(lines: set[str]) -> tuple[str, ...]:
    return tuple(sorted(lines, key=lambda line: (line.startswith("from "), line)))


def imported_packages(check: Check, before: int) -> set[str]:
    aliases = (a for a in _top_level_aliases(check) if check.module.span(parent(a)).end <= before)
    values = (value for alias in aliases for value in check.program.resolver.of_binding(alias))
    return {name.partition(".")[0] for name in external_names(tuple(values))}


def _top_level_aliases(check: Check) -> list[ast.alias]:
    def find() -> list[ast.alias]:
        imports = (s for s in check.module.tree.body if isinstance(s, ast.Import | ast.ImportFrom))
        return [alias for statement in imports for alias in statement.names if alias.name != "*"]

    return check.once("top-level aliases", find)


def _header(check: Check, before: int) -> Span:
    """The whole lines of the docstring and imports that open the file or cell."""
    module = check.module
    start = end = module.document.cell_start(before)
    first = module.position_of(start)
    for statement in (s for s in module.tree.body if module.position(s) >= first):
        if _sets_a_dunder(statement):
            continue
        is_import = isinstance(statement, ast.Import | ast.ImportFrom)
        if not is_import and not must_come_first(statement):
            break
        own_end = module.span(statement).end
        line_end = module.line_end(own_end)
        if line_end > before:
            break
        ends_its_line = module.text[own_end:line_end].strip(" \t\r;")[:1] in ("", "#")
        if (is_import and ends_its_line) or (must_come_first(statement) and end == start):
            end = line_end + 1
    if end == start and not module.document.is_notebook:
        return Span(0, _end_of_opening_comments(module.text))
    return Span(start, end)


def _sets_a_dunder(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.Assign):
        return False
    return (dotted(statement.targets[0]) or "").startswith("__")


def _end_of_opening_comments(text: str) -> int:
    """Below a shebang, a coding cookie and a licence; above a directive on the first statement."""
    lines = _leading(_COMMENT_LINES, text)
    if detached := _leading(_BEFORE_A_BLANK_LINE, lines):
        return len(detached)
    is_heading = "#" in lines and "lint-" not in lines
    return len(lines if is_heading else _leading(_PINNED_COMMENTS, lines))


def _leading(pattern: re.Pattern[str], text: str) -> str:
    found = pattern.match(text)
    return found[0] if found else ""
