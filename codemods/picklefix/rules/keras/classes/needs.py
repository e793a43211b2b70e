"""What a class lacks for its config to rebuild it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from picklefix.analysis.project.classes import PROPERTIES
from picklefix.analysis.syntax.nodes import (
    assigned_value,
    decorator_names,
    defaults_of,
    is_none,
    last_name,
    receiving_call,
)
from picklefix.analysis.syntax.scopes import method_received_by, scope_of, variable_of
from picklefix.frameworks import keras, keras_classes
from picklefix.frameworks.keras_classes import LAYER, MODEL
from picklefix.rules.keras.classes.argument_values import ArgumentValues, Form
from picklefix.rules.keras.classes.constructors import Constructor
from picklefix.rules.keras.classes.custom_class import CustomClass
from picklefix.rules.keras.classes.written_config import (
    keys_named_in,
    keys_taken_out,
    restoring_methods,
)
from picklefix.rules.keras.saving import saving

_WRITERS = re.compile(r".*serialize.*|list|tuple|dict|int|float|str|bool")


class Opening(NamedTuple):
    """A constructor that refuses keys of the config."""

    constructor: Constructor
    refused: list[str]  # it has no `**kwargs` for them
    doubled: list[str]  # it gives them to its base itself


def needs_of(cls: CustomClass) -> Needs:
    return cls.check.once((cls.scope, "needs"), lambda: Needs(cls))


class Needs:
    def __init__(self, cls: CustomClass) -> None:
        self.cls, self._program = cls, cls.check.program
        self.values = [ArgumentValues(cls, argument) for argument in cls.arguments.values()]
        self.restorers = restoring_methods(self._program, cls.scope)

    @cached_property
    def is_automatic_today(self) -> bool:
        """Whether Keras records the constructor's arguments by itself."""
        cls, release = self.cls, self.cls.check.versions.keras_2_release
        kinds = (LAYER,) if cls.version.major == 3 else (LAYER, MODEL)
        is_old = cls.version.major == 2 and release and release < keras.FIRST_WITH_AUTOMATIC_CONFIG
        if cls.base.kind not in kinds or not cls.base.is_root or cls.config.methods or is_old:
            return False
        return all(values.form is Form.PLAIN for values in self.values)

    @cached_property
    def is_automatic(self) -> bool:
        """Whether that still holds once the bases are fixed, and on whichever version it may be."""
        is_certain = self.cls.base.kind == LAYER or not self.cls.may_be_keras_3
        return self.is_automatic_today and is_certain and not self._coming_keys

    @cached_property
    def _coming_keys(self) -> list[str]:
        """Those of the `get_config` that a base is about to get."""
        return [v.argument.name for base in self.cls.ancestors for v in needs_of(base).missing]

    @cached_property
    def missing(self) -> list[ArgumentValues]:
        """The arguments that the config leaves out, or that a base writes with another value."""
        if self.is_automatic or not self.cls.config.is_readable:
            return []
        restored = keys_named_in(self.restorers)
        return [v for v in self.values if v.argument.name not in restored and self._is_missing(v)]

    def _is_missing(self, values: ArgumentValues) -> bool:
        config, argument = self.cls.config, values.argument
        if entry := config.entries.get(argument.name):
            writer = scope_of(entry).owner_class
            is_inherited = writer is not variable_of(argument.node).scope.owner_class
            is_own = writer is self.cls.scope
            return is_inherited and not is_own and not self.is_written_back(values)
        if not argument.reads:
            return argument.node not in defaults_of(argument.constructor.node)
        base = self.cls.base
        has_key = config.has_base_keys and argument.name not in config.removed
        if argument.name in base.keys:
            return False  # `preconditions.py` tells whether the base's value is the right one
        is_unnamed = len(argument.constructor.positional) > len(argument.constructor.positions)
        is_passed = argument.reaches_keras(self._program) or (
            is_unnamed and any(read in argument.constructor.positional for read in argument.reads)
        )
        return base.is_root or not has_key or not is_passed

    def is_written_back(self, values: ArgumentValues) -> bool:
        """Whether the config's entry provably gives the argument again."""
        name = values.argument.name
        attribute = self._attribute_in(self.cls.config.entries[name])
        if attribute == name and values.argument.only_names_layers:
            return True
        if attribute == name and values.argument.reaches_keras(self._program):
            return not self._program.classes.stores(self.cls.scope, name) or bool(values.kept)
        return any(kept.store.attr == attribute for kept in values.final)

    def _attribute_in(self, entry: ast.expr) -> str | None:
        """`size` for `self.size`, `list(self.size)`, `activations.serialize(self.size)`..."""
        match entry:
            case ast.Attribute(owner, name) if method_received_by(owner):
                getter = self.cls.method(name)
                is_property = getter and decorator_names(getter.node) & PROPERTIES
                returned = getter.returns if getter and is_property else []
                is_plain = len(returned) == 1 and last_name(returned[0]) != name
                return self._attribute_in(returned[0]) if is_plain else name
            case ast.Call(func=ast.Attribute(owner, "tolist" | "numpy" | "copy"), args=[]):
                return self._attribute_in(owner)
            case ast.Call(args=[given]) if _WRITERS.fullmatch(last_name(entry)):
                return self._attribute_in(given)
            case ast.ListComp(ast.Call() as item, [ast.comprehension(iter=items, ifs=[])]):
                return self._attribute_in(items) if "serialize" in last_name(item) else None
            case ast.IfExp(body=given, orelse=other) if is_none(other):
                return self._attribute_in(given)
        return None

    @cached_property
    def unproven(self) -> list[ArgumentValues]:
        """The arguments whose entry in the project's own `get_config` may be something else."""
        written = (v for v in self.values if v.argument.name in self.cls.config.entries)
        return [v for v in written if v not in self.missing and not self.is_written_back(v)]

    def is_computed(self, values: ArgumentValues) -> bool:
        """Whether the entry is visibly another number, as after `self.rate = rate / 2`."""
        argument = values.argument
        attribute = self._attribute_in(self.cls.config.entries[argument.name]) or ""
        stored = list(map(assigned_value, self._program.classes.stores(self.cls.scope, attribute)))
        if len(stored) != 1 or not isinstance(stored[0], ast.BinOp):
            return False
        is_restored = argument.name in keys_named_in(self.restorers)
        return not is_restored and any(read in argument.reads for read in ast.walk(stored[0]))

    @property
    def lacks_method(self) -> bool:
        """Whether the `get_config` that it inherits from Keras raises."""
        base, has_objects = self.cls.base, any(v.form is not Form.PLAIN for v in self.values)
        raises = base.kind in keras_classes.WITHOUT_CONFIG or (base.kind == LAYER and has_objects)
        return raises and base.is_root and not self.cls.config.methods

    @cached_property
    def unrestored(self) -> list[ArgumentValues]:
        """The arguments that come back from the file in another form."""
        restored = keys_named_in(self.restorers)
        return [v for v in self.values if v.argument.name not in restored and self._changes(v)]

    def _changes(self, values: ArgumentValues) -> bool:
        if values.form in (Form.PLAIN, Form.UNWRITABLE) or values.is_looked_up:
            return values.must_stay_a_tuple
        if values in self.missing:
            return True
        entry = self.cls.config.entries.get(values.argument.name)
        if entry is None or any(last_name(each) == "tolist" for each in ast.walk(entry)):
            return False
        # An initializer, say, that only goes on to a layer of Keras is taken as a dict too.
        calls = filter(None, map(receiving_call, values.uses))
        is_deserialized = any("deserialize" in last_name(call) for call in calls)
        is_handed_on = values.argument.name.endswith(keras.FUNCTION_KEYWORDS)
        return (values.is_called or not is_handed_on) and not is_deserialized

    @cached_property
    def openings(self) -> list[Opening]:
        return list(self._openings())

    def _openings(self) -> Iterator[Opening]:
        cls, config, taken = self.cls, self.cls.config, set[str]()
        keys = [*config.entries, *self._coming_keys, *(v.argument.name for v in self.missing)]
        if config.has_base_keys:
            is_nameless = self.is_automatic and not any(c.node.args.kwarg for c in cls.constructors)
            keys += [key for key in cls.base.keys if not (is_nameless and key == "name")]
            keys += [
                k for c in cls.constructors for k in c.given if k in keras_classes.KEYS_IF_GIVEN
            ]
            if not cls.base.is_root:  # a built-in class writes all that it takes
                keys += [*cls.base.positions, *(k for c in cls.constructors[-1:] for k in c.given)]
        taken |= (config.removed | keys_taken_out(self.restorers)) - cls.arguments.keys()
        taken |= set(keras_classes.SHAPE_KEYWORDS) - {*cls.base.positions, *config.entries}
        for constructor in cls.constructors:
            taken |= {*constructor.parameters, *constructor.hidden_parameters}
            left = [key for key in dict.fromkeys(keys) if key not in taken]
            has_kwargs = bool(constructor.node.args.kwarg)
            if not left or (has_kwargs and not constructor.forwarding):
                return
            doubled = [key for key in left if key in constructor.given]
            if doubled or not has_kwargs:
                yield Opening(constructor, [] if has_kwargs else left, doubled)

    @cached_property
    def stray_keys(self) -> list[str]:
        """Those of the config that no constructor takes."""
        cls = self.cls
        is_swallowed = any(c.node.args.kwarg and not c.forwarding for c in cls.constructors)
        if not cls.base.is_root or is_swallowed or self.restorers or cls.strangers:
            return []
        taken = {key for c in cls.constructors for key in (*c.parameters, *c.hidden_parameters)}
        taken |= {*cls.base.keys, *keras_classes.OTHER_BASE_KEYWORDS}
        return [] if "" in taken else [key for key in cls.config.entries if key not in taken]

    def problems(self) -> Iterator[str]:
        """Those that a user would meet even if the class were registered."""
        cls = self.cls
        if cls.strangers or (cls.is_graph and cls.version.major == 2):
            return
        lost = [] if self.is_automatic_today else [v for v in self.missing if self._matters(v)]
        if lost:
            yield f"its config leaves out {listed([v.argument.name for v in lost])}"
        elif self.lacks_method:
            yield "it has no `get_config`"
        for values in filter(self.is_computed, self.unproven):
            yield f"its config has another value for `{values.argument.name}`"
        for values in (v for v in self.unrestored if v not in self.missing and not self.restorers):
            yield f"`{values.argument.name}` comes back from the file as another type"
        is_forgiving = self.is_automatic_today and cls.version.major == 2
        has_no_keys = cls.base.kind == MODEL and cls.version.major == 2
        if cls.config.is_readable and not (is_forgiving or has_no_keys or self.restorers):
            keys = [*self.stray_keys, *(k for o in self.openings for k in o.refused or o.doubled)]
            if keys := [key for key in keys if key not in self._coming_keys]:
                yield f"its constructor refuses `{keys[0]}`, which is in its config"

    def _matters(self, values: ArgumentValues) -> bool:
        """An argument that always has its default is not lost."""
        argument, cls = values.argument, self.cls
        is_required = argument.node not in defaults_of(argument.constructor.node)
        is_open = not cls.constructions or any(
            k.arg is None for c in cls.constructions for k in c.keywords
        )
        is_public = saving(cls.check).is_library(cls.scope.module)
        return is_required or is_open or is_public or bool(values.passed)


def listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
