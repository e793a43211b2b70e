"""What kind of value an expression has, as far as a Keras config is concerned."""

from __future__ import annotations

import ast

from picklefix.analysis.project.symbols import (
    Class,
    External,
    Function,
    Instance,
    Literal,
    Partial,
    Value,
    external_names,
    literals,
)
from picklefix.analysis.syntax.control import reaching_bindings
from picklefix.analysis.syntax.nodes import (
    is_load,
    last_name,
    loop_of,
    parent,
    receiving_call,
    whole_given,
)
from picklefix.analysis.syntax.scopes import Scope, variable_of
from picklefix.analysis.values.containers import entries
from picklefix.analysis.values.definitions import Ruling
from picklefix.analysis.values.keras_objects import made_by, with_items
from picklefix.analysis.values.kinds import SCALAR_TYPES, Immutability, unpicklable_kind
from picklefix.frameworks import keras
from picklefix.refactor.context import Check

# What arrays, tensors, dicts and strings have. Any other attribute is the mark of an object.
DATA_MEMBERS = frozenset(
    {
        *("T", "astype", "copy", "dot", "flatten", "ndim", "numpy", "ravel", "reshape", "shape"),
        *("size", "squeeze", "tolist", "transpose", "max", "mean", "min", "std", "sum"),
        *dir(dict),
        *dir(list),
        *dir(str),
    }
)
_CONSTANTS = ("pi", "e", "inf", "nan", "newaxis")
_OBJECT_MAKERS = ("parse_args", "range", "set", "frozenset", "default_rng")
_NO_OBJECTS = ("Input", "OrderedDict", "TensorShape")
_SCALAR_FUNCTIONS = ("numpy.sqrt", "numpy.log", "numpy.exp", "numpy.float32", "numpy.float64")
_COUNTING_KEYWORDS = ("axis", "units", "filters")


def layer_spelling(check: Check, cls: Scope) -> str | None:
    """For a subclass of a layer or a model: the Keras that its base is from."""
    bases = check.program.classes.lineage(cls).external
    return next((keras.spelling_in(base) for base in bases if keras.is_layer_class(base)), None)


def is_tensor(check: Check, node: ast.expr) -> bool:
    """Whether TensorFlow visibly computes it."""
    return any(
        (name.startswith("tensorflow.") and not keras.spelling_in(name) and "(" not in name)
        or name.endswith(".backend.constant")
        for name in made_by(check.program, node)
    )


def is_array(check: Check, node: ast.expr) -> bool:
    """Whether NumPy visibly computes it."""
    from_numpy = any(name.startswith("numpy.") for name in made_by(check.program, node))
    return from_numpy and not is_json(check, node)


def is_object(check: Check, node: ast.expr) -> bool:
    """Whether it is visibly more than data, or a container of such things."""
    origins = check.program.definitions.origins
    return any(
        unpicklable_kind(check.program, part)
        or any(map(_is_object, origins(part, depth=1).in_full()))
        or _is_enum_member(check, part)
        for part in with_items(check.program, node)
    )


def _is_enum_member(check: Check, node: ast.expr) -> bool:
    program = check.program
    members = (
        s for s in program.definitions.sources(node).in_full() if isinstance(s, ast.Attribute)
    )
    classes = (v.scope for m in members for v in program.values(m.value) if isinstance(v, Class))
    bases = (base for cls in classes for base in program.classes.lineage(cls).external)
    return any(base.startswith("enum.") for base in bases)


def _is_object(value: Value) -> bool:
    if isinstance(value, Literal):
        return isinstance(value.node, ast.Set | ast.SetComp)
    if not isinstance(value, External):
        return isinstance(value, Instance | Function | Partial | Class)
    last = value.name.rpartition(".")[2]
    if "(" not in value.name:
        is_dtype = value.name.startswith("tensorflow.") and last[-1].isdigit()
        return last not in _CONSTANTS and not is_dtype
    maker = last.removesuffix("()")
    is_instance = maker[:1].isupper() and maker.isidentifier() and maker not in _NO_OBJECTS
    return maker != last and (is_instance or maker in _OBJECT_MAKERS)


def is_shape(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(attr="shape"):
            return True
        case ast.Call():
            return last_name(node) in ("int_shape", "as_list")
    return False


def needs_to_be_a_tuple(check: Check, use: ast.expr) -> bool:
    """A tuple comes back from a config as a list, which cannot be added to a tuple or index."""
    above = parent(use)
    if isinstance(above, ast.BinOp) and isinstance(above.op, ast.Add):
        return is_tuple(check, above.left) or is_tuple(check, above.right)
    is_index = isinstance(above, ast.Subscript) and above.slice is use
    return (is_index or isinstance(above, ast.Compare)) and is_tuple(check, use)


def is_tuple(check: Check, node: ast.expr) -> bool:
    values = check.program.definitions.origins(node, depth=1).in_full()
    is_display = any(isinstance(display, ast.Tuple) for display in literals(values))
    return is_display or "builtins.tuple()" in external_names(values)


def is_json(check: Check, node: ast.expr) -> bool:
    """Numbers and strings, and containers of them: what survives in a saved closure."""
    return check.program.definitions.proves([node], _Json(check.program))


class _Json(Immutability):
    types = SCALAR_TYPES

    def __call__(self, node: ast.AST) -> Ruling:
        if not isinstance(node, ast.expr) or not is_load(node):
            whole = None if loop_of(node) else whole_given(node)
            return [whole] if whole else super().__call__(node)
        match node:
            case _ if is_shape(node):
                return True
            case ast.Name() if any(map(_counts, variable_of(node).reads)):
                return True
            case ast.Name():
                own = super().__call__(node)
                return [*self._items(node), *reaching_bindings(node)] if own is None else own
            case ast.List() | ast.Dict() | ast.ListComp() | ast.DictComp():
                return self._items(node)
            case ast.Subscript():
                return [node.value]
            case ast.Call() if set(self._program.names(node.func)) & {*_SCALAR_FUNCTIONS}:
                return node.args
        return super().__call__(node)

    def _items(self, container: ast.expr) -> list[ast.expr]:
        return [entry.value for entry in entries(self._program, container)]

    def accepts(self, value: Value) -> bool:
        if _is_object(value):
            return False
        if isinstance(value, External) and not value.name.startswith(("builtins.", "math.")):
            return value.name.rpartition(".")[2] in _CONSTANTS
        return super().accepts(value)


def _counts(read: ast.Name) -> bool:
    """Whether a value is used where only an integer will do."""
    above, call = parent(read), receiving_call(read)
    if isinstance(above, ast.keyword):
        return above.arg in _COUNTING_KEYWORDS
    if call and not isinstance(call.func, ast.Call) and last_name(call) in ("range", "Dense"):
        return call.args[0] is read
    return isinstance(above, ast.Slice)
