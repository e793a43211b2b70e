"""The statements at the top of a script: what each reads, changes and does."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, reduce
from operator import or_

from picklefix.analysis.program import Program
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import (
    Def,
    ancestors,
    assigned_value,
    is_load,
    last_name,
    parent,
    receiving_call,
    whole_given,
)
from picklefix.analysis.syntax.scopes import Variable, module_of, scope_of, variable_of
from picklefix.analysis.values.kinds import is_immutable
from picklefix.analysis.values.module_state import defining
from picklefix.analysis.values.mutation import Mutation
from picklefix.frameworks.schema import Conduct
from picklefix.rules.workers.conduct import conduct_of
from picklefix.rules.workers.reach import ReachedCode, evaluated

IMPORTS = ast.Import | ast.ImportFrom
_TYPE_MAKERS = {"namedtuple", "NamedTuple", "TypedDict", "Enum", "IntEnum", "make_dataclass"}


def variables_at(program: Program, node: ast.AST) -> list[Variable]:
    """The globals and class attributes that a node names or binds, in any module."""
    found = defining(program, node) if isinstance(node, ast.Name | ast.Attribute) else []
    own = variable_of(node) if hasattr(node, "variable") else None
    return [*dict.fromkeys([own, *found])] if own and own.is_global and own.bindings else found


def is_code(variable: Variable) -> bool:
    return all(isinstance(b, Def | ast.ClassDef | ast.alias) for b in variable.bindings)


class Step:
    """The statements of one line, or one with a block; with the functions that they call."""

    def __init__(self, program: Program, statements: list[ast.stmt], index: int) -> None:
        self._program = program
        self.statements = statements
        self.index = index
        self.own = [node for statement in statements for node in evaluated(statement)]
        self.reach = ReachedCode(program, self.own)

    @cached_property
    def is_import(self) -> bool:
        """Also with a fallback, as in `try: import ujson as json`."""
        first = self.statements[0]
        block = first.body if isinstance(first, ast.Try) else self.statements
        return all(isinstance(statement, IMPORTS) for statement in block)

    @cached_property
    def is_definition(self) -> bool:
        def defines(statement: ast.stmt) -> bool:
            if isinstance(statement, ast.If | ast.Try):
                return any(map(defines, [*statement.body, *statement.orelse]))
            is_type = (
                isinstance(statement, ast.Assign) and last_name(statement.value) in _TYPE_MAKERS
            )
            return is_type or isinstance(statement, Def | ast.ClassDef | IMPORTS)

        return any(map(defines, self.statements))

    @cached_property
    def conduct(self) -> Conduct:
        found = reduce(or_, (conduct_of(self._program, n) for n in self.reach.nodes), Conduct.PURE)
        # What libraries do in a decorator, a class body or a failed import is part of defining.
        if self.is_import or isinstance(self.statements[0], Def | ast.ClassDef):
            return found & ~(Conduct.UNKNOWN | Conduct.MAY_SET | Conduct.ACTS | Conduct.READS)
        return found

    def doing(self, conduct: Conduct) -> list[ast.AST]:
        return [node for node in self.reach.nodes if conduct_of(self._program, node) & conduct]

    @cached_property
    def reads(self) -> list[Variable]:
        loads = (n for n in self.reach.nodes if isinstance(n, ast.expr) and _is_read(n))
        found = [variable for node in loads for variable in variables_at(self._program, node)]
        return [*dict.fromkeys([*found, *self._in_annotations()])]

    def _in_annotations(self) -> Iterator[Variable]:
        module = module_of(self.statements[0])
        for node in () if module.lazy_annotations else self.own:
            annotation = getattr(node, "annotation", None) or getattr(node, "returns", None)
            for part in ast.walk(annotation) if annotation else ():
                if isinstance(part, ast.Name):
                    yield module.scope.declare(part.id)

    @cached_property
    def binds(self) -> list[Variable]:
        nodes = (n for n in self.reach.nodes if not (isinstance(n, ast.expr) and is_load(n)))
        return [variable for node in nodes for variable in variables_at(self._program, node)]

    @cached_property
    def changes(self) -> list[Variable]:
        """Those whose object it may change in place."""
        return [
            variable
            for node in self.reach.nodes
            if isinstance(node, ast.Name | ast.Attribute) and _is_read(node)
            if defining(self._program, node) and self._may_change(node)
            for variable in defining(self._program, node)
        ]

    def _may_change(self, node: ast.expr) -> bool:
        program, part = self._program, node
        while getattr(parent(part), "value", None) is part and isinstance(
            above := parent(part), ast.Attribute | ast.Subscript
        ):
            part = above
        call = parent(part)
        if isinstance(call, ast.Call) and (part is not node or call.func is not part):
            is_unknown = Conduct.UNKNOWN in conduct_of(program, call)
            is_statement = isinstance(parent(call), ast.Expr)
            if call.func is part and (is_unknown or is_statement or _adds(call)):
                return not is_immutable(program, node)
            # A constructor keeps what it is given, and seldom changes it.
            if part is node and is_unknown and not last_name(call)[:1].isupper():
                return not is_immutable(program, node)
        return Mutation(program).among([node]) is not None


def _adds(call: ast.Call) -> bool:
    """As `add_subparsers` does, whose result is kept as well."""
    return last_name(call).startswith("add_")


def _is_read(node: ast.expr) -> bool:
    return is_load(node) or isinstance(parent(node), ast.AugAssign | ast.Delete)


def steps_of(program: Program, module: Module) -> list[Step]:
    groups: list[list[ast.stmt]] = []
    for statement in module.tree.body:
        start = module.span(statement).start
        before = module.text[module.span(groups[-1][-1]).end : start] if groups else "\n"
        if before.lstrip(" \t").startswith(";") and "\n" not in _joined(before):
            groups[-1].append(statement)
        else:
            groups.append([statement])
    return [Step(program, group, index) for index, group in enumerate(groups)]


def _joined(text: str) -> str:
    return text.replace("\\\r\n", "").replace("\\\n", "")


def writers_of(program: Program, steps: Iterable[Step]) -> dict[Variable, list[Step]]:
    """The steps that bind or change each variable, in order.

    After `row = table[0]` and `jobs = Jobs(table)`, a change to `row` is one to `table`, and that
    is one to `jobs`.
    """
    found: dict[Variable, list[Step]] = defaultdict(list)
    wholes: dict[Variable, list[Variable]] = defaultdict(list)
    holders: dict[Variable, list[Variable]] = defaultdict(list)
    for step in steps:
        for target in (n for n in step.own if isinstance(n, ast.Name) and not is_load(n)):
            value = assigned_value(target) or whole_given(target)
            if value and variable_of(target).is_global and not is_immutable(program, value):
                for read in (n for n in evaluated(value) if isinstance(n, ast.Name)):
                    for source in defining(program, read):
                        holders[source].append(variable_of(target))
                        if not _is_argument(program, read):
                            wholes[variable_of(target)].append(source)
        for variable in {*step.binds, *_closure(_closure(step.changes, wholes), holders)}:
            found[variable].append(step)
    return found


def _is_argument(program: Program, node: ast.AST) -> bool:
    """Of a call whose result is a new object, unlike that of `enumerate` or `reshape`."""
    inside = (part for part in (node, *ancestors(node)) if isinstance(part, ast.expr))
    calls = (receiving_call(part) for part in inside if scope_of(part) is scope_of(node))
    passing = program.known.iterator_wrappers | program.known.view_makers
    return any(call and last_name(call) not in passing for call in calls)


def _closure(start: Iterable[Variable], edges: dict[Variable, list[Variable]]) -> list[Variable]:
    found = list(dict.fromkeys(start))
    for variable in found:
        found += [other for other in dict.fromkeys(edges[variable]) if other not in found]
    return found
