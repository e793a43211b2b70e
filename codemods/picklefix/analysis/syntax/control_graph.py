"""The control-flow graph of one scope."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from picklefix.analysis.syntax.nodes import (
    Closure,
    Comprehension,
    Def,
    all_parameters,
    defaults_of,
    dotted,
    last_name,
)
from picklefix.analysis.syntax.scopes import Scope, inner_scope, variable_of

_LEAVES = ast.Constant | ast.expr_context | ast.operator | ast.unaryop
_DEFINITIONS = Closure | ast.ClassDef | Comprehension
_NEVER_RETURN = {"sys.exit", "exit", "quit", "os._exit", "os.abort"}

_SWALLOWS_ERRORS = re.compile(r"(?i)suppress|swallow|ignore_?(err|exc)|raises|ExitStack")


@dataclass
class _Loop:
    head: int
    breaks: list[int] = field(default_factory=list)


@dataclass
class _Cleanup:
    """A `finally` block, which is laid out again on every path that leaves it."""

    run: Callable[[], None]
    handler: int | None


class Graph:
    """One point for each statement, read, binding and closure, in the order of evaluation."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.successors: list[list[int]] = [[]]
        self.points: dict[ast.AST, list[int]] = defaultdict(list)  # all but bindings
        self.unlikely: set[int] = set()  # where a `with` of unknown kind swallows an exception
        self.writes: dict[int, tuple[ast.AST, bool]] = {}  # point -> binding, whether it deletes
        self._frontier = [0]
        self._handler: int | None = None
        self._blocks: list[_Loop | _Cleanup] = []
        node: Any = scope.node
        if isinstance(node, Closure):
            for parameter in all_parameters(node):
                self._write(parameter)
        self._run(node.body)

    def _point(self) -> int:
        point = self._detached()
        self._jump(point)
        self._frontier = [point]
        if self._handler is not None:
            self.successors[point].append(self._handler)
        return point

    def _detached(self) -> int:
        self.successors.append([])
        return len(self.successors) - 1

    def _jump(self, target: int) -> None:
        for point in self._frontier:
            self.successors[point].append(target)
        self._frontier = []

    def _write(self, binding: ast.AST, deletes: bool = False) -> None:
        self.writes[self._point()] = binding, deletes

    def _branches(self, *branches: Any) -> None:
        start, ends = self._frontier, []
        for branch in branches:
            self._frontier = start
            self._run(branch)
            ends += self._frontier
        self._frontier = list(dict.fromkeys(ends))

    def _run(self, node: Any) -> None:
        if isinstance(node, list):
            for item in node:
                self._run(item)
        elif isinstance(node, ast.Name):
            if isinstance(node.ctx, ast.Load):
                self.points[node].append(self._point())
            else:
                self._write(node, isinstance(node.ctx, ast.Del))
        elif isinstance(node, ast.Attribute):
            self._run(node.value)
        elif isinstance(node, ast.Call):
            self._run([node.func, *node.args, *(keyword.value for keyword in node.keywords)])
        elif isinstance(node, _LEAVES):
            return
        elif isinstance(node, _DEFINITIONS):
            self._definition(node)
        elif isinstance(node, ast.stmt):
            self._statement(node)
        elif isinstance(node, ast.AST):
            self._expression(node)

    def _definition(self, node: Any) -> None:
        if isinstance(node, Comprehension):
            self._run(node.generators[0].iter)
        elif not hasattr(node, "unit"):  # a top-level definition may not be parsed yet
            self._run(getattr(node, "decorator_list", []))
            is_class = isinstance(node, ast.ClassDef)
            self._run(node.bases + node.keywords if is_class else [*defaults_of(node).values()])
        self.points[node].append(self._point())
        if isinstance(node, Def | ast.ClassDef):
            self._write(node)

    def _expression(self, node: ast.AST) -> None:
        match node:
            case ast.NamedExpr():
                self._run([node.value, node.target])
            case ast.IfExp():
                self._run(node.test)
                self._branches(node.body, node.orelse)
            case ast.BoolOp():
                self._short_circuit(node.values)
            case ast.Compare():
                self._run(node.left)
                self._short_circuit(node.comparators)
            case ast.Dict():
                for key, value in zip(node.keys, node.values, strict=True):
                    self._run([key, value])
            case _:
                self._run(list(ast.iter_child_nodes(node)))
                if isinstance(node, ast.alias | ast.pattern) and hasattr(node, "variable"):
                    self._write(node)

    def _short_circuit(self, operands: list[ast.expr]) -> None:
        exits = []
        for operand in operands:
            self._run(operand)
            exits += self._frontier
        self._frontier = list(dict.fromkeys(exits))

    def _statement(self, node: Any) -> None:
        self.points[node].append(self._point())
        match node:
            case ast.Assign():
                self._run([node.value, node.targets])
            case ast.AnnAssign():
                self._run([node.value, node.target] if node.value else [])
            case ast.AugAssign(target=ast.Name()):
                self.points[node.target].append(self._point())
                self._run([node.value, node.target])
            case ast.If():
                self._run(node.test)
                self._branches(node.body, node.orelse)
            case ast.For() | ast.AsyncFor() | ast.While():
                self._loop(node)
            case ast.With() | ast.AsyncWith():
                self._with(node)
            case ast.Match():
                self._match(node)
            case ast.Return() | ast.Break() | ast.Continue():
                self._leave(node)
            case ast.Assert():
                self._run(node.test)
                passed = [] if _truth(node.test) is False else self._frontier
                self._run(node.msg)
                self._frontier = passed
            case _ if hasattr(node, "handlers"):
                self._finally(lambda: self._try(node), lambda: self._run(node.finalbody))
            case _:
                self._run(list(ast.iter_child_nodes(node)))
                if isinstance(node, ast.Raise) or _exits(node):
                    self._frontier = []

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        self._run(getattr(node, "iter", None))
        loop = _Loop(self._point())
        self._run(getattr(node, "test", None))
        done = [] if isinstance(node, ast.While) and _truth(node.test) else self._frontier
        self._blocks.append(loop)
        self._run([getattr(node, "target", None), node.body])
        self._blocks.pop()
        self._jump(loop.head)
        self._frontier = done
        self._run(node.orelse)
        self._frontier = self._frontier + loop.breaks

    def _leave(self, node: ast.Return | ast.Break | ast.Continue) -> None:
        self._run(getattr(node, "value", None))
        blocks, handler = self._blocks, self._handler
        for depth, block in reversed(list(enumerate(blocks))):
            if isinstance(block, _Cleanup):
                self._blocks, self._handler = blocks[:depth], block.handler
                block.run()
            elif isinstance(node, ast.Break):
                block.breaks += self._frontier
                break
            elif isinstance(node, ast.Continue):
                self._jump(block.head)
                break
        self._blocks, self._handler, self._frontier = blocks, handler, []

    def _guarded(self, body: Callable[[], None]) -> int:
        """Run `body`; return the point that an exception anywhere in it jumps to."""
        outer, raised = self._handler, self._detached()
        self._handler = raised
        self._point()
        body()
        self._handler = outer
        return raised

    def _finally(self, body: Callable[[], None], cleanup: Callable[[], None]) -> None:
        self._blocks.append(_Cleanup(cleanup, self._handler))
        raised = self._guarded(body)
        self._blocks.pop()
        finished, self._frontier = self._frontier, [raised]
        self._point()
        cleanup()
        self._frontier = finished
        cleanup()

    def _try(self, node: ast.Try) -> None:
        raised = self._guarded(lambda: self._run(node.body))
        self._run(node.orelse)
        ends = self._frontier
        self._frontier = [raised]
        for handler in node.handlers:
            self._point()
            self._run(handler.type)
            unmatched = self._frontier
            self._except(handler)
            ends = ends + self._frontier
            # The handlers of `except*` can run one after another.
            self._frontier = unmatched + ([] if type(node) is ast.Try else self._frontier)
        self._frontier = ends

    def _except(self, handler: ast.ExceptHandler) -> None:
        if handler.name:
            self._write(handler)
            self._finally(lambda: self._run(handler.body), lambda: self._write(handler, True))
        else:
            self._run(handler.body)

    def _with(self, node: ast.With | ast.AsyncWith) -> None:
        self._run(node.items)
        raised = self._guarded(lambda: self._run(node.body))
        finished, self._frontier = self._frontier, [raised]
        self._point()
        swallowed = self._point()
        if not any(_swallows_errors(item.context_expr) for item in node.items):
            self.unlikely.add(swallowed)
        self._frontier = [*finished, swallowed]

    def _match(self, node: ast.Match) -> None:
        self._run(node.subject)
        ends = []
        for case in node.cases:
            irrefutable = isinstance(case.pattern, ast.MatchAs) and not case.pattern.pattern
            missed = [] if irrefutable else self._frontier
            self._run([case.pattern, case.guard])
            missed = missed + (self._frontier if case.guard else [])
            self._run(case.body)
            ends += self._frontier
            self._frontier = missed
        self._frontier = self._frontier + ends


def _swallows_errors(manager: ast.expr) -> bool:
    """Judged by the name of a context manager, or by its code if that is in this file."""
    maker = manager.func if isinstance(manager, ast.Call) else manager
    if _SWALLOWS_ERRORS.search(last_name(maker)):
        return True
    bindings = variable_of(maker).bindings if isinstance(maker, ast.Name) else []
    return any(
        _handles_errors(inner_scope(b)) for b in bindings if isinstance(b, Def | ast.ClassDef)
    )


def _handles_errors(manager: Scope) -> bool:
    if manager.kind == "class":
        exits = (method for method in manager.children if method.name in ("__exit__", "__aexit__"))
        return any(_truth(result) is not False for method in exits for result in method.returns)
    handlers = (part for part in ast.walk(manager.node) if isinstance(part, ast.ExceptHandler))
    return manager.is_generator and any(not isinstance(h.body[-1], ast.Raise) for h in handlers)


def _truth(test: ast.expr) -> bool | None:
    return bool(test.value) if isinstance(test, ast.Constant) else None


def _exits(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value=ast.Call(func=function)):
            is_own = isinstance(function, ast.Name) and variable_of(function).bindings
            return dotted(function) in _NEVER_RETURN and not is_own
    return False
