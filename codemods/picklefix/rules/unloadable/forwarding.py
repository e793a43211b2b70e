"""A `__getattr__` that needs the instance's state, which pickle has yet to restore.

Loading makes a blank instance and asks it for `__setstate__`. With

    def __getattr__(self, name):
        return getattr(self.inner, name)

that asks for `inner`, which is missing too, and so on without end.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable
from functools import partial

from picklefix.analysis.program import Program
from picklefix.analysis.project.symbols import literals
from picklefix.analysis.syntax.nodes import Def, last_name, positional_parameters, text_constant
from picklefix.analysis.syntax.scopes import Scope, method_received_by, variable_of
from picklefix.model.findings import Fix
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.methods.planner import NewCode
from picklefix.rules.unloadable.faults import Fault, state_reads, unguarded_members

_GUARD = """
# Pickle asks for these before the instance has any attributes.
if {name} in ("__getstate__", "__setstate__"):
    raise AttributeError({name})
"""
_CONTAINERS = ("builtins.dict", "builtins.list")
_CATCH_ALL = ("", "BaseException", "Exception", "RuntimeError", "RecursionError")
_ANY = "__dict__"  # it raises a `KeyError` or gives `None`, and pickle expects neither
_OWN_LOOKUPS = ("__getattribute__", "__getattr__")


def fault_of(program: Program, cls: Scope) -> Fault | None:
    method, hooks = program.classes.method(cls, "__getattr__"), program.classes.summary(cls).hooks
    if not method or not hooks.keys().isdisjoint({"__setstate__", "__reduce__", "__reduce_ex__"}):
        return None
    bases = program.classes.lineage(cls).external
    if not all(base in _CONTAINERS or program.known.plain_state.get(base) for base in bases):
        return None
    assert isinstance(method.node, Def)
    parameters = positional_parameters(method.node)
    if len(parameters) != 2 or method.node.decorator_list:
        return None
    if not method.returns and isinstance(method.node.body[-1], ast.Raise):
        return None  # it stands in for a failed import, and is good for nothing but that error
    asked = ["__setstate__"]
    for name in asked:
        needed = _Lookup(program, cls, parameters[1], name).first_need(method.node.body)
        if needed == _ANY or needed in asked:
            message = f"`{cls.name}` saves, but does not load: `__getattr__` fails on a blank one."
            return Fault(method, message, partial(_plan, method, parameters[1].arg))
        asked += filter(None, [needed])
    return None


def _plan(method: Scope, name: str, check: Check) -> Fix:
    assert method.owner_class and isinstance(method.node, Def)
    family = check.program.references.family(method.owner_class).in_full()
    if all(any(hook in cls.variables for cls in family) for hook in ("__slots__", "__setattr__")):
        raise NoFix(
            "slots are restored through its `__setattr__`, which may need them too",
            "Write a `__setstate__` that sets them with `object.__setattr__`.",
        )
    code = NewCode(check, method.node)
    code.start_with(method.node, _GUARD.format(name=name))
    return Fix("Refuse the names that pickle asks for.", "", code.changes)


class _Stop(Exception):
    """The lookup ends: for want of this attribute, or with an answer, or in a way unknown."""

    def __init__(self, needed: str = "") -> None:
        self.needed = needed


class _Lookup:
    """Walks through `__getattr__` as it would run on a blank instance, for one name."""

    def __init__(self, program: Program, cls: Scope, parameter: ast.arg, name: str) -> None:
        self._program, self._cls, self._name = program, cls, name
        self._variable = variable_of(parameter)

    def first_need(self, body: list[ast.stmt]) -> str:
        try:
            self._run(body)
        except _Stop as stop:
            return stop.needed
        return ""

    def _run(self, block: Iterable[ast.stmt]) -> None:
        for statement in block:
            if isinstance(statement, ast.If):
                self._run(statement.body if self._holds(statement.test) else statement.orelse)
            elif isinstance(statement, ast.Try):
                self._attempt(statement)
            elif not isinstance(statement, Def):
                self._evaluate(statement.iter if isinstance(statement, ast.For) else statement)
                if isinstance(statement, ast.Return | ast.Raise) or hasattr(statement, "body"):
                    raise _Stop

    def _attempt(self, attempt: ast.Try) -> None:
        handlers = attempt.handlers
        caught = {
            last_name(part) for h in handlers for part in getattr(h.type, "elts", [h.type or h])
        }
        if not caught.isdisjoint(_CATCH_ALL):
            raise _Stop
        if handlers and any(last_name(n) in _OWN_LOOKUPS for n in ast.walk(attempt.body[0])):
            self._run(handlers[0].body)
            return
        try:
            self._run([*attempt.body, *attempt.orelse])
        except _Stop as stop:
            raise _Stop if stop.needed == _ANY and "KeyError" in caught else stop from None

    def _evaluate(self, node: ast.AST) -> None:
        match node:
            case ast.BoolOp():
                self._holds(node)
            case ast.IfExp():
                self._evaluate(node.body if self._holds(node.test) else node.orelse)
            case ast.Subscript(value=namespace, ctx=ast.Load()) if _is_own_namespace(namespace):
                raise _Stop(_ANY)
            case ast.Subscript(value=owner, ctx=ast.Load()) if method_received_by(owner):
                getter = self._program.classes.method(self._cls, "__getitem__")
                for member in unguarded_members(getter) if getter else ():
                    self._evaluate(member)
                raise _Stop(_ANY if not getter and self._has_state() else "")
            case ast.Return(ast.Call(ast.Attribute(table, "get"), [ast.Name() as key, *_])):
                self._evaluate(table)
                raise _Stop(
                    _ANY if variable_of(key) is self._variable and self._has_state() else ""
                )
            case ast.Attribute(value=owner) if method_received_by(owner):
                for read in state_reads(self._program, self._cls, node):
                    if not any(hasattr(container, read.attr) for container in (dict, list)):
                        raise _Stop(read.attr)
            case ast.Call() if last_name(node.func) in _OWN_LOOKUPS:
                for given in node.args:
                    self._evaluate(given)
                raise _Stop
            case ast.Lambda():
                pass
            case _:
                for child in ast.iter_child_nodes(node):
                    self._evaluate(child)

    def _has_state(self) -> bool:
        """Without any, pickle does not ask for `__setstate__`."""
        classes = self._program.classes
        return bool(classes.summary(self._cls).fields) and not classes.owner_of(
            self._cls, "__setattr__"
        )

    def _holds(self, test: ast.expr) -> bool:
        match test:
            case ast.BoolOp(ast.And(), parts):
                return all(map(self._holds, parts))
            case ast.BoolOp(ast.Or(), parts):
                return any(map(self._holds, parts))
            case ast.UnaryOp(ast.Not(), operand):
                return not self._holds(operand)
            case ast.Compare(left, [ast.In() | ast.NotIn() as operator], [right]):
                self._evaluate(right)
                return (self._text(left) in self._texts(right)) is isinstance(operator, ast.In)
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as operator], [right]):
                return (self._text(left) == self._text(right)) is isinstance(operator, ast.Eq)
            case ast.Call(ast.Attribute(text, "startswith" | "endswith" as method), [affixes]):
                return bool(getattr(self._text(text), method)(self._texts(affixes)))
        self._evaluate(test)
        raise _Stop

    def _text(self, node: ast.expr) -> str:
        if isinstance(node, ast.Name) and variable_of(node) is self._variable:
            return self._name
        if (text := text_constant(node)) is not None:
            return text
        self._evaluate(node)
        raise _Stop

    def _texts(self, node: ast.expr) -> tuple[str, ...]:
        if _is_own_namespace(node):
            return ()
        values = self._program.values(node)
        if len(shapes := literals(values)) != 1 or len(values) != 1:
            raise _Stop
        items = getattr(shapes[0], "elts", getattr(shapes[0], "keys", shapes))
        return tuple(map(self._text, items))


def _is_own_namespace(node: ast.expr) -> bool:
    match node:
        case ast.Attribute(owner, "__dict__") | ast.Call(ast.Name("vars"), [owner]):
            return bool(method_received_by(owner))
    return False
