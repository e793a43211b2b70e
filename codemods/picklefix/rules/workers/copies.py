"""Where a worker's copy of a global would not do what the inherited one does."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from picklefix.analysis.program import Program
from picklefix.analysis.project.symbols import functions_of
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.nodes import is_load, last_name, operands, text_constant, whole_given
from picklefix.analysis.values.definitions import Ruling
from picklefix.analysis.values.plain_data import PlainData
from picklefix.analysis.values.possible_changes import possible_changes
from picklefix.refactor.context import Check
from picklefix.rules.workers.needs import Need, shared_makers


def copy_risks(check: Check, need: Need) -> Iterator[str]:
    program, name = check.program, need.variable.name
    if need.imports:
        return
    if maker := _mapped_memory(program, need):
        yield (
            f"`{name}` stands on the memory or file of {check.where(maker)}, and a spawned worker "
            "would get a copy that does not"
        )
    elif not shared_makers(program, need.variable):
        changes = possible_changes(program, [need.use])
        store = next((each for each in changes if isinstance(each, ast.Subscript)), None)
        plain = PlainData(program, frozenset())
        if store and not program.definitions.proves(need.variable.bindings, plain):
            yield f"if `{name}` is a file or shared memory, {check.where(store)} would fill a copy"


def _mapped_memory(program: Program, need: Need) -> ast.AST | None:
    """The call that makes it, or a part of it, a writable map or a view of a buffer."""

    def judge(node: ast.AST) -> Ruling:
        if not isinstance(node, ast.expr) or not is_load(node):
            return [whole] if (whole := whole_given(node)) else None
        if not isinstance(node, ast.Call):
            return [*program.definitions.of(node).in_full(), *operands(node)]
        if last_name(node) in program.known.mapped_memory or argument(node, "buffer mmap_mode"):
            return text_constant(argument(node, "mode mmap_mode")) not in ("r", "c")
        results = [each for f in functions_of(program.values(node.func)) for each in f.returns]
        return [*results, *operands(node), *(keyword.value for keyword in node.keywords)]

    starts = need.rebindings(program) + need.variable.bindings
    return next(filter(None, (program.definitions.find(s, judge).in_full() for s in starts)), None)
