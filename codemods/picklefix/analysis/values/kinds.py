"""What kind of value an expression has: one that cannot change, or one that cannot be pickled."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, cast

from picklefix.analysis.project.annotations import alternatives
from picklefix.analysis.project.symbols import (
    Class,
    External,
    Function,
    Instance,
    Literal,
    Parameter,
    Partial,
    ProjectModule,
    Unknown,
    Value,
    Values,
    instance_classes,
    is_uncertain,
)
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.control import reaching_bindings
from picklefix.analysis.syntax.nodes import (
    Closure,
    ancestors,
    assigned_value,
    call_of,
    decorator_names,
    defaults_of,
    dotted,
    function_of,
    is_load,
    is_loop_counter,
    is_none,
    is_private,
    is_within,
    last_name,
    loop_of,
    mangle,
    operands,
    parent,
    root_of,
    targets_of,
)
from picklefix.analysis.syntax.scopes import Scope, enclosing_method, module_of, variable_of
from picklefix.analysis.values.definitions import Ruling

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

GENERATOR = "a generator"
MODULE = "a module"
VIEW = "a dict view"
STREAM = "a standard stream"
SCALAR_TYPES = {"int", "float", "bool", "str"}
_OTHER_IMMUTABLE_TYPES = {"complex", "bytes", "frozenset", "Path", "Literal", "dtype", "device"}
_OTHER_IMMUTABLE_TYPES |= {"type", "Type"}
_MAPPINGS = ("dict", "mapping", "counter")
_DICT_MAKERS = (
    "dict()",
    "counter()",
    "dict.fromkeys()",
    "dict().copy()",
    "builtins.vars()",
    ".item()",
)


class Immutability:
    """A judge of whether a copy of a value could never be told from the original."""

    types = SCALAR_TYPES | _OTHER_IMMUTABLE_TYPES

    def __init__(self, program: Program) -> None:
        self._program = program

    def __call__(self, node: ast.AST) -> Ruling:
        if not isinstance(node, ast.expr) or not is_load(node):
            return self._of_binding(node)
        match node:
            case ast.Constant() | ast.JoinedStr() | ast.Subscript(ast.Attribute(attr="shape")):
                return True
            case ast.Tuple() | ast.BinOp() | ast.UnaryOp() | ast.Compare():
                return operands(node)
            case ast.IfExp() | ast.BoolOp():
                return None
            case ast.Name() if reaching_bindings(node):
                return self._is_narrowed(node) or None
            case ast.Call(func=ast.Name("min" | "max" | "pow")):
                return node.args
            case ast.Attribute(owner, "dtype" | "device") if node.attr in self.types:
                if not instance_classes(self._program.values(owner)):
                    return True
            case ast.Attribute(owner, name) if self._is_set_on_its_class(owner, name):
                return False
        values = self._program.values(node)
        return bool(values) and self._of_values(values, node)

    def _is_set_on_its_class(self, owner: ast.expr, name: str) -> bool:
        """As `cls._instance` is, whose `None` in the class body is only a start."""
        classes = (v.scope for v in self._program.values(owner) if isinstance(v, Class))
        return not all(is_load(a) for cls in classes for a in cls.module.attributes_named(name))

    def _of_values(self, values: Values, node: ast.AST) -> Ruling:
        open_ones = [value.node for value in values if isinstance(value, Literal | Parameter)]
        others = (value for value in values if not isinstance(value, Literal | Parameter))
        return node not in open_ones and all(map(self.accepts, others)) and open_ones

    def accepts(self, value: Value) -> bool:
        # A library's object, or a part of one such as `optimizer.defaults`, and not of a module.
        if isinstance(value, External) and "()" in value.name:
            return bool(self._program.known.immutable.get(value.name.removesuffix("()")))
        if isinstance(value, Function):
            return not value.bound and not value.scope.free
        return isinstance(value, Class | External)

    def _of_binding(self, binding: ast.AST) -> Ruling:
        above = parent(binding)
        if isinstance(binding, ast.arg):
            return self._of_parameter(binding)
        if assigned_value(binding):
            return self._is_annotated(getattr(above, "annotation", None)) or None
        if isinstance(binding, ast.AugAssign) or isinstance(above, ast.AugAssign):
            change = binding if isinstance(binding, ast.AugAssign) else cast(ast.AugAssign, above)
            earlier = (
                reaching_bindings(change.target) if isinstance(change.target, ast.Name) else []
            )
            return [*earlier, change.value]
        if loop := loop_of(binding):
            is_listed = loop.target is binding and isinstance(
                loop.iter, ast.List | ast.Tuple | ast.Set
            )
            return operands(loop.iter) if is_listed else is_loop_counter(binding)
        return self._of_values(self._program.resolver.of_binding(binding), binding)

    def _is_annotated(self, annotation: ast.expr | None) -> bool:
        members = [m.value if isinstance(m, ast.Subscript) else m for m in alternatives(annotation)]
        return bool(members) and all(last_name(member) in self.types for member in members)

    def _of_parameter(self, parameter: ast.arg) -> Ruling:
        function, receiver = function_of(parameter), variable_of(parameter).scope.receiver
        if parameter in (function.args.vararg, function.args.kwarg, receiver):
            return False
        default = defaults_of(function).get(parameter)
        is_number = isinstance(default, ast.Constant | ast.UnaryOp) and not is_none(default)
        if is_number or self._is_annotated(parameter.annotation):
            return True
        return None if self._program.references.passed_for(parameter).seen else False

    def _is_narrowed(self, read: ast.Name) -> bool:
        """Whether it is read under `if isinstance(name, int):` or the like."""
        if len(variable_of(read).bindings) > 1:
            return False
        for above in ancestors(read):
            match above:
                case ast.If(test=ast.Call(ast.Name("isinstance"), [ast.Name(read.id), kind])):
                    kinds = {last_name(part) for part in getattr(kind, "elts", [kind])}
                    if kinds <= self.types and any(is_within(read, s) for s in above.body):
                        return True
        return False


def is_immutable(program: Program, node: ast.AST) -> bool:
    return program.definitions.proves([node], Immutability(program))


def unpicklable_kind(program: Program, node: ast.AST, *, inherited: bool = False) -> str | None:
    """What an expression is, if it is known not to pickle: "a lock", "a generator" and so on.

    `inherited`: the value goes to a process as it starts, which queues and locks survive.
    """
    for value in program.definitions.origins(node, depth=1).in_full():
        if kind := _kind_of_value(program, value, inherited):
            return kind
    for source in program.definitions.sources(node).in_full():
        if is_module(program, source):
            return MODULE
        if is_view(program, source):
            return VIEW
        if isinstance(source, ast.Call) and (kind := _kind_by_method_name(program, source)):
            return kind
    return None


def is_misnamed_method(program: Program, node: ast.AST) -> bool:
    """Pickle saves a bound method as its name.

    So `super().encode` loads as the override, and `self.__split` is not found.
    """
    for source in program.definitions.sources(node).in_full():
        if not isinstance(source, ast.Attribute) or call_of(source):
            continue
        method = enclosing_method(source)
        if method and method.owner_class and is_private(source.attr):
            name = mangle(source.attr, method.class_name)
            if program.classes.method(method.owner_class, name):
                return True
        is_inherited = isinstance(source.value, ast.Call) and last_name(source.value) == "super"
        cls = method.owner_class if method and is_inherited else None
        override = program.classes.method(cls, source.attr) if cls else None
        if override and not decorator_names(override.node):
            return True
    return False


def unpicklable_field(program: Program, cls: Scope) -> str | None:
    """The first that a class saves, as "`guard`, a lock,"."""

    def compute() -> str | None:
        summary = program.classes.summary(cls)
        for field in (field for field in summary.fields if summary.saves(field.name)):
            for value in (value for value in field.values if isinstance(value, ast.Call)):
                if kind := unpicklable_kind(program, value, inherited=True):
                    return f"`{field.name}`, {kind},"
        return None

    return program.once((cls, "blocker"), compute)


def _kind_of_value(program: Program, value: Value, inherited: bool) -> str | None:
    if isinstance(value, Literal) and isinstance(value.node, Closure | ast.GeneratorExp):
        return GENERATOR
    if isinstance(value, External) and value.name.endswith("()"):
        maker = value.name.removesuffix("()")
        survives = inherited and program.known.inheritable.get(maker)
        return None if survives else next(iter(program.known.handles.get(maker)), None)
    if isinstance(value, External) and value.name in program.known.streams:
        return STREAM
    if isinstance(value, Instance):
        return _kind_of_heir(program, value.scope)
    return MODULE if isinstance(value, ProjectModule) else None


def created_kind(program: Program, call: ast.Call) -> str | None:
    """What kind of handle the call itself makes, as opposed to one that it hands on."""
    for callee in program.values(argument(call, "default_factory") or call.func):
        if isinstance(callee, External) and (kinds := program.known.handles.get(callee.name)):
            return kinds[0]
        if isinstance(callee, Function) and callee.scope.is_generator:
            is_wrapped = decorator_names(callee.scope.node) - {"staticmethod", "classmethod"}
            return None if is_wrapped else GENERATOR
        if isinstance(callee, Class) and (kind := _kind_of_heir(program, callee.scope)):
            return kind
    return _kind_by_method_name(program, call)


def _kind_of_heir(program: Program, cls: Scope) -> str | None:
    """For the project's subclass of a handle, unless it says how it is pickled."""
    bases = program.classes.lineage(cls).external
    kinds = [kind for base in bases for kind in program.known.handles.get(base)]
    return kinds[0] if kinds and not program.classes.summary(cls).hooks else None


def _kind_by_method_name(program: Program, call: ast.Call) -> str | None:
    if not isinstance(call.func, ast.Attribute) or not is_uncertain(program.values(call.func)):
        return None
    name = call.func.attr
    kinds = program.known.handles.get(f"?.{name}")
    # The receiver may be the project's own, with a method of that name that gives something else.
    for method in program.references.methods_named(name).seen if kinds else ():
        if not method.is_generator and any(last_name(each) != name for each in method.returns):
            return None
    return next(iter(kinds), None)


def is_proved_dict(program: Program, node: ast.expr) -> bool:
    """By its makers, by an annotation, or by what every caller that is seen passes."""

    def judge(source: ast.AST) -> Ruling:
        if isinstance(source, ast.expr) and is_load(source):
            values = program.values(source)
        elif isinstance(source, ast.arg):
            named = [getattr(each, "value", each) for each in alternatives(source.annotation)]
            is_mapping = any(last_name(each).lower().endswith(_MAPPINGS) for each in named)
            is_rest = source is function_of(source).args.kwarg
            return (
                is_mapping
                or is_rest
                or (None if program.references.passed_for(source).seen else False)
            )
        else:
            return None
        known = (_is_dict(program, value, "keys") or _is_none(value) for value in values)
        return (bool(values) and all(known)) or None

    return program.definitions.proves([node], judge)


def _is_none(value: Value) -> bool:
    return isinstance(value, Literal) and is_none(value.node)


def is_view(program: Program, node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Attribute(mapping, "keys" | "values" | "items" as method), [], []):
            values = program.definitions.origins(mapping, depth=1).in_full()
            known = [_is_dict(program, value, method) for value in values]
            return True in known or False not in known
    return False


def _is_dict(program: Program, value: Value, method: str) -> bool | None:
    """None if unknown. The views of other mappings pickle, and pandas gives no view at all."""
    if isinstance(value, External):
        return value.name.lower().endswith(_DICT_MAKERS) or bool(
            program.known.dict_makers.get(value.name.partition("(")[0])
        )
    if isinstance(value, Literal) and isinstance(value.node, ast.Dict | ast.DictComp):
        return True
    members = program.resolver.member(value, method)
    if any(isinstance(member, Function) for member in members):
        return False
    inherited = (m.name.removesuffix(f".{method}") for m in members if isinstance(m, External))
    return next((name.lower().endswith(_DICT_MAKERS) for name in inherited), None)


def is_module(program: Program, node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return "importlib.import_module" in program.names(node.func)
    values = program.values(node)
    if any(map(_is_no_module, values)):  # a package may have an object of its submodule's name
        return False
    if any(isinstance(value, ProjectModule) for value in values):
        return not any(isinstance(value, Unknown) for value in values)
    if not program.known.modules.isdisjoint(program.names(node)) or _is_plainly_imported(node):
        return True
    return "importlib.import_module()" in program.names(node)


def _is_no_module(value: Value) -> bool:
    if isinstance(value, External):
        return value.name.endswith("()") and value.name != "importlib.import_module()"
    if isinstance(value, Literal):
        return not is_none(value.node)  # an optional import falls back to None
    return isinstance(value, Function | Class | Instance | Partial)


def _is_plainly_imported(node: ast.AST) -> bool:
    """Only a module can follow `import`, whereas anything can follow `from ... import`."""
    root, name = root_of(node) if isinstance(node, ast.expr) else node, dotted(node)
    if not isinstance(root, ast.Name) or not name:
        return False
    return any(
        f"{alias.asname or alias.name}.".startswith(f"{name}.")
        for alias in variable_of(root).bindings
        if isinstance(alias, ast.alias) and isinstance(parent(alias), ast.Import)
        if not any(map(call_of, doubtful_uses(alias)))
    )


def doubtful_uses(alias: ast.alias) -> list[ast.expr]:
    """Those of what may be no module, also once it is stored.

    `import torch.nn.utils.weight_norm as norm` gives the function that hides the submodule.
    """
    is_dotted = alias.asname and "." in alias.name
    reads: list[ast.expr] = [*variable_of(alias).reads] if is_dotted else []
    targets = [t for read in reads for t in targets_of(parent(read))]
    stores = (target for target in targets if isinstance(target, ast.Attribute))
    return reads + [use for each in stores for use in module_of(alias).attributes_named(each.attr)]
