"""Recognises decorators and wrappers by their shape: closures that stand in for definitions."""

from __future__ import annotations

import ast

from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    all_parameters,
    call_of,
    decorator_names,
    dotted,
    is_dunder,
    is_within,
    last_name,
    parent,
    positional_parameters,
)
from picklefix.analysis.syntax.scopes import enclosing_function, inner_scope, variable_of

FUNCTION_PARAMETERS = ("f", "fn", "func", "function", "method", "cls", "klass")


def takes_wrapped_name(node: Closure) -> bool:
    """With `wraps`, pickle finds a decorator's wrapper under the name of what it wraps."""
    reads = [node] if isinstance(node, ast.Lambda) else variable_of(node).reads
    wrapped = any(last_name(parent(read)) in ("wraps", "update_wrapper") for read in reads)
    renamed = any(getattr(parent(read), "attr", None) == "__qualname__" for read in reads)
    return wrapped or renamed or any(name.lstrip("_") == "wraps" for name in decorator_names(node))


def looks_like_method(node: Closure) -> bool:
    """Made to be put on a class, by whatever route."""
    takes_receiver = any(p.arg in ("self", "cls") for p in positional_parameters(node)[:1])
    return takes_receiver or is_dunder(getattr(node, "name", ""))


def is_decorator_part(node: Closure) -> bool:
    """A decorator that a factory returns, or a wrapper around another function."""
    outer = enclosing_function(node)
    inside_decorator = outer and isinstance(outer.node, Closure) and _is_decorator(outer.node)
    return (
        bool(inside_decorator) or takes_wrapped_name(node) or _is_decorator(node) or _forwards(node)
    )


def is_bare_wrapper(node: Closure) -> bool:
    """It takes any arguments, and is what a function of one function returns."""
    outer = enclosing_function(node)
    if not outer or not isinstance(outer.node, Def) or not isinstance(node, Def):
        return False
    taken = [each for each in all_parameters(outer.node) if each is not outer.receiver]
    is_returned = any(read in outer.returns for read in variable_of(node).reads)
    if len(taken) != 1 or not is_returned or not (node.args.vararg and node.args.kwarg):
        return False
    # A local function of one argument is what a decorator with options returns.
    is_wrapped = outer.is_local and taken[0].arg in inner_scope(node).free
    return is_wrapped or taken[0].arg in FUNCTION_PARAMETERS


def may_replace_its_base(node: ast.AST) -> bool:
    """A local function from a class to a subclass is what a decorator with options returns."""
    if not isinstance(node, ast.ClassDef) or not (function := enclosing_function(node)):
        return False
    taken = all_parameters(function.node) if isinstance(function.node, Def) else []
    is_extended = len(taken) == 1 and taken[0].arg in map(dotted, node.bases)
    return is_extended and function.is_local and not function.owner_class


def _is_decorator(node: Closure) -> bool:
    parameters = all_parameters(node)
    if len(parameters) != 1 or not inner_scope(node).is_local:
        return False
    if isinstance(node, Def) and "deco" in node.name:
        return True
    scope = inner_scope(node)
    if any(may_replace_its_base(child.node) for child in scope.children):
        return True
    returned = [variable_of(result) for result in scope.returns if isinstance(result, ast.Name)]
    registers = parameters[0].arg in FUNCTION_PARAMETERS and variable_of(parameters[0]) in returned
    wrappers = (child.node for child in scope.children if isinstance(child.node, Closure))
    return registers or any(_forwards(each) or is_bare_wrapper(each) for each in wrappers)


def _forwards(node: Closure) -> bool:
    """Whether it passes its `*args` on to a function that the enclosing one was given."""
    if not node.args.vararg:
        return False
    own = variable_of(node.args.vararg).reads
    given = (
        variable
        for variable in inner_scope(node).free.values()
        if any(isinstance(binding, ast.arg) for binding in variable.bindings)
    )
    calls = filter(None, (call_of(read) for variable in given for read in variable.reads))
    starred = (part for call in calls for part in call.args if isinstance(part, ast.Starred))
    return any(is_within(read, part) for part in starred for read in own)
