"""Why a function does not survive in a Keras config."""

from __future__ import annotations

import ast
from typing import NamedTuple

from picklefix.analysis.syntax.captures import Capture, captures_of, globals_of, outer_variables
from picklefix.analysis.syntax.nodes import Closure, Def, defaults_of, parent
from picklefix.analysis.syntax.scopes import inner_scope, module_of
from picklefix.analysis.values.keras_objects import is_stateful
from picklefix.model.findings import Evidence
from picklefix.refactor.context import Check
from picklefix.rules.keras import kinds
from picklefix.rules.keras.keys import has_numbered_keys
from picklefix.rules.keras.registration import is_registered
from picklefix.rules.keras.saving import saving
from picklefix.rules.keras.sites import LAMBDA, LOSS, METRIC, UNCONFIGURED, Use
from picklefix.rules.keras.tensors import may_be_symbolic

WRITE_A_LAYER = "Write a registered `Layer` subclass with `get_config`."
PASS_AS_INPUT = "Pass the tensor as one more input: `Lambda(f)([x, tensor])`."
_REFUSED = "the default `load_model` refuses every lambda"
_NEVER_REGISTER = {"builtins.staticmethod", "tensorflow.function", "tensorflow.custom_gradient"}


class Problem(NamedTuple):
    reason: str
    evidence: Evidence | None = "certain"  # None: only a run that fails would show it
    by_hand: str = ""  # if no rewrite cures it


def problem_of(check: Check, node: Closure, site: Use) -> Problem | None:
    if site.role == UNCONFIGURED and site.is_keras_2:
        return Problem("its layer has no `get_config` to save it with", "likely")
    if site.saves_bytecode:
        return _of_bytecode(check, node) or _of_safe_mode_2(check)
    problem = _of_def(check, node) if isinstance(node, Def) else _of_lambda(check, node, site)
    if problem and problem.evidence and site.role == UNCONFIGURED:
        return problem._replace(evidence=saving(check).evidence(module_of(node)))
    is_unloaded = site.role in (LOSS, METRIC) and saving(check).loads_uncompiled
    if problem and problem.evidence and (is_unloaded or saving(check).saves_only_weights):
        return problem._replace(evidence="possible")
    return problem


def _of_def(check: Check, node: Def) -> Problem | None:
    """A def is saved as its name."""
    is_local = inner_scope(node).is_local
    if saving(check).is_told(node.name):
        return None
    if is_registered(check, node):
        is_many = is_local and captures_of(node)
        return Problem("the last call of its factory decides what is loaded") if is_many else None
    if is_local:
        return Problem("a local function cannot be found by its name")
    decorators = {name for d in node.decorator_list for name in _decorator_names(check, d)}
    if not decorators <= _NEVER_REGISTER:
        return None
    return Problem(f"`{node.name}` is not registered, so the loader cannot find it")


def _decorator_names(check: Check, decorator: ast.expr) -> list[str]:
    function = decorator.func if isinstance(decorator, ast.Call) else decorator
    return check.program.names(function) or ["unknown"]


def _of_lambda(check: Check, node: ast.Lambda, site: Use) -> Problem | None:
    if site.is_keras_2:
        if site.role == LOSS and saving(check).uses_only_archives:
            return _of_bytecode(check, node)
        return Problem("only a named function can be found again")
    lost = [capture for capture in captures_of(node) if not _survives(check, capture)]
    for capture in lost:
        if is_lost(check, capture) or kinds.is_array(check, capture.uses[0]):
            return Problem(f"it captures `{capture.name}`, which does not survive in a closure")
    for capture in outer_variables(node):
        if capture.variable.is_global and not _is_builtin(check, capture.uses[0]):
            return Problem(f"it is loaded without its global `{capture.name}`")
    if defaults_of(node) and (site.saves_like_a_lambda or any(node.args.kw_defaults)):
        return Problem("a lambda with default arguments cannot be loaded")
    project = saving(check)
    if not project.loads_unsafely and (evidence := project.evidence(module_of(node))):
        return Problem(_REFUSED, evidence)
    if not lost:
        return Problem(_REFUSED, None)
    reason = f"it captures `{lost[0].name}`, which survives only if it is plain numbers or strings"
    return Problem(reason, "likely" if site.role == LAMBDA else "possible")


def _of_safe_mode_2(check: Check) -> Problem | None:
    project = saving(check)
    if not (project.uses_only_archives and project.has_loader) or project.loads_unsafely:
        return None
    reason = "the default `load_model` refuses a `Lambda` in a `.keras` file"
    return Problem(reason, by_hand=f"{WRITE_A_LAYER[:-1]}, or load with `safe_mode=False`.")


def _is_builtin(check: Check, name: ast.Name) -> bool:
    return check.program.names(name) == [f"builtins.{name.id}"]


def _survives(check: Check, capture: Capture) -> bool:
    is_tuple = any(kinds.needs_to_be_a_tuple(check, use) for use in capture.uses)
    value = capture.uses[0]
    return (
        kinds.is_json(check, value) and not is_tuple and not has_numbered_keys(check.program, value)
    )


def is_lost(check: Check, capture: Capture) -> bool:
    """Whether no format of either Keras can hold the value in a closure."""
    value = capture.uses[0]
    members = {above.attr for u in capture.uses if isinstance(above := parent(u), ast.Attribute)}
    return (
        not members <= kinds.DATA_MEMBERS
        or kinds.is_object(check, value)
        or has_numbered_keys(check.program, value)
        or kinds.is_tensor(check, value)
        or is_stateful(check.program, value)
        or may_be_symbolic(check, value)
        or any(kinds.needs_to_be_a_tuple(check, use) for use in capture.uses)
    )


def unsaved_reason(check: Check, value: ast.expr, *, is_keras_2: bool) -> tuple[str, str] | None:
    """Why a config visibly cannot hold a value, and what to do about it."""
    spelled = check.module.source(value)
    if is_stateful(check.program, value):
        return (
            f"it uses `{spelled}`, whose weights a `Lambda` neither trains nor saves",
            "Write a `Layer` subclass that owns it, or apply the layer outside the `Lambda`.",
        )
    if may_be_symbolic(check, value):
        return f"`{spelled}` comes from a tensor of the model", PASS_AS_INPUT
    if kinds.is_object(check, value):
        return f"`{spelled}` is no plain data, so a config cannot hold it", WRITE_A_LAYER
    if has_numbered_keys(check.program, value):
        return f"the keys of `{spelled}` would come back as strings", "Use strings, or a list."
    if is_keras_2 and kinds.is_tensor(check, value):
        return (
            f"Keras 2 cannot write the tensor `{spelled}` to a config in any form",
            "Use a list or a NumPy array instead.",
        )
    if is_keras_2 and kinds.is_array(check, value) and saving(check).uses_archives:
        return (
            f"Keras 2 cannot load the array `{spelled}` from a `.keras` file in any form",
            "Pass a list in `arguments=`, or save to `.h5`.",
        )
    return None


def _of_bytecode(check: Check, node: Closure) -> Problem | None:
    """Keras 2 saves code, closure and positional defaults, and finds the module's globals again."""
    for capture in captures_of(node):
        if is_lost(check, capture):
            return Problem(f"it drags `{capture.name}` into the file")
        if kinds.is_array(check, capture.uses[0]) and saving(check).uses_archives:
            return Problem(f"the array `{capture.name}` does not survive in a `.keras` file")
    for capture in globals_of(node):
        if may_be_symbolic(check, capture.uses[0]):
            return Problem(f"it uses `{capture.name}`, a tensor of the model")
    if any(node.args.kw_defaults):
        return Problem("keyword-only defaults are lost")
    for parameter, default in defaults_of(node).items():
        if unsaved_reason(check, default, is_keras_2=True):
            return Problem(f"the default of `{parameter.arg}` does not survive in the file")
    return None
