"""Functions that a factory returns."""

from __future__ import annotations

import ast

from picklefix.analysis.syntax.arguments import argument_for, has_unpacking
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    all_parameters,
    defaults_of,
    in_f_string,
    positional_parameters,
)
from picklefix.analysis.syntax.scopes import enclosing_function, module_of, variable_of
from picklefix.model.plans import Change, ReplaceStatement
from picklefix.refactor.context import Check
from picklefix.refactor.replacing import has_own_lines, must_come_first, replacement
from picklefix.rules.keras.free_values import FreeValues
from picklefix.rules.keras.sites import LAMBDA, Site


def factory_of(node: Closure) -> Def | None:
    """The function or method that returns it."""
    outer = enclosing_function(node)
    results = variable_of(node).reads if isinstance(node, Def) else [node]
    if outer and isinstance(outer.node, Def) and any(each in outer.returns for each in results):
        return outer.node
    return None


def arguments_at(
    check: Check, node: Closure, sites: list[Site], free: FreeValues
) -> dict[Site, dict[str, str]]:
    """If each site is `Lambda(factory(...))`, and the factory does nothing else: what they pass."""
    factory, own = factory_of(node), all_parameters(node)
    if not factory or factory not in check.module.tree.body or factory.decorator_list:
        return {}
    body = [s for s in factory.body if s is not node and not must_come_first(s)]
    parameters = {parameter.arg: parameter for parameter in all_parameters(factory)}
    is_plain = own == positional_parameters(node) and not defaults_of(node) and len(body) == 1
    is_editable = isinstance(node, ast.Lambda) or has_own_lines(check, node)
    if not is_plain or not is_editable or free.renames or parameters.keys() != free.data.keys():
        return {}
    found = {}
    for site in sites:
        call = site.value
        if site.role != LAMBDA or module_of(call) is not check.module or in_f_string(call):
            return {}
        if not isinstance(call, ast.Call) or call.func not in variable_of(factory).reads:
            return {}
        given = {name: _given(call, each, factory) for name, each in parameters.items()}
        if has_unpacking(site.call) or has_unpacking(call) or None in given.values():
            return {}
        found[site] = {name: check.module.source(v) for name, v in given.items() if v}
    return found


def _given(call: ast.Call, parameter: ast.arg, factory: Def) -> ast.expr | None:
    default = defaults_of(factory).get(parameter)
    is_literal = default and not any(isinstance(part, ast.Name) for part in ast.walk(default))
    return argument_for(call, parameter, factory, 0) or (default if is_literal else None)


def forwarding(check: Check, node: Closure, name: str, free: FreeValues) -> Change:
    """The factory stays for its other callers, and calls the new function."""
    own = [parameter.arg for parameter in all_parameters(node)]
    call = f"{name}({', '.join([*own, *free.data])})"
    if isinstance(node, ast.Lambda):
        return replacement(check, node, f"lambda {', '.join(own)}: {call}")
    module, start = check.module, check.module.span(node).start
    header = module.text[start : module.span(node.body[0]).start].rpartition(":")[0]
    header = header if "\n" not in header else f"def {node.name}({', '.join(own)})"
    indent = module.text[module.line_start(start) : start]
    return ReplaceStatement(module.span(node), (f"{header}:", f"{indent}return {call}"))
