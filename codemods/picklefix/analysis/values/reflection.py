"""The code that goes through all the members of an object or module, or takes its source."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import filterfalse
from typing import TYPE_CHECKING, NamedTuple

from picklefix.analysis.limits import gathered
from picklefix.analysis.project.rare_calls import callees_with, references_to
from picklefix.analysis.project.symbols import (
    Class,
    Function,
    Instance,
    ProjectModule,
    Value,
    instance_classes,
)
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import (
    assigned_value,
    call_of,
    last_name,
    parent,
    text_constant,
)
from picklefix.analysis.syntax.scopes import Scope, module_of, variable_of
from picklefix.analysis.values.constructions import classes_behind
from picklefix.frameworks.schema import Effect

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_FROM_THE_HEADER = re.compile(r"co_(\w*argcount|\w*name|varnames|flags|firstlineno)$")
_BY_KEY = ("get", "pop", "setdefault")
_LISTING = ("items", "values", "keys", "list", "sorted")


class Reflection(NamedTuple):
    node: ast.expr  # as `vars(model)`
    subject: ast.expr  # `model`

    @property
    def kind(self) -> str:
        return last_name(self.node)


def reflections(program: Program, word: str) -> list[Reflection]:
    def compute() -> Iterator[Reflection]:
        template = r"\.\s*%s" if word == "__dict__" else r"%s\s*\("
        for node in references_to(program, word, template):
            if word == "__dict__" and isinstance(node, ast.Attribute):
                yield Reflection(node, node.value)
            elif (call := call_of(node)) and call.args and not _names_one(call):
                yield Reflection(call, call.args[0])

    return program.once((word, "reflections"), lambda: list(compute()))


def _names_one(call: ast.Call) -> bool:
    return any(map(text_constant, call.args[1:2]))


def _takes_one(found: Reflection) -> bool:
    """As `vars(models)[name]` and `name in vars(models)` do."""
    above = parent(found.node)
    return isinstance(above, ast.Subscript | ast.Compare) or last_name(above) in _BY_KEY


def never(_: ast.expr) -> bool:
    """For `matters`. Unlike a new lambda at each call, it finds the answers that are remembered."""
    return False


def on_instances(
    program: Program, cls: Scope, word: str, matters: Callable[[ast.expr], bool] = bool
) -> list[Reflection]:
    """The uses of `vars`, `__dict__` or the like whose subject may be of the family."""
    return [each for each in reflections(program, word) if may_be_on(program, each, cls, matters)]


def may_be_on(
    program: Program, found: Reflection, cls: Scope, matters: Callable[[ast.expr], bool]
) -> bool:
    """One whose subject may be anything counts only if it `matters`."""

    def compute() -> list[Scope] | None:
        classes = classes_behind(program, found.subject, callers=1)
        if classes is None and not matters(found.node):
            return instance_classes(program.definitions.origins(found.subject, 1).seen)
        return classes

    classes = program.once((found, matters), compute)
    return classes is None or any(program.classes.related(each, cls) for each in classes)


def lists_attributes(program: Program, cls: Scope) -> bool:
    """Whether an instance's dictionary may be looked at, also by `json.dumps(x, default=vars)`."""
    is_callback = program.project.uses_name("vars", r"(?:default=|key=|map\()%s *[,)]")
    return is_callback or any(on_instances(program, cls, word) for word in ("vars", "__dict__"))


def lists_members(program: Program, cls: Scope) -> bool:
    """Whether a new method would show up in a listing of the family or of its instances."""
    related, words = program.classes.related, ("vars", "__dict__", "dir", "getmembers")
    if on_instances(program, cls, "dir") or on_instances(program, cls, "getmembers"):
        return True
    for found in (found for word in words for found in reflections(program, word)):
        subject, sees_methods = found.subject, False
        match subject:
            case ast.Call(ast.Name("type"), [instance]) | ast.Attribute(instance, "__class__"):
                subject, sees_methods = instance, True
        for each in () if _takes_one(found) else program.definitions.origins(subject, depth=1).seen:
            is_family = isinstance(each, Class | Instance) and related(each.scope, cls)
            if is_family and (sees_methods or isinstance(each, Class)):
                return True
    return False


def listings_of(program: Program, module: Module, *, passed_on: bool) -> list[ast.expr]:
    """Where a module's names are listed. `passed_on`: also as a star import passes them on."""

    def compute() -> Iterator[ast.expr]:
        modules = [module, *(program.imports.star_importers(module) if passed_on else ())]
        listings, project = program.once("listings", lambda: _listings(program)), program.project
        for each in modules:
            yield from listings.get(ProjectModule(project.place_of(each)), ())
            yield from listings.get(project.dotted_name(each), ())
        calls = (call_of(r) for each in modules for r in each.scope.declare("globals").reads)
        for call in filter(None, calls):
            above = parent(call)
            if isinstance(above, ast.For | ast.comprehension) or last_name(above) in _LISTING:
                yield call

    return program.once((module, passed_on, "listings"), lambda: list(compute()))


def _listings(program: Program) -> dict[Value | str, list[ast.expr]]:
    """By what is listed, or its dotted name."""
    listings = defaultdict(list)
    for word in ("vars", "__dict__", "getmembers", "dir"):
        for found in filterfalse(_takes_one, reflections(program, word)):
            values = program.resolver.values(found.subject)
            for key in (*values, *_named_modules(program, found.subject)):
                listings[key].append(found.node)
    return listings


def _named_modules(program: Program, subject: ast.expr) -> list[str]:
    """The dotted names in `sys.modules[__name__]` and `import_module("package.module")`."""
    bindings = variable_of(subject).bindings if isinstance(subject, ast.Name) else []
    names = []
    for source in [subject, *map(assigned_value, bindings)]:
        match source:
            case ast.Subscript(_, name) | ast.Call(_, [name, *_]):
                own = program.project.dotted_name(module_of(name))
                names.append(own if last_name(name) == "__name__" else text_constant(name) or "")
    return names


def source_readers(program: Program) -> dict[Scope, ast.expr]:
    """The functions and classes whose source or bytecode is taken, each with a place."""

    def subjects() -> Iterator[ast.expr]:
        for callee in callees_with(program, Effect.READS_SOURCE):
            yield from call.args[:1] if (call := call_of(callee)) else ()
        for code in references_to(program, "__code__"):
            if isinstance(code, ast.Attribute) and not _FROM_THE_HEADER.match(
                last_name(parent(code))
            ):
                yield code.value

    def compute() -> dict[Scope, ast.expr]:
        found = ((v, each) for each in subjects() for v in program.definitions.origins(each).seen)
        return {value.scope: each for value, each in found if isinstance(value, Function | Class)}

    return program.once("source readers", lambda: gathered(compute).seen)
