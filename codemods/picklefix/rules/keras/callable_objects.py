"""Plans a registered object in place of a closure whose values `arguments=` cannot carry.

Unlike a `Loss` subclass, the object can be called just as the function was, and has its name, which
is the key of a metric in the logs.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.syntax.captures import outer_variables
from picklefix.analysis.syntax.nodes import Closure, Def, last_name, parent, walk_body
from picklefix.analysis.syntax.scopes import variable_of
from picklefix.model.findings import Fix
from picklefix.model.plans import Change, Hoist
from picklefix.refactor import placement, respelling
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.methods.planner import NewCode
from picklefix.refactor.naming.free_names import free_name
from picklefix.rules.keras import config_methods, rewiring
from picklefix.rules.keras.factories import factory_of
from picklefix.rules.keras.free_values import FreeValues, moved_defaults, names_in
from picklefix.rules.keras.registration import loader_advice, names_at
from picklefix.rules.keras.sites import Use

# Keras would take these attributes for the settings of a loss or a metric.
_TAKEN = ("self", "name", "dtype", "reduction", "fn", "get_config", "from_config")
_EMPTY_WORDS = ("", "get", "make", "create", "build", "fn", "func", "function", "factory")
_NOTICING = (Sink.INSPECTED, Sink.TYPE_READ, Sink.ATTRIBUTE_SET, Sink.CLASS_ATTRIBUTE, Sink.BOUND)


def plan_object(check: Check, node: Closure, uses: Sequence[Use], free: FreeValues) -> Fix:
    before, is_renamed = placement.placement(check, node), _require_unnoticed(check, node)
    defaults = moved_defaults(check, node, uses[0], before)
    values, slots = free.data | defaults, dict[str, str]()
    for name in values:
        wishes = [name.lstrip("_"), f"{name.lstrip('_')}_value", "value"]
        slots[name] = free_name(wishes, {*_TAKEN, *slots.values()})
    this, renames, prologue = _reading(check, node, free, slots)
    names, code = names_at(check, uses[0], before), NewCode(check, node)
    name = _class_name(check, node)
    is_json = free.is_json and not defaults
    unpacker = "" if is_json or uses[0].is_keras_2 else names.utility("deserialize_keras_object")
    entries = {slot: f"self.{slot}" for slot in slots.values()}
    methods = [
        _constructor(code, node, [*entries], is_renamed=is_renamed),
        config_methods.get_config(
            code, entries | ({"name": "self.__name__"} if is_renamed else {}), inherits=False
        ),
        config_methods.from_config(
            code, name, {}, [slots[each] for each in free.tuples], unpacker=unpacker
        ),
    ]
    helper_names, helpers = rewiring.hoist_helpers(check, node, free, before)
    spelling = respelling.respelling(check, node, before)
    hoist = Hoist(
        check.module.span(node),
        name,
        before,
        respelling=replace(spelling, renames=(*spelling.renames, *renames, *helper_names)),
        prologue=(*free.imports, *prologue),
        decorator=names.decorator(name),
        slots=tuple(entries),
        receiver=this,
        default_slots=tuple((parameter, slots[parameter]) for parameter in defaults),
        members=code.lines("\n\n".join(["_UNSET = object()"] * bool(defaults) + methods)),
    )
    made = f"{name}({', '.join(values.values())})"
    if any(use.saves_like_a_lambda and use.version.is_assumed for use in uses):
        free.risks.append("on Keras 2, a `Lambda` of such an object cannot be saved")
    changes: list[Change] = [*helpers, hoist, *names.imports, *code.changes]
    return Fix(
        f"Make it a registered `{name}` object with the same name. {loader_advice(check)}",
        "; ".join([*free.risks, *names.risks]),
        (*changes, *rewiring.renamed(check, node, made, is_shared=_is_read_often(node))),
    )


def _class_name(check: Check, node: Closure) -> str:
    """`_FocalLoss` for `make_focal_loss`: a factory has the better name of the two."""
    factory = factory_of(node)
    words = [w for w in factory.name.split("_") if w not in _EMPTY_WORDS] if factory else []
    if not words:
        return check.namer.for_closure(node, for_class=True)
    return check.namer.fresh("_".join(words), for_class=True)


def _require_unnoticed(check: Check, node: Closure) -> bool:
    """Tells whether something sets its `__name__`."""
    uses = check.program.flow.uses(start_at(node)).in_full()
    events = [event for sink in (*_NOTICING, Sink.NAME_READ) for event in uses.get(sink, ())]
    noticed = [event.node for event in events if event.attribute != "__name__"]
    noticed += [part for part in walk_body(node) if last_name(part) in ("super", "__class__")]
    if noticed or respelling.has_private_names(node) or isinstance(node, ast.AsyncFunctionDef):
        where = check.where([*noticed, node][0])
        reason = f"the code at {where} would notice an object in its place"
        raise NoFix(reason, rewiring.WRITE_A_CLASS)
    return Sink.ATTRIBUTE_SET in uses


def _reading(
    check: Check, node: Closure, free: FreeValues, slots: dict[str, str]
) -> tuple[str, list[tuple[str, str]], list[str]]:
    """The name of the instance, and the renames and first lines by which the body reads it."""
    roots = {spelled.partition(".")[0] for spelled in free.data.values()}
    captures = [capture for capture in outer_variables(node) if capture.name in roots]
    if all(respelling.can_respell(check, node, capture) for capture in captures):
        this = free_name(["self", "this"], names_in(node) - roots)
        return this, [(old, f"{this}.{slots[new]}") for new, old in free.data.items()], []
    this = free_name(["self", "this"], names_in(node))
    return this, [*free.renames.items()], [f"{new} = {this}.{slots[new]}" for new in free.data]


def _constructor(code: NewCode, node: Closure, slots: list[str], *, is_renamed: bool) -> str:
    name = f'"{node.name if isinstance(node, Def) else "<lambda>"}"'
    parameters = ["self", *(f"{slot}: {code.imported('typing.Any')}" for slot in slots)]
    parameters += [f"name: str = {name}"] * is_renamed
    body = [f"self.{slot} = {slot}" for slot in slots]
    body.append(f"self.__name__ = {'name' if is_renamed else name}")
    return "\n    ".join([f"def __init__({', '.join(parameters)}) -> None:", *body])


def _is_read_often(node: Closure) -> bool:
    """Else the object can be made right where a `return` hands it out."""
    reads = variable_of(node).reads if isinstance(node, Def) else []
    return len(reads) != 1 or not isinstance(parent(reads[0]), ast.Return)
