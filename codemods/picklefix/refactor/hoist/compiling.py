"""What `torch.compile` does with a closure and not with a `partial`.

It falls back to plain Python where it cannot go on, and raises only if told `fullgraph=True`.
"""

from __future__ import annotations

import ast
import re

from picklefix.analysis.flow.search import start_at
from picklefix.analysis.program import Program
from picklefix.analysis.syntax.nodes import receiving_call
from picklefix.analysis.syntax.scopes import scope_of
from picklefix.frameworks import pytorch
from picklefix.refactor.hoist.moved import MovedFunction

_STRICT = "fullgraph"
_KNOWS_OF_COMPILING = re.compile(r"\bis_\w*compiling\b|@[\w.]*compile\b")


def may_be_made_while_compiling(moved: MovedFunction) -> bool:
    """Any helper may be called from a `forward`. A constructor is not."""
    program = moved.check.program
    functions = [scope for scope in scope_of(moved.node).chain() if scope.kind == "function"]
    for outer in functions[-1:]:
        if _KNOWS_OF_COMPILING.search(ast.unparse(outer.node)):
            return True
        cls = outer.owner_class
        is_construction = cls and outer in program.classes.summary(cls).construction
        return not is_construction and program.project.uses_name(_STRICT)
    return False


def recompiling_risks(moved: MovedFunction) -> list[str]:
    """A function may be compiled eight times.

    All partials of a process share that allowance, and each new one that compiled code is given
    uses it up.
    """
    check, program = moved.check, moved.check.program
    if not program.project.imports_any(frozenset(pytorch.TABLE.packages.split())):
        return []
    reads = program.flow.expressions_reached(start_at(moved.node)).in_full()
    for call in (*map(receiving_call, reads), *getattr(moved.node, "decorator_list", ())):
        if isinstance(call, ast.Call) and _counts_partials(program, call):
            return [f"compiled at {check.where(call)}, a `partial` may hit the recompile limit"]
    return []


def _counts_partials(program: Program, call: ast.Call) -> bool:
    names = program.names(call.func)
    may_be_strict = any(keyword.arg in (_STRICT, None) for keyword in call.keywords)
    if pytorch.COMPILER in names and may_be_strict:
        return program.project.uses_name(_STRICT)
    return f"{pytorch.COMPILER}()" in names
