"""A function in a Keras model's config that fails to save, or saves and does not load."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.project.symbols import Function, Instance, Value
from picklefix.analysis.project.versions import KerasVersion
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.nodes import Closure, Def
from picklefix.analysis.syntax.scopes import module_of
from picklefix.frameworks import keras
from picklefix.model.findings import Fix
from picklefix.refactor.context import Check, declined
from picklefix.rules.keras import screen
from picklefix.rules.keras.callables import diagnose
from picklefix.rules.keras.factories import factory_of
from picklefix.rules.keras.functions import plan_function
from picklefix.rules.keras.problems import Problem, problem_of, unsaved_reason
from picklefix.rules.keras.saving import saving
from picklefix.rules.keras.sites import (
    LAMBDA,
    Site,
    Use,
    as_loss,
    callables_at,
    is_rebuilt_on_load,
    sites_in,
    sites_reached,
    version_among,
)
from picklefix.rules.rule import Candidate, Rule, Verdict
from picklefix.rules.text_search import imports_keras


def find(check: Check, units: list[Unit]) -> Iterator[Candidate]:
    if not screen.uses_keras(check):
        return
    given: dict[Closure, list[Site]] = defaultdict(list)
    for site in _sites(check, units):
        yield from _in_arguments(check, site)
        for value in callables_at(check, site):
            function = _function(value)
            if function and module_of(function) is check.module and not site.is_never_restored:
                given[function].append(site)
            elif candidate := _at_site(check, site, value):
                yield candidate
    for function in _functions(units):
        given[function] += _sites_abroad(check, function)
    for function, sites in given.items():
        if candidate := _at_function(check, function, sites or _presumed_uses(check, function)):
            yield candidate


def _sites(check: Check, units: list[Unit]) -> list[Site]:
    calls = (call for unit in units for call in unit.nodes(ast.Call))
    sites = [site for call in calls for site in sites_in(check, call)]
    return sorted(sites, key=lambda site: check.module.position(site.call))


def _functions(units: list[Unit]) -> Iterator[Closure]:
    for unit in units:
        yield from unit.nodes(ast.Lambda)
        yield from unit.functions()


def _function(value: Value) -> Closure | None:
    if isinstance(value, Function) and not value.bound and isinstance(value.scope.node, Closure):
        return value.scope.node
    return None


def _sites_abroad(check: Check, function: Closure) -> list[Site]:
    """Where other files give it to Keras, if its own file is the place to fix that."""
    module = module_of(function)
    if saving(check).saves_only_weights or not imports_keras(module):
        return []
    if is_rebuilt_on_load(check, function):
        return []
    if isinstance(function, Def):
        is_top_level = function in module.tree.body
        is_passed = is_top_level and screen.is_passed_elsewhere(check, module, function.name)
        if not is_passed and not factory_of(function):
            return []
    return [site for site in sites_reached(check, function) if module_of(site.call) is not module]


def _presumed_uses(check: Check, function: Closure) -> list[Use]:
    """A public loss, or one from a public factory, is for models that the project does not show."""
    public, project = factory_of(function) or function, saving(check)
    if not isinstance(public, Def) or public not in check.module.tree.body:
        return []
    parameters = tuple(parameter.arg for parameter in function.args.args)
    if public.name.startswith("_") or parameters[:2] != keras.LOSS_PARAMETERS:
        return []
    if project.evidence(check.module) in (None, "possible"):
        return []
    is_for_others = public is not function and not check.program.references.name_reads(public).seen
    use = as_loss(check, function) if is_for_others or project.is_library(check.module) else None
    return [use] if use else []


def _at_function(check: Check, function: Closure, uses: Sequence[Use]) -> Candidate | None:
    # The function's own file may show the version where that of the model does not.
    sites = [
        replace(use, version=version_among(check, [use.spelling], check.module))
        if use.version == KerasVersion(3)
        else use
        for use in uses
    ]
    problems = ((site, problem_of(check, function, site)) for site in sites)
    for site, problem in sorted(problems, key=lambda pair: not (pair[1] and pair[1].evidence)):
        if problem:
            ordered = [site, *(other for other in sites if other is not site)]
            plan: Callable[[], Fix] = partial(plan_function, check, function, ordered)
            if problem.by_hand:
                plan = declined("Keras 2 saves the code of any function there", problem.by_hand)
            return _candidate(function, site, problem, plan)
    return None


def _at_site(check: Check, site: Site, value: Value) -> Candidate | None:
    if module_of(site.value) is not check.module:  # an item of a list that is made elsewhere
        return None
    if diagnosis := diagnose(check, site, value):
        return _candidate(site.value, site, *diagnosis)
    function = _function(value)
    if not function or site in _sites_abroad(check, function):
        return None
    if not (problem := problem_of(check, function, site)):
        return None
    plan = declined(
        f"it is defined at {check.where(function)}",
        "Make it a module-level function there, with `@register_keras_serializable()`.",
    )
    return _candidate(site.value, site, problem, plan)


def _in_arguments(check: Check, site: Site) -> Iterator[Candidate]:
    given = argument(site.call, "arguments 3") if site.role == LAMBDA else None
    for value in given.values if isinstance(given, ast.Dict) else ():
        # Keras 3 can write a registered object, and the project's functions may be just that.
        is_own = any(isinstance(v, Function | Instance) for v in check.program.values(value))
        is_keras = any(map(keras.spelling_in, check.program.names(value)))
        refusal = unsaved_reason(check, value, is_keras_2=site.is_keras_2)
        if refusal and (site.is_keras_2 or not (is_own or is_keras)):
            problem = Problem("a value in its `arguments=` does not survive")
            yield _candidate(value, site, problem, declined(*refusal))


def _candidate(node: ast.AST, site: Use, problem: Problem, plan: Callable[[], Fix]) -> Candidate:
    role = "the function of a `Lambda` layer" if site.role == LAMBDA else f"its `{site.role}`"
    evidence, note = problem.evidence, f"written into the model's config as {role}"
    if not isinstance(site, Site):
        evidence = "likely" if evidence == "certain" else evidence
        note = "public, so other code compiles models with it"
    verdict = evidence and Verdict(
        evidence, [(site.call if isinstance(site, Site) else node, note)]
    )
    message = f"On {site.version}, a model with this function does not save and load"
    return Candidate(node, f"{message}: {problem.reason}.", verdict or (lambda: None), plan)


RULE = Rule(
    "UnloadableKerasFunction",
    "A function in a Keras Lambda, activation or loss fails to save or to load.",
    screen.offsets,
    find,
    outranks=("UnpicklableLambda", "UnpicklableLocalFunction", "LateBinding"),
)
