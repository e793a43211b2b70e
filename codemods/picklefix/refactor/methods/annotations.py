"""Takes the annotations out of generated code, or quotes those that Python 3.8 cannot evaluate."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator

_BUILTIN_GENERIC = re.compile(r"\b(?:dict|list|tuple|set|type)\[| \| ")


def without_annotations(code: str) -> str:
    def bare(before: str, annotation: str, after: str) -> str:
        is_parameter = before.endswith(": ") and re.search(r"[(,] ?\**\w+: $", before)
        after = re.sub(r"^ = ", "=", after) if is_parameter else after
        return before.removesuffix(": ").removesuffix(" -> ") + after

    return _rewritten(code, bare)


def quoted_generics(code: str) -> str:
    def quoted(before: str, annotation: str, after: str) -> str:
        needs_quotes = _BUILTIN_GENERIC.search(annotation) and not re.search("[\"']", annotation)
        return before + (f'"{annotation}"' if needs_quotes else annotation) + after

    return _rewritten(code, quoted)


def _rewritten(code: str, rewrite: Callable[[str, str, str], str]) -> str:
    lines = code.split("\n")
    for node in sorted(_annotations(code), key=lambda n: (n.lineno, -n.col_offset)):
        line, start, end = lines[node.lineno - 1].encode(), node.col_offset, node.end_col_offset
        parts = line[:start], line[start:end], line[end:]
        lines[node.lineno - 1] = rewrite(*(part.decode() for part in parts))
    return "\n".join(lines)


def _annotations(code: str) -> Iterator[ast.expr]:
    for node in ast.walk(ast.parse(code)):
        annotation = getattr(node, "annotation", None) or getattr(node, "returns", None)
        if annotation and getattr(node, "value", True):  # a bare `x: int` would become `x`
            yield annotation
