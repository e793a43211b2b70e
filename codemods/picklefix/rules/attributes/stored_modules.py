"""Moves a stored module to the class, or has its holder save the module's name."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import PROVEN, start_at
from picklefix.analysis.project.classes import definition_of
from picklefix.analysis.project.computed_globals import set_by_name
from picklefix.analysis.project.symbols import ProjectModule
from picklefix.analysis.syntax.nodes import (
    Def,
    assigned_value,
    block_of,
    dotted,
    index_in_block,
    is_load,
    is_within,
    last_name,
    mangle,
    parent,
    root_of,
    statement_of,
    targets_of,
    walk_body,
)
from picklefix.analysis.syntax.scopes import Scope, method_received_by, scope_of, variable_of
from picklefix.analysis.values.final_names import is_mocked
from picklefix.analysis.values.kinds import doubtful_uses, is_module
from picklefix.analysis.values.module_state import changes_to
from picklefix.analysis.values.reflection import lists_attributes, on_instances
from picklefix.frameworks.schema import Conduct
from picklefix.model.findings import Fix
from picklefix.model.plans import InsertLines, ReplaceStatement
from picklefix.refactor import placement, replacing
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.methods.planner import NewCode
from picklefix.rules.attributes.state_hooks import add_state_hooks
from picklefix.transforms.layout import Layout

_BY_HAND = "Store the module's name and import it where it is used, for instance in a property."
_SEEDING = ("seed", "manual_seed", "setstate", "set_state")
_SAVING = """
# A module cannot be pickled, so its name is saved in its place.
module = state.get("{name}")
if <inspect.ismodule>(module) and <sys.modules>.get(module.__name__) is module:
    state["{key}"] = state.pop("{name}").__name__
"""
_LOADING = """
if "{key}" in state:
    self.{name} = <importlib.import_module>(self.__dict__.pop("{key}"))
"""
_ASKED_FOR = r"""(?:has|get)attr\(.*["']%s["']"""
_ATTRIBUTE_HOOKS = ("__slots__", "__setattr__", "__getattribute__")


def plan_module(check: Check, value: ast.expr) -> Fix:
    statement = statement_of(value)
    fix = (
        _to_the_class(check, statement, value)
        if _is_movable(check, statement)
        else _by_name(check, statement)
    )
    return replace(fix, risk="; ".join(filter(None, [fix.risk, _state_risk(check, value)])))


def _state_risk(check: Check, value: ast.expr) -> str:
    """A module that is imported anew has none of the changes that were made to it."""
    program = check.program
    changes: list[ast.AST] = []
    for source in program.definitions.sources(value).in_full():
        for found in program.values(source) if is_module(program, source) else ():
            module = (
                program.project.source_of(found.place) if isinstance(found, ProjectModule) else None
            )
            variables = list(module.scope.variables.values()) if module else []
            data = (v for v in variables if any(isinstance(b, ast.Name) for b in v.bindings))
            changes += [change for variable in data for change in changes_to(program, variable)]
    uses = program.flow.uses(start_at(value), PROVEN).in_full()
    changes += [event.node for event in uses.get(Sink.ATTRIBUTE_SET, ())]
    changes += [e.node for e in uses.get(Sink.ATTRIBUTE_READ, ()) if e.attribute in _SEEDING]
    changes += _set_up_beside(check, value)
    return (
        f"what is done to the module at {check.where(changes[0])} is not saved" if changes else ""
    )


def _set_up_beside(check: Check, value: ast.expr) -> Iterator[ast.Call]:
    """As by `jieba.load_userdict(path)` in the constructor, which does not run on loading."""
    function = scope_of(value).node
    names = {dotted(each) for each in (value, *targets_of(statement_of(value)))} - {None}
    for statement in walk_body(function) if isinstance(function, Def) else ():
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(owner)) as call) if dotted(owner) in names:
                conduct = check.program.known.conduct
                listed = [c for name in check.program.names(call.func) for c in conduct.get(name)]
                if not any(each & (Conduct.WRITES | Conduct.ACTS) for each in listed):
                    yield call


def _by_name(check: Check, statement: ast.stmt) -> Fix:
    match targets_of(statement):
        case [ast.Attribute(owner, name)] if method := method_received_by(owner):
            assert method.owner_class
        case _:
            raise NoFix("it is not stored by the object itself, under one name", _BY_HAND)
    code, name = NewCode(check, statement), mangle(name, method.class_name)
    parts = {"name": name, "key": f"_{name.lstrip('_')}_module"}
    saving, loading = _SAVING.format(**parts), _LOADING.format(**parts)
    risk = add_state_hooks(check, code, method.owner_class, saving, loading, shares=False)
    return Fix("Save its name, and import it again on loading.", risk, code.changes)


def _to_the_class(check: Check, statement: ast.stmt, value: ast.expr) -> Fix:
    constructor, name = scope_of(statement), last_name(targets_of(statement)[0])
    assert constructor.owner_class and isinstance(constructor.node, Def)
    body, span = constructor.node.body, check.module.span(statement)
    moved = check.once((constructor, "moved"), lambda: [s for s in body if _is_movable(check, s)])

    comment = check.module.text[span.end : check.module.line_end(span.end)].rstrip().lstrip(";")
    line = f"{name} = {check.module.source(value)}{comment}"
    is_last = statement is moved[-1]
    first_method = next(
        s for s in definition_of(constructor.owner_class).body if isinstance(s, Def)
    )
    above = _comments_above(check, statement)
    lines = (*above, line, "") if is_last else (*above, line)
    left = ("pass",) if is_last and moved == body else ()
    changes = (
        InsertLines(replacing.whole_span(check, first_method), lines),
        ReplaceStatement(span, left, with_comments=bool(above)),
    )
    return Fix(f"Make `{name}` an attribute of the class.", "", changes)


def _comments_above(check: Check, statement: ast.stmt) -> list[str]:
    """Those that are about it alone, as no statement follows on the next line."""
    module, (start, end) = check.module, check.module.span(statement)
    following = block_of(statement)[index_in_block(statement) + 1 :][:1]
    if following and module.text.count("\n", end, module.span(following[0]).start) == 1:
        return []
    first = Layout(module.document, module.document.line_length).comments_above(start)
    return [line.strip() for line in module.text[first : module.line_start(start)].splitlines()]


def _is_movable(check: Check, statement: ast.stmt) -> bool:
    """Whether an attribute of the class would be read just as the instance's is."""
    value = getattr(statement, "value", None)
    match targets_of(statement):
        case [ast.Attribute() as target] if value and _is_unconditional(statement, target, value):
            cls = scope_of(statement).owner_class
        case _:
            return False
    assert cls
    return (
        is_module(check.program, value)
        and _is_imported_at_the_top(check, value)
        and not _has_another_source(check, cls, target)
        and not _would_be_confused(cls, target, value)
        and replacing.has_own_lines(check, statement)
        and not lists_attributes(check.program, cls)
    )


def _is_unconditional(statement: ast.stmt, target: ast.Attribute, value: ast.expr) -> bool:
    method = method_received_by(target.value)
    if not method or method.name != "__init__" or parent(statement) is not method.node:
        return False
    returns = (node for node in ast.walk(method.node) if isinstance(node, ast.Return))
    leaves_early = any(scope_of(r) is method and r.lineno < statement.lineno for r in returns)
    return not leaves_early


def _is_imported_at_the_top(check: Check, value: ast.expr) -> bool:
    root = root_of(value)
    if not isinstance(root, ast.Name) or not dotted(value):
        return False
    variable = variable_of(root)
    if not variable.is_global or check.program.imports.assigned_elsewhere(variable):
        return False
    if any(is_mocked(check.program, name) for name in (root.id, last_name(value))):
        return False
    uses = [u for b in variable.bindings if isinstance(b, ast.alias) for u in doubtful_uses(b)]
    if uses and not any(isinstance(parent(use), ast.Attribute) for use in uses):
        return False  # on the class, a function would become a method
    tops = (parent(parent(binding)) for binding in variable.bindings)
    imported = all(isinstance(binding, ast.alias) for binding in variable.bindings)
    if not imported or not all(isinstance(top, ast.Module) for top in tops):
        return False
    return placement.is_ready_before(check, variable, placement.placement(check, value))


def _has_another_source(check: Check, cls: Scope, target: ast.Attribute) -> bool:
    """Today the instance's attribute wins over all of these. The class's might not."""
    classes, references = check.program.classes, check.program.references
    uses = references.accesses(cls, target.attr).in_full()
    # A base such as `nn.Module` may keep a later value apart, where the class's would hide it.
    has_base = bool(classes.lineage(cls).external)
    stores = [access for access, exact in uses if (exact or has_base) and not is_load(access)]
    if stores != [target]:
        return True
    program = check.program
    if program.project.uses_name(target.attr, _ASKED_FOR):
        return True  # it would be there before the constructor sets it
    if has_base and (set_by_name(program, target.attr) or on_instances(program, cls, "setattr")):
        return True
    related = references.family(cls).in_full()
    names = (target.attr, *_ATTRIBUTE_HOOKS)
    return classes.is_record(cls) or any(n in owner.variables for owner in related for n in names)


def _would_be_confused(cls: Scope, target: ast.Attribute, value: ast.expr) -> bool:
    """In a class body, an attribute hides the global of the same name."""
    root = root_of(value)
    assert isinstance(root, ast.Name)
    stores = (each for each in cls.module.attributes_named(root.id) if not is_load(each))
    rivals = [assigned_value(store) for store in stores if is_within(store, cls.node)]
    if root.id in cls.variables or any(rival and dotted(rival) != root.id for rival in rivals):
        return True
    return dotted(value) != target.attr and target.attr in _names_in_class_body(cls)


def _names_in_class_body(cls: Scope) -> set[str]:
    """With the decorators, defaults and annotations of its methods, but not their bodies."""
    parts: list[ast.AST | None] = []
    for statement in definition_of(cls).body:
        if isinstance(statement, Def):
            parts += [*statement.decorator_list, statement.args, statement.returns]
        else:
            parts.append(statement)
    nodes = (node for part in parts if part for node in ast.walk(part))
    return {node.id for node in nodes if isinstance(node, ast.Name)}
