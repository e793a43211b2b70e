"""What is lost, or noticed, when a fix puts new names at module level."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.project.symbols import External, is_uncertain
from picklefix.analysis.syntax.captures import globals_of
from picklefix.analysis.syntax.nodes import Def, is_within, last_name, statement_of, walk_body
from picklefix.analysis.syntax.scopes import scope_of
from picklefix.analysis.values.reflection import listings_of, source_readers
from picklefix.model.findings import Fix
from picklefix.model.plans import Change, Hoist, Import, MoveClass
from picklefix.refactor.context import Check, NoFix

_SKIPS_PRIVATE_NAMES = re.compile(r"""startswith\(\(?["'](?!__)|\[0?:?1?\] *[!=]= *["']_["']""")
_TAKES_CLASSES_ALONE = re.compile(r"isclass|issubclass|isinstance\(\w+, *type\)")
_REMEMBERS = re.compile(r"cache|memo", re.IGNORECASE)


def reviewed(check: Check, site: ast.AST, fix: Fix) -> Fix:
    """The fix, with the risks that any new definition or import brings."""
    added = [change for change in fix._plan if _is_at_module_level(change)]
    if not added:
        return fix
    risks = [*_travel_risks(check, site), *_listing_risks(check, added)]
    return replace(fix, risk="; ".join(filter(None, [fix.risk, *risks[:1]])))


def _is_at_module_level(change: Change) -> bool:
    return isinstance(change, Import) or isinstance(getattr(change, "before", None), int)


def _travel_risks(check: Check, site: ast.AST) -> Iterator[str]:
    """A pipeline step or a marimo cell runs elsewhere from its source, without its module."""
    around = [scope for scope in scope_of(site).chain() if scope.kind in ("function", "class")]
    for scope in around:
        if reader := source_readers(check.program).get(scope):
            raise NoFix(
                f"the source of `{scope.name}` is taken at {check.where(reader)}, and would lack "
                "what is moved out of it",
                "Move the function to a module that the code can import where it runs.",
            )
    for function in (scope.node for scope in around if isinstance(scope.node, Def)):
        for decorator in (d for d in function.decorator_list if _is_foreign(check, d)):
            name = f"`@{last_name(decorator)}` at {check.where(decorator)}"
            if _REMEMBERS.search(last_name(decorator)):
                yield f"{name} may go by the source of `{function.name}`, and miss later edits"
            elif _is_self_contained(function):
                yield f"{name} may run `{function.name}` without the rest of this module"
    if around and isinstance(outer := around[-1].node, Def) and _imports_for_itself(outer):
        uses = check.program.flow.uses(start_at(outer)).in_full()
        for event in [*uses.get(Sink.UNKNOWN_CODE, ()), *uses.get(Sink.INSPECTED, ())]:
            place = check.where(event.node)
            yield f"the code at {place} may run `{outer.name}` without the rest of this module"


def _is_foreign(check: Check, decorator: ast.expr) -> bool:
    """Neither the project's own code, nor in the tables."""
    values = check.program.values(decorator.func if isinstance(decorator, ast.Call) else decorator)
    names = [value.name for value in values if isinstance(value, External)]
    if last_name(decorator) in ("setter", "getter", "deleter"):
        return False
    return is_uncertain(values) or not all(map(check.program.known.plain_decorators.get, names))


def _is_self_contained(function: Def) -> bool:
    """One that reads a global of its module cannot be running without that module today."""
    needed = (capture for capture in globals_of(function) if capture.variable.bindings)
    uses = (use for capture in needed for use in capture.uses)
    return not any(is_within(use, statement) for use in uses for statement in function.body)


def _imports_for_itself(function: Def) -> bool:
    has_import = any(isinstance(node, ast.alias) for node in walk_body(function))
    return has_import and _is_self_contained(function)


def _listing_risks(check: Check, added: list[Change]) -> Iterator[str]:
    """Most new names start with `_`, so a star import does not pass them on to a listing."""
    names = (change.name for change in added if isinstance(change, Hoist | MoveClass))
    is_public = any(not name.startswith("_") for name in names)
    adds_a_class = not all(isinstance(change, Hoist) and change.slots is None for change in added)
    for listing in listings_of(check.program, check.module, passed_on=is_public):
        code = ast.unparse(statement_of(listing))
        is_skipped = not is_public and _SKIPS_PRIVATE_NAMES.search(code)
        if not is_skipped and (adds_a_class or not _TAKES_CLASSES_ALONE.search(code)):
            yield f"the code at {check.where(listing)} lists this module, and would see a new name"
