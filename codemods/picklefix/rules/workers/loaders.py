"""The calls that run a file by its path or by a computed name, and so skip its main guard."""

from __future__ import annotations

import ast
import re
from fnmatch import fnmatchcase

from picklefix.analysis.program import Program
from picklefix.analysis.project.rare_calls import references_to
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import assigned_value, call_of, last_name, text_constant
from picklefix.analysis.syntax.scopes import module_of, variable_of

# Each with the argument that says what to run.
_LOADERS = {
    "run_path": "path_name 0",
    "run_module": "mod_name 0",
    "spec_from_file_location": "location 1",
    "SourceFileLoader": "path 1",
    "load_source": "pathname 1",
    "import_module": "name 0",
    "__import__": "name 0",
    "exec": "0",
}


def possible_loader(program: Program, module: Module) -> ast.Call | None:
    """A call in another file that may run this one under a name other than `__main__`."""
    for word, wanted in _LOADERS.items():
        for call in filter(None, map(call_of, references_to(program, word))):
            target = argument(call, wanted)
            if module_of(call) is module or _runs_as_main(call):
                continue
            if word == "exec":
                if len(call.args) > 1 and re.search(r"read(_text)?\(", module_of(call).text):
                    return call
            elif not target or _may_name(_pattern(target), module):
                return call
    return None


def _runs_as_main(call: ast.Call) -> bool:
    return any(
        text_constant(given) == "__main__" for given in [*call.args, argument(call, "run_name")]
    )


def _pattern(node: ast.expr, depth: int = 3) -> str:
    """The text, with `*` for what is computed: `configs/*.py` of `f"configs/{name}.py"`."""
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.JoinedStr(parts):
            return "".join(_pattern(part, depth) for part in parts)
        case ast.BinOp(left, ast.Add() | ast.Div() as operator, right):
            joint = "/" * isinstance(operator, ast.Div)
            return _pattern(left, depth) + joint + _pattern(right, depth)
        case ast.Call(args=[_, *_] as parts) if last_name(node) in ("Path", "str"):
            return "/".join(_pattern(part, depth) for part in parts)
        case ast.Name() if depth and len(bindings := variable_of(node).bindings) == 1:
            value = assigned_value(bindings[0])
            return _pattern(value, depth - 1) if value else "*"
    return "*"


def _may_name(pattern: str, module: Module) -> bool:
    """By the last two parts, of a path or of a dotted name."""
    parts = [part for part in re.split(r"[/\\.]", pattern.removesuffix(".py")) if part]
    *folders, name = parts or ["*"]
    if "*" not in name:
        return name in (
            module.path.stem,
            module.path.parent.name * (module.path.stem == "__main__"),
        )
    is_inside = not folders or "*" in folders[-1] or folders[-1] in module.path.parts
    return is_inside and fnmatchcase(module.path.stem, name)
