"""The annotations that a moved function gains: those of its captures, and a lambda's own."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.project.symbols import is_uncertain
from picklefix.analysis.syntax.captures import captures_of
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    all_parameters,
    defaults_of,
    is_none,
    parent,
    text_constant,
)
from picklefix.analysis.syntax.scopes import Variable, scope_of, variable_of
from picklefix.model.plans import Change, Hoist, Import
from picklefix.refactor.annotating.declared import Type, expected_of, type_of, type_of_attribute
from picklefix.refactor.annotating.evaluated import is_known_to_work
from picklefix.refactor.context import Check
from picklefix.refactor.imports import for_type_checkers, import_line, imported_name
from picklefix.refactor.placement import is_evaluable
from picklefix.refactor.respelling import own_annotations, type_aliases

_MOSTLY = 0.9  # of a file's defs; the others are exempted one by one
_MAY_EVALUATE = (Sink.UNKNOWN_CODE, Sink.SIGNATURE_READ, Sink.INSPECTED, Sink.SCRIPTED)


class Annotations(NamedTuple):
    codes: dict[str, str]  # by parameter, and under "return"
    quoted: list[str]
    imports: list[Change]


def annotations_for(
    check: Check, node: Closure, captures: Mapping[str, ast.expr | None], before: int
) -> Annotations:
    """`captures` are the new parameters, each with an expression that gives its value, if any."""
    is_typed = must_be_typed(check, node)
    types = {
        name: value and _of_capture(check, node, value, is_typed)
        for name, value in captures.items()
        if name
    }
    if isinstance(node, ast.Lambda) and (is_typed or _is_among_annotations(node)):
        types |= _of_lambda(check, node)
        # Half a signature stands out beside a whole one.
        is_typed |= any(types.values()) and _is_in_typed_def(node)
        # A checker would object that an unknown value is returned as a known one.
        if is_typed and None in types.values() and not is_none(node.body):
            types["return"] = None
    result = Annotations({}, [], [])
    for name, found in types.items():
        if found:
            annotation = _unquoted(found.annotation)
            result.codes[name] = ast.unparse(annotation)
            if not _can_stand_bare(check, found._replace(annotation=annotation), node, before):
                result.quoted.append(name)
        elif is_typed:
            result.codes[name], result.imports[:] = any_type(check, node, before)
    lines: set[str] = set()
    for name, variables in _lost_annotations(check, node):
        if found_lines := _imports_of(check, node, variables):
            lines.update(found_lines)
        else:
            result.codes[name], result.imports[:] = any_type(check, node, before)
    if lines:
        result.imports.extend(for_type_checkers(check, node, lines, before))
    return result


def annotated(hoist: Hoist, annotations: Annotations) -> Hoist:
    kept = (name for name in hoist.respelling.quoted if name not in annotations.codes)
    quoted = (*kept, *annotations.quoted)
    spelling = replace(hoist.respelling, quoted=quoted)
    return replace(hoist, respelling=spelling, annotations=tuple(annotations.codes.items()))


def _lost_annotations(check: Check, node: Closure) -> Iterator[tuple[str, list[Variable]]]:
    """The parameters whose types only the enclosing function can name. Quoted, none is defined."""
    aliases, declare = dict(type_aliases(node)), check.module.scope.declare
    for name, annotation in own_annotations(node).items():
        words = (w for w in _names_in(annotation) if w not in aliases and not hasattr(builtins, w))
        variables = (scope_of(node).lookup(word) for word in words if not declare(word).bindings)
        if lost := [variable for variable in variables if not variable.is_global]:
            yield name, lost


def _imports_of(check: Check, node: Closure, variables: list[Variable]) -> list[str]:
    """The imports that define these names for a type checker, if that is all that reads them."""
    lines = []
    for variable in variables:
        match variable.bindings:
            case [ast.alias() as alias] if check.namer.is_free(variable.name):
                lines.append(import_line(alias))
            case _:
                return []
    uses = check.program.flow.uses(start_at(node))
    return lines if not uses.cut_offs and uses.seen.keys().isdisjoint(_MAY_EVALUATE) else []


def any_type(check: Check, node: ast.AST, before: int) -> tuple[str, list[Import]]:
    return imported_name(check, node, "typing", "Any", before)


def must_be_typed(check: Check, node: Closure) -> bool:
    """Whether a parameter without an annotation would stand out."""
    if isinstance(node, Def):
        return _is_typed(node)
    return (_is_in_typed_def(node) or not _enclosing_def(node)) and is_typed_file(check)


def is_typed_file(check: Check) -> bool:
    def compute() -> bool:
        defs = [_is_typed(each) for unit in check.module.units() for each in unit.functions()]
        return bool(defs) and sum(defs) >= _MOSTLY * len(defs)

    return check.module.contains("->") and check.once("is typed", compute)


def _enclosing_def(node: Closure) -> Def | None:
    return next((s.node for s in scope_of(node).chain() if isinstance(s.node, Def)), None)


def _is_among_annotations(node: Closure) -> bool:
    around = _enclosing_def(node)
    header = parent(parent(node)) if isinstance(parent(node), ast.arguments) else around
    return not isinstance(header, Def) or any(p.annotation for p in all_parameters(header))


def _is_in_typed_def(node: Closure) -> bool:
    around = _enclosing_def(node)
    return around is not None and _is_typed(around)


def _is_typed(node: Def) -> bool:
    parameters = [p for p in all_parameters(node) if p.arg not in ("self", "cls")]
    has_result = node.returns is not None or (node.name == "__init__" and bool(parameters))
    return has_result and all(parameter.annotation for parameter in parameters)


def _of_capture(check: Check, node: Closure, value: ast.expr, is_typed: bool) -> Type | None:
    def at(site: Closure, captured: Variable) -> Type | None:
        return _usable(check, type_of(check.program, captured, site))

    if not isinstance(value, ast.Name):
        found = _usable(check, type_of_attribute(check.program, value))
        return found if is_typed or _is_among_annotations(node) else None
    variable = variable_of(value)
    is_declared = any(getattr(b, "annotation", None) for b in variable.bindings)
    if not is_typed and not is_declared and not any(p.annotation for p in all_parameters(node)):
        return None
    own = [capture.variable for capture in captures_of(node)]
    if not isinstance(node, ast.Lambda) or variable not in own:
        return at(node, variable)
    place, equal = own.index(variable), check.namer.equal_lambdas(node)

    def of_all() -> Type | None:
        return _agreed([at(one, captures_of(one)[place].variable) for one in equal])

    return check.once((equal[0], place, "type"), of_all)


def _of_lambda(check: Check, node: ast.Lambda) -> dict[str, Type | None]:
    """Equal lambdas will share one function, so its types must suit them all."""

    def by_place(one: ast.Lambda) -> list[Type | None]:
        expected = expected_of(check.program, one)
        for parameter, default in defaults_of(one).items():
            if isinstance(default, ast.Name) and parameter.arg not in expected:
                found = type_of(check.program, variable_of(default), one)
                expected |= {parameter.arg: found} if found else {}
        if is_none(one.body) and must_be_typed(check, one):
            expected["return"] = Type(one.body, check.module.scope)
        return [_usable(check, expected.get(name)) for name in _slots(one)]

    def of_all() -> list[Type | None]:
        return [_agreed(list(column)) for column in zip(*map(by_place, equal), strict=True)]

    equal = check.namer.equal_lambdas(node)
    return dict(zip(_slots(node), check.once((equal[0], "types"), of_all), strict=True))


def _slots(node: ast.Lambda) -> list[str]:
    return [*(parameter.arg for parameter in all_parameters(node)), "return"]


def _agreed(types: list[Type | None]) -> Type | None:
    codes = {found and ast.unparse(_unquoted(found.annotation)) for found in types}
    return (
        min(filter(None, types), key=lambda t: t.is_evaluated, default=None)
        if len(codes) == 1
        else None
    )


def _unquoted(annotation: ast.expr) -> ast.expr:
    try:
        text = text_constant(annotation)
        return ast.parse(text.strip(), mode="eval").body if text else annotation
    except (SyntaxError, ValueError):
        return annotation


def _names_in(annotation: ast.expr) -> Iterator[str]:
    if isinstance(annotation, ast.Subscript) and "Literal" in ast.unparse(annotation.value):
        annotation = annotation.value
    annotation = _unquoted(annotation)
    if isinstance(annotation, ast.Name):
        yield annotation.id
    for part in ast.iter_child_nodes(annotation):
        yield from _names_in(part) if isinstance(part, ast.expr) else ()


def _usable(check: Check, found: Type | None) -> Type | None:
    """The type, if its names mean the same at the top level of this file."""
    if not found or any(isinstance(part, ast.Call) for part in ast.walk(found.annotation)):
        return None
    module, resolve = check.module, check.program.resolver.of_variable
    for name in _names_in(found.annotation):
        there, here = found.scope.lookup(name), module.scope.declare(name)
        if name in ("Self", "Final", "ClassVar") or name in module.type_parameters:
            return None
        if not there.is_global or not (here.bindings or hasattr(builtins, name)):
            return None
        if there is not here and (is_uncertain(resolve(here)) or resolve(here) != resolve(there)):
            return None
    return found._replace(is_evaluated=found.is_evaluated and found.scope.module is module)


def _can_stand_bare(check: Check, found: Type, site: ast.AST, before: int) -> bool:
    """A local variable's annotation is never evaluated, so it may be one that cannot be."""
    if not is_evaluable(check, found.annotation, site, before):
        return False
    is_proven = check.module.lazy_annotations or found.is_evaluated
    return is_proven or all(is_known_to_work(check, part) for part in ast.walk(found.annotation))
