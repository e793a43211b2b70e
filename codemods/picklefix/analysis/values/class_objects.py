"""Whether an expression is a class itself, as the `target` of a monkey patch may be."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING

from picklefix.analysis.limits import Answer
from picklefix.analysis.project.annotations import alternatives
from picklefix.analysis.project.symbols import (
    Class,
    External,
    Value,
    Values,
    external_names,
    functions_of,
    instance_classes,
)
from picklefix.analysis.syntax.nodes import is_load, last_name, operands, whole_given
from picklefix.analysis.syntax.scopes import Scope, method_received_by, scope_of
from picklefix.analysis.values.definitions import Ruling

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_NAMES_A_CLASS = re.compile(
    r"(?:^|_)(?:cls|klass|clazz|class|subclass|superclass)_?$|^__(?:class|mro|bases?)__$"
)
_GIVE_CLASSES = ("type", "mro", "getmro", "new_class", "__subclasses__")
_NAMES_A_METACLASS = re.compile(r"^builtins\.type(\(\))?$|Meta(class)?$|^enum\.EnumType$")
_COLLECTIONS = ast.List | ast.Tuple | ast.Set


def _is_metaclass(program: Program, cls: Scope) -> bool:
    return any(map(_NAMES_A_METACLASS.search, program.classes.lineage(cls).external))


def is_plainly_a_class(program: Program, node: ast.AST) -> bool:
    """By its own spelling, annotation or value."""
    if isinstance(node, ast.arg):
        kinds = alternatives(node.annotation) if node.annotation else []
        heads = (kind.value if isinstance(kind, ast.Subscript) else kind for kind in kinds)
        return any(last_name(head) in ("type", "Type") for head in heads)
    if not isinstance(node, ast.expr) or not is_load(node):
        return isinstance(node, ast.ClassDef)
    if (method := method_received_by(node)) and method.owner_class:
        return _is_metaclass(program, method.owner_class)
    if isinstance(node, ast.Call):  # `type(model)` is one, and `model_cls()` is not
        is_made = last_name(node) == "__new__" and len(node.args) > 3
        return is_made or last_name(node) in _GIVE_CLASSES
    values = program.values(node)
    # A `conv_cls` that is seen to be a layer is a classifier.
    is_named_so = _NAMES_A_CLASS.search(last_name(node)) and not _has_an_instance(values)
    return bool(is_named_so) or any(map(_is_class, values))


def _has_an_instance(values: Values) -> bool:
    made = (name for name in external_names(values) if name != "builtins.type()")
    return bool(instance_classes(values)) or any(name.endswith("()") for name in made)


def _is_class(value: Value) -> bool:
    name = value.name if isinstance(value, External) and "()" not in value.name else ""
    return isinstance(value, Class) or bool(re.match(r"[A-Z]\w*[a-z]", name.rpartition(".")[2]))


def class_behind(program: Program, subject: ast.expr) -> Answer[ast.AST | None]:
    """Where it is seen to get a class, from a caller or out of a collection too."""

    def judge(node: ast.AST) -> Ruling:
        if is_plainly_a_class(program, node):
            return True
        match node:
            case ast.arg():
                return False if scope_of(node).receiver is node else None
            case ast.Call():
                return [r for each in functions_of(program.values(node.func)) for r in each.returns]
            case ast.Subscript(whole) if is_load(node):
                return [whole]
            case ast.Dict(values=parts):
                return parts
        if isinstance(node, _COLLECTIONS):
            return operands(node)
        return [taken_from] if (taken_from := whole_given(node)) else None

    return program.definitions.find(subject, judge)


def is_seen_as_an_instance(program: Program, subject: ast.expr) -> bool:
    """By an annotation, or by the call that makes it."""
    return _has_an_instance(program.definitions.origins(subject).seen)
