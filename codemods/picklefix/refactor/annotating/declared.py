"""The type that a checker gives a captured variable, or expects of a lambda, where that is plain.

A wrong annotation is a new error, and a missing one is not. So None, for unknown, is the answer
to every doubt.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from picklefix.analysis.program import Program
from picklefix.analysis.project.annotations import alternatives
from picklefix.analysis.project.symbols import Class, Function
from picklefix.analysis.syntax.nodes import (
    Def,
    all_parameters,
    assigned_value,
    defaults_of,
    dotted,
    function_of,
    is_loop_counter,
    is_none,
    last_name,
    parent,
    receiving_call,
    statement_of,
    targets_of,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    Variable,
    member_bindings,
    method_received_by,
    scope_of,
    variable_of,
)
from picklefix.refactor.annotating.narrowing import narrowed

_SCALARS = (bool, int, float, str, bytes)
_ARITHMETIC = ast.Add | ast.Sub | ast.Mult | ast.Div | ast.FloorDiv | ast.Mod
_RESULTS = {"len": "int", "int": "int", "float": "float", "str": "str", "bool": "bool"}
_MAPPINGS = ("dict", "Dict", "Mapping", "MutableMapping")
_SEQUENCES = ("list", "List", "Sequence", "Iterable")


class Type(NamedTuple):
    annotation: ast.expr
    scope: Scope  # where its names are looked up
    is_evaluated: bool = False  # by the import of its module, which proves that it can be


def type_of(program: Program, variable: Variable, site: ast.AST) -> Type | None:
    """As it is at the site."""
    declared = _declared(variable)
    if declared:
        annotation = narrowed(declared.annotation, variable, site)
        is_kept = annotation is declared.annotation
        is_evaluated = declared.is_evaluated and is_kept
        return Type(annotation, declared.scope, is_evaluated) if annotation else None
    # A checker goes by the first assignment, and `+=` cannot narrow that.
    bindings = [each for each in variable.bindings if not isinstance(parent(each), ast.AugAssign)]
    if len(bindings) != 1:
        return None
    binding = bindings[0]
    if binding is variable.scope.receiver and variable.scope.owner_class:
        return _instance(variable.scope.owner_class, variable.scope.is_class_method)
    if is_loop_counter(binding):
        return _written("int", variable.scope)
    value = assigned_value(binding)
    found = _of_value(program, value) if value else None
    annotation = found and narrowed(found.annotation, variable, site)
    return Type(annotation, found.scope) if found and annotation else None


def type_of_attribute(program: Program, read: ast.expr) -> Type | None:
    """For `self.size`, where one statement assigns it."""
    method = method_received_by(read.value) if isinstance(read, ast.Attribute) else None
    cls = method.owner_class if method else None
    if not cls or program.classes.owner_of(cls, last_name(read)):
        return None
    match program.classes.stores(cls, last_name(read)):
        case [store] if isinstance(statement := parent(store), ast.AnnAssign):
            found: Type | None = Type(statement.annotation, scope_of(statement))
        case [store] if value := assigned_value(store):
            found = _of_value(program, value)
        case _:
            return None
    # A checker narrows attributes too.
    return (
        found
        if found and len([*alternatives(found.annotation)]) == 1 and not _is_optional(found)
        else None
    )


def _is_optional(found: Type) -> bool:
    return bool(re.search(r"\b(?:None|Optional)\b", ast.unparse(found.annotation)))


def _written(code: str, scope: Scope) -> Type:
    return Type(ast.parse(code, mode="eval").body, scope.module.scope)


def _declared(variable: Variable) -> Type | None:
    for binding in variable.bindings:
        if isinstance(binding, ast.arg) and binding.annotation:
            return _of_parameter(binding, binding.annotation)
        if isinstance(statement := parent(binding), ast.AnnAssign):
            return Type(statement.annotation, scope_of(statement))
    return None


def _of_parameter(parameter: ast.arg, annotation: ast.expr) -> Type | None:
    function = function_of(parameter)
    scope, code = scope_of(function), ast.unparse(annotation)
    if parameter in (function.args.vararg, function.args.kwarg):
        if code.startswith(("*", "Unpack[")) or code.endswith((".args", ".kwargs")):
            return None
        whole = f"tuple[{code}, ...]" if parameter is function.args.vararg else f"dict[str, {code}]"
        return Type(ast.parse(whole, mode="eval").body, scope)
    is_at_import = all(outer.kind == "class" for outer in scope.chain())
    return Type(annotation, scope, is_at_import)


def _instance(cls: Scope, is_class: bool = False) -> Type | None:
    bases = getattr(cls.node, "bases", ())
    is_generic = any(isinstance(base, ast.Subscript) for base in bases)
    if cls.is_local or is_generic or getattr(cls.node, "type_params", None):
        return None
    return _written(f"type[{cls.qualified_name}]" if is_class else cls.qualified_name, cls)


def _of_value(program: Program, value: ast.expr) -> Type | None:
    scope = scope_of(value)
    match value:
        case ast.Constant(constant) if type(constant) in _SCALARS:
            return _written(type(constant).__name__, scope)
        case ast.Name() if not variable_of(value).is_global:
            is_declared = _declared(variable_of(value))
            return type_of(program, variable_of(value), value) if is_declared else None
        case ast.Attribute():
            return type_of_attribute(program, value) if not _is_stored(value) else None
        case ast.BinOp(left, operator, right) if isinstance(operator, _ARITHMETIC):
            sides = [_of_value(program, side) for side in (left, right)]
            kinds = {side and dotted(side.annotation) for side in sides}
            is_float = "float" in kinds or isinstance(operator, ast.Div)
            is_known = kinds <= {"int", "float"}
            return _written("float" if is_float else "int", scope) if is_known else None
        case ast.JoinedStr():
            return _written("str", scope)
        case ast.Call(func=ast.Name(name)) if name in _RESULTS:
            is_builtin = program.names(value.func) == [f"builtins.{name}"]
            return _written(_RESULTS[name], scope) if is_builtin else None
        case ast.Call(func=callee):
            match program.values(callee):
                case [Class(cls)] if last_name(callee) == cls.name and not _is_helper(cls):
                    return _instance(cls)
                case [Function(function)] if isinstance(node := function.node, ast.FunctionDef):
                    is_plain = node.returns and not node.decorator_list
                    result = Type(node.returns, scope_of(node)) if node.returns else None
                    return result if result and is_plain and not is_generic(result) else None
    return None


def _is_stored(value: ast.expr) -> bool:
    """In an attribute, whose type might then be defined by itself."""
    parts = (part for target in targets_of(statement_of(value)) for part in ast.walk(target))
    return any(isinstance(part, ast.Attribute) for part in parts)


def _is_helper(cls: Scope) -> bool:
    """A callable that a fix wrote. Its name says less than the def that it replaced."""
    return cls.name.startswith("_Closure")


def is_generic(found: Type) -> bool:
    """Whether it has a type variable, which means something else in another signature."""
    names = (part.id for part in ast.walk(found.annotation) if isinstance(part, ast.Name))
    for name in names:
        values = map(assigned_value, found.scope.lookup(name).bindings)
        if any(value and last_name(value) in ("TypeVar", "ParamSpec") for value in values):
            return True
        if name == "T" or name.startswith(("T_", "_T")):  # imported, going by custom
            return True
    return False


def expected_of(program: Program, node: ast.Lambda) -> dict[str, Type]:
    """By parameter, and under "return": what the `Callable` that receives the lambda says."""
    for expected in _expected(program, node):
        members = list(_members(expected))
        callables = [m for m in members if last_name(getattr(m, "value", m)) == "Callable"]
        match callables:
            case [ast.Subscript(slice=ast.Tuple(elts=[given, result]))]:
                types = {}
                if not is_none(result) or is_none(node.body):  # a lambda's result may be ignored
                    types["return"] = result
                names = [parameter.arg for parameter in all_parameters(node)]
                is_plain = not node.args.vararg and not node.args.kwarg
                if isinstance(given, ast.List) and len(given.elts) <= len(names) and is_plain:
                    types |= dict(zip(names, given.elts, strict=False))
                found = {k: expected._replace(annotation=v) for k, v in types.items()}
                return {name: each for name, each in found.items() if not is_generic(each)}
    return {}


def _members(expected: Type) -> Iterator[ast.expr]:
    """Of a union, through the aliases of its own module."""
    for member in alternatives(expected.annotation):
        bindings = expected.scope.lookup(member.id).bindings if isinstance(member, ast.Name) else []
        aliased = assigned_value(bindings[0]) if len(bindings) == 1 else None
        yield from alternatives(aliased) if aliased else [member]


def _expected(program: Program, node: ast.expr) -> Iterator[Type]:
    above, scope = parent(node), scope_of(node)
    if call := receiving_call(node):
        for parameter in program.references.receiving_parameters(call, node):
            if parameter.annotation:
                yield Type(parameter.annotation, scope_of(function_of(parameter)))
    elif isinstance(above, ast.arguments) and isinstance(function := parent(above), Def):
        for parameter, default in defaults_of(function).items():
            if default is node and parameter.annotation:
                yield from filter(None, [_of_parameter(parameter, parameter.annotation)])
    elif isinstance(above, ast.Return) and (returns := getattr(scope.node, "returns", None)):
        yield Type(returns, scope_of(scope.node))
    elif isinstance(above, ast.IfExp | ast.BoolOp):
        yield from _expected(program, above)
    elif isinstance(above, ast.Dict | ast.List):
        kinds = _MAPPINGS if isinstance(above, ast.Dict) else _SEQUENCES
        for whole in _expected(program, above):
            for member in _members(whole):
                if isinstance(member, ast.Subscript) and last_name(member.value) in kinds:
                    item = getattr(member.slice, "elts", [member.slice])[-1]
                    yield Type(item, whole.scope)
    for target in targets_of(above)[:1]:
        yield from _of_target(program, target)


def _of_target(program: Program, target: ast.expr) -> Iterator[Type]:
    if isinstance(target, ast.Name):
        yield from filter(None, [_declared(variable_of(target))])
    elif isinstance(target, ast.Attribute) and (method := method_received_by(target.value)):
        assert method.owner_class
        owner = program.classes.owner_of(method.owner_class, target.attr)
        own = member_bindings(owner, target.attr) if owner else []
        for store in (*own, *program.classes.stores(method.owner_class, target.attr)):
            if isinstance(statement := parent(store), ast.AnnAssign):
                yield Type(statement.annotation, scope_of(statement))
            elif isinstance(value := assigned_value(store), ast.Name):
                yield from filter(None, [_declared(variable_of(value))])
