"""`obj.step = MethodType(f, obj)` is pickled as `getattr(obj, "f")`. A `partial` saves `f`."""

from __future__ import annotations

import ast
from typing import NamedTuple

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.program import Program
from picklefix.analysis.project.rare_calls import references_to
from picklefix.analysis.project.symbols import Function, Parameter
from picklefix.analysis.syntax.nodes import (
    call_of,
    dotted,
    getattr_name,
    in_f_string,
    last_name,
    operands,
    parent,
    receiving_call,
    root_of,
    targets_of,
    text_constant,
    walk,
)
from picklefix.analysis.syntax.scopes import Scope, module_of
from picklefix.model.findings import Fix
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hazards import BY_VALUE, hazard
from picklefix.refactor.imports import with_import_dropped
from picklefix.refactor.methods.planner import NewCode

BINDERS = frozenset({"MethodType", "__get__"})
BY_HAND = "Use a subclass, or a `partial` of a module-level function."
_BIND = "Bind it with `partial`."
_TELLING_USES = (Sink.NAME_READ, Sink.INSPECTED, Sink.ATTRIBUTE_READ, Sink.BOUND, Sink.COMPARED)
_METHOD_TESTS = ("MethodType", "ismethod")


class Patch(NamedTuple):
    call: ast.Call
    function: ast.expr
    instance: ast.expr
    functions: list[Scope]


def patch_made_by(program: Program, call: ast.AST) -> Patch | None:
    """For a plain function of the project that is bound to an object, and stored on that."""
    match call:
        case ast.Call(ast.Attribute(function, "__get__"), [instance, *_], []):
            pass
        case ast.Call(binder, [function, instance], []) if _is_stored_on(call, instance):
            if program.names(binder) != ["types.MethodType"]:
                return None
        case _:
            return None
    origins = program.definitions.origins(function).seen if _is_stored_on(call, instance) else ()
    values = [value for value in origins if not isinstance(value, Parameter)]
    functions = [v.scope for v in values if isinstance(v, Function) and not v.scope.owner_class]
    is_known = functions and len(functions) == len(values)
    return Patch(call, function, instance, functions) if is_known else None


def _is_stored_on(call: ast.Call, instance: ast.expr) -> bool:
    above = parent(call)
    owners = [target.value for target in targets_of(above) if isinstance(target, ast.Attribute)]
    if isinstance(above, ast.Call) and last_name(above) == "setattr":
        owners = above.args[:1]
    return bool(dotted(instance)) and dotted(instance) in map(dotted, owners)


def plan_partial(check: Check, patch: Patch) -> Fix:
    call, start = patch.call, start_at(patch.call)
    uses = check.program.flow.uses(start).in_full()
    for event in (event for sink in _TELLING_USES for event in uses.get(sink, ())):
        raise NoFix(f"the code at {check.where(event.node)} needs a real method", BY_HAND)
    for function in patch.functions:
        if getattr(function.node, "decorator_list", ()) or in_f_string(call):
            raise NoFix(f"{function.label} is decorated, and may not be a function", BY_HAND)
    route = hazard(check, [start], [Sink.SCRIPTED]) or hazard(check, [start], BY_VALUE)
    risk = f"the object is {route.event.note} at {check.where(route.event.node)}" if route else ""
    if test := _type_test(check.program, call):
        risk = f"the test at {check.where(test)} may no longer take it for a method"
    code = NewCode(check, call)
    partial, source = code.imported("functools.partial"), check.module.source
    if last_name(call) == "__get__":
        code.replace(call, f"{partial}({source(patch.function)}, {source(patch.instance)})")
        return Fix(_BIND, risk, code.changes)
    code.replace(call.func, partial)
    return Fix(_BIND, risk, (*with_import_dropped(check, root_of(call.func), code.changes),))


def _type_test(program: Program, patch: ast.Call) -> ast.AST | None:
    """One that names the attribute or lists the members, and so gets it where no search goes."""
    above, here = parent(patch), module_of(patch)
    names = {last_name(target) for target in targets_of(above)}
    names.update(filter(None, map(text_constant, operands(above))))
    for test in (each for word in _METHOD_TESTS for each in references_to(program, word)):
        call = receiving_call(test) or call_of(test)
        parts = walk(call) if call and (call.func is not test or len(call.args) == 1) else []
        is_listing = any(map(_takes_any_member, parts))
        if is_listing and (last_name(call or test) == "getmembers" or module_of(test) is here):
            return test
        if any((text_constant(part) or last_name(part)) in names for part in parts):
            return test
    return None


def _takes_any_member(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    is_computed = last_name(node) == "getattr" and not getattr_name(node)
    return is_computed or last_name(node) == "getmembers"
