"""The places in a file that make workers."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from picklefix.analysis.lazy.mentions import occurrences
from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.syntax.nodes import call_of, last_name
from picklefix.analysis.syntax.scopes import inner_scope
from picklefix.refactor.context import Check
from picklefix.rules.workers.launches import Launch, launches_among

_ALIAS = re.compile(r" +as +(\w+)")
_USED = re.compile(r"\s*[(),]")


def launcher_names(check: Check) -> frozenset[str]:
    """How the file spells the calls that make workers."""

    def compute() -> frozenset[str]:
        known = check.program.known
        if not check.mentioned(known.launcher_words):
            return frozenset()
        code, names = check.module.code, check.mentioned(known.launcher_names)
        found = [(n, _ALIAS.match(code, at + len(n))) for n in names for at in occurrences(n, code)]
        return frozenset([*(name for name, _ in found), *(alias[1] for _, alias in found if alias)])

    return check.once("launcher names", compute)


def screen(check: Check) -> list[int]:
    code = check.module.code
    return [
        at
        for name in launcher_names(check)
        for at in occurrences(name, code)
        if _USED.match(code, at + len(name))
    ]


def launches_in(check: Check, units: list[Unit]) -> Iterator[tuple[ast.AST, Launch]]:
    """Each with the place for its finding: the call, or the class of `Process` that it makes."""
    program, names = check.program, launcher_names(check)
    for unit in units if names else ():
        calls = (call for call in unit.nodes(ast.Call) if last_name(call) in names)
        yield from ((launch.call, launch) for launch in launches_among(program, calls))
        for cls in unit.nodes(ast.ClassDef):
            if any(last_name(base) in names for base in cls.bases):
                family = program.references.family(inner_scope(cls)).seen
                reads = (
                    r for each in family for r in program.references.name_reads(each.node).seen
                )
                made = launches_among(program, filter(None, map(call_of, reads)))
                yield from ((cls, launch) for launch in made if last_name(launch.call) not in names)
