"""A script that starts workers while it is imported, as each spawned worker imports it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from functools import partial

from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.project.call_chains import is_in_package
from picklefix.analysis.syntax.nodes import ancestors, last_name
from picklefix.refactor.context import Check
from picklefix.rules.rule import Candidate, Rule, Verdict
from picklefix.rules.workers.guard import plan_guard, plan_guard_of
from picklefix.rules.workers.launches import sets_start_method
from picklefix.rules.workers.options import given
from picklefix.rules.workers.reach import evaluated
from picklefix.rules.workers.script import Script, is_guard
from picklefix.rules.workers.sites import launcher_names

_ACTION = re.compile(r"[ \t]*(?:(?:for|while|with)\b|(?:\w+\.)*(\w+)\()")
_ACTING_LINE = re.compile(rf"\n(?=[ \t]{{0,80}}\w){_ACTION.pattern}")
_ENTRY_POINT = re.compile(r"main|run|train|fit|start|launch|spawn|eval|test|^cli$|^app$")
_CALLED = re.compile(r"\b(\w+)[ \t]*\(")
_CALL_OR_LOOP = re.compile(r"\(|\bfor\b")
_GUARD = re.compile(r"""\nif __name__ == ["']__main__["']:.*(?:\n(?:[ \t].*|\r?(?=\n)))*""")
_IMPORT = re.compile(r"(?m)^[ \t]*from [\w.]+ import \([^()]*\)")


def _screen(check: Check) -> list[int]:
    module = check.module
    if module.document.is_notebook or not _project_has_workers(check):
        return []
    if not module.outline:
        return [0]
    sections = module.outline.sections
    gaps = zip([0, *(s.end for s in sections)], [*(s.start for s in sections), None], strict=True)
    top = _GUARD.sub("", "".join(["\n", *(module.code[start:end] for start, end in gaps)]))
    if any(_acts(check, found) for found in _ACTING_LINE.finditer(top)):
        return [0]
    if is_in_package(check.program, module):
        return [0] if launcher_names(check) and _may_launch(check, _CALLED.findall(top)) else []
    return [0] if _CALL_OR_LOOP.search(_IMPORT.sub("", top)) else []


def _acts(check: Check, line: re.Match[str] | None) -> bool:
    """A loop, a `with`, or a call of the file's own function or of one named like `main`."""
    if not line or not line[1]:
        return bool(line)
    return bool(_ENTRY_POINT.search(line[1])) or f"def {line[1]}(" in check.module.code


def _project_has_workers(check: Check) -> bool:
    project, words = check.program.project, check.program.known.launcher_words
    return check.program.once("has workers", lambda: any(map(project.paths_mentioning, words)))


def _may_launch(check: Check, called: Iterable[str]) -> bool:
    """Whether a call makes workers, or is of an own function in a file that does."""
    names = launcher_names(check)
    return bool(names) and any(n in names or f"def {n}(" in check.module.code for n in called)


def _is_worth_following(check: Check) -> bool:
    """Not a module of a package that only sets itself up, as with `logger = get_logger()`."""
    module = check.module
    if module.document.is_notebook or not _project_has_workers(check):
        return False
    if module.path.name == "__main__.py" and is_in_package(check.program, check.module):
        return False  # workers do not import what `python -m package` runs
    if not is_in_package(check.program, module):
        return True
    return _may_launch(check, map(last_name, module.top_level.nodes(ast.Call))) or any(
        _acts(check, _ACTION.match(module.code, module.line_start(module.span(node).start)))
        for statement in module.tree.body
        if not hasattr(statement, "unit") and not is_guard(statement)
        for node in evaluated(statement)
        if isinstance(node, ast.Expr | ast.For | ast.While | ast.With)
    )


def find(check: Check, units: list[Unit]) -> Iterator[Candidate]:
    if not _is_worth_following(check):
        return
    at_import = Script(check.program, check.module, guarded=False)
    whole = partial(Script, check.program, check.module, guarded=True)
    if at_import.starts:
        yield _of_starts(check, at_import, whole())
    elif check.mentions("set_start_method"):
        calls = [call for call in at_import.calls() if _fails_when_repeated(check, call)]
        if calls and (script := whole()).starts:
            yield Candidate(
                at_import.site_of(calls[0]),
                "The start method is set at import, which raises in a spawned worker.",
                Verdict("certain", [(script.starts[0].node, "workers start, and import the file")]),
                partial(plan_guard_of, check, calls, script),
            )


def _of_starts(check: Check, at_import: Script, whole: Script) -> Candidate:
    position = check.module.position
    node, launch = min(at_import.starts, key=lambda s: position(at_import.site_of(s.node)))
    trail = [(site, f"runs {function.label}") for site, function in at_import.reach.way_to(node)]
    trail += [(launch.call, f"{launch.label} is made")] if node is not launch.call else []
    levels = {each.evidence(at_import.running) for _, each in at_import.starts}
    return Candidate(
        at_import.site_of(node),
        "Workers start while this file is imported, and each spawned worker imports it again.",
        Verdict(min(levels), [*trail, (node, f"the workers of {launch.label} start")]),
        partial(plan_guard, check, whole),
        [at_import.site_of(start.node) for start in at_import.starts],
    )


def _fails_when_repeated(check: Check, call: ast.Call) -> bool:
    """With "context has already been set", unless it is forced, caught or asked for first."""
    if not sets_start_method(check.program, call) or given(check.program, call, "force 1"):
        return False
    return not any(
        isinstance(above, ast.Try | ast.With)
        or any(last_name(n) == "get_start_method" for n in ast.walk(getattr(above, "test", call)))
        for above in ancestors(call)
    )


RULE = Rule(
    "MissingMainGuard", "A script starts worker processes while it is imported.", _screen, find
)
