"""What a decorator's wrapper does with a function that is only an argument on its way through.

@cached                     the search goes from `update(fn=loss)` straight to `fn`, while the
def update(self, fn): ...   wrapper of `cached` makes a key of `kwargs["fn"].__name__`
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial

from picklefix.analysis.flow.model import ENTRY, ITEM, Event, Point, State
from picklefix.analysis.flow.search import PROVEN, SUSPECTED, start_at
from picklefix.analysis.program import Program
from picklefix.analysis.project.symbols import functions_of
from picklefix.analysis.syntax.nodes import Closure, function_of
from picklefix.analysis.syntax.scopes import Scope, module_of


def in_wrappers(program: Program, node: Closure) -> Iterator[Event]:
    bindings = program.flow.bindings_reached(start_at(node), SUSPECTED).in_full()
    receivers = dict.fromkeys(function_of(each) for each in bindings if isinstance(each, ast.arg))
    for written in (each for f in receivers for each in getattr(f, "decorator_list", ())):
        callee = written.func if isinstance(written, ast.Call) else written
        for decorator in functions_of(program.values(callee)):
            yield from program.once((decorator, "on arguments"), partial(_by, program, decorator))


def _by(program: Program, decorator: Scope) -> list[Event]:
    """In its own file. Beyond that are all the other functions that it decorates."""
    wrappers = (scope.node for scope in decorator.descendants() if scope is not decorator)
    signatures = [wrapper.args for wrapper in wrappers if isinstance(wrapper, Closure)]
    starts = [State(Point.BINDING, args.vararg, (ITEM,)) for args in signatures if args.vararg]
    starts += [State(Point.BINDING, args.kwarg, (ENTRY,)) for args in signatures if args.kwarg]
    searches = (program.flow.uses(start, PROVEN).in_full() for start in starts)
    uses = (events for found in searches for events in found.values())
    return [each for events in uses for each in events if module_of(each.node) is decorator.module]
