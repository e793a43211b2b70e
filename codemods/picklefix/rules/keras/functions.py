"""Plans the fix for a lambda or a def."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.captures import globals_of
from picklefix.analysis.syntax.nodes import Closure, Def
from picklefix.analysis.syntax.scopes import inner_scope
from picklefix.analysis.values.containers import entries
from picklefix.frameworks import keras
from picklefix.model.findings import Fix
from picklefix.model.plans import BindDefaults, Change, Hoist
from picklefix.refactor import placement
from picklefix.refactor.annotating.signatures import annotated, annotations_for
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.respelling import respelling
from picklefix.rules.keras import factories, kinds, rewiring, twins
from picklefix.rules.keras.callable_objects import plan_object
from picklefix.rules.keras.free_values import FreeValues, free_values_of, moved_defaults
from picklefix.rules.keras.problems import WRITE_A_LAYER
from picklefix.rules.keras.registration import loader_advice, names_at, registration
from picklefix.rules.keras.sites import LOSS, METRIC, UNCONFIGURED, Site, Use
from picklefix.rules.keras.tensors import may_be_symbolic

_STILL_CODE = " On Keras 2, a `.keras` file with any `Lambda` loads only with `safe_mode=False`."


def plan_function(check: Check, node: Closure, uses: Sequence[Use]) -> Fix:
    """The first of `uses` is one where the function fails."""
    if isinstance(node, Def) and not inner_scope(node).is_local:
        return _register(check, node, uses[0])
    _require_replaceable(check, node, uses)
    free = free_values_of(check, node, uses[0])
    sites = [use for use in uses if isinstance(use, Site)]
    is_keras_2 = all(each.saves_bytecode and not each.version.is_assumed for each in uses)
    if is_keras_2 and _defaults_suffice(node, free):
        return _bind_defaults(check, node, free)
    has_values = free.data or moved_defaults(check, node, uses[0], placement.placement(check, node))
    named = check.program.flow.uses(start_at(node)).in_full()
    name_use = [*named.get(Sink.NAME_READ, ()), *named.get(Sink.ATTRIBUTE_SET, ())][:1]
    keeps_name = name_use or not sites or any(use.role == METRIC for use in uses)
    is_direct = rewiring.is_direct(check, node, sites)
    if not keeps_name and (is_direct or not (has_values or free.tensors)):
        return _hoist(check, node, sites, free, {})
    # Keras 2 cannot save a `Lambda` of an object.
    is_open = any(use.is_keras_2 or use.version.is_assumed for use in uses) and not keeps_name
    if passed := is_open and not free.tensors and factories.arguments_at(check, node, sites, free):
        return _hoist(check, node, sites, free, passed)
    if name_use and any(use.saves_bytecode for use in uses):
        raise NoFix(f"its name is used at {check.where(name_use[0].node)}", placement.MOVE_IT)
    if free.tensors or any(use.saves_bytecode for use in uses):
        raise NoFix(
            "it is not given straight to `Lambda` alone, where its values could go in `arguments=`",
            "Make it a registered module-level function, and pass them there.",
        )
    return plan_object(check, node, uses, free)


def _register(check: Check, node: Def, site: Use) -> Fix:
    if site.saves_bytecode:
        raise NoFix(
            "Keras 2 saves the code of a function, registered or not",
            "Give it what it needs as positional parameters, through `arguments=` or as inputs.",
        )
    for capture in globals_of(node):
        if may_be_symbolic(check, capture.uses[0]):
            raise NoFix(f"it uses `{capture.name}`, a tensor of the model", WRITE_A_LAYER)
    changes, risks = registration(check, node, site)
    return Fix(f"Register `{node.name}`. {loader_advice(check)}", "; ".join(risks), tuple(changes))


def _require_replaceable(check: Check, node: Closure, uses: Sequence[Use]) -> None:
    if any(use.role == UNCONFIGURED and use.is_keras_2 for use in uses):
        raise NoFix(
            "a named function would fail in the same way",
            "Give the layer `get_config` and `from_config`, and register the function.",
        )
    if isinstance(node, Def) and node.decorator_list:
        raise NoFix(
            "it is decorated",
            WRITE_A_LAYER if uses[0].saves_like_a_lambda else rewiring.WRITE_A_CLASS,
        )
    placement.require_movable(check, node)


def _defaults_suffice(node: Closure, free: FreeValues) -> bool:
    needs_prologue = free.tensors or free.tuples or free.imports or free.helpers
    is_positional = not node.args.vararg and not node.args.kwonlyargs
    return bool(free.renames) and is_positional and not needs_prologue


def _bind_defaults(check: Check, node: Closure, free: FreeValues) -> Fix:
    """Keras 2 saves a function's code and positional defaults, so the file needs no source."""
    renames = free.renames
    defaults = tuple((name, spelled) for spelled, name in renames.items())
    change = BindDefaults(check.module.span(node), defaults, False, tuple(renames.items()))
    description = f"Bind {_listed(renames)} as default arguments.{_STILL_CODE}"
    return Fix(description, "; ".join(free.risks), (change,))


def _hoist(
    check: Check,
    node: Closure,
    sites: list[Site],
    free: FreeValues,
    by_factory: dict[Site, dict[str, str]],
) -> Fix:
    site, before = sites[0], placement.placement(check, node)
    defaults = moved_defaults(check, node, site, before)
    arguments = defaults | free.data
    inputs = rewiring.extra_inputs(check, node, sites, free)
    decorate: Callable[[str], str] = _undecorated
    imports = list[Change]()
    if by_name := [each for each in sites if not each.saves_bytecode or each.version.is_assumed]:
        names = names_at(check, by_name[0], before)
        decorate, imports = names.decorator, names.imports
        free.risks += names.risks
    is_plain = not (arguments or by_factory or free.tensors or free.imports or free.helpers)
    if is_plain and twins.can_share(check, node, sites):
        if written := twins.written_twin(check, node, decorate, before):
            changes = tuple(rewiring.renamed(check, node, written))
            return Fix(f"Use `{written}`. {loader_advice(check)}", "; ".join(free.risks), changes)
        name = twins.shared_name(check, node, decorate)
    else:
        name = check.namer.for_closure(node)
    decorator = decorate(name)
    helper_names, helpers = rewiring.hoist_helpers(check, node, free, before)
    spelling = respelling(check, node, before)
    renames = (*spelling.renames, *free.renames.items(), *helper_names)
    tuples = [*free.tuples, *(each for each in defaults if _is_tuple(check, node, each))]
    hoist = Hoist(
        check.module.span(node),
        name,
        before,
        respelling=replace(spelling, renames=renames),
        trailing=tuple(free.data),
        undefaulted=tuple(defaults),
        prologue=(*free.imports, *inputs.prologue, *(f"{t} = tuple({t})" for t in tuples)),
        decorator=decorator,
        first_parameter=inputs.parameter,
    )
    types = annotations_for(check, node, dict.fromkeys([*free.data, inputs.parameter]), before)
    hoist, imports = annotated(hoist, types), [*imports, *types.imports]
    may_stay_code = site.saves_like_a_lambda and (site.is_keras_2 or site.version.is_assumed)
    if by_factory:
        uses = [factories.forwarding(check, node, name, free)]
        uses += [rewiring.with_arguments(check, s, name, given) for s, given in by_factory.items()]
    elif arguments:
        uses = rewiring.passed_with(check, node, sites, name, arguments)
    else:
        uses = rewiring.renamed(check, node, name)
    return Fix(
        _description(check, hoist, arguments, free) + _STILL_CODE * may_stay_code,
        "; ".join([*free.risks, *_log_risks(check, sites)]),
        (*helpers, hoist, *imports, *uses, *inputs.changes),
    )


def _undecorated(_: str) -> str:
    return ""


def _is_tuple(check: Check, node: Closure, parameter: str) -> bool:
    reads = inner_scope(node).variables[parameter].reads
    return any(kinds.needs_to_be_a_tuple(check, read) for read in reads)


def _log_risks(check: Check, sites: list[Site]) -> list[str]:
    """A model without named outputs logs each loss of a list under the function's name."""
    for site in sites:
        losses, method = argument(site.call, "loss 1"), site.call.func
        if site.role != LOSS or not losses or not isinstance(method, ast.Attribute):
            continue
        is_listed = sum(entry.key is None for entry in entries(check.program, losses)) > 1
        is_functional = any(map(keras.spelling_in, check.program.names(method.value)))
        if is_listed and not is_functional:
            return ["a subclassed model would log this loss under its new name"]
    return []


def _description(check: Check, hoist: Hoist, arguments: dict[str, str], free: FreeValues) -> str:
    parts = [f"Move it to the {'registered ' if hoist.decorator else ''}function `{hoist.name}`"]
    if arguments:
        parts.append(f"with {_listed(arguments)} in `arguments=`")
    if free.tensors:
        parts.append(f"and feed it {_listed(free.tensors)} as input")
    return f"{', '.join(parts)}. {loader_advice(check) if hoist.decorator else ''}".rstrip()


def _listed(names: dict[str, str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
