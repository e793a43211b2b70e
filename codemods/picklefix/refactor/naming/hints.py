"""What the code around a lambda calls it."""

from __future__ import annotations

import ast
import re

from picklefix.analysis.program import Program
from picklefix.analysis.syntax.nodes import (
    Closure,
    call_of,
    defaults_of,
    dotted,
    last_name,
    parent,
    receiving_call,
    targets_of,
    text_constant,
)
from picklefix.analysis.syntax.scopes import scope_of
from picklefix.refactor.naming.words import without_verb, words_of

_LONGEST_KEY = 23
_VAGUE_KEYWORDS = ("default", "default_factory", "function")
_VAGUE_PARAMETERS = ("func", "function", "callable", "val", "value", "obj")
_ADDERS = ("append", "add", "insert", "extend")
_SCHEDULERS = ("LambdaLR", "MultiplicativeLR")
_PLURAL = re.compile(r"(?<=\w[^aeisu])(?<!tran)s$|(?<=[^hisx]e)s$")
_RUNNERS = re.compile(r"i?map|imap_unordered|starmap|submit|apply|(apply|map)_async")


def label_of(node: ast.Lambda) -> str:
    """The text that it is listed under, which is the author's own name for it."""
    above = parent(node)
    if isinstance(above, ast.Call) and last_name(above).startswith("register"):
        key = text_constant(above.args[0]) or "" if above.args[1:] == [node] else ""
        return key if key.isidentifier() and key.isascii() else ""
    return _label(above, node) if isinstance(above, ast.expr) else ""


def role_of(program: Program, node: ast.AST) -> str:
    """What the value of an expression is called where it goes. Empty if nothing says."""
    above = parent(node)
    if isinstance(above, ast.keyword) and above.arg and above.arg not in _VAGUE_KEYWORDS:
        return above.arg
    if call := receiving_call(node):
        return _as_argument(program, call, node)
    if targets := [above.target] if isinstance(above, ast.AugAssign) else targets_of(above):
        return _target_name(targets[0])
    match above:
        case ast.arguments():
            function = parent(above)
            assert isinstance(function, Closure)
            return next(f"default_{p.arg}" for p, d in defaults_of(function).items() if d is node)
        case ast.Return():
            scope = scope_of(above)
            words = without_verb(words_of(scope.name))
            return "_".join(words) if scope.owner_class or scope.is_local else ""
        case ast.Lambda():
            return f"inner_{role_of(program, above)}"
        case ast.List() | ast.Set() | ast.Dict() | ast.ListComp() | ast.DictComp():
            return _label(above, node) or _PLURAL.sub("", role_of(program, above))
        case ast.expr() if _is_a_fallback(above, node):
            role = role_of(program, above)
            return role and f"default_{role}"
        case ast.expr():
            return _label(above, node) or role_of(program, above)
    return ""


def _is_a_fallback(choice: ast.expr, node: ast.AST) -> bool:
    """As in `loader or node`, and in `node if loader is None else loader`."""
    match choice:
        case ast.BoolOp(ast.Or(), [ast.Name(), last]):
            return last is node
        case ast.IfExp(ast.Compare(tested, [ast.Is()]), absent, given):
            return absent is node and dotted(tested) == dotted(given)
        case ast.IfExp(ast.Compare(tested, [ast.IsNot()]) | tested, given, absent):
            return absent is node and bool(dotted(given)) and dotted(tested) == dotted(given)
    return False


def _label(container: ast.expr, node: ast.AST) -> str:
    """`scale` in `{"scale": node}` and in `("scale", node)`."""
    if isinstance(container, ast.Dict) and node in container.values:
        key = text_constant(container.keys[container.values.index(node)]) or ""
        return key if key.isascii() and len(key) <= _LONGEST_KEY else ""
    first = text_constant(container.elts[0]) if isinstance(container, ast.Tuple) else None
    return first if first and first.isidentifier() else ""


def _target_name(target: ast.expr) -> str:
    if isinstance(target, ast.Call) and isinstance(target.func, ast.Attribute):
        target = target.func.value  # `self.hooks.setdefault(key, [])`
    is_item = False
    while isinstance(target, ast.Subscript):
        if key := text_constant(target.slice):
            return key
        target, is_item = target.value, True
    return _PLURAL.sub("", last_name(target)) if is_item else last_name(target)


def _as_argument(program: Program, call: ast.Call, node: ast.AST) -> str:
    name = last_name(call)
    if layer_name := next((text_constant(k.value) for k in call.keywords if k.arg == "name"), None):
        return layer_name
    if name == "defaultdict":
        return f"default_{role_of(program, call).removeprefix('default_')}"
    if name.endswith(("setattr", "__setattr__")) and len(call.args) > 1:
        return text_constant(call.args[-2]) or ""
    cls = scope_of(call).owner_class if name == "__init__" else None
    bases = program.classes.lineage(cls).external if cls else ()
    if name in _SCHEDULERS or any(base.endswith(_SCHEDULERS) for base in bases):
        return "lr_lambda"
    if _RUNNERS.fullmatch(name) and isinstance(call.func, ast.Attribute):
        return "task"
    if name in _ADDERS and isinstance(call.func, ast.Attribute):
        return _PLURAL.sub("", _target_name(call.func.value))
    if name.lstrip("_").startswith("register_") and name.endswith("hook"):
        return name.lstrip("_").removeprefix("register_")
    for parameter in (each.arg for each in program.references.receiving_parameters(call, node)):
        if parameter not in _VAGUE_PARAMETERS and len(parameter) > 2:
            parameter = parameter.rpartition("_or_")[2]
            label = text_constant(call.args[0]) if call.args else None
            if not label and scope_of(call).kind == "module":  # no owner tells these apart
                label = role_of(program, call)
            return f"{label}_{parameter}" if label and label.isidentifier() else parameter
    return role_of(program, call_of(call) or call)
