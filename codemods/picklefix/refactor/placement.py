"""Whether a function or class can stand at module level, and where."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Collection, Iterable
from itertools import chain, pairwise, takewhile

from picklefix.analysis.limits import gathered
from picklefix.analysis.project.callees import callees
from picklefix.analysis.project.symbols import ProjectModule, Values
from picklefix.analysis.syntax.captures import captures_of
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    ancestors,
    decorator_names,
    in_f_string,
    index_in_block,
    is_none,
    last_name,
    parent,
    root_of,
    statement_of,
    top_statement,
    walk_body,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    Variable,
    enclosing_function,
    inner_scope,
    is_linked,
    scope_of,
    variable_of,
)
from picklefix.analysis.values.final_names import is_final, is_library_constant
from picklefix.analysis.values.kinds import created_kind, is_immutable
from picklefix.frameworks.callables import NAMED_FUNCTIONS
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hazards import sent_route
from picklefix.refactor.replacing import must_come_first, statement_start

MOVE_IT = "Move it to module level by hand."
_READ_LOCALS = {"locals", "vars", "dir", "eval", "exec"}
_GET_A_FRAME = {"_getframe", "currentframe"}
_READ_FRAMES = {*_GET_A_FRAME, "extract_stack", "format_stack", "print_stack", "stack"}
_INTROSPECTIVE_MODULES = ("builtins.", "sys.", "inspect.", "traceback.")
_MAY_SKIP_ITS_BINDINGS = ast.For | ast.With | ast.If | ast.While | ast.Match | ast.Try


def placement(check: Check, node: ast.AST) -> int:
    """Just before the top-level statement: import-time code needs it, and spawn skips the guard."""
    module, statement = check.module, _above_overloads(check, _above_pools(check, node))
    start = statement_start(check, statement)
    while module.text[module.line_start(start) : start].strip():
        statement = module.tree.body[index_in_block(statement) - 1]
        if must_come_first(statement):
            reason = "it shares its line with the file's docstring or a `__future__` import"
            raise NoFix(reason, MOVE_IT)
        start = statement_start(check, statement)
    return start


def _above_overloads(check: Check, statement: ast.stmt) -> ast.stmt:
    """A type checker wants nothing between them and their implementation."""
    if not isinstance(statement, Def) or not check.module.contains("overload"):
        return statement
    earlier = reversed(check.module.tree.body[: index_in_block(statement)])
    overloads = takewhile(lambda each: "overload" in decorator_names(each), earlier)
    return [statement, *overloads][-1]


def _above_pools(check: Check, node: ast.AST) -> ast.stmt:
    """A forked worker has only what was defined when its pool started."""
    own = top_statement(node)
    pool = check.once("first pool", lambda: _first_pool(check))
    is_earlier = pool and index_in_block(pool) < index_in_block(own)
    return pool if pool and is_earlier and sent_route(check, node) else own


def _first_pool(check: Check) -> ast.stmt | None:
    calls = check.module.top_level.nodes(ast.Call) if check.module.contains("Pool") else []
    pools = (call for call in calls if "Pool" in last_name(call) and not enclosing_function(call))
    started = [top_statement(c) for c in pools if created_kind(check.program, c) == "a pool"]
    return min(started, key=index_in_block, default=None)


def is_ready_before(check: Check, variable: Variable, offset: int) -> bool:
    """Whether a global is a builtin, or is certainly bound by a statement above `offset`."""
    if not variable.bindings:
        return hasattr(builtins, variable.name)
    if any(isinstance(statement_of(binding), ast.Delete) for binding in variable.bindings):
        return False
    limit = check.module.position_of(offset)
    certain = map(top_statement, filter(_always_runs, variable.bindings))
    return any(check.module.position(statement) < limit for statement in certain)


def _always_runs(binding: ast.AST) -> bool:
    statement = statement_of(binding)
    skippable = isinstance(statement, _MAY_SKIP_ITS_BINDINGS) or hasattr(statement, "handlers")
    while isinstance(above := parent(statement), ast.Try) and _only_raises(above):
        if statement not in (*above.body, *above.orelse):
            return False
        statement = above
    is_top_level = isinstance(above, ast.Module)
    return is_top_level and not skippable and not isinstance(parent(binding), ast.NamedExpr)


def _only_raises(attempt: ast.Try) -> bool:
    """As `try: import torch` does, where the handler gives a better message."""
    return all(isinstance(handler.body[-1], ast.Raise) for handler in attempt.handlers)


def is_constant(check: Check, node: ast.expr, offset: int) -> bool:
    """Whether an expression gives the same value if it is evaluated just once, at `offset`."""
    match node:
        case ast.Constant():
            return True
        case ast.Tuple(elts=items):
            return all(is_constant(check, item, offset) for item in items)
        case ast.UnaryOp(operand=operand):
            return _is_constant_operand(check, operand, offset)
        case ast.BinOp(left, operator, right):
            divides = isinstance(operator, ast.Div | ast.FloorDiv | ast.Mod)
            if divides and not (isinstance(right, ast.Constant) and right.value):
                return False
            return all(_is_constant_operand(check, side, offset) for side in (left, right))
        case ast.Attribute(value=owner):
            is_fixed = is_library_constant(check.program, node) and not _may_be_missing(check, node)
            return is_fixed and is_constant(check, root_of(owner), offset)
        case ast.Name():
            return _is_final_global(check, variable_of(node), offset)
    return False


def _has_project_module(values: Values) -> bool:
    """In an import cycle, it may not have its attributes yet when this file is imported."""
    return any(isinstance(value, ProjectModule) for value in values)


def _is_constant_operand(check: Check, node: ast.expr, offset: int) -> bool:
    """`SIZES * 2` is a new list each time, made of what the list holds by then."""
    may_change = isinstance(node, ast.Name) and not is_immutable(check.program, node)
    return not may_change and is_constant(check, node, offset)


def _is_final_global(check: Check, variable: Variable, offset: int) -> bool:
    if not variable.is_global or not is_final(check.program, variable):
        return False
    return is_ready_before(check, variable, offset)


def _may_be_missing(check: Check, node: ast.Attribute) -> bool:
    """As `math.fma` is before Python 3.13: the code around may be what keeps it from being read."""
    is_old = NAMED_FUNCTIONS.issuperset(check.program.names(node))  # `"relu"` is just an option
    if not is_old and check.module.contains(f'"{node.attr}"', f"'{node.attr}'"):
        return True
    functions = [scope for scope in scope_of(node).chain() if scope.kind == "function"]
    code = ast.unparse(functions[-1].node if functions else top_statement(node)).lower()
    is_tried = any(hasattr(above, "handlers") for above in ancestors(node))
    return is_tried or any(sign in code for sign in ("version", "platform", "hasattr", "available"))


def is_evaluable(check: Check, annotation: ast.expr, site: ast.AST, before: int) -> bool:
    """Whether an annotation would work at module level."""
    if check.module.lazy_annotations:
        return True
    names = {part.id for part in ast.walk(annotation) if isinstance(part, ast.Name)}
    names -= _own_type_parameters(site)
    if names & check.module.type_parameters:
        return False
    variables = [scope_of(site).lookup(name) for name in names]
    if not all(v.is_global and is_ready_before(check, v, before) for v in variables):
        return False
    return not any(_has_project_module(check.program.resolver.of_variable(v)) for v in variables)


def require_movable(check: Check, node: Closure | ast.ClassDef) -> None:
    if in_f_string(node):
        raise NoFix("it is written inside an f-string", MOVE_IT)
    if check.module.document.is_masked(*check.module.span(node)):
        raise NoFix("it holds a magic or a shell line", MOVE_IT)
    if name := _outer_type_parameter(check, node):
        raise NoFix(f"it uses the type parameter `{name}`", MOVE_IT)
    if name := _rebound_without_a_name(node):
        raise NoFix(f"it declares `{name}` nonlocal", MOVE_IT)
    if call := _introspection(check, walk_body(node), _READ_LOCALS | _READ_FRAMES):
        reason = f"`{last_name(call)}()` at {check.where(call)} would see other names after a move"
        raise NoFix(reason, MOVE_IT)
    if call := _frame_reader(check, node):
        reason = f"it calls code that looks at its frame, at {check.where(call)}"
        raise NoFix(reason, MOVE_IT)
    outer = None if isinstance(node, ast.Lambda) else enclosing_function(node)
    if outer and (call := reads_locals(check, outer)):
        reason = f"`{last_name(call)}()` at {check.where(call)} can see it among the locals"
        raise NoFix(reason, MOVE_IT)


def _frame_reader(check: Check, node: Closure | ast.ClassDef) -> ast.Call | None:
    """As a logger that finds its caller's name, or a template that takes its caller's locals."""
    words = (*_GET_A_FRAME, "extract_stack", "inspect")
    if isinstance(node, ast.ClassDef) or not any(map(check.program.project.uses_name, words)):
        return None
    called = gathered(lambda: callees(check.program, inner_scope(node))).seen
    bodies = (walk_body(each.node) for each in called if isinstance(each.node, Closure))
    return _introspection(check, chain.from_iterable(bodies), _READ_FRAMES)


def reads_locals(check: Check, function: Scope) -> ast.Call | None:
    """A call that can list the function's variables."""

    def find() -> ast.Call | None:
        assert isinstance(function.node, Closure)
        through_frames = _GET_A_FRAME if "f_locals" in check.module.words else set()
        return _introspection(check, walk_body(function.node), _READ_LOCALS | through_frames)

    return check.once((function, "reads locals"), find)


def _introspection(
    check: Check, nodes: Iterable[ast.AST], names: Collection[str]
) -> ast.Call | None:
    for call in nodes:
        if not isinstance(call, ast.Call) or last_name(call) not in names or not is_linked(call):
            continue
        callees = check.program.names(call.func)
        if any(c.startswith(_INTROSPECTIVE_MODULES) for c in callees) and _uses_its_frame(call):
            return call
    return None


def _uses_its_frame(call: ast.Call) -> bool:
    """Not `vars(thing)`, nor `eval(code, namespace)`."""
    name = last_name(call)
    given = call.args[1:] if name in ("eval", "exec") else call.args
    return name in _READ_FRAMES or all(is_none(a) or isinstance(a, ast.Starred) for a in given)


def _rebound_without_a_name(node: Closure | ast.ClassDef) -> str | None:
    """A nonlocal that no expression mentions: only `def`, `import` or the like binds it."""
    inner = inner_scope(node)
    if not any(ast.Nonlocal in scope.declared.values() for scope in inner.descendants()):
        return None
    return min(inner.free.keys() - {capture.name for capture in captures_of(node)}, default=None)


def _own_type_parameters(node: ast.AST) -> set[str]:
    return {parameter.name for parameter in getattr(node, "type_params", ())}


def _outer_type_parameter(check: Check, node: Closure | ast.ClassDef) -> str | None:
    outer = check.module.type_parameters - _own_type_parameters(node)
    for part in walk_body(node) if outer else ():
        is_used = isinstance(part, ast.Name) and part.id in outer and is_linked(part)
        if is_used and variable_of(part).is_global and not _annotates_a_local(part):
            return variable_of(part).name
    return None


def _annotates_a_local(node: ast.AST) -> bool:
    """Such an annotation is never evaluated."""
    return scope_of(node).kind == "function" and any(
        isinstance(above, ast.AnnAssign) and above.annotation is part
        for part, above in pairwise([node, *ancestors(node)])
    )
