"""The constructors that run for a custom class, and what becomes of each argument."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from picklefix.analysis.program import Program
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.nodes import (
    Def,
    ancestors,
    assigned_value,
    is_load,
    is_within,
    method_call_on,
    parent,
    positional_parameters,
    statement_of,
    text_constant,
    walk_body,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    inner_scope,
    method_received_by,
    methods_of,
    variable_of,
)
from picklefix.frameworks import keras, keras_classes

_CONVERSIONS = ("int", "float", "bool", "str", "tuple", "list", "dict")


@dataclass(eq=False)
class Constructor:
    node: Def
    above: Constructor | None  # the project's constructor that it calls; None for that of Keras
    base_positions: tuple[str, ...]

    @cached_property
    def parameters(self) -> dict[str, ast.arg]:
        named = [*positional_parameters(self.node)[1:], *self.node.args.kwonlyargs]
        return {parameter.arg: parameter for parameter in named}

    @cached_property
    def base_calls(self) -> list[ast.Call]:
        calls = (node for node in walk_body(self.node) if isinstance(node, ast.Call))
        return [call for call in calls if getattr(call.func, "attr", "") == "__init__"]

    @cached_property
    def positional(self) -> list[ast.expr]:
        """What its base gets by position, less `self` and `*args`."""
        given = [value for call in self.base_calls[:1] for value in call.args]
        return [v for v in given if not method_received_by(v) and not isinstance(v, ast.Starred)]

    @cached_property
    def positions(self) -> tuple[str, ...]:
        if not self.above:
            return self.base_positions
        return tuple(parameter.arg for parameter in positional_parameters(self.above.node)[1:])

    @cached_property
    def given(self) -> dict[str, ast.expr]:
        """What its base gets, by the name of the parameter."""
        keywords = {k.arg: k.value for call in self.base_calls[:1] for k in call.keywords if k.arg}
        return dict(zip(self.positions, self.positional, strict=False)) | keywords

    @cached_property
    def keyword_reads(self) -> list[ast.Name]:
        kwargs = self.node.args.kwarg
        return variable_of(kwargs).reads if kwargs else []

    @cached_property
    def forwarding(self) -> ast.Name | None:
        """The `kwargs` that its base gets."""
        inside = (r for r in self.keyword_reads if any(is_within(r, c) for c in self.base_calls))
        return next((r for r in inside if isinstance(parent(r), ast.keyword | ast.Dict)), None)

    @cached_property
    def hidden_parameters(self) -> dict[str, ast.Name]:
        """The keys that it takes out of `**kwargs`. The empty one stands for any other use."""
        found: dict[str, ast.Name] = {}
        for read in self.keyword_reads:
            above, method = parent(read), method_call_on(read)
            if read is self.forwarding or (method and method[0] in ("setdefault", "update")):
                continue
            if method:
                found[text_constant(argument(method[1], "0")) or ""] = read
            elif isinstance(above, ast.Compare):
                found[text_constant(above.left) or ""] = read
            elif is_load(above):
                found[text_constant(getattr(above, "slice", None)) or ""] = read
        return found

    @property
    def chain(self) -> list[Constructor]:
        return [self, *(self.above.chain if self.above else ())]

    def arguments(self) -> dict[str, Argument]:
        """What a caller can pass by name, be it through `**kwargs`."""
        inherited = self.above.arguments() if self.above and self.forwarding else {}
        own = {name: Argument(parameter, self) for name, parameter in self.parameters.items()}
        return own | {n: each for n, each in inherited.items() if n not in own | self.given}


def constructor_of(program: Program, cls: Scope, base: keras_classes.Base) -> Constructor | None:
    found = None
    for owner in reversed(program.classes.definers(cls, "__init__")):
        for method in methods_of(owner, "__init__")[-1:]:
            assert isinstance(method.node, Def)
            found = Constructor(method.node, found, base.positions)
            found.above = found.above if found.base_calls else None
    return found


class Kept(NamedTuple):
    """`self.attribute` gives back an argument, or one that the constructor treats alike."""

    store: ast.Attribute
    lookup: str = ""  # "keras.activations" for `activations.get(argument)`, and so on


@dataclass(frozen=True)
class Argument:
    node: ast.arg
    constructor: Constructor

    @property
    def name(self) -> str:
        return self.node.arg

    @property
    def reads(self) -> list[ast.Name]:
        return variable_of(self.node).reads

    @property
    def only_names_layers(self) -> bool:
        """Weights are found by their place, so another name changes no result."""
        keywords = ([a.arg for a in ancestors(r) if isinstance(a, ast.keyword)] for r in self.reads)
        return self.name == "name" and all(found[:1] == ["name"] for found in keywords)

    def passed_as(self, program: Program) -> list[str]:
        """The parameters of the base's constructor that get it as it is."""
        given = self.constructor.given.items()
        return [name for name, value in given if self._lookup(program, value) is not None]

    def lineage(self, program: Program) -> list[Argument]:
        """It, and the parameters of the project's bases that it becomes."""
        above = self.constructor.above
        if not above:
            return [self]
        names = (name for name in self.passed_as(program) if name in above.arguments())
        return [self, *(a for name in names for a in above.arguments()[name].lineage(program))]

    def reaches_keras(self, program: Program) -> bool:
        """Under its own name, so that the config of the base has it."""
        if self.name not in self.passed_as(program):
            return False
        above = self.constructor.above
        if above and (inherited := above.arguments().get(self.name)):
            return inherited.reaches_keras(program)
        return not above or all(each.forwarding for each in above.chain)

    def kept(self, program: Program) -> Iterator[Kept]:
        for each in self.lineage(program):
            for statement in each.constructor.node.body:
                for store in _own_stores(statement):
                    lookup = each._lookup(program, assigned_value(store))
                    if lookup is not None:
                        yield Kept(store, lookup)

    def is_filled_in(self, store: ast.AST) -> bool:
        """Whether the store is under `if argument is None`, or a test of the argument's type."""
        tests = (above.test for above in ancestors(store) if isinstance(above, ast.If))
        return any(map(self._asks_for_form, tests))

    def _asks_for_form(self, test: ast.expr) -> bool:
        name = rf"(?:self\.)?{self.name}"
        form = rf"(?<![\w.]){name} is (?:not )?None|isinstance\({name},|^(?:not )?{name}$"
        return bool(re.search(form, ast.unparse(test)))

    def _lookup(self, program: Program, value: ast.expr | None) -> str | None:
        """None unless the value is the argument, or a form of it that a second pass leaves alone.

        `size`, `int(size)` and `size or 4` are, and `2 * size` is not.
        """
        changes = [b for b in variable_of(self.node).bindings if b is not self.node]
        forms = [self._form(program, value)]
        for change in changes:
            is_filling = self.is_filled_in(change) and not self._is_read_before(change)
            forms.append("" if is_filling else self._form(program, assigned_value(change)))
        return None if None in forms else max(filter(None, forms), default="")

    def _is_read_before(self, change: ast.AST) -> bool:
        """`self.is_given = size is not None` would differ once the default is filled in."""
        position = inner_scope(self.constructor.node).module.position
        earlier = (statement_of(read) for read in self.reads if position(read) < position(change))
        return any(not isinstance(s, ast.If | ast.Assert | ast.Raise) for s in earlier)

    def _form(self, program: Program, value: ast.expr | None) -> str | None:
        match value:
            case ast.Name():
                return "" if variable_of(value) is variable_of(self.node) else None
            case ast.Call(args=[given], keywords=[]) if self._form(program, given) is not None:
                if isinstance(value.func, ast.Name) and value.func.id in _CONVERSIONS:
                    return ""
                return _lookup_module(program, value)
            case ast.BoolOp(op=ast.Or()):
                return self._form(program, value.values[0])
            case ast.IfExp() if self._asks_for_form(value.test):
                forms = (self._form(program, branch) for branch in (value.body, value.orelse))
                return next((form for form in forms if form is not None), None)
        return None


def _lookup_module(program: Program, call: ast.Call) -> str | None:
    for name in program.names(call.func):
        module, last = ["", *name.split(".")][-2:]
        spelling = keras.spelling_in(name)
        if spelling and last == "get" and module in keras_classes.LOOKUP_MODULES:
            return f"{spelling}.{module}"
    return None


def _own_stores(statement: ast.stmt) -> list[ast.Attribute]:
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return []
    attributes = (node for node in ast.walk(statement) if isinstance(node, ast.Attribute))
    return [node for node in attributes if not is_load(node) and method_received_by(node.value)]
