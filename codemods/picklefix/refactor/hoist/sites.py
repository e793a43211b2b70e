"""What takes the place of a function that has moved."""

from __future__ import annotations

import ast
import re

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.syntax.captures import is_shadowed_inside, loops_around, own_variable
from picklefix.analysis.syntax.control import (
    control_of,
    is_bound_at,
    reaching_bindings,
    reads_reached,
)
from picklefix.analysis.syntax.nodes import (
    Def,
    block_of,
    dotted,
    in_f_string,
    index_in_block,
    parent,
    receiving_call,
    statement_of,
)
from picklefix.analysis.syntax.scopes import runs_inside, scope_of, variable_of
from picklefix.model.plans import Change, InsertLines, ReplaceExpression, ReplaceStatement
from picklefix.refactor import placement, replacing
from picklefix.refactor.hoist.decorators import takes_a_name, wraps_at_the_site
from picklefix.refactor.hoist.left_imports import left_imports
from picklefix.refactor.hoist.moved import MovedFunction


def site_changes(moved: MovedFunction, code: str) -> list[Change]:
    """`code` gives what the lambda or def gave."""
    node = moved.node
    if isinstance(node, ast.Lambda):
        changes = _without_its_name(moved, node, code) or [_replacement(moved, node, code)]
    else:
        changes = _replace_def(moved, node, code)
    return [*changes, *left_imports(moved)]


def _without_its_name(moved: MovedFunction, node: ast.Lambda, code: str) -> list[Change]:
    """For `name = lambda` that other closures capture. Once they call the global, they need not."""
    check, scope = moved.check, scope_of(node)
    match statement := parent(node):
        case ast.Assign([ast.Name() as target]) if code.isidentifier():
            reads = variable_of(target).reads
        case _:
            return []
    if all(scope_of(read) is scope for read in reads) or any(map(in_f_string, reads)):
        return []
    if "#" in check.module.document.lines(*check.module.span(statement)) or moved.bound.recursive:
        return []
    is_reached = all(scope_of(read).lookup(code).is_global for read in reads)
    if not is_reached or not replacing.can_rename(check, target, reads):
        return []
    if not replacing.is_removable(check, statement) or placement.reads_locals(check, scope):
        return []
    removal = ReplaceStatement(check.module.span(statement))
    return [removal, *(_replacement(moved, read, code) for read in reads)]


def _replacement(moved: MovedFunction, node: ast.expr, code: str) -> ReplaceExpression:
    """Inside a `partial` of the user's, one is enough: the outer would merge with the inner."""
    check, call = moved.check, receiving_call(node)
    if call and call.args[:1] == [node] and not moved.defaults and "=" not in code:
        opening = f"{dotted(call.func)}("
        before = check.module.text[check.module.span(call).start : check.module.span(node).start]
        is_partial = check.program.names(call.func) == ["functools.partial"]
        if is_partial and code.startswith(opening) and before.rstrip() == opening:
            code = code[len(opening) : -1]
    return replacing.replacement(check, node, code)


def can_keep_name(moved: MovedFunction) -> bool:
    """Whether a new global of a def's own name would be what all its uses find."""
    node = moved.node
    if not isinstance(node, Def) or not _can_give_way(moved):
        return False
    return variable_of(node).is_global or moved.check.namer.is_free(node.name)


def _can_give_way(moved: MovedFunction) -> bool:
    node, variable = moved.node, own_variable(moved.node)
    if not isinstance(node, Def) or not variable or variable.name != node.name:
        return False
    if variable.is_global:  # it only leaves the `__main__` guard
        return True
    outer = list(scope_of(node).chain())[1:]
    return (
        _outer_reads(moved, node) is not None
        and not is_shadowed_inside(node, node.name)
        and not any(node.name in scope.variables for scope in outer)
        and not any(event.attribute == "__qualname__" for event in moved.events(Sink.NAME_READ))
    )


def _outer_reads(moved: MovedFunction, node: Def) -> list[ast.Name] | None:
    """The reads of a def's name that do not move; None unless the name can disappear."""
    variable = own_variable(node)
    if not variable:
        return _reads_of_its_own(moved, node)
    reads = [read for read in variable.reads if not any(runs_inside(read, f) for f in moved.group)]
    can_go = replacing.can_rename(moved.check, node, reads) and not any(map(in_f_string, reads))
    return reads if can_go and replacing.is_removable(moved.check, node) else None


def _reads_of_its_own(moved: MovedFunction, node: Def) -> list[ast.Name] | None:
    """For one of several defs of a name, as when each branch makes one and returns it."""
    variable, scope = variable_of(node), scope_of(node)
    if variable.scope is not scope or scope.kind != "function":
        return None
    if not all(isinstance(other, Def) and scope_of(other) is scope for other in variable.bindings):
        return None
    if any(variable.name in inner.declared for inner in scope.descendants()):
        return None
    if not all(scope_of(read) is scope and is_bound_at(read, variable) for read in variable.reads):
        return None
    reads = reads_reached(node)
    can_go = all(reaching_bindings(read) == [node] and not in_f_string(read) for read in reads)
    return reads if can_go and replacing.is_removable(moved.check, node) else None


def is_reachable(moved: MovedFunction, name: str) -> bool:
    """Whether its uses would find a global of that name."""
    node, places = moved.node, list[ast.AST](moved.group)
    if moved.bound.recursive and any(is_shadowed_inside(each, name) for each in moved.group):
        return False
    if isinstance(node, Def) and node.name == name:
        # The local must go, or it would hide the global.
        reads = _outer_reads(moved, node) or []
        is_bare = not (moved.values or moved.needs_identity or moved.is_shared)
        is_gone = is_bare or (not moved.bound.recursive and _can_inline(moved, reads))
        return is_gone and _can_give_way(moved)
    places += variable_of(node).reads if isinstance(node, Def) else []
    return all(scope_of(place).lookup(name).is_global for place in places)


def _replace_def(moved: MovedFunction, node: Def, code: str) -> list[Change]:
    check, reads = moved.check, _outer_reads(moved, node)
    span = replacing.whole_span(check, node)
    removal = ReplaceStatement(span, with_comments=True)
    if code == node.name:
        lines = [] if replacing.is_removable(check, node) else ["pass"]
    elif reads is not None and (code.isidentifier() or _fits_inline(moved, reads, code)):
        return [removal, *(_replacement(moved, read, code) for read in reads)]
    else:
        lines = [f"{node.name} = {code}"]
        if moved.first(Sink.NAME_READ) and not takes_a_name(moved):
            lines.append(f'{node.name}.__name__ = "{node.name}"')
    if use := moved.bound.delayed_to:
        place = replacing.whole_span(check, use)
        gap = [""] if isinstance(use, Def | ast.ClassDef) else []
        return [removal, InsertLines(place, (*lines, *gap))]
    return [ReplaceStatement(span, tuple(lines), with_comments=True)]


def _fits_inline(moved: MovedFunction, reads: list[ast.Name], code: str) -> bool:
    return _can_inline(moved, reads) and all(_has_room(moved, read, code) for read in reads)


def _can_inline(moved: MovedFunction, reads: list[ast.Name]) -> bool:
    """Whether the one use of a def, if any, can make the object itself, to the same effect."""
    node, scope = moved.node, scope_of(moved.node)
    if len(reads) > 1 or moved.first(Sink.NAME_READ):
        return False
    following = block_of(statement := statement_of(node))[index_in_block(statement) + 1 :][:1]
    if (
        reads
        and isinstance(parent(reads[0]), ast.Return | ast.Assign)
        and [parent(reads[0])] == following
    ):
        return True  # nothing happens in between
    if moved.defaults or moved.written:
        return False
    if wraps_at_the_site(moved):
        return False
    if any(scope_of(r) is not scope or loops_around(r) != loops_around(node) for r in reads):
        return False
    made_at = moved.bound.delayed_to or node
    variables = (capture.variable for capture in moved.bound.captures if reads)
    return not any(control_of(scope).following(made_at, v) for v in variables if v.scope is scope)


def _has_room(moved: MovedFunction, read: ast.Name, code: str) -> bool:
    # A long `partial` reads better on a line of its own than among other arguments.
    whole = read if "(" in code else receiving_call(read) or read
    if isinstance(parent(whole), ast.Return | ast.Assign) or read.id in re.findall(r"\w+", code):
        return True  # it can be wrapped, or the global has taken the name
    module = moved.check.module
    start = module.span(read).start
    line = module.text[module.line_start(start) : module.line_end(start)].rstrip()
    limit = moved.check.settings.line_length or module.document.line_length
    return len(line) - len(read.id) + len(code) <= limit
