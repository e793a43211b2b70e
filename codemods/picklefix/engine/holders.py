"""The classes whose instances hold each culprit: for `--for`, and for the summary."""

from __future__ import annotations

import ast

from picklefix.analysis.flow.model import HELD, Point, Sink, State
from picklefix.analysis.program import Program
from picklefix.analysis.project.testing import is_in_test, is_test_file
from picklefix.analysis.syntax.conditions import conditions_of
from picklefix.analysis.syntax.scopes import Scope, enclosing_method, inner_scope
from picklefix.rules.rule import Verdict


def holders(program: Program, node: ast.AST, verdict: Verdict) -> list[Scope]:
    """At any depth, the nearest first. What a test gives to a class says nothing of that class."""
    starts = verdict.starts or _instances_around(node, verdict)
    found = [*filter(None, [verdict.holder]), *program.flow.holding_classes(starts).seen]
    modules = {cls.module for cls in found}
    in_test = is_in_test(program.project, node)
    alike = {each for each in modules if is_test_file(program.project, str(each.path)) == in_test}
    return [cls for cls in dict.fromkeys(found) if cls.module in alike]


def as_chosen(program: Program, node: ast.AST, verdict: Verdict) -> Verdict | None:
    """Under `--for`, a verdict that did not ask where a value goes counts by its class."""
    if verdict.starts:
        return verdict
    is_held = program.flow.find(_instances_around(node, verdict), [Sink.CHOSEN]).seen
    return verdict._replace(evidence="certain") if is_held else None


def _instances_around(node: ast.AST, verdict: Verdict) -> list[State]:
    method = enclosing_method(node)
    own = inner_scope(node) if isinstance(node, ast.ClassDef) else method and method.owner_class
    return [State(Point.EVERY_INSTANCE, cls, HELD) for cls in [verdict.holder or own] if cls]


def is_in_every_instance(program: Program, node: ast.AST, cls: Scope) -> bool:
    """Whether the class's constructor makes the culprit, whatever it is given."""
    method = enclosing_method(node)
    is_construction = method in program.classes.summary(cls).construction
    return is_construction and not any(conditions_of(node))
