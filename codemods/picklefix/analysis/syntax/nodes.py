"""Small questions about `ast` nodes that the scope builder has linked."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import chain

Def = ast.FunctionDef | ast.AsyncFunctionDef
Closure = Def | ast.Lambda
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Access = ast.Attribute | ast.Call  # `x.name` or `getattr(x, "name")`
Loop = ast.For | ast.AsyncFor | ast.While
_LEAVES = (ast.Name, ast.Constant)
_WRITES = (ast.Store, ast.Del)


def parent(node: ast.AST) -> ast.AST:
    return node.parent  # type: ignore[attr-defined,no-any-return]


def ancestors(node: ast.AST) -> Iterator[ast.AST]:
    """Innermost first, without the node itself and without the module."""
    node = parent(node)
    while not isinstance(node, ast.Module):
        yield node
        node = parent(node)


def is_within(node: ast.AST, outer: ast.AST) -> bool:
    return node is outer or outer in ancestors(node)


def is_in_body(node: ast.AST, branch: ast.If) -> bool:
    """Whether the node is in the first block of the `if`."""
    part = next((part for part in (node, *ancestors(node)) if parent(part) is branch), None)
    return isinstance(part, ast.stmt) and block_of(part) is branch.body


def statement_of(node: ast.AST) -> ast.stmt:
    while not isinstance(node, ast.stmt):
        node = parent(node)
    return node


def top_statement(node: ast.AST) -> ast.stmt:
    while not isinstance(parent(node), ast.Module):
        node = parent(node)
    assert isinstance(node, ast.stmt)
    return node


def block_of(statement: ast.stmt) -> list[ast.stmt]:
    return _place_of(statement)[0]


def index_in_block(statement: ast.stmt) -> int:
    return _place_of(statement)[1]


def _place_of(statement: ast.stmt) -> tuple[list[ast.stmt], int]:
    """Numbers all its neighbours at once, since a search for each would take quadratic time."""
    if not hasattr(statement, "place"):
        for field in ("body", "orelse", "finalbody"):
            block = getattr(parent(statement), field, [])
            for index, neighbour in enumerate(block):
                neighbour.place = block, index
    return statement.place  # type: ignore[attr-defined,no-any-return]


def call_of(node: ast.AST) -> ast.Call | None:
    """The call that calls `node`."""
    above = parent(node)
    return above if isinstance(above, ast.Call) and above.func is node else None


def method_call_on(node: ast.AST) -> tuple[str, ast.Call] | None:
    """The name and the call in `node.name(...)`."""
    above = parent(node)
    if isinstance(above, ast.Attribute) and (call := call_of(above)):
        return above.attr, call
    return None


def receiving_call(node: ast.AST) -> ast.Call | None:
    """The call that takes `node` as a plain or keyword argument."""
    above = parent(node)
    if isinstance(above, ast.keyword) and above.arg:
        above = parent(above)
    return above if isinstance(above, ast.Call) and above.func is not node else None


def assigned_value(target: ast.AST) -> ast.expr | None:
    """The expression that an assignment gives to `target`, also through `a, b = x, y`."""
    above = parent(target)
    if isinstance(above, ast.Assign | ast.AnnAssign | ast.NamedExpr):
        return above.value if above.value is not target else None
    if isinstance(above, ast.Tuple | ast.List) and isinstance(target, ast.expr):
        whole = assigned_value(above)
        if isinstance(whole, ast.Tuple | ast.List) and len(whole.elts) == len(above.elts):
            starred = any(isinstance(item, ast.Starred) for item in whole.elts + above.elts)
            return None if starred else whole.elts[above.elts.index(target)]
    return None


def targets_of(statement: ast.AST) -> list[ast.expr]:
    if isinstance(statement, ast.Assign):
        return statement.targets
    return [statement.target] if isinstance(statement, ast.AnnAssign | ast.NamedExpr) else []


def text_constant(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def getattr_name(call: ast.Call) -> str | None:
    """`name` in `getattr(x, "name")`."""
    is_getattr = isinstance(call.func, ast.Name) and call.func.id == "getattr"
    return text_constant(call.args[1]) if is_getattr and len(call.args) > 1 else None


def accessed_object(access: Access) -> ast.expr:
    return access.value if isinstance(access, ast.Attribute) else access.args[0]


def is_load(node: ast.AST) -> bool:
    return not isinstance(getattr(node, "ctx", None), _WRITES)


def is_dunder(name: object) -> bool:
    return isinstance(name, str) and name.startswith("__") and name.endswith("__")


def is_none(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def last_name(node: ast.AST) -> str:
    """`c` for `c`, `a.b.c` and `a.b.c(...)`; else empty."""
    while isinstance(node, ast.Call):
        node = node.func
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def dotted(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute):
        base = dotted(node.value)
        return base and f"{base}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def root_of(node: ast.expr) -> ast.expr:
    """`a` in `a.b[c].d`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node


def positional_parameters(function: Closure) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args]


def all_parameters(function: Closure) -> list[ast.arg]:
    args = function.args
    found = [*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg]
    return [parameter for parameter in found if parameter]


def defaults_of(function: Closure) -> dict[ast.arg, ast.expr]:
    args, positional = function.args, positional_parameters(function)
    pairs = [
        *zip(positional[len(positional) - len(args.defaults) :], args.defaults, strict=True),
        *zip(args.kwonlyargs, args.kw_defaults, strict=True),
    ]
    return {parameter: default for parameter, default in pairs if default}


def function_of(parameter: ast.arg) -> Closure:
    function = parent(parent(parameter))
    assert isinstance(function, Closure)
    return function


def body_of(node: Closure | ast.ClassDef) -> list[ast.AST]:
    return [node.body] if isinstance(node, ast.Lambda) else list(node.body)


def walk_body(node: Closure | ast.ClassDef) -> Iterator[ast.AST]:
    return chain.from_iterable(map(walk, body_of(node)))


def walk(root: ast.AST) -> list[ast.AST]:
    """As `ast.walk`, without each `ctx`."""
    found = [root]
    for node in found:
        if not isinstance(node, _LEAVES):
            for field in node._fields:
                child = getattr(node, field, None)
                if type(child) is list:
                    found += [item for item in child if isinstance(item, ast.AST)]
                elif field != "ctx" and isinstance(child, ast.AST):
                    found.append(child)
    return found


def decorator_names(node: ast.AST) -> set[str]:
    return {last_name(decorator) for decorator in getattr(node, "decorator_list", ())}


def in_f_string(node: ast.AST) -> bool:
    return any(isinstance(above, ast.JoinedStr) for above in ancestors(node))


def is_main_guard(statement: ast.AST) -> bool:
    match statement:
        case ast.If(test=ast.Compare(left=left, ops=[ast.Eq()], comparators=[right])):
            sides = {dotted(side) or text_constant(side) for side in (left, right)}
            return sides == {"__name__", "__main__"}
        case ast.If(test=ast.BoolOp(op=ast.And(), values=values)):
            return any(is_main_guard(ast.If(value, [], [])) for value in values)
    return False


def under_main_guard(node: ast.AST) -> bool:
    top = top_statement(node)
    return isinstance(top, ast.If) and is_main_guard(top) and is_in_body(node, top)


def is_private(name: str) -> bool:
    """Whether a class body would mangle the name."""
    return name.startswith("__") and not name.endswith("__")


def mangle(name: str, class_name: str) -> str:
    prefix = class_name.lstrip("_")
    return f"_{prefix}{name}" if prefix and is_private(name) else name


def loop_of(target: ast.AST) -> ast.For | ast.comprehension | None:
    """The loop that binds the target, alone or in a tuple."""
    above = parent(target)
    loop = parent(above) if isinstance(above, ast.Tuple) else above
    return loop if isinstance(loop, ast.For | ast.comprehension) else None


def is_loop_counter(target: ast.AST) -> bool:
    """The `n` of `for n in range(...)` and of `for n, item in enumerate(...)`."""
    if not (loop := loop_of(target)):
        return False
    if isinstance(loop.target, ast.Tuple):
        return last_name(loop.iter) == "enumerate" and loop.target.elts[0] is target
    return last_name(loop.iter) == "range"


def whole_given(target: ast.AST) -> ast.expr | None:
    """What a loop or an unpacking takes the target's value out of."""
    above = parent(target)
    if isinstance(above, ast.For | ast.comprehension):
        return above.iter if above.target is target else None
    if isinstance(above, ast.Tuple | ast.List) and not (is_load(above) or assigned_value(target)):
        return assigned_value(above) or whole_given(above)
    return None


def operands(node: ast.AST) -> list[ast.expr]:
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
