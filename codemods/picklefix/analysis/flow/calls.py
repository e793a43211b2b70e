"""What a call does with a value that is its callee or one of its arguments."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING, NamedTuple

from picklefix.analysis.flow import effects
from picklefix.analysis.flow.callbacks import as_parameter, into_callback
from picklefix.analysis.flow.instances import stored_on_instance
from picklefix.analysis.flow.members import container_argument, is_container_call
from picklefix.analysis.flow.model import (
    HELD,
    INSTANCES,
    Edge,
    Event,
    Frame,
    Moves,
    Point,
    Selector,
    Sink,
    State,
    Trust,
    frame_of,
    instances,
    push,
    shortened,
)
from picklefix.analysis.flow.narrowing import trust_in
from picklefix.analysis.flow.reflection import of_builtin, of_metaclass, of_method
from picklefix.analysis.project.annotations import alternatives
from picklefix.analysis.project.classes import RECIPE
from picklefix.analysis.project.symbols import (
    Class,
    External,
    Function,
    Instance,
    Parameter,
    Partial,
    Super,
    Value,
    Values,
    is_uncertain,
)
from picklefix.analysis.syntax.arguments import (
    Slot,
    argument_for,
    field_names,
    parameters_for,
    slot_of,
)
from picklefix.analysis.syntax.control import reaching_bindings
from picklefix.analysis.syntax.nodes import (
    Closure,
    decorator_names,
    function_of,
    last_name,
    parent,
    positional_parameters,
)
from picklefix.analysis.syntax.scopes import Scope, inner_scope, methods_of, scope_of
from picklefix.frameworks.schema import Effect
from picklefix.frameworks.stdlib import NAMED_TUPLE_CLASSES

if TYPE_CHECKING:
    from picklefix.analysis.program import Program


_BUILTIN_METHOD = re.compile(r"(?:builtins|queue)\.\w+\(\)\.\w+")  # of a `set()`, not of a display


def called(program: Program, call: ast.Call, value: State) -> Moves:
    if value.is_bare:
        yield Event(Sink.CALLED, call)
    elif result := value.inside("result"):
        yield result.to(Point.EXPRESSION, call)
    elif value.path == HELD and isinstance(call.func, ast.Call):
        # A wrapper such as `delayed(f)(x)` passes on what it holds; a layer does not.
        makers = program.names(call.func.func)
        if any(program.known.calls(name) and not _computes(program, name) for name in makers):
            yield value.to(Point.EXPRESSION, call)


def _computes(program: Program, maker: str) -> bool:
    known = program.known
    return known.is_saved(maker) or any(Effect.READS in e.effect for e in known.calls(f"{maker}()"))


def passed(program: Program, node: ast.expr, value: State) -> Moves:
    """`node` is an argument; for `*args` and `**kwargs`, a container of arguments."""
    above = parent(node)
    call = parent(above) if isinstance(above, ast.keyword) else above
    if isinstance(call, ast.Call) and (found := _unpacked(node, slot_of(node, call), value)):
        yield from of_metaclass(call, *found)
        yield from _Argument(program, call, *found).moves()
    elif isinstance(call, ast.ClassDef) and getattr(above, "arg", "") == RECIPE and value.holds:
        note = f"saved with the class `{call.name}`"
        yield value.held.to(Point.DEFINITION, call, note)
        yield value.with_path(INSTANCES).to(Point.DEFINITION, call, note)
        yield instances(Point.EVERY_INSTANCE, inner_scope(call), note, call)


def from_by_name(program: Program, value: State) -> Moves:
    """Into every method of that name; with a class, into those that override its own."""
    call, slot, name, owner = value.subject
    named = program.references.methods_named(name)
    if owner and named.cut_offs:
        family = program.references.family(owner).in_full()
        methods = [method for relative in family for method in methods_of(relative, name)]
    else:
        methods = named.in_full()
    for method in methods:
        cls = method.owner_class
        if owner and (not cls or cls is owner or owner not in program.classes.lineage(cls).members):
            continue
        argument = _Argument(program, call, slot, value)
        yield from argument.enter_function(method, int(bool(method.receiver)))


def _unpacked(node: ast.expr, slot: Slot, value: State) -> tuple[Slot, State] | None:
    key = value.path[0].key if value.path else ...
    if isinstance(node, ast.Starred):
        start = slot.position or 0
        slot = (
            Slot(start + key, exact=slot.exact)
            if isinstance(key, int)
            else Slot(start, exact=False)
        )
        inner = value.inside("item")
    elif slot.position is None and not slot.exact:
        slot = Slot(keyword=key) if isinstance(key, str) else slot
        inner = None if key is ... and value.is_holder else value.inside("entry")
    else:
        inner = value
    return (slot, inner) if inner else None


class _Argument(NamedTuple):
    program: Program
    call: ast.Call
    slot: Slot
    value: State

    def moves(self) -> Moves:
        if isinstance(self.call.func, ast.Attribute):
            yield from of_method(self.program, self.call, self.call.func, self.slot, self.value)
        callees = self._callees()
        known = [callee for callee in callees if self._is_known(callee)]
        for callee in known:
            yield from self._enter(callee)
        if any(getattr(callee, "name", "") in NAMED_TUPLE_CLASSES for callee in callees):
            yield from self._into_a_named_tuple()
        if not known or any(isinstance(callee, Parameter) for callee in callees):
            yield from self._unresolved()

    def _callees(self) -> Values:
        function, program = self.call.func, self.program
        if isinstance(function, ast.Attribute) and (given := self._given_for(function.value)):
            return tuple(v for each in given for v in program.resolver.member(each, function.attr))
        found = program.values(function)
        if isinstance(function, ast.Attribute) and function.attr in program.known.called_methods:
            # The table may know the method once the callers reveal the receiver's type.
            origins = program.definitions.origins(function.value).seen
            for receiver in (origin for origin in origins if isinstance(origin, External)):
                found += program.resolver.member(receiver, function.attr)
        # Of `class Photos(Dataset, ImageFolder)`, the base whose parameters are listed gets them.
        bases = [v for v in found if isinstance(v, External) and _constructed(v.name)]
        listed = [v for v in bases if any(e.on for e in program.known.calls(_constructed(v.name)))]
        if listed:
            found = tuple(v for v in found if v not in bases or v in listed)
        return tuple(dict.fromkeys(map(self._as_configured, found)))

    def _given_for(self, receiver: ast.expr) -> Values:
        """Of the types that a parameter's annotation allows, the one that this caller passes."""
        parameter, values = self._passed_as(receiver)
        is_union = parameter and len([*alternatives(parameter.annotation)]) > 1
        return values if is_union and all(isinstance(v, External) for v in values) else ()

    def _passed_as(self, node: ast.expr) -> tuple[ast.arg | None, Values]:
        """The parameter that is read, and what it is in the call that the value came through."""
        bindings = reaching_bindings(node) if isinstance(node, ast.Name) else []
        if len(bindings) != 1 or not isinstance(parameter := bindings[0], ast.arg):
            return None, ()
        frame = frame_of(self.value.context, scope_of(parameter))
        if not (frame and frame.call):
            return None, ()
        given = argument_for(frame.call, parameter, function_of(parameter), frame.shift)
        return parameter, self.program.values(given) if given else ()

    def _as_configured(self, callee: Value) -> Value:
        """The user's settings speak for the project's own functions too."""
        if not self.program.known.has_user_calls or not isinstance(callee, Function | Class):
            return callee
        name = self.program.full_name(callee.scope)
        return External(name) if self.program.known.user_calls.get(name) else callee

    def _is_known(self, callee: Value) -> bool:
        """Whether there is code to read, or a table that says what the call does."""
        classes = self.program.classes
        match callee:
            case Class(cls) if classes.is_a_partial(cls):
                return True
            case Class(cls) if not self.program.classes.summary(
                cls
            ).constructor and not classes.is_record(cls):
                return any(self._is_known(External(base)) for base in classes.lineage(cls).external)
            case Instance(cls):
                return self._call_method(cls) is not None
            case Partial(made):
                return any(map(self._is_known, self._targets(made)))
            case External(name) if _BUILTIN_METHOD.fullmatch(name):
                return not is_container_call(self.call, last_name(self.call))
            case External(name):
                return bool(self.program.known.calls(_constructed(name) or name))
        return isinstance(callee, Function | Class)

    def _call_method(self, cls: Scope) -> Scope | None:
        names = ("__call__", *sorted(self.program.known.call_methods))
        return next(filter(None, (self.program.classes.method(cls, name) for name in names)), None)

    def _targets(self, partial: ast.Call) -> list[Value]:
        found = self.program.values(partial.args[0]) if partial.args else ()
        return [target for target in found if not isinstance(target, Partial)]

    def _shifted(self, by: int) -> _Argument:
        return self._replace(slot=self.slot.shifted(by))

    def _enter(self, callee: Value) -> Moves:
        program, call, slot, value = self
        match callee:
            case Function():
                yield from self.enter_function(callee.scope, int(callee.bound))
                yield from self._overrides(callee)
            case Class():
                yield from self._construct(callee.scope)
            case Instance() if method := self._call_method(callee.scope):
                yield from self.enter_function(method, 1)
            case Partial(made):
                for target in self._targets(made):
                    yield from self._shifted(len(made.args) - 1)._enter(target)
            case External("functools.partial"):
                yield from self._bind()
            case External(name) if base := _constructed(name):
                yield from self._inherited_constructor(base)
            case External(name):
                yield from of_builtin(program, call, name, slot, value)
                yield from effects.of_call(program, call, name, slot, value)
                yield from into_callback(program, call, name, slot, value)

    def enter_function(self, scope: Scope, shift: int) -> Moves:
        function, slot, value = scope.node, self.slot.shifted(shift), self.value
        assert isinstance(function, Closure)
        # Within recursive code the chains of calls are too many to tell apart.
        recursive = self.program.references.is_recursive(scope)
        frame = Frame(scope, self.call, shift)
        value = value.with_context(() if recursive else push(value.context, frame, value.path))
        if value.holds:
            yield from effects.of_decorators(self.program, function, Effect.PICKLES_ARGUMENTS)
        if value.is_bare and any("cache" in name for name in decorator_names(function)):
            yield Event(Sink.HASHED, self.call)
        if value.is_bare and _dispatches_on_functions(self.program, function):
            yield Event(Sink.INSPECTED, self.call)
        taken = {keyword.arg for keyword in self.call.keywords}
        if slot.position is None:  # `**options` cannot hold what is given by position
            count = shift + sum(not isinstance(each, ast.Starred) for each in self.call.args)
            taken.update(each.arg for each in positional_parameters(function)[:count])
        for parameter in parameters_for(function, slot):
            if slot.exact or not (parameter is scope.receiver or parameter.arg in taken):
                given = as_parameter(function, parameter, slot, value)
                given = given.with_path(shortened(given.path)) if recursive else given
                note = f"passed to `{scope.qualified_name}` as `{parameter.arg}`"
                trust = trust_in(self.program, parameter.annotation, value)
                yield given.to(Point.BINDING, parameter, note, where=self.call, trust=trust)

    def _overrides(self, callee: Function) -> Moves:
        owner, name = callee.scope.owner_class, callee.scope.name
        if owner and callee.bound and not name.startswith("__") and not self.value.is_holder:
            yield self.value.to(Point.BY_NAME, (*self[1:3], name, owner), trust=Trust.GUESSED)

    def _construct(self, cls: Scope) -> Moves:
        program, call, slot, value = self
        if program.classes.is_a_partial(cls):
            yield from self._bind()
        if constructor := self.program.classes.summary(cls).constructor:
            yield from self.enter_function(constructor, 1)
        elif program.classes.is_record(cls):
            for position, field in enumerate(program.classes.fields(cls)):
                name = last_name(field.target)
                if not slot.matches(f"{name} {position}"):
                    continue
                if trust_in(program, field.annotation, value) is Trust.GUESSED:
                    yield value.held.to(Point.EXPRESSION, call, trust=Trust.GUESSED)
                    continue
                yield from stored_on_instance(program, cls, name, call, value, made_by=call)
                if value.holds and program.classes.summary(cls).saves(name):
                    yield value.held.to(Point.EXPRESSION, call)
        else:
            for base in program.classes.lineage(cls).external:
                yield from self._enter(External(base))
            if value.holds and (program.classes.saved_kind(cls) or cls in program.chosen):
                yield instances(Point.SOME_INSTANCE, cls)

    def _into_a_named_tuple(self) -> Moves:
        program, call, slot, value = self
        sources = program.definitions.sources(call.func).seen
        fields = next(filter(None, map(field_names, sources)), [])
        for position, name in enumerate(fields):
            if slot.matches(f"{name} {position}"):
                ways = Selector("attribute", name), Selector("item", position)
                yield from (value.within(way).to(Point.EXPRESSION, call) for way in ways)

    def _inherited_constructor(self, base: str) -> Moves:
        """`super().__init__(...)` or `Base.__init__(self, ...)`, of a base from outside."""
        program, call, slot, value = self
        instance = getattr(call.func, "value", call.func)
        shift = 0 if any(isinstance(found, Super) for found in program.values(instance)) else -1
        if shift and (slot.position == 0 or not call.args):
            return
        instance = call.args[0] if shift else instance
        for step in effects.of_call(program, call, base, slot.shifted(shift), value, shift):
            if isinstance(step, Edge) and step.state.point is Point.EXPRESSION:
                step = step._replace(
                    state=step.state._replace(point=Point.INSERTED, subject=instance)
                )
            yield step

    def _bind(self) -> Moves:
        """The call is one of `functools.partial`, or of a subclass."""
        _, call, slot, value = self
        if value.holds:
            yield value.held.to(Point.EXPRESSION, call, "held by a `partial`")
        if slot.position != 0:
            for target in self._targets(call):
                yield from self._shifted(-1)._enter(target)
        elif value.is_bare:
            yield Event(Sink.CALLED, call, "through a partial")
        elif not value.holds:
            yield value.to(Point.EXPRESSION, call)

    def _unresolved(self) -> Moves:
        program, call, slot, value = self
        function = call.func
        if not isinstance(function, ast.Attribute):
            _, callees = self._passed_as(function)
            if not callees or not all(isinstance(c, Function | Class | External) for c in callees):
                callees = (
                    ()
                    if value.is_holder
                    else tuple(program.definitions.origins(function).in_full())
                )
            for callee in () if value.is_holder else callees:
                yield from self._enter(callee) if isinstance(callee, Function | Class) else ()
            yield from self._escape()
        elif program.known.calls(f"?.{function.attr}"):
            yield from effects.of_call(program, call, f"?.{function.attr}", slot, value)
        elif is_container_call(call, function.attr):
            yield from container_argument(call, function, slot, value)
            # `optimizer.update(loss=f)` may as well be a method of the project's.
            if slot.keyword and value.is_bare and is_uncertain(program.values(function.value)):
                method = (call, slot, function.attr, None)
                yield value.to(Point.BY_NAME, method, trust=Trust.GUESSED)
        else:
            yield from self._by_method_name(function.attr)

    def _by_method_name(self, name: str) -> Moves:
        # A compound name that one class defines hardly belongs to anything else.
        methods = self.program.references.methods_named(name).seen if "_" in name.strip("_") else []
        if len(methods) == 1:
            yield from self.enter_function(methods[0], int(bool(methods[0].receiver)))
        else:
            yield self.value.to(Point.BY_NAME, (*self[1:3], name, None), trust=Trust.GUESSED)
            yield from self._escape()

    def _escape(self) -> Moves:
        if self.value.holds:
            name = last_name(self.call) or "a call"
            yield Event(Sink.UNKNOWN_CODE, self.call)
            yield Event(Sink.ESCAPES, self.call, f"given to `{name}`, which may keep it")


def _dispatches_on_functions(program: Program, function: Closure) -> bool:
    """As `singledispatch` does, once something is registered for `types.FunctionType`."""
    is_dispatcher = any(name.startswith("singledispatch") for name in decorator_names(function))
    return is_dispatcher and any(map(program.project.uses_name, ("FunctionType", "LambdaType")))


def _constructed(name: str) -> str:
    """The class, if the name is that of a constructor."""
    is_constructor = name.endswith(".__init__")
    return name.removesuffix(".__init__").removesuffix("()") if is_constructor else ""
