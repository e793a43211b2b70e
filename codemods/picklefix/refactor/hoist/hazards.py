"""What can go wrong once a function pickles, and its captures travel with it."""

from __future__ import annotations

import ast
from collections.abc import Mapping

from picklefix.analysis.flow.model import Event, Sink
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.project.symbols import Instance
from picklefix.analysis.syntax.captures import captures_of
from picklefix.analysis.syntax.nodes import (
    Closure,
    ancestors,
    call_of,
    last_name,
    positional_parameters,
)
from picklefix.analysis.syntax.scopes import Scope, enclosing_method, method_received_by, module_of
from picklefix.analysis.values.keras_objects import looks_like_a_loss
from picklefix.analysis.values.kinds import is_misnamed_method, unpicklable_field, unpicklable_kind
from picklefix.frameworks import keras
from picklefix.frameworks.schema import Effect
from picklefix.model.plans import Wait
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hazards import BY_VALUE, PICKLING, hazard, sent_route
from picklefix.refactor.hoist.inert import shared_values
from picklefix.refactor.hoist.uses import uses_of
from picklefix.refactor.patched_methods import Patch, patch_made_by, plan_partial


def require_loadable(check: Check, node: Closure) -> None:
    """Refuses where a function that can be saved would fail later, when it is loaded."""
    uses = check.program.flow.uses(start_at(node)).in_full()
    for event in uses.get(Sink.RECORDED, ()):
        raise NoFix(
            f"`save_hyperparameters()` at {check.where(event.node)} drops it today, but would save "
            "a named function, and `load_from_checkpoint` would then refuse the checkpoint",
            "Add the argument to `ignore=`, then run picklefix again.",
        )
    for event in uses.get(Sink.BOUND, ()):
        if _patch_at(check, event):
            continue
        raise NoFix(
            f"it is bound to an object at {check.where(event.node)}, and such a method saves but "
            "does not load",
            "Use a subclass, or a `partial` of a module-level function.",
        )
    if captures_of(node) and _may_be_a_keras_loss(check, node):
        raise NoFix(
            "it may be a Keras loss or metric, and a model with a `partial` cannot be saved",
            "Write a registered class with `__call__`, `get_config` and `from_config`.",
        )
    if check.module.document.is_notebook and sent_route(check, node):
        raise NoFix(
            "a spawned worker cannot import a function from a notebook",
            "Move it to a module (a .py file) and import it from there.",
        )


def _may_be_a_keras_loss(check: Check, node: Closure) -> bool:
    program = check.program
    if not program.project.imports_any(frozenset(keras.PACKAGES)):
        return False
    # Plain arithmetic on these two may be meant for Keras too, unless the file is for another.
    names = tuple(parameter.arg for parameter in positional_parameters(node))
    others = ("sklearn", "torch", "xgboost", "lightgbm")
    is_for_others = any(program.project.matches(str(check.module.path), word) for word in others)
    is_named_so = names == keras.LOSS_PARAMETERS and not is_for_others
    return is_named_so or looks_like_a_loss(program, node)


def _patch_at(check: Check, binding: Event) -> Patch | None:
    node = binding.node
    call = call_of(node) if isinstance(node, ast.Attribute) else node
    return patch_made_by(check.program, call) if call and module_of(call) is check.module else None


def wait_for_patches(check: Check, node: Closure) -> tuple[list[Wait], list[str]]:
    """A function that is bound by hand moves once a `partial` binds it. With the risks of that."""
    bindings = check.program.flow.uses(start_at(node)).in_full().get(Sink.BOUND, ())
    patches = [patch for binding in bindings if (patch := _patch_at(check, binding))]
    waits = [Wait(check.module.span(patch.call), required=True) for patch in patches]
    return waits, [risk for patch in patches if (risk := plan_partial(check, patch).risk)]


def require_unintended(check: Check, node: Closure) -> None:
    """Refuses where the code is seen to count on the failure."""
    starts = [start_at(node)]
    tested = check.program.flow.find(starts, PICKLING).seen
    if tested and any(map(_expects_an_error, ancestors(tested.event.node))):
        raise NoFix(
            f"the test at {check.where(tested.event.node)} expects pickling to fail",
            "Mark it with `# lint-ignore`.",
        )
    fallback = check.program.flow.find(starts, BY_VALUE).seen
    if fallback and any(isinstance(a, ast.ExceptHandler) for a in ancestors(fallback.event.node)):
        raise NoFix(
            f"the fallback at {check.where(fallback.event.node)} saves its code today; saved by "
            "name, it would load only where this module can be imported",
            "Mark it with `# lint-ignore`.",
        )


def _expects_an_error(statement: ast.AST) -> bool:
    items = statement.items if isinstance(statement, ast.With) else []
    return any("raises" in last_name(item.context_expr).lower() for item in items)


def renaming_risks(check: Check, node: Closure, name: str) -> list[str]:
    reads = uses_of(check, node).get(Sink.NAME_READ, [])
    places = [check.where(event.node) for event in reads[:1]]
    return [f"its name, read at {place}, changes from `<lambda>` to `{name}`" for place in places]


def value_risks(check: Check, node: Closure, values: Mapping[str, ast.expr]) -> list[str]:
    """What it risks that copies and pickles of the holder now take the named values along."""
    for name, value in values.items():
        _require_picklable(check, node, name, value)
    mutable = {name: values[name] for name in shared_values(check, node, values)}
    if not mutable:
        return []
    _require_no_hash_cycle(check, node, mutable)
    risks = []
    owners = [name for name, value in mutable.items() if _is_unsaved_owner(check, value)]
    if owners and check.program.flow.uses(start_at(node)).in_full().get(Sink.HOOKED):
        risks.append(
            f"a saved or copied module would take its own copy of `{owners[0]}` along with the hook"
        )
    return risks


def _is_unsaved_owner(check: Check, value: ast.expr) -> bool:
    method = method_received_by(value)
    cls = method.owner_class if method else None
    return cls is not None and not check.program.classes.saved_kind(cls)


def _require_picklable(check: Check, node: Closure, name: str, value: ast.expr) -> None:
    program = check.program
    if is_misnamed_method(program, value):
        raise NoFix(
            f"`{name}` is a bound method that pickle would not find again by its name",
            "Make the function a method, and call the other one from there.",
        )
    kind = unpicklable_kind(program, value)
    if kind and (sent := sent_route(check, node)) and Effect.INHERITS in sent.event.effect:
        kind = unpicklable_kind(program, value, inherited=True)
    if kind:
        raise NoFix(
            f"it captures `{name}`, {kind}, which cannot be pickled either",
            "Make it a class that leaves that out in `__getstate__` and makes it anew in "
            "`__setstate__`.",
        )
    for cls in (v.scope for v in program.values(value) if isinstance(v, Instance)):
        blocker = unpicklable_field(program, cls)
        if blocker and not _is_kept_by(check, node, cls):
            raise NoFix(
                f"it captures `{name}`, whose {blocker} cannot be pickled",
                "Move the function to module level and pass it only the attributes that it needs.",
            )


def _is_kept_by(check: Check, node: Closure, cls: Scope) -> bool:
    stores = check.program.flow.uses(start_at(node)).in_full().get(Sink.ESCAPES, ())
    return any(store.owner and check.program.classes.related(store.owner, cls) for store in stores)


def _require_no_hash_cycle(check: Check, node: Closure, mutable: Mapping[str, ast.expr]) -> None:
    method = enclosing_method(node)
    cls = method.owner_class if method else None
    hashing = check.program.classes.method(cls, "__hash__") if cls else None
    if not hashing or not any(isinstance(n, ast.Attribute) for n in ast.walk(hashing.node)):
        return
    others = [name for name, value in mutable.items() if not method_received_by(value)]
    if others and (hashed := hazard(check, [start_at(node)], [Sink.HASHED])):
        raise NoFix(
            f"its owner is hashed by its state at {check.where(hashed.event.node)}; with "
            f"`{others[0]}` in the pickle, loading could hash the owner before it has any",
            "Break the cycle, or give the class a `__reduce__` that sets the hashed fields first.",
        )
