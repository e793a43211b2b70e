"""Leaves a class local, and has pickle save the call that makes it again.

    def numbered(base):
        class Numbered(base, metaclass=_remade, recipe=(numbered, (base,))): ...
        return Numbered

Nothing changes until something is loaded: each call still makes its own class, and copies share it.
A function that does more than make the class is not run again: the class gets a factory of its own,
which takes what it captures.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from itertools import takewhile

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.project.classes import RECIPE
from picklefix.analysis.project.symbols import Class, External, Values
from picklefix.analysis.syntax.captures import Capture, captures_of
from picklefix.analysis.syntax.control import foreign_bindings, is_bound_at
from picklefix.analysis.syntax.decorators import may_replace_its_base
from picklefix.analysis.syntax.nodes import (
    Def,
    all_parameters,
    block_of,
    decorator_names,
    dotted,
    index_in_block,
    is_dunder,
    is_private,
    parent,
    positional_parameters,
    root_of,
    statement_of,
)
from picklefix.analysis.syntax.scopes import Scope, inner_scope, scope_of, variable_of
from picklefix.analysis.values.final_names import is_final
from picklefix.model.findings import Fix
from picklefix.model.plans import Change, MoveClass, ReplaceHeader, ReplaceStatement, Span
from picklefix.refactor import placement, replacing
from picklefix.refactor.annotating.signatures import any_type, must_be_typed
from picklefix.refactor.context import Check
from picklefix.refactor.hazards import hazard
from picklefix.refactor.imports import import_line
from picklefix.refactor.methods.planner import NewCode
from picklefix.refactor.move_class import class_uses
from picklefix.refactor.move_class.class_bodies import is_generic, is_watched, writes_to
from picklefix.refactor.move_class.kept_captures import require_picklable
from picklefix.refactor.move_class.metaclasses import metaclass_conflicts
from picklefix.refactor.move_class.prerequisites import Prerequisites
from picklefix.refactor.move_class.repeatable_bodies import is_repeatable
from picklefix.refactor.naming.free_names import free_name
from picklefix.refactor.naming.words import snake_case
from picklefix.refactor.settled import require_settled

_METACLASS = '''
@<functools.lru_cache>(maxsize=None)
def {name}_type(inherited: type) -> <Any>:
    metaclass = type(inherited.__name__, (inherited,), {{}})
    <copyreg.pickle>(metaclass, lambda cls: vars(cls).get("_recipe", cls.__qualname__))
    return metaclass


def {name}(name: str, bases: <Any>, members: <Any>, recipe: <Any>) -> <Any>:
    """Pickle cannot find a local class, so it saves the recipe: the call that makes it again."""
    inherited = <types.prepare_class>(name, bases)[0]
    return {name}_type(inherited)(name, bases, dict(members, _recipe=recipe))
'''
# These make their classes in ways that a function in place of the metaclass would miss.
_SPECIAL_BASES = (
    "enum.",
    "typing.NamedTuple",
    "typing.TypedDict",
    "typing.Protocol",
    "pydantic.",
    "collections.namedtuple",
)


def plan_remaking(check: Check, node: ast.ClassDef) -> Fix | None:
    """None if making the class once more might not give the same one."""
    cls, function = inner_scope(node), scope_of(node)
    start = check.module.span(node).start
    header = check.module.text[
        start : check.module.span(node.bases[-1]).end if node.bases else start
    ]
    if (
        function.kind != "function"
        or node.keywords
        or "#" in header
        or "[" in header.partition("(")[0]
    ):
        return None
    labels = _labels(check, node)
    is_changed = any(statement_of(write) not in labels for write in writes_to(check, node))
    if is_changed or is_watched(check, cls) or not is_repeatable(check, node):
        return None
    bases = [check.program.definitions.origins(base).in_full() for base in node.bases]
    if not all(_can_extend(check, values) for values in bases):
        return None
    captures = [c for c in captures_of(node) if c.variable is not variable_of(node)]
    risks = [*_loading_risks(check, node), *metaclass_conflicts(check, node)]
    for capture in captures:
        is_read_later = any(scope_of(use).kind == "function" for use in capture.uses)
        if (_is_imported(capture) or not is_read_later) and not is_bound_at(node, capture.variable):
            return None  # a conditional import, or a name in an annotation that is not evaluated
        if _is_imported(capture):
            continue
        if is_private(capture.uses[0].id) or foreign_bindings(capture.variable):
            return None
        require_picklable(check, capture)
        if is_read_later:
            risks += require_settled(check, node, capture)
    code = NewCode(check, node)
    metaclass = code.add_template("_remade", _METACLASS)
    if _only_makes(check, function, node):
        changes = [_in_place(check, node, function, metaclass)]
    else:
        changes = _in_a_factory(check, node, captures, metaclass)
        for read in [*class_uses.reads_of_qualified_name(check, node)][:1]:
            risks.append(f"its qualified name, which shows at {check.where(read)}, would change")
    description = "Have pickle save the call that makes the class."
    return Fix(description, "; ".join(risks), (*code.changes, *changes))


def _labels(check: Check, node: ast.ClassDef) -> list[ast.stmt]:
    """`Class.__name__ = ...` and the like, right below it. They are part of making it."""

    def is_label(statement: ast.stmt) -> bool:
        match statement:
            case ast.Assign([ast.Attribute(ast.Name(node.name), name)], value) if is_dunder(name):
                is_plain = not any(
                    isinstance(part, ast.Call | ast.Lambda) for part in ast.walk(value)
                )
                start, end = check.module.span(statement)
                line = check.module.text[
                    check.module.line_start(start) : check.module.line_end(end)
                ]
                return (
                    is_plain and "\n" not in line and line.strip() == check.module.source(statement)
                )
        return False

    return list(takewhile(is_label, block_of(node)[index_in_block(node) + 1 :]))


def _only_makes(check: Check, function: Scope, node: ast.ClassDef) -> bool:
    """Whether it is a module-level function that does nothing but make and return the class."""
    definition, program = function.node, check.program
    if not isinstance(definition, ast.FunctionDef) or not isinstance(
        parent(definition), ast.Module
    ):
        return False
    parameters = all_parameters(definition)
    is_plain = parameters == positional_parameters(definition) and all(
        variable_of(parameter).bindings == [parameter] for parameter in parameters
    )
    is_named = function.lookup(function.name).is_global and is_final(
        program, variable_of(definition)
    )
    if not is_plain or not is_named or decorator_names(definition) - {"lru_cache", "cache"}:
        return False
    *steps, last = definition.body
    if (
        node not in steps
        or not isinstance(last, ast.Return)
        or dotted(last.value or last) != node.name
    ):
        return False
    made = [node, *_labels(check, node)]
    used = {getattr(part, "id", "") for statement in made for part in ast.walk(statement)}
    others = (step for step in steps if step not in made)
    return (
        all(_is_named(check, base) for base in node.bases)
        and all(parameter.arg in used for parameter in parameters)
        and all(
            isinstance(s, ast.Import | ast.ImportFrom) or replacing.must_come_first(s)
            for s in others
        )
    )


def _is_named(check: Check, base: ast.expr) -> bool:
    """Whether evaluating it again is sure to give the same class."""
    if isinstance(base, ast.Subscript):
        return is_generic(check, base) and all(
            variable_of(n).is_global for n in ast.walk(base) if isinstance(n, ast.Name)
        )
    root = root_of(base)
    if not isinstance(root, ast.Name) or not dotted(base):
        return False
    if variable_of(root).is_global and not is_final(check.program, variable_of(root)):
        return False
    return not isinstance(base, ast.Attribute) or _is_imported(Capture(variable_of(root), (root,)))


def _can_extend(check: Check, bases: Values) -> bool:
    classes = [value.scope for value in bases if isinstance(value, Class)]
    names = [value.name for value in bases if isinstance(value, External)]
    names += [name for cls in classes for name in check.program.classes.lineage(cls).external]
    lineages = (owner for cls in classes for owner in check.program.classes.lineage(cls).classes)
    is_noticed = any("__init_subclass__" in owner.variables for owner in lineages)
    return not is_noticed and not any(name.startswith(_SPECIAL_BASES) for name in names)


def _is_imported(capture: Capture) -> bool:
    return [type(binding) for binding in capture.variable.bindings] == [ast.alias]


def _keywords(metaclass: str, factory: str, arguments: list[str]) -> list[str]:
    given = f"({', '.join(arguments)}{',' if len(arguments) == 1 else ''})"
    return [f"metaclass={metaclass}", f"{RECIPE}=({factory}, {given})"]


def _in_place(check: Check, node: ast.ClassDef, function: Scope, metaclass: str) -> Change:
    assert isinstance(function.node, Def)
    names = [parameter.arg for parameter in all_parameters(function.node)]
    keywords = _keywords(metaclass, function.name, names)
    bases = [check.module.source(base) for base in node.bases]
    start, end = check.module.headline(node)
    last = check.module.span(node.bases[-1]).end if node.bases else end
    colon = check.module.text.index(":", last)
    return ReplaceHeader(
        Span(start, colon + 1), node.name, (*bases, *keywords), must_be_typed(check, function.node)
    )


def _in_a_factory(
    check: Check, node: ast.ClassDef, captures: list[Capture], metaclass: str
) -> list[Change]:
    """A base that is computed is computed where it was, and passed."""
    labels = _labels(check, node)
    named = [base for base in node.bases if _is_named(check, base)]
    in_header = (n for part in (*named, *node.decorator_list, *labels) for n in ast.walk(part))
    outer = [n for n in in_header if isinstance(n, ast.Name) and not variable_of(n).is_global]
    captures = [*(Capture(variable_of(n), (n,)) for n in outer if n.id != node.name), *captures]
    bindings = dict.fromkeys(c.variable.bindings[0] for c in captures if _is_imported(c))
    aliases = [binding for binding in bindings if isinstance(binding, ast.alias)]
    passed = {c.name: c.name for c in captures if not _is_imported(c)}
    taken = {*passed, node.name, *(n.id for n in ast.walk(node) if isinstance(n, ast.Name))}
    bases = []
    for base in node.bases:
        bases.append(code := check.module.source(base))
        if base not in named:
            bases[-1] = free_name(["base"], taken | {*passed})
            passed = {**passed, bases[-1]: code}
    factory = check.namer.fresh(f"make_{snake_case(node.name)}")
    span, leftovers = replacing.whole_span(check, node), Prerequisites(check, node)
    at_the_site = set(re.findall(r"\w+", " ".join(passed.values())))
    for alias in (alias for alias in aliases if variable_of(alias).name not in at_the_site):
        leftovers.drop_if_unused(alias)
    before, function = placement.placement(check, node), scope_of(node)
    signature, target = f"({', '.join(passed)})", node.name
    is_typed = isinstance(function.node, Def) and must_be_typed(check, function.node)
    if is_typed:
        # A checker takes a variable for a class only if its type is `Any`.
        anything, imports = any_type(check, node, before)
        signature = f"({', '.join(f'{name}: {anything}' for name in passed)}) -> {anything}"
        is_alone = variable_of(node).bindings == [node] and node.name not in function.declared
        target += f": {anything}" if is_alone else ""
        leftovers.changes += imports
    move = MoveClass(
        span,
        factory,
        before,
        factory=(f"def {factory}{signature}:", *map(import_line, aliases)),
        epilogue=tuple(map(check.module.source, labels)),
        header=(*bases, *_keywords(metaclass, factory, list(passed))),
        is_waived=is_typed,
    )
    call = f"{target} = {factory}({', '.join(passed.values())})"
    leftovers.changes += [ReplaceStatement(check.module.span(label)) for label in labels]
    return [*leftovers.changes, move, ReplaceStatement(span, (call,), with_comments=True)]


def _loading_risks(check: Check, node: ast.ClassDef) -> Iterator[str]:
    for use in filter(None, class_uses.identity_uses(check, node)):
        yield f"a loaded object is of a new class, which the code at {check.where(use)} could tell"
        break
    if may_replace_its_base(node):
        yield "as a decorator's result it would take the name of its base, which the recipe needs"
    if route := hazard(check, class_uses.instances_of(check, node), [Sink.SCRIPTED]):
        yield f"an instance is {route.event.note} at {check.where(route.event.node)}"
