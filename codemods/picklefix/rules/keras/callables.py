"""The callables that are no plain function of the project: partials, methods, objects."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from itertools import starmap
from typing import NamedTuple

from picklefix.analysis.project.symbols import External, Function, Instance, Partial, Value
from picklefix.analysis.syntax.arguments import argument, has_unpacking
from picklefix.analysis.syntax.nodes import (
    Def,
    defaults_of,
    dotted,
    in_f_string,
    last_name,
    root_of,
)
from picklefix.analysis.syntax.scopes import inner_scope, variable_of
from picklefix.frameworks import keras
from picklefix.model.findings import Fix
from picklefix.refactor.context import Check, NoFix, declined
from picklefix.refactor.placement import placement
from picklefix.refactor.replacing import replacement
from picklefix.rules.keras import kinds
from picklefix.rules.keras.free_values import require_data
from picklefix.rules.keras.problems import WRITE_A_LAYER, Problem
from picklefix.rules.keras.registration import loader_advice, names_at, registration
from picklefix.rules.keras.rewiring import WRITE_A_CLASS, with_arguments
from picklefix.rules.keras.saving import saving
from picklefix.rules.keras.sites import LAMBDA, METRIC, Site

_WRAP_IT = f"Call it from a module-level function, and register that with `{keras.REGISTER}`."
_UNPACK_IT = "Give `Lambda` a registered module-level function, and its keywords in `arguments=`."


class Diagnosis(NamedTuple):
    problem: Problem
    plan: Callable[[], Fix]


def diagnose(check: Check, site: Site, value: Value) -> Diagnosis | None:
    by_hand = WRITE_A_LAYER if site.role == LAMBDA else WRITE_A_CLASS
    match value:
        case Function() | Partial() if site.is_never_restored:
            problem = Problem("the `mask` of a `Lambda` is not restored")
            by_hand = "Write a `Layer` subclass with a `compute_mask`."
            return Diagnosis(problem, declined("no function there would load", by_hand))
        case Partial():
            problem = Problem("a config cannot hold a `partial`")
            return Diagnosis(problem, partial(_unpack, check, value.call, site))
        case Function(bound=True):
            problem = Problem("a method is saved without its object")
            return Diagnosis(problem, declined("it needs its object", by_hand))
        case Instance() if _is_bare_object(check, site, value):
            problem = Problem(f"a config cannot hold an instance of `{value.scope.name}`")
            return Diagnosis(problem, declined("only its author knows its state", by_hand))
        case External() if not site.is_keras_2 and _is_backend_function(value.name):
            problem = Problem(f"Keras has no name for `{value.name}`")
            return Diagnosis(problem, partial(_rename, check, site, value))
    return None


def _is_bare_object(check: Check, site: Site, value: Instance) -> bool:
    classes = check.program.classes
    if classes.lineage(value.scope).external or not classes.method(value.scope, "__call__"):
        return False
    return site.saves_bytecode or not classes.method(value.scope, "get_config")


def _is_backend_function(name: str) -> bool:
    if "(" in name or keras.spelling_in(name) or not name.startswith(keras.BACKENDS):
        return False
    # `tf.losses`, `tf.metrics` and `tf.initializers` are other names for parts of Keras.
    is_keras = name.split(".")[1] in ("losses", "metrics", "initializers")
    return name.rpartition(".")[2].islower() and not name.endswith("_initializer") and not is_keras


def _rename(check: Check, site: Site, function: External) -> Fix:
    name = keras.ACTIVATION_NAMES.get(function.name)
    if not _is_spelled_out(site.value) or check.program.values(site.value) != (function,):
        raise NoFix("it is chosen somewhere else", f"Pass its Keras name there. Or: {_WRAP_IT}")
    if name in keras.WITH_LOGITS and _has_eager_losses(check):
        name = None
    if name and site.role.endswith("activation"):
        change = replacement(check, site.value, f'"{name}"')
        is_new = site.version.is_assumed and name in keras.NEWER_ACTIVATIONS
        risk = f'Keras 2 may have no activation `"{name}"`' if is_new else ""
        return Fix(f'Name the same activation: `"{name}"`.', risk, (change,))
    if site.role not in (LAMBDA, "activation") or argument(site.call, "arguments 3"):
        raise NoFix("its parameters are not known", _WRAP_IT)
    return _wrap(check, site)


def _has_eager_losses(check: Check) -> bool:
    return any(starmap(check.program.project.uses_name, keras.EAGER_LOSSES.items()))


def _is_spelled_out(node: ast.expr) -> bool:
    """`tf.nn.relu`, as opposed to a variable or an attribute that holds it."""
    root = root_of(node)
    if not isinstance(root, ast.Name) or not dotted(node) or in_f_string(node):
        return False
    variable = variable_of(root)
    return variable.is_global and all(isinstance(b, ast.alias) for b in variable.bindings)


def _wrap(check: Check, site: Site) -> Fix:
    """The lambda that this leaves is the next pass's to register."""
    names_at(check, site, placement(check, site.value)).decorator("_")  # or refuses
    function = check.module.source(site.value)
    change = replacement(check, site.value, f"lambda x: {function}(x)")
    is_told = site.version.is_assumed and saving(check).is_told(last_name(site.value))
    risk = "on Keras 2, the project's loader finds it by its present name" if is_told else ""
    return Fix(f"Call it from a registered function. {loader_advice(check)}", risk, (change,))


def _unpack(check: Check, call: ast.Call, site: Site) -> Fix:
    if site.role != LAMBDA:
        by_hand = "Write a `Metric` subclass." if site.role == METRIC else WRITE_A_CLASS
        raise NoFix(f"`{site.role}=` has no `arguments=` to carry its values", by_hand)
    is_hidden = has_unpacking(call) or has_unpacking(site.call) or in_f_string(call)
    if site.value is not call or len(call.args) > 1 or is_hidden:
        raise NoFix("it is not a keyword-only `partial` given straight to `Lambda`", _UNPACK_IT)
    function = _top_level_function(check, call.args[0])
    keywords = {keyword.arg or "": keyword.value for keyword in call.keywords}
    for name, value in keywords.items():
        _require_argument(check, site, function, name, value)
    defaulted = {p.arg for p in defaults_of(function) if p in function.args.kwonlyargs}
    if site.saves_bytecode and not defaulted <= keywords.keys():
        raise NoFix("Keras 2 would lose the function's keyword-only defaults", _UNPACK_IT)
    arguments = {name: check.module.source(value) for name, value in keywords.items()}
    changes, risks = ([], []) if site.saves_bytecode else registration(check, function, site)
    changes.append(with_arguments(check, site, check.module.source(call.args[0]), arguments))
    description = f"Pass `{function.name}` itself, with its keywords in `arguments=`."
    return Fix(description, "; ".join(risks), tuple(changes))


def _top_level_function(check: Check, node: ast.expr) -> Def:
    match check.program.values(node):
        case [Function(scope)] if scope.parent is check.module.scope:
            if isinstance(scope.node, Def):
                return scope.node
    raise NoFix("its function is not defined at the top of this file", _UNPACK_IT)


def _require_argument(check: Check, site: Site, function: Def, name: str, value: ast.expr) -> None:
    parameter = inner_scope(function).variables.get(name)
    if not parameter or name in keras.RESERVED_PARAMETERS:
        raise NoFix(f"`{name}` cannot go in `arguments=`", WRITE_A_LAYER)
    if any(kinds.needs_to_be_a_tuple(check, read) for read in parameter.reads):
        raise NoFix(f"`{name}` would come back from the file as a list", _UNPACK_IT)
    require_data(check, site, value, [*parameter.reads])
