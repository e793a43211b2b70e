"""Every place that may change an object, also through what holds it or is a view of it.

`Mutation` finds a change that is seen, which is a reason to report or to refuse. This search also
counts what it cannot rule out, such as a method of an unknown object: a reason to doubt a fix.
"""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from picklefix.analysis.project.callees import run_by
from picklefix.analysis.project.symbols import (
    Class,
    Function,
    Instance,
    Partial,
    Value,
    external_names,
    functions_of,
    instance_classes,
    is_uncertain,
)
from picklefix.analysis.syntax.arguments import Slot, argument, parameters_for, slot_of
from picklefix.analysis.syntax.control import reads_reached
from picklefix.analysis.syntax.nodes import (
    Closure,
    call_of,
    is_load,
    last_name,
    operands,
    parent,
    targets_of,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    enclosing_function,
    method_received_by,
    receiver_reads,
    variable_of,
)
from picklefix.analysis.values.constructions import classes_behind
from picklefix.analysis.values.definitions import Ruling
from picklefix.analysis.values.kinds import is_immutable, is_module
from picklefix.analysis.values.mutation import (
    assigns_on_lookup,
    default_reads,
    is_mapped,
    works_in_place,
)
from picklefix.analysis.values.plain_data import PlainData
from picklefix.frameworks.schema import Conduct

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_DISPLAYS = ast.Tuple | ast.List | ast.Set | ast.Dict
_WRAPPING = _DISPLAYS | ast.BoolOp | ast.Starred | ast.ListComp | ast.DictComp | ast.GeneratorExp
_GENERATOR_NAME = re.compile(r"(?i)(?:^|_)(?:p?rng|random_?state|generator)s?$")
_POST_INIT = "__post_init__"  # it gets the arguments as attributes
_READING_NAME = re.compile(r"(?:is|has|to|as|num|find|predict)_|is[a-z]")


def possible_changes(
    program: Program,
    nodes: Iterable[ast.AST],
    *,
    everywhere: bool = False,
    unused: Collection[ast.AST] = (),
) -> Iterator[ast.AST]:
    """`everywhere`: follow results to all callers, and arguments into unknown objects.

    `unused`: expressions whose value is dropped, though they are no statements.
    """
    return _Search(program, nodes, everywhere, unused).places()


def holds_a_generator(program: Program, node: ast.AST) -> bool:
    """Whether it is a random generator or the like, or a container with one."""

    def judge(each: ast.AST) -> Ruling:
        if not isinstance(each, ast.expr) or not is_load(each):
            return None
        if any(program.known.stateful.get(n.removesuffix("()")) for n in program.names(each)):
            return True
        if isinstance(each, ast.Call) and last_name(each) == "dict":
            return [keyword.value for keyword in each.keywords]
        if _GENERATOR_NAME.search(last_name(each)) and not is_immutable(program, each):
            return True
        if isinstance(each, ast.Call) and last_name(each)[:1].isupper():  # `KFold` keeps its own
            return [k.value for k in each.keywords if _GENERATOR_NAME.search(k.arg or "")]
        return operands(each) if isinstance(each, _WRAPPING | ast.Subscript) else None

    return program.definitions.find(node, judge).in_full() is not None


class _Search:
    """Each step yields the changes that it meets, and queues the expressions that come next."""

    def __init__(
        self,
        program: Program,
        nodes: Iterable[ast.AST],
        everywhere: bool,
        unused: Collection[ast.AST],
    ) -> None:
        self._unused = unused
        self._program, self._known, self._everywhere = program, program.known, everywhere
        self._pending = list(nodes)
        self._calls: dict[Scope, list[ast.Call]] = defaultdict(list)
        self._returning: set[Scope] = set()

    def places(self) -> Iterator[ast.AST]:
        seen: set[ast.AST] = set()
        for node in self._pending:
            if node not in seen:
                seen.add(node)
                if not self._is_inert(node):
                    yield from self._step(node)

    def _is_inert(self, node: ast.AST) -> bool:
        """A number, a module, or what processes share."""
        program = self._program
        if isinstance(node, ast.Name) and not is_load(node):
            return is_immutable(program, node)
        if not isinstance(node, ast.Name | ast.Attribute) or call_of(node):
            return False
        makers = external_names(program.definitions.origins(node, depth=1).in_full())
        if any(self._known.shared.get(name.removesuffix("()")) for name in makers):
            return True
        return is_immutable(program, node) or is_module(program, node)

    def _step(self, node: ast.AST) -> Iterator[ast.AST]:
        above = parent(node)
        outer = parent(above) if isinstance(above, ast.keyword | ast.Starred) else above
        if isinstance(above, ast.Attribute | ast.Subscript) and above.value is node:
            if not is_load(above):
                yield above
            elif isinstance(above, ast.Attribute) and (call := call_of(above)):
                stores = self._program.definitions.of(above).in_full()
                is_field = any(isinstance(store, ast.Attribute) for store in stores)
                yield from self._called(above, call) if is_field else self._method(above, call)
            else:
                yield from self._part(above)
        elif isinstance(above, ast.arguments):
            self._pending += default_reads(node)
        elif isinstance(above, ast.AugAssign) and above.target is node:
            yield above
        elif call := call_of(node):
            yield from self._called(node, call)
        elif isinstance(outer, ast.Call):
            slot = slot_of(above if isinstance(above, ast.Starred) else node, outer)
            is_spread = isinstance(above, ast.Starred)
            yield from self._argument(
                node, outer, slot._replace(exact=False) if is_spread else slot
            )
        elif isinstance(above, ast.For | ast.comprehension) and above.iter is node:
            self._run_implicitly(above.iter, "__iter__", "__next__")
            self._bind(above.target)
        elif isinstance(above, ast.withitem):
            self._run_implicitly(above.context_expr, "__enter__", "__exit__")
            if above.optional_vars:
                self._bind(above.optional_vars)
        elif isinstance(above, ast.Return | ast.Yield | ast.YieldFrom | ast.Lambda):
            self._return(node)
        elif isinstance(above, _WRAPPING | ast.IfExp) and getattr(above, "test", None) is not node:
            self._pending.append(above)
        elif getattr(above, "value", None) is node:
            for target in targets_of(above):
                self._bind(target)

    def _part(self, part: ast.Attribute | ast.Subscript) -> Iterator[ast.AST]:
        """Reading it may run a property or `__getitem__`; a method may be handed on, to be run."""
        self._pending.append(part)
        if isinstance(part, ast.Subscript):
            self._run_implicitly(part.value, "__getitem__", "__missing__")
            yield from [part] * assigns_on_lookup(self._program, part.value)
        else:
            self._run_implicitly(part.value, part.attr)
            yield from [part] * (is_mapped(part) and part.attr in self._known.mutating_methods)

    def _run_implicitly(self, receiver: ast.expr, *names: str) -> None:
        program = self._program
        classes = instance_classes(program.definitions.origins(receiver).in_full())
        for cls in classes or classes_behind(program, receiver, callers=2) or ():
            for method in filter(None, (program.classes.method(cls, name) for name in names)):
                self._pending += receiver_reads(method)

    def _bind(self, target: ast.expr) -> None:
        if isinstance(target, ast.Name):
            variable = variable_of(target)
            self._pending += reads_reached(target)
            self._pending += self._program.imports.references(variable)
        elif isinstance(target, ast.Tuple | ast.List | ast.Starred):
            for part in operands(target):
                self._bind(part)
        elif isinstance(target, ast.Subscript):
            self._put_into(target.value)
        elif isinstance(target, ast.Attribute):
            method = method_received_by(target.value)
            owners = [
                v.scope for v in self._program.values(target.value) if isinstance(v, Instance)
            ]
            for cls in [method.owner_class] if method and method.owner_class else owners:
                uses = self._program.references.accesses(cls, target.attr).in_full()
                self._pending += [use.access for use in uses if use.exact and is_load(use.access)]

    def _put_into(self, container: ast.expr) -> None:
        if isinstance(container, ast.Name):
            self._pending += filter(_is_taken_from, variable_of(container).reads)
        else:
            self._bind(container)

    def _enter(self, function: Scope, call: ast.Call, reads: Iterable[ast.AST]) -> None:
        self._pending += reads
        self._calls[function].append(call)
        self._pending += [call] * (function in self._returning)

    def _return(self, node: ast.AST) -> None:
        if (function := enclosing_function(node)) and function not in self._returning:
            self._returning.add(function)
            self._pending += self._calls[function]
            if self._everywhere and not self._calls[function]:
                callers = self._program.references.callers(function).in_full()
                self._pending += [caller.call for caller in callers]

    def _called(self, node: ast.AST, call: ast.Call) -> Iterator[ast.AST]:
        """An object with `__call__`, a partial, or a method that was taken from its object."""
        program = self._program
        self._run_implicitly(call.func, "__call__")
        for value in program.definitions.origins(node).in_full():
            if isinstance(value, Instance) or _is_bound(value):
                for method in run_by(program, value):
                    self._enter(method, call, receiver_reads(method))
            elif isinstance(value, Partial):
                yield from self._partial(value, call)
        for source in program.definitions.sources(node).in_full():
            if isinstance(source, ast.Attribute) and not program.definitions.of(source).in_full():
                is_method = source is not node and not self._is_inert(source.value)
                yield from self._method(source, call) if is_method else ()

    def _partial(self, value: Partial, call: ast.Call) -> Iterator[ast.AST]:
        """A call may change what the partial has bound."""
        made = value.call
        functions = run_by(self._program, value)
        for given in [*made.args[1:], *(keyword.value for keyword in made.keywords)]:
            if not functions and holds_a_generator(self._program, given):
                yield call
            for function in () if self._is_inert(given) else functions:
                assert isinstance(function.node, Closure)
                slot = slot_of(given, made).shifted(-(not function.receiver))
                for parameter in parameters_for(function.node, slot):
                    self._enter(function, call, reads_reached(parameter))

    def _callees(self, func: ast.expr) -> Sequence[Value]:
        """On an unknown receiver, every method of that name in the project."""
        callees = self._program.definitions.origins(func).in_full()
        if functions_of(callees) or not (isinstance(func, ast.Attribute) and is_uncertain(callees)):
            return callees
        named = self._program.references.methods_named(func.attr).in_full()
        return [*callees, *(Function(method, bound=True) for method in named)]

    def _method(self, method: ast.Attribute, call: ast.Call) -> Iterator[ast.AST]:
        program, known, name = self._program, self._known, method.attr
        own = functions_of(tuple(self._callees(method)))
        for function in own:
            self._enter(function, call, receiver_reads(function))
        if functions_of(program.definitions.origins(method).in_full()):
            return
        is_listed = name in known.mutating_methods or name in known.drawing_methods
        draws = name not in known.view_makers and holds_a_generator(program, method.value)
        switches = name in known.fluent_methods and self._is_for_effect(call)  # `model.eval()`
        if is_listed or draws or switches or name == "set_params" or _is_in_place(call):
            yield call
        elif name in known.view_makers | known.part_methods | known.fluent_methods:
            self._pending.append(call)
        elif not own and not self._only_reads(method, call):
            yield call

    def _only_reads(self, method: ast.Attribute, call: ast.Call) -> bool:
        program, name = self._program, method.attr
        if name in program.known.reading_methods or _READING_NAME.match(name):
            return True
        if self._only_reports(call) or argument(call, "random_state"):
            return True
        if self._is_for_effect(call):
            return False
        is_pure = any(each in (Conduct.PURE, Conduct.READS) for each in self._conduct(call))
        plain = PlainData(program, program.known.data_types)
        return is_pure or program.definitions.proves([method.value], plain)

    def _argument(self, node: ast.AST, call: ast.Call, slot: Slot) -> Iterator[ast.AST]:
        program, known, name = self._program, self._known, last_name(call)
        callees = self._callees(call.func)
        own = [(callee, function) for callee in callees for function in run_by(program, callee)]
        for callee, function in own:
            assert isinstance(function.node, Closure)
            given = slot.shifted(not isinstance(callee, Function | Partial) or _is_bound(callee))
            given = given._replace(exact=False) if isinstance(callee, Partial) else given
            for parameter in parameters_for(function.node, given):
                self._enter(function, call, reads_reached(parameter))
        for cls in (callee.scope for callee in callees if isinstance(callee, Class)):
            if program.classes.is_record(cls) and (last := program.classes.method(cls, _POST_INIT)):
                self._pending += [call, *receiver_reads(last)]
        if own and (name not in known.mutating_methods or not is_uncertain(tuple(callees))):
            return
        is_first = slot.position == 0 and (name in known.mutating_functions or _is_in_place(call))
        if is_first or slot.keyword in ("out", "output", "dst") or holds_a_generator(program, node):
            yield call
        elif slot.keyword and _GENERATOR_NAME.search(slot.keyword):
            yield from [call] * ("seed" not in last_name(node).lower())
        elif isinstance(call.func, ast.Attribute) and name in known.mutating_methods:
            self._put_into(call.func.value)
        elif name in known.view_makers | known.iterator_wrappers or self._keeps(node, call):
            self._pending.append(call)
        elif self._is_for_effect(call) and not self._only_reports(call):
            yield call

    def _keeps(self, node: ast.AST, call: ast.Call) -> bool:
        """A record of the project, an optimizer, or an object of an unknown library."""
        if any(isinstance(value, Class) for value in self._program.values(call.func)):
            return True
        is_parts = last_name(node).endswith(("parameters", "params")) and isinstance(node, ast.Call)
        is_unknown = self._everywhere and not self._conduct(call)
        return last_name(call)[:1].isupper() and (is_parts or is_unknown)

    def _is_for_effect(self, call: ast.Call) -> bool:
        """Its result is dropped, so it changes something: with `out=`, only that."""
        is_dropped = isinstance(parent(call), ast.Expr) or call in self._unused
        return is_dropped and not argument(call, "out")

    def _conduct(self, call: ast.Call) -> list[Conduct]:
        names = [*self._program.names(call.func), f"?.{last_name(call)}"]
        return [each for name in names for each in self._known.conduct.get(name)]

    def _only_reports(self, call: ast.Call) -> bool:
        """As `print(model)` and `frame.to_csv(path)` do."""
        reporting = Conduct.WRITES | Conduct.ACTS | Conduct.TUNES
        return any(each & reporting for each in self._conduct(call))


def _is_bound(callee: Value) -> bool:
    return isinstance(callee, Function) and callee.bound


def _is_taken_from(container: ast.AST) -> bool:
    above = parent(container)
    is_item = isinstance(above, ast.Subscript) and is_load(above)
    is_listed = last_name(above) in ("get", "values", "items")
    return is_item or is_listed or isinstance(above, ast.For | ast.comprehension)


def _is_in_place(call: ast.Call) -> bool:
    name = last_name(call)
    return works_in_place(call) or (name.endswith("_") and not name.startswith("_"))
