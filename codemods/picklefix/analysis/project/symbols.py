"""What an expression may evaluate to."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from picklefix.analysis.limits import Limit
from picklefix.analysis.syntax.scopes import Scope


@dataclass(frozen=True, slots=True)
class External:
    """Something from outside the project, named as in the framework tables."""

    name: str


@dataclass(frozen=True, slots=True)
class ProjectModule:
    place: str


@dataclass(frozen=True, slots=True)
class Function:
    scope: Scope
    bound: bool = False


@dataclass(frozen=True, slots=True)
class Class:
    scope: Scope


@dataclass(frozen=True, slots=True)
class Instance:
    scope: Scope


@dataclass(frozen=True, slots=True)
class Super:
    scope: Scope


@dataclass(frozen=True, slots=True)
class Partial:
    call: ast.Call


@dataclass(frozen=True, slots=True)
class Literal:
    """A constant, display, comprehension or operation; for a generator, its function."""

    node: ast.AST


@dataclass(frozen=True, slots=True)
class Parameter:
    """Whatever callers pass."""

    node: ast.arg


@dataclass(frozen=True, slots=True)
class Unknown:
    cut_off: Limit | None = None  # if it is unknown only because the search stopped


Value = (
    External
    | ProjectModule
    | Function
    | Class
    | Instance
    | Super
    | Partial
    | Literal
    | Parameter
    | Unknown
)
Values = tuple[Value, ...]
UNKNOWN: Values = (Unknown(),)


def external_names(values: Values) -> list[str]:
    return [value.name for value in values if isinstance(value, External)]


def literals(values: Values) -> list[ast.AST]:
    return [value.node for value in values if isinstance(value, Literal)]


def is_uncertain(values: Values) -> bool:
    return not values or any(isinstance(value, Parameter | Unknown) for value in values)


def functions_of(values: Values) -> list[Scope]:
    return [value.scope for value in values if isinstance(value, Function)]


def instance_classes(values: Values) -> list[Scope]:
    return [value.scope for value in values if isinstance(value, Instance)]
