"""Whether a process is certainly forked, and so inherits its work instead of unpickling it."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING

from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import ancestors, is_main_guard, last_name
from picklefix.analysis.syntax.scopes import module_of
from picklefix.frameworks.schema import Given

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_FORK_CONTEXT = Given("mp_context multiprocessing_context", ("fork", "multiprocessing.fork()"))
_FORK = Given("method 0", ("fork",))
_OTHER_METHOD = re.compile(r"spawn|forkserver")


def is_forked(program: Program, call: ast.Call) -> bool:
    return program.resolver.holds(_FORK_CONTEXT, call) or chooses_fork(program, module_of(call))


def chooses_fork(program: Program, module: Module) -> bool:
    if not module.contains("set_start_method") or module.search(_OTHER_METHOD):
        return False
    return any(
        program.resolver.holds(_FORK, setting) and not _is_conditional(setting)
        for unit in module.units_mentioning("set_start_method")
        for setting in unit.nodes(ast.Call)
        if last_name(setting) == "set_start_method"
    )


def _is_conditional(node: ast.AST) -> bool:
    return any(isinstance(above, ast.If) and not is_main_guard(above) for above in ancestors(node))
