"""Where Keras is handed a function that it will write into a model's config."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace

from picklefix.analysis.flow.search import start_at
from picklefix.analysis.project.symbols import (
    Class,
    Function,
    Instance,
    Values,
    external_names,
    is_uncertain,
    literals,
)
from picklefix.analysis.project.versions import KerasVersion
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    last_name,
    operands,
    parent,
    receiving_call,
    targets_of,
    walk_body,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    enclosing_method,
    inner_scope,
    module_of,
    variable_of,
)
from picklefix.analysis.values.containers import entries
from picklefix.analysis.values.keras_objects import looks_like_a_loss
from picklefix.frameworks import keras
from picklefix.refactor.context import Check
from picklefix.rules.keras.kinds import layer_spelling
from picklefix.rules.keras.saving import saving

# The roles. Any other is the keyword of a layer, such as "activation".
LAMBDA = "Lambda"
OUTPUT_SHAPE = "output_shape"
MASK = "mask"
LOSS = "loss"
METRIC = "metrics"
UNCONFIGURED = "argument"  # of a custom layer that has no `get_config`

_COMPILED = {"loss 1": LOSS, "metrics": METRIC, "weighted_metrics": METRIC}
_Given = tuple[ast.expr, str, str]  # a value, its role, and the spelling of Keras


@dataclass(frozen=True)
class Use:
    """In which role, and by which Keras, a function is saved."""

    role: str
    spelling: str
    version: KerasVersion

    @property
    def is_keras_2(self) -> bool:
        return self.version.major < 3

    @property
    def saves_bytecode(self) -> bool:
        """Keras 2 saves the code of any function in a `Lambda`, and looks no name up."""
        return self.is_keras_2 and self.saves_like_a_lambda

    @property
    def is_never_restored(self) -> bool:
        """Keras 3 writes the `mask` function of a `Lambda`, and does not read it back."""
        return self.role == MASK and not self.is_keras_2

    @property
    def saves_like_a_lambda(self) -> bool:
        return self.role in (LAMBDA, OUTPUT_SHAPE, MASK)


@dataclass(frozen=True)
class Site(Use):
    call: ast.Call
    value: ast.expr


def sites_in(check: Check, call: ast.Call) -> list[Site]:
    if not (call.args or call.keywords) or is_rebuilt_on_load(check, call):
        return []
    is_compile = last_name(call) == "compile"
    given = _compiled(check, call) if is_compile else _configured(check, call)
    return [
        Site(role, spelling, _version_at(check, call, spelling), call, value)
        for value, role, spelling in given
    ]


def _version_at(check: Check, call: ast.Call, spelling: str) -> KerasVersion:
    others = filter(None, map(keras.spelling_in, check.program.names(call.func)))
    return version_among(check, [spelling, *others], module_of(call))


def as_loss(check: Check, function: Closure) -> Use | None:
    """For a function that only its looks tie to Keras."""
    spelling = _imported_spelling(check, function)
    calls = (node for node in walk_body(function) if isinstance(node, ast.Call))
    is_arithmetic = all(last_name(call) == "abs" and not operands(call.func) for call in calls)
    if not spelling or not (is_arithmetic or looks_like_a_loss(check.program, function)):
        return None
    return Use(LOSS, spelling, check.keras_version(spelling))


def version_among(check: Check, spellings: list[str], module: Module) -> KerasVersion:
    """For what may come from any of these spellings, as after an import under `try`."""
    first, *others = (check.keras_version(spelling, module) for spelling in spellings)
    is_open = any(other.major != first.major for other in others)
    return replace(first, is_hinted=True) if is_open else first


def callables_at(check: Check, site: Site) -> Values:
    return check.program.definitions.origins(site.value, depth=2).in_full()


def sites_reached(check: Check, node: Closure) -> list[Site]:
    """The sites, in any file, that a function is followed to."""
    values = check.program.flow.expressions_reached(start_at(node)).in_full()
    calls = dict.fromkeys(call for value in values for call in _calls_given(value))
    sites = (site for call in calls for site in sites_in(check, call))
    return [site for site in sites if Function(inner_scope(node)) in callables_at(check, site)]


def _calls_given(value: ast.AST) -> list[ast.Call]:
    """The calls that take the value, or a list or dict of it, also by way of a variable."""
    while isinstance(parent(value), ast.List | ast.Tuple | ast.Dict):
        value = parent(value)
    names = [target for target in targets_of(parent(value)) if isinstance(target, ast.Name)]
    uses = [value, *(read for name in names for read in variable_of(name).reads)]
    return [call for use in uses if (call := receiving_call(use))]


def is_rebuilt_on_load(check: Check, node: ast.AST) -> bool:
    """A subclassed model or layer makes its parts anew when it is loaded."""
    method = enclosing_method(node)
    if not method or not method.owner_class or not method.receiver or method.is_class_method:
        return False
    cls = method.owner_class
    return layer_spelling(check, cls) is not None or _is_plain_module(check, cls)


def _is_plain_module(check: Check, cls: Scope) -> bool:
    """A `tf.Module` has no config, though a model that it builds has one."""
    if "tensorflow.Module" not in check.program.classes.lineage(cls).external:
        return False
    code = cls.module.source(cls.node)
    return "Sequential" not in code and "Model(" not in code


def _configured(check: Check, call: ast.Call) -> Iterator[_Given]:
    if not isinstance(call.func, ast.Name | ast.Attribute):
        return
    callees = check.program.values(call.func)
    layer = next(filter(keras.is_layer_class, external_names(callees)), "")
    if spelling := keras.spelling_in(layer):
        for wanted, role in _roles(layer.rpartition(".")[2], call).items():
            if value := argument(call, wanted):
                yield value, role, spelling
    elif len(callees) == 1 and isinstance(callees[0], Class):
        yield from _unconfigured(check, call, callees[0])


def _roles(layer: str, call: ast.Call) -> dict[str, str]:
    """The keyword and position of each argument that may be a function, and its role."""
    if layer == LAMBDA:
        return {"function 0": LAMBDA, "output_shape 1": OUTPUT_SHAPE, "mask 2": MASK}
    keywords = (keyword.arg or "" for keyword in call.keywords)
    roles = {name: name for name in keywords if name.endswith(keras.FUNCTION_KEYWORDS)}
    if layer in keras.ACTIVATION_POSITIONS:
        roles[str(keras.ACTIVATION_POSITIONS[layer])] = "activation"
    return roles


def _unconfigured(check: Check, call: ast.Call, cls: Class) -> Iterator[_Given]:
    values = [*call.args, *(keyword.value for keyword in call.keywords)]
    if saving(check).saves_only_weights or not (spelling := layer_spelling(check, cls.scope)):
        return
    functions = [value for value in values if isinstance(value, ast.Lambda) or _names_def(value)]
    classes = check.program.classes
    is_bare = all(
        base.endswith((".Layer", ".Model")) for base in classes.lineage(cls.scope).external
    )
    if is_bare and not classes.method(cls.scope, "get_config"):
        yield from ((value, UNCONFIGURED, spelling) for value in functions)


def _names_def(node: ast.expr) -> bool:
    """A function at the top of the same file."""
    if not isinstance(node, ast.Name) or not variable_of(node).is_global:
        return False
    return any(
        binding in module_of(node).tree.body
        for binding in variable_of(node).bindings
        if isinstance(binding, Def)
    )


def _compiled(check: Check, call: ast.Call) -> Iterator[_Given]:
    given = [(value, role) for name, role in _COMPILED.items() if (value := argument(call, name))]
    if not given or not isinstance(call.func, ast.Attribute):
        return
    if spelling := _model_spelling(check, call.func.value):
        for value, role in given:
            yield from ((leaf, role, spelling) for leaf in _leaves(check, value))


def _leaves(check: Check, node: ast.expr) -> list[ast.expr]:
    """Losses and metrics come alone, or in lists and dicts."""
    nodes = [node]
    for each in nodes:
        nodes += [entry.value for entry in entries(check.program, each) if entry.value not in nodes]
    return [n for n in nodes if n not in literals(check.program.values(n))]


def _model_spelling(check: Check, model: ast.expr) -> str | None:
    values = check.program.definitions.origins(model).in_full()
    found = [keras.spelling_in(name) for name in external_names(values)]
    found += [layer_spelling(check, v.scope) for v in values if isinstance(v, Instance)]
    if is_uncertain(values):
        found.append(_imported_spelling(check, model))
    return next(filter(None, found), None)


def _imported_spelling(check: Check, node: ast.AST) -> str | None:
    """The Keras that the node's file imports, be it only as a part of TensorFlow."""
    top = module_of(node).top_level
    imports: list[ast.Import | ast.ImportFrom] = [*top.nodes(ast.Import)]
    imports += top.nodes(ast.ImportFrom)
    aliases = [alias for statement in imports for alias in statement.names if alias.name != "*"]
    resolver = check.program.resolver
    names = [name for alias in aliases for name in external_names(resolver.of_binding(alias))]
    fallback = "tensorflow.keras" if "tensorflow" in names else None
    return next(filter(None, (keras.spelling_in(f"{name}.") for name in names)), fallback)
