"""Points the sites of a function at its module-level replacement."""

from __future__ import annotations

import ast
from typing import NamedTuple

from picklefix.analysis.syntax.arguments import argument, has_unpacking
from picklefix.analysis.syntax.captures import outer_variables
from picklefix.analysis.syntax.control import control_of
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    all_parameters,
    call_of,
    defaults_of,
    in_f_string,
    is_within,
    parent,
    positional_parameters,
    statement_of,
    text_constant,
)
from picklefix.analysis.syntax.scopes import scope_of, variable_of
from picklefix.analysis.values.containers import entries
from picklefix.model.plans import (
    Change,
    ExtendCall,
    Hoist,
    Pairs,
    ReplaceExpression,
    ReplaceStatement,
)
from picklefix.refactor import replacing
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.naming.free_names import free_name
from picklefix.refactor.placement import MOVE_IT, require_movable
from picklefix.refactor.respelling import respelling
from picklefix.rules.keras.free_values import FreeValues, names_in
from picklefix.rules.keras.problems import PASS_AS_INPUT
from picklefix.rules.keras.sites import LAMBDA, Site

WRITE_A_CLASS = "Write a registered class with `__call__`, `get_config` and `from_config`."


class ExtraInputs(NamedTuple):
    parameter: str = ""
    prologue: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()


def _binding_of(node: Closure) -> Def | ast.Name | None:
    """What names the function, for a def or `name = lambda ...`."""
    if isinstance(node, Def):
        return node
    match parent(node):
        case ast.Assign(targets=[ast.Name() as name]):
            return name
    return None


def is_direct(check: Check, node: Closure, sites: list[Site]) -> bool:
    """Whether every use is a `Lambda` call that can pass the same values as the function saw."""
    is_variadic = node.args.vararg or node.args.kwarg or node.args.posonlyargs[1:]
    is_hidden = any(has_unpacking(site.call) or in_f_string(site.call) for site in sites)
    if is_variadic or is_hidden or any(site.role != LAMBDA for site in sites):
        return False
    values = {site.value for site in sites}
    return values == {node} or _is_only_named_at(check, node, values)


def _is_only_named_at(check: Check, node: Closure, values: set[ast.expr]) -> bool:
    binding, scope = _binding_of(node), scope_of(node)
    if not binding or len(variable_of(binding).bindings) > 1:
        return False
    if set(check.program.references.reads(binding)) != values:
        return False
    defaults = defaults_of(node).values()
    if not all(isinstance(default, ast.Name | ast.Constant) for default in defaults):
        return False
    variables = [capture.variable for capture in outer_variables(node)]
    variables += [variable_of(default) for default in defaults if isinstance(default, ast.Name)]
    is_rebound = any(control_of(scope).following(node, v) for v in variables if v.scope is scope)
    return not is_rebound and all(scope_of(value) is scope for value in values)


def with_arguments(
    check: Check, site: Site, function: str, arguments: dict[str, str]
) -> ExtendCall:
    if given := argument(site.call, "arguments 3"):
        keys = [text_constant(key) for key in given.keys] if isinstance(given, ast.Dict) else [None]
        if None in keys or given in site.call.args:
            raise NoFix("its `arguments=` is computed", "Add the captured values to it by hand.")
        arguments = {name: value for name, value in arguments.items() if name not in keys}
    return ExtendCall(
        check.module.span(site.call),
        function=function,
        arguments=tuple(arguments.items()),
        statement=replacing.simple_statement(check, site.call),
    )


def passed_with(
    check: Check, node: Closure, sites: list[Site], name: str, arguments: dict[str, str]
) -> list[Change]:
    """Gives each `Lambda` the new function and its values. The old function goes."""
    changes: list[Change] = [with_arguments(check, site, name, arguments) for site in sites]
    if _binding_of(node):
        statement = _own_statement(check, node)
        is_removable = replacing.is_removable(check, statement)
        lines = () if is_removable else ("pass",)
        changes.append(ReplaceStatement(check.module.span(statement), lines, isinstance(node, Def)))
    return changes


def renamed(
    check: Check,
    node: Closure,
    name: str,
    unless_in: ast.AST | None = None,
    *,
    is_shared: bool = False,
) -> list[Change]:
    """Puts the new name in place of the function. The reads in `unless_in` are the caller's job.

    `is_shared`: `name` is code that makes an object, and all the reads must get the same one.
    """
    if isinstance(node, ast.Lambda):
        return [replacing.replacement(check, node, name)]
    statement, reads = _own_statement(check, node), variable_of(node).reads
    span = check.module.span(statement)
    can_vanish = (
        replacing.can_rename(check, node, reads)
        and replacing.is_removable(check, statement)
        and not any(map(in_f_string, reads))
    )
    if is_shared or not can_vanish:
        return [ReplaceStatement(span, (f"{node.name} = {name}",), with_comments=True)]
    others = [read for read in reads if not (unless_in and is_within(read, unless_in))]
    replacements = [replacing.replacement(check, read, name) for read in others]
    return [ReplaceStatement(span, with_comments=True), *replacements]


def _own_statement(check: Check, node: Closure) -> ast.stmt:
    statement = statement_of(node)
    if not replacing.has_own_lines(check, statement):
        raise NoFix("it shares its line with another statement", MOVE_IT)
    return statement


def extra_inputs(check: Check, node: Closure, sites: list[Site], free: FreeValues) -> ExtraInputs:
    """A captured symbolic tensor becomes one more input of the layer."""
    if not free.tensors:
        return ExtraInputs()
    given, parameters = _only_input(check, sites), all_parameters(node)
    if not given or len(parameters) != 1 or parameters != positional_parameters(node):
        tensor = next(iter(free.tensors.values()))
        raise NoFix(f"it uses `{tensor}`, a tensor of the model", PASS_AS_INPUT)
    own, items = parameters[0].arg, [given]
    if isinstance(given, ast.List):
        own, items = f"*{own}", given.elts
    name = free_name(["inputs", "tensors"], {*names_in(node), *free.data, *free.tensors})
    unpacking = f"{', '.join([own, *free.tensors])} = {name}"
    listed = ", ".join([*map(check.module.source, items), *free.tensors.values()])
    new_input = ReplaceExpression(check.module.span(given), f"[{listed}]")
    return ExtraInputs(name, (unpacking,), (new_input,))


def _only_input(check: Check, sites: list[Site]) -> ast.expr | None:
    """`x` in `Lambda(...)(x)`, if nothing else about the layer depends on its inputs."""
    layer = sites[0].call
    has_fixed_shape = isinstance(argument(layer, "output_shape 1"), ast.Tuple | None)
    if len(sites) > 1 or not has_fixed_shape or argument(layer, "mask 2"):
        return None
    match call_of(layer):
        case ast.Call(args=[ast.List() as given], keywords=[]):
            return None if "#" in check.module.source(given) else given
        case ast.Call(args=[given], keywords=[]) if not isinstance(given, ast.Starred):
            return None if entries(check.program, given) else given
    return None


def hoist_helpers(
    check: Check, node: Closure, free: FreeValues, before: int
) -> tuple[Pairs, list[Change]]:
    """The local functions that it calls move out with it. Gives their old and new names too."""
    names, changes = [], list[Change]()
    for helper in free.helpers:
        require_movable(check, helper)
        name = check.namer.for_closure(helper)
        spelling = respelling(check, helper, before)
        changes.append(Hoist(check.module.span(helper), name, before, respelling=spelling))
        changes += renamed(check, helper, name, unless_in=node)
        names.append((helper.name, name))
    return tuple(names), changes
