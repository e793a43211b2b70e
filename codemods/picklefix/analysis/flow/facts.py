"""What a test gives at one read of the value, by its type and the calls that it came through."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from picklefix.analysis.flow.model import HELD, INSTANCES, ITEM, CallString, State, frame_of
from picklefix.analysis.project.annotations import alternatives
from picklefix.analysis.project.symbols import (
    Class,
    External,
    Function,
    Instance,
    Value,
    Values,
    literals,
)
from picklefix.analysis.syntax.arguments import argument_for, has_unpacking
from picklefix.analysis.syntax.conditions import earlier_statements, is_ruled_out, outcome
from picklefix.analysis.syntax.control import reaching_bindings
from picklefix.analysis.syntax.nodes import (
    Closure,
    assigned_value,
    decorator_names,
    defaults_of,
    dotted,
    function_of,
    is_load,
    is_none,
    operands,
    parent,
    statement_of,
)
from picklefix.analysis.syntax.scopes import (
    inner_scope,
    is_linked,
    module_of,
    scope_of,
    variable_of,
)
from picklefix.analysis.values.kinds import created_kind

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

# A class can be an instance of these without inheriting from them.
_STRUCTURAL = ("collections.abc.", "typing.", "numbers.", "os.PathLike", "builtins.object")
_A_COLLECTION = External("collections.abc.Iterable()")  # of no class that the project defines
_LOWER_CASE_CLASSES = ("collections.defaultdict",)
# What a test of its one argument gives for a lambda or def.
_OF_A_FUNCTION = {
    "builtins.callable": True,
    "inspect.isfunction": True,
    "inspect.isroutine": True,
    "inspect.ismethod": False,
    "inspect.isclass": False,
}


def is_plain_function(node: ast.AST) -> bool:
    return isinstance(node, Closure) and not decorator_names(node)


def is_external_class(value: Value) -> bool:
    name = value.name if isinstance(value, External) else ""
    return name.rpartition(".")[2][:1].isupper() or name in _LOWER_CASE_CLASSES


class Facts:
    """What is known where a variable with the value is read."""

    def __init__(
        self,
        program: Program,
        culprit: ast.AST,
        state: State,
        binding: ast.AST | None,
        holder: Values,
    ) -> None:
        self._program, self._culprit, self._state = program, culprit, state
        self._binding, self._holder = binding, holder
        # For a holder the culprit makes no difference, and many culprits share their holders.
        self.key = state, binding, holder, state.path == HELD or culprit

    def decide(self, test: ast.expr) -> bool | None:
        match test:
            case ast.Compare(left, [ast.Is() | ast.IsNot() as operator], [right]):
                same = self._is_same(left, right)
                return None if same is None else same is isinstance(operator, ast.Is)
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as operator], [ast.Constant(other)]):
                given = self.given(left, self._state.context)
                return (given.value == other) is isinstance(operator, ast.Eq) if given else None
            case ast.Compare(
                left, [ast.In() | ast.NotIn() as operator], [ast.List() | ast.Tuple()]
            ):
                is_listed = self._is_listed(left, operands(test.comparators[0]))
                return None if is_listed is None else is_listed is isinstance(operator, ast.In)
            case ast.Call(ast.Name("isinstance"), [tested, types]) if self._has_the_value(tested):
                return self._is_instance(types)
            case ast.Call(ast.Name("isinstance"), [ast.Subscript(whole, ast.Constant()), types]):
                # One item stands for all, in `if isinstance(blocks[0], nn.Module):`.
                item = self._state.inside("item") if self._is_in_a_list(whole) else None
                facts = item and Facts(self._program, self._culprit, item, None, ())
                return facts._is_instance(types) if facts else None
            case ast.Call(ast.Name("callable"), [tested]) if self._is_in_a_list(tested):
                return False
            case ast.Call(function, [tested]) if self._is_function and self._has_the_value(tested):
                names = self._program.names(function)
                return _OF_A_FUNCTION.get(names[0]) if len(names) == 1 else None
        given = self.given(test, self._state.context)
        return bool(given.value) if given else None

    def rule_out_the_read(self) -> bool:
        read = self._state.subject
        return is_ruled_out(read, self.decide) or self._is_replaced(read)

    def _is_replaced(self, read: ast.expr) -> bool:
        """Whether a branch that the value must take rebinds it: `if callable(x): x = x()`."""
        if not self._binding or not isinstance(read, ast.Name):
            return False
        variable = variable_of(read)
        if len(variable.bindings) < 2 or variable.is_global:
            return False
        for branch in earlier_statements(read):
            if not isinstance(branch, ast.If) or not self._is_bound_before(branch):
                continue
            if (taken := outcome(branch.test, self.decide)) is not None:
                block = branch.body if taken else branch.orelse
                if any(parent(b) in block and assigned_value(b) for b in variable.bindings):
                    return True
        return False

    @property
    def _is_function(self) -> bool:
        if self._state.is_bare:
            return is_plain_function(self._culprit)
        is_known = self._state.path == HELD and bool(self._holder)
        return is_known and all(isinstance(value, Function) for value in self._holder)

    def _is_in_a_list(self, node: ast.expr) -> bool:
        return self._state.path[:1] == (ITEM,) and self._has_the_value(node)

    def _is_bound_before(self, node: ast.AST) -> bool:
        position = module_of(node).position
        return self._binding is not None and position(self._binding) < position(node)

    def _decide_by_arguments(self, test: ast.expr) -> bool | None:
        names = (node for node in ast.walk(test) if isinstance(node, ast.Name))
        return self.decide(test) if all(len(reaching_bindings(n)) < 2 for n in names) else None

    def _has_the_value(self, node: ast.expr) -> bool:
        binding, read = self._binding, self._state.subject
        if isinstance(node, ast.Attribute):
            return bool(dotted(node)) and dotted(node) == dotted(read) and not _changes(node, read)
        if not (binding and isinstance(node, ast.Name) and binding in reaching_bindings(node)):
            return False
        # In a loop, a binding after the test reaches it too, but with the value of the last turn.
        is_in_clause = scope_of(binding).kind == "comprehension"
        return is_in_clause or self._is_bound_before(node)

    def _is_same(self, left: ast.expr, right: ast.expr) -> bool | None:
        if self._has_the_value(left):
            if is_none(right):
                return False
            others = self._program.values(right) if self._state.path in ((), INSTANCES) else ()
            named = [isinstance(v, Class | Function) and v.scope.node for v in others]
            return named == [self._culprit] or None
        given = self._argument(left, self._state.context) if is_none(right) else None
        if isinstance(given, ast.Constant):
            return given.value is None
        return False if given and _is_an_object(self._program, given) else None

    def _is_listed(self, node: ast.expr, items: Sequence[ast.expr]) -> bool | None:
        """A function equals no string or number."""
        if not self._is_function or not self._has_the_value(node):
            return None
        values = [self._program.values(item) for item in items]
        return False if all(each and len(literals(each)) == len(each) for each in values) else None

    def given(self, node: ast.expr, context: CallString) -> ast.Constant | None:
        """The constant that a parameter has, by the call that the value came through."""
        given = self._argument(node, context)
        return given if isinstance(given, ast.Constant) else None

    def _argument(self, node: ast.expr, context: CallString) -> ast.expr | None:
        bindings = reaching_bindings(node) if isinstance(node, ast.Name) else []
        if len(bindings) > 1:
            # Of `x = y` under `if y:`, and `x = None` otherwise, only one may be left.
            there = Facts(self._program, self._culprit, self._state.with_context(context), None, ())
            bindings = [b for b in bindings if not is_ruled_out(b, there._decide_by_arguments)]
            if len(bindings) == 1 and isinstance(last := assigned_value(bindings[0]), ast.Constant):
                return last
        if len(bindings) != 1 or not isinstance(parameter := bindings[0], ast.arg):
            return None
        frame = frame_of(context, scope_of(parameter))
        if not frame or not frame.call or _is_indirect(self._program, frame.call):
            return None
        function = function_of(parameter)
        given = argument_for(frame.call, parameter, function, frame.shift)
        if not given and not has_unpacking(frame.call):
            given = defaults_of(function).get(parameter)
        return self._argument(given, context[:-1]) if isinstance(given, ast.Name) else given

    def _subjects(self) -> Values:
        """What the variable may be."""
        culprit, values = self._culprit, self._program.values
        if self._state.path[:1] == (ITEM,):
            return (_A_COLLECTION,)
        if not self._state.is_bare:
            return self._holder if self._state.path == HELD else ()
        if self._is_function:
            return (Function(inner_scope(culprit)),)
        callees = values(culprit.func) if isinstance(culprit, ast.Call) else ()
        return values(culprit) if callees and all(map(is_external_class, callees)) else ()

    def _is_instance(self, types: ast.expr) -> bool | None:
        if not (subjects := self._subjects()):
            return None
        members = [m for each in getattr(types, "elts", [types]) for m in alternatives(each)]
        if not all(map(is_linked, members)):
            return None
        kinds = [kind for member in members for kind in self._program.values(member)]
        results = set()
        for value in subjects:
            answers = set(map(partial(_is_of_kind, self._program, value), kinds))
            results.add(True if True in answers else False if answers == {False} else None)
        return results.pop() if len(results) == 1 else None


def _changes(first: ast.Attribute, second: ast.AST) -> bool:
    """Whether a statement between two reads of an attribute assigns it."""
    module = module_of(first)
    stores = (each for each in module.attributes_named(first.attr) if not is_load(each))
    start, end = module.span(first).start, module.span(second).start
    return any(start < module.span(statement_of(store)).end <= end for store in stores)


def _is_indirect(program: Program, call: ast.Call) -> bool:
    """A `partial` gives its function more arguments than one call shows."""
    callees = program.values(call.func)
    return not all(isinstance(callee, Function | Class | Instance) for callee in callees)


def _is_an_object(program: Program, node: ast.expr) -> bool:
    """Whether it plainly is not `None`."""
    if not isinstance(node, ast.Call):
        return isinstance(node, ast.Lambda | ast.List | ast.Tuple | ast.Dict | ast.JoinedStr)
    callees = program.values(node.func)
    is_made = all(isinstance(callee, Class) or is_external_class(callee) for callee in callees)
    return bool(callees and is_made) or bool(created_kind(program, node))


def _is_of_kind(program: Program, value: Value, kind: Value) -> bool | None:
    if isinstance(value, Instance):
        lineage = program.classes.lineage(value.scope)
        own, bases = lineage.members, lineage.external
    elif isinstance(value, External):
        own, bases = frozenset(), (value.name.removesuffix("()"),)
    elif isinstance(value, Function):
        own, bases = frozenset(), ("builtins.function",)
    else:
        return None
    if isinstance(kind, Class):
        is_protocol = any("Protocol" in ast.dump(b) for b in getattr(kind.scope.node, "bases", ()))
        return kind.scope in own or (None if is_protocol else False)
    if not isinstance(kind, External) or kind.name.startswith(_STRUCTURAL):
        return None
    if kind.name in bases:
        return True
    return False if all(program.known.are_unrelated(base, kind.name) for base in bases) else None
