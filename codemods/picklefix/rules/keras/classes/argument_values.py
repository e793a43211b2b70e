"""What a constructor's argument may be, and so how a config has to hold it."""

from __future__ import annotations

import ast
import re
from enum import Enum, auto
from functools import cached_property

from picklefix.analysis.project.classes import definition_of
from picklefix.analysis.project.symbols import External, Function, Instance, Value, literals
from picklefix.analysis.syntax.arguments import argument as argument_of
from picklefix.analysis.syntax.control import reads_reached
from picklefix.analysis.syntax.nodes import Def, call_of, is_none, last_name, parent, receiving_call
from picklefix.analysis.syntax.scopes import scope_of
from picklefix.analysis.values.containers import entries
from picklefix.analysis.values.keras_objects import is_stateful, made_by, makes_layer
from picklefix.frameworks import keras, keras_classes
from picklefix.rules.keras import kinds
from picklefix.rules.keras.classes.constructors import Argument, Kept
from picklefix.rules.keras.classes.custom_class import CustomClass
from picklefix.rules.keras.keys import has_numbered_keys
from picklefix.rules.keras.registration import is_registered
from picklefix.rules.keras.tensors import may_be_symbolic

_LAYER_TYPE = re.compile(r"\b(?:Layer|Model|Sequential)\b")

_ARRAY_WORDS = {"T", "astype", "ndim", "mean", "std", "array", "asarray", "convert_to_tensor"}


class Form(Enum):
    PLAIN = auto()  # numbers, strings and containers of them
    LAYER = auto()
    LAYERS = auto()
    OBJECT = auto()  # anything else that Keras 3 can write: an array, an initializer, a function
    UNWRITABLE = auto()


class ArgumentValues:
    """Goes by what the project passes, and where it passes nothing, by how the class uses it."""

    def __init__(self, cls: CustomClass, argument: Argument) -> None:
        self._cls, self._check, self._program = cls, cls.check, cls.check.program
        self.argument = argument
        self.kept: list[Kept] = list(argument.kept(self._program))

    @cached_property
    def final(self) -> list[Kept]:
        """The attributes that keep the argument, and that construction then leaves alone."""
        making, same = self._cls.methods_run_by("__init__", "build"), [k.store for k in self.kept]

        def is_final(kept: Kept) -> bool:
            stores = self._program.classes.stores(self._cls.scope, kept.store.attr)
            others = (store for store in stores if scope_of(store) in making and store not in same)
            return all(map(self.argument.is_filled_in, others))

        return [kept for kept in self.kept if is_final(kept)]

    @cached_property
    def passed(self) -> list[ast.expr]:
        by_name = (argument_of(call, self.argument.name) for call in self._cls.constructions)
        direct = self._program.references.passed_for(self.argument.node).seen
        return list(dict.fromkeys([*direct, *filter(None, by_name)]))

    @cached_property
    def _given(self) -> list[ast.expr]:
        """With the default."""
        earlier = self._program.definitions.of(self.argument.node).seen
        return list(dict.fromkeys([*self.passed, *(e for e in earlier if isinstance(e, ast.expr))]))

    @cached_property
    def uses(self) -> list[ast.expr]:
        """The reads of the parameter, and of the attributes that keep it."""
        own = (read for each in self.argument.lineage(self._program) for read in each.reads)
        return [*own, *(use for kept in self.final for use in self._cls.loads_of(kept.store.attr))]

    @cached_property
    def is_called(self) -> bool:
        loops = [above for use in self.uses if isinstance(above := parent(use), ast.For)]
        names = (loop.target for loop in loops if isinstance(loop.target, ast.Name))
        items: list[ast.AST] = [read for name in names for read in reads_reached(name)]
        items += [above for use in self.uses if getattr(above := parent(use), "slice", None)]
        return any(map(call_of, [*self.uses, *items]))

    @property
    def is_looked_up(self) -> bool:
        return any(kept.lookup for kept in self.kept)

    @cached_property
    def form(self) -> Form:
        forms = {self._form_of(value) for value in self._given}
        if Form.UNWRITABLE in forms:
            return Form.UNWRITABLE
        if forms - {Form.PLAIN}:
            return forms.pop() if len(forms) == 1 else Form.OBJECT
        annotation = ast.unparse(self.argument.node.annotation or ast.Constant(""))
        if _LAYER_TYPE.search(annotation) or (self.is_called and not self.is_looked_up):
            is_one = re.fullmatch(r"[\w.]+", annotation) and all(map(_is_given, self._given))
            return Form.LAYER if is_one and _LAYER_TYPE.search(annotation) else Form.OBJECT
        members = {above.attr for u in self.uses if isinstance(above := parent(u), ast.Attribute)}
        is_data = self.is_looked_up or members <= kinds.DATA_MEMBERS
        if not is_data:
            return Form.UNWRITABLE
        return Form.OBJECT if self._may_be_an_array(annotation, members) else Form.PLAIN

    def _may_be_an_array(self, annotation: str, members: set[str]) -> bool:
        """Though nobody is seen to make one. Keras 3 then writes numbers and arrays alike."""
        unknown = [value for value in self._given if not kinds.is_json(self._check, value)]
        if not self._cls.may_be_keras_3 or (self._given and not unknown):
            return False
        sources = (s for value in unknown for s in self._program.definitions.sources(value).seen)
        words = members | {last_name(each) for each in (*sources, *map(parent, self.uses))}
        return bool(words & _ARRAY_WORDS or re.search("ndarray|Tensor", annotation))

    @property
    def has_layers(self) -> bool:
        """Whether it may be a layer, or hold some."""
        items = (entry.value for value in self._given for entry in entries(self._program, value))
        forms = {self.form, *map(self._form_of, self._given), *map(self._form_of_item, items)}
        return bool(forms & {Form.LAYER, Form.LAYERS}) or (self.is_called and not self.is_looked_up)

    @property
    def culprit(self) -> ast.expr | None:
        """The value that no config holds."""
        return next((v for v in self._given if self._form_of(v) is Form.UNWRITABLE), None)

    def _form_of(self, value: ast.expr) -> Form:
        check, program = self._check, self._program
        if items := [entry.value for entry in entries(program, value)]:
            displays = literals(program.definitions.origins(value, depth=1).seen)
            forms = {self._form_of_item(item) for item in items}
            if has_numbered_keys(check.program, value) or Form.UNWRITABLE in forms:
                return Form.UNWRITABLE
            is_list = all(isinstance(d, ast.List | ast.ListComp) for d in displays) and displays
            if forms == {Form.LAYER} and is_list:
                return Form.LAYERS
            return Form.PLAIN if forms == {Form.PLAIN} else Form.OBJECT
        return self._form_of_item(value)

    def _form_of_item(self, value: ast.expr) -> Form:
        check, program = self._check, self._program
        if any(map(makes_layer, made_by(program, value))):
            return Form.LAYER
        if is_stateful(program, value) or may_be_symbolic(check, value):
            return Form.UNWRITABLE
        origins = program.definitions.origins(value, depth=1).seen
        if any(map(self._is_known_to_keras, origins)):
            return Form.OBJECT
        if kinds.is_object(check, value):
            return Form.UNWRITABLE
        is_dtype = any(getattr(each, "name", "").startswith("tensorflow.") for each in origins)
        is_numeric = is_dtype or kinds.is_array(check, value) or kinds.is_tensor(check, value)
        return Form.OBJECT if is_numeric else Form.PLAIN

    def _is_known_to_keras(self, value: Value) -> bool:
        match value:
            case External(name):
                return bool(keras.spelling_in(name) or keras_classes.base_named(name.strip("()")))
            case Instance(scope):
                bases = self._program.classes.lineage(scope).external
                is_own = is_registered(self._check, definition_of(scope))
                return is_own or any(map(keras_classes.base_named, bases))
            case Function(scope, bound=False) if isinstance(scope.node, Def):
                return is_registered(self._check, scope.node)
        return False

    @cached_property
    def must_stay_a_tuple(self) -> bool:
        """A tuple comes back from a file as a list."""
        annotation = ast.unparse(self.argument.node.annotation or ast.Constant(""))
        is_tuple = any(kinds.is_tuple(self._check, v) or kinds.is_shape(v) for v in self._given)
        is_converted = any(last_name(parent(read)) == "tuple" for read in self.argument.reads)
        if is_converted or self.form is not Form.PLAIN:
            return False
        if any(kinds.needs_to_be_a_tuple(self._check, use) for use in self.uses):
            return True
        may_be_one = is_tuple or "tuple" in annotation.lower()
        return may_be_one and any(map(_tells_types, self._with_reads_in_helpers()))

    def _with_reads_in_helpers(self) -> list[ast.expr]:
        """As in `to_2tuple(size)`."""
        uses = list(self.uses)
        for use in uses:
            call = receiving_call(use)
            parameters = self._program.references.receiving_parameters(call, use) if call else ()
            uses += [r for p in parameters for r in reads_reached(p) if r not in uses]
        return uses

    @property
    def may_be_a_list(self) -> bool:
        values = (self._program.definitions.origins(v, depth=1).seen for v in self._given)
        return any(isinstance(d, ast.List | ast.ListComp) for v in values for d in literals(v))


def _is_given(value: ast.expr) -> bool:
    return not is_none(value)


def _tells_types(use: ast.expr) -> bool:
    """Whether code could treat a list otherwise than a tuple."""
    match parent(use):
        case ast.Call(func=ast.Name("isinstance"), args=[_, types]):
            names = {last_name(each) for each in getattr(types, "elts", [types])}
            return len(names & {"tuple", "list"}) == 1
        case ast.Call(func=ast.Name("type" | "hash")) | ast.BinOp(op=ast.Add() | ast.Mod()):
            return True
        case ast.Compare(ops=[ast.Eq() | ast.NotEq()]):
            return True
        case ast.Subscript(slice=index):
            return index is use
    return False
