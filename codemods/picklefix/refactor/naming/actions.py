"""What a lambda does, in a word or two."""

from __future__ import annotations

import ast
import re
from itertools import islice

from picklefix.analysis.syntax.nodes import (
    Closure,
    all_parameters,
    defaults_of,
    dotted,
    last_name,
    positional_parameters,
    receiving_call,
    text_constant,
    walk_body,
)
from picklefix.analysis.syntax.scopes import is_linked, scope_of, variable_of
from picklefix.refactor.naming.words import is_vague, words_of

_CONSTANTS = {
    "None": "noop",
    "True": "always_true",
    "False": "always_false",
    "0": "always_zero",
    "0.0": "always_zero",
    "1": "always_one",
    "1.0": "always_one",
    "-1": "always_minus_one",
    "[]": "empty_list",
    "{}": "empty_dict",
    "()": "empty_tuple",
    "''": "empty_string",
}
_ITEMS = {"0": "first", "1": "second", "-1": "last"}
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "modulo",
    ast.Pow: "power",
    ast.MatMult: "matmul",
    ast.USub: "negate",
    ast.Not: "logical_not",
    ast.Invert: "invert",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Eq: "equals",
    ast.NotEq: "differs",
    ast.In: "is_in",
    ast.NotIn: "is_not_in",
}
_AFFINE_STEPS: dict[type[ast.AST], str] = {
    ast.Add: "shift",
    ast.Sub: "shift",
    ast.Mult: "scale",
    ast.Div: "scale",
}
_CONVERSIONS = {
    *("int", "float", "str", "bool", "list", "tuple", "array", "tensor"),
    *("long", "half", "double", "cpu", "cuda", "numpy", "item"),
}
_NEED_THEIR_MODULE = ("load", "loads", "dump", "dumps")
_NEED_THEIR_OBJECT = ("save", "copy", "close", "update", "reset", "run", "step")
_CONTAINERS = ("defaultdict", "deque", "dict", "set")
_STEPS = ast.Call | ast.BinOp | ast.IfExp | ast.Compare | ast.comprehension
_BOOKKEEPING = ("squeeze", "unsqueeze", "contiguous", "data", "Variable")
_LONG_WORD = re.compile(r"[a-z]{3,}")
_DTYPE = re.compile(r"(?:u?int|float|bool|str)[0-9]*")
_SIGMOID = re.compile(r"1(\.0)? / \(1(\.0)? \+ [\w.]*exp\(-\w+\)\)")
_FILLERS = ("the", "and", "for", "with")
_QUESTIONS = ("is_", "has_", "requires_")


def idiom(node: ast.Lambda) -> str:
    """The name that everybody gives to such a function, if there is one."""
    defaults = defaults_of(node)
    passed = [
        parameter.arg for parameter in positional_parameters(node) if parameter not in defaults
    ]
    first = passed[:1]
    match node.body:
        case ast.Name(name) if [name] == first:
            says_what = len(passed) > 1 and len(words_of(name)) > 1
            return f"get_{name}" if says_what else "identity"
        case ast.Name(name) if name not in passed and not all_parameters(node)[len(defaults) :]:
            return "constant"
        case ast.Subscript(ast.Name(name), index) if [name] == first:
            item = _ITEMS.get(ast.unparse(index), "")
            is_plural = name.endswith("s") and len(name) > 3
            return item and f"{item}_{name[:-1] if is_plural else 'item'}"
        case ast.BinOp(ast.Name(name), ast.Pow(), ast.Constant(2)) if [name] == first:
            return "square"
        case ast.BinOp(ast.Constant(1), ast.Sub(), ast.Name(name)) if [name] == first:
            return "one_minus"
        case ast.UnaryOp(ast.USub(), ast.Name(name)) if [name] == first:
            return "negate"
        case ast.Call(ast.Name(name), [ast.Name(other)], []) if {name, other} == {*passed}:
            return "apply_function" if is_vague(words_of(name)) else ""
        case ast.List([ast.Name(name)]) if [name] == first:
            return "wrap_in_list"
        case ast.Constant(None) if not all_parameters(node) and _is_a_factory(node):
            return "return_none"
        case ast.BinOp(ast.Constant(1), ast.Sub(), call) if last_name(call) == "cosine_similarity":
            return "cosine_distance"
        case ast.IfExp(ast.Name(), ast.Name(), ast.Name()) if len(passed) == 3:
            return "if_else"
        case ast.UnaryOp(ast.USub(), ast.Constant()):
            return _CONSTANTS.get(ast.unparse(node.body), "")
        case ast.Constant() | ast.List(elts=[]) | ast.Dict(keys=[]) | ast.Tuple(elts=[]):
            return _CONSTANTS.get(ast.unparse(node.body), "")
    return ""


def _is_a_factory(node: ast.Lambda) -> bool:
    call = receiving_call(node)
    return bool(call and last_name(call) in ("defaultdict", "field"))


def action(node: ast.Lambda) -> str:
    """The last thing that it does. Empty if that has no name."""
    match body := _changed_part(node):
        case ast.Call(ast.Name("min" | "max"), [ast.BinOp(), _] | [_, ast.BinOp()]):
            return ""  # it only bounds a formula
        case ast.Call():
            return _of_call(body)
        case ast.IfExp(body=ast.Call() as call, orelse=ast.Name()):
            return _of_call(call)  # the other branch leaves its argument as it is
        case ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(str(name))):
            verb = "" if name.startswith(_QUESTIONS) else "get_"
            return verb + name if name.isascii() else ""
        case ast.Subscript(ast.Name(name) as table, ast.Name()) if _is_captured(table, node):
            return f"look_up_{name}" if len(name) > 2 else "look_up"
        case ast.Subscript(ast.Attribute(attr=name)):
            return f"get_{name}"
        case ast.Constant() | ast.UnaryOp(operand=ast.Constant()):
            return "constant"
        case ast.Name() if _is_captured(body, node):
            return "constant" if is_vague(words_of(body.id)) else f"get_{body.id}"
        case ast.BinOp(op=operator) | ast.UnaryOp(op=operator):
            return _of_formula(body) or _OPERATORS.get(type(operator), "")
        case ast.Compare(ast.Name(name), [_], [ast.Constant()]) if len(words_of(name)) > 1:
            return f"check_{name}"
        case ast.Compare(ops=[comparison]):
            return _OPERATORS.get(type(comparison), "")
    return ""


def _is_captured(name: ast.Name, node: ast.Lambda) -> bool:
    return variable_of(name).scope.node is not node


def _changed_part(node: ast.Lambda) -> ast.expr:
    """`flip(x)` in `lambda x, label: (flip(x), label)`, and `pad(x)` in `pad(x).squeeze()`."""
    parts = node.body.elts if isinstance(node.body, ast.Tuple) else []
    changed = [part for part in parts if not isinstance(part, ast.Name)]
    body = changed[0] if len(changed) == 1 and isinstance(changed[0], ast.Call) else node.body
    inner = body
    while isinstance(inner, ast.Call | ast.Attribute) and _is_bookkeeping(inner):
        inner = inner.func if isinstance(inner, ast.Call) else inner.value
    return inner if isinstance(inner, ast.Call) else body


def _is_bookkeeping(node: ast.AST) -> bool:
    return last_name(node) in _BOOKKEEPING


def _of_formula(body: ast.expr) -> str:
    """Where the last operator alone would mislead: `2 * x - 1` is no `subtract`."""
    match body:
        case ast.BinOp() if _SIGMOID.fullmatch(ast.unparse(body)):
            return "sigmoid"
        case ast.BinOp(ast.BinOp(_, ast.Sub(), centre), ast.Div()) if "mean" in last_name(centre):
            return "standardize"
        case ast.BinOp(ast.BinOp(x, first, y), second, z) if all(map(_is_a_term, (x, y, z))):
            kinds = {_AFFINE_STEPS.get(type(first)), _AFFINE_STEPS.get(type(second))}
            return "rescale" if kinds == {"shift", "scale"} else ""
        case ast.BinOp(ast.Call() as call, ast.Mult() | ast.Div(), factor) if _is_a_term(factor):
            return _scaled(call)
        case ast.BinOp(factor, ast.Mult(), ast.Call() as call) if _is_a_term(factor):
            return _scaled(call)
    return ""


def _scaled(call: ast.Call) -> str:
    name = _of_call(call).removeprefix("to_")
    return name and f"scaled_{name}"


def _is_a_term(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) or bool(dotted(node))


def _of_call(call: ast.Call) -> str:
    name = last_name(call)
    for dtype in call.args[:1] if name == "astype" else ():
        if _DTYPE.fullmatch(kind := text_constant(dtype) or last_name(dtype)):
            return f"to_{kind}"
    if (kind := re.sub("^(?:to|as)(?=list|array)", "", name)) in _CONVERSIONS:
        return f"to_{kind}"
    if name == "isinstance" and call.args[1:] and dotted(call.args[1]):
        return f"is_{last_name(call.args[1])}"
    if name == "to":
        given = [*(last_name(a) for a in call.args), *(k.arg or "" for k in call.keywords)]
        return f"to_{given[0]}" if given and given[0] else ""
    if is_vague(words_of(name)):
        return ""
    if isinstance(call.func, ast.Name) and variable_of(call.func).scope is scope_of(call):
        return f"call_{name}"  # a parameter
    if isinstance(call.func, ast.Name) and not variable_of(call.func).is_global:
        return f"apply_{name.removesuffix('_fn')}"  # or it would have the name of its parameter
    if name in _NEED_THEIR_MODULE and isinstance(call.func, ast.Attribute):
        return f"{last_name(call.func.value)}_{name}"
    if name == "convert" and call.args and (mode := text_constant(call.args[0])):
        return f"convert_to_{mode.lower()}" if mode.isalnum() and mode.isascii() else name
    if name in _NEED_THEIR_OBJECT and not is_vague(words_of(receiver := _receiver_of(call))):
        return f"{name}_{receiver}"
    makes = re.match("_*[A-Z].*[a-z]|[A-Z]+LU$", name) or name in _CONTAINERS
    return f"make_{name}" if makes else name


def _receiver_of(call: ast.Call) -> str:
    owner = call.func.value if isinstance(call.func, ast.Attribute) else None
    is_own = isinstance(owner, ast.Name) and variable_of(owner).scope is scope_of(call)
    return last_name(owner) if owner and is_own else ""


def is_one_step(node: ast.Lambda) -> bool:
    """Whether its action says all: `x.flatten(1)` and `x.name`, but not `(x * y).sum()`."""
    match body := _changed_part(node):
        case ast.Attribute():
            return bool(dotted(body))
        case ast.IfExp(body=call, orelse=ast.Name()):
            body = call
    found = [part for part in ast.walk(body) if isinstance(part, _STEPS) or _negates(part)]
    found = [part for part in found if part is body or not _is_bookkeeping(part)]
    return found == [body] and isinstance(body, ast.Call) and last_name(body) not in _CONTAINERS


def _negates(node: ast.AST) -> bool:
    return isinstance(node, ast.UnaryOp) and not isinstance(node.operand, ast.Constant)


def details(node: Closure) -> list[str]:
    """Words of the body that may tell it from a function with the same name or role."""
    own = {parameter.arg for parameter in positional_parameters(node)}
    found = []
    for part in filter(is_linked, walk_body(node)):
        if isinstance(part, ast.Constant) and isinstance(part.value, str):
            found.append(_gist(part.value))
        elif isinstance(part, ast.Attribute | ast.Name) and last_name(part) not in own:
            is_global = isinstance(part, ast.Name) and variable_of(part).is_global
            found.append("" if is_global else last_name(part))
        elif isinstance(part, ast.BinOp):
            found.append(_OPERATORS.get(type(part.op), ""))
    return [word for word in found if word != "self" and not is_vague(words_of(word))]


def _gist(text: str) -> str:
    """`bad_photo` for "a bad photo of the"."""
    if text.isidentifier():
        return text if text.isascii() else ""
    words = (word for word in _LONG_WORD.findall(text.lower()) if word not in _FILLERS)
    return "_".join(islice(words, 2))
