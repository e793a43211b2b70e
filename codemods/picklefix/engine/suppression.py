"""`# lint-ignore` and `# lint-fixme`, in the places where Fixit honours them."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import ancestors, statement_of

_DIRECTIVE = re.compile(r"#\s*lint-(?:ignore|fixme)\b(?:(?::\s*|\s+)(\w+(?:,\s*\w+)*))?")
_AFTER_COMMA = re.compile(r"[ \t)]*,[ \t]*(#.*)")
_AFTER_STATEMENT = re.compile(r"[ \t;]*(#.*)")
_AFTER_HEADER = re.compile(r":[ \t]*(#.*)")


def is_suppressed(module: Module, node: ast.AST, rule: str) -> bool:
    for comment in _comments(module, node):
        for directive in _DIRECTIVE.finditer(comment):
            if not directive[1] or rule in re.split(r",\s*", directive[1]):
                return True
    return False


def _comments(module: Module, node: ast.AST) -> Iterator[str]:
    text, statement = module.text, statement_of(node)
    for part in (node, *ancestors(node)):
        if part is statement:
            break
        if isinstance(part, ast.expr) and (
            found := _AFTER_COMMA.match(text, module.span(part).end)
        ):
            yield found[1]
    start, end = module.span(statement)
    if body := getattr(statement, "body", None):
        found = _AFTER_HEADER.search(text, start, module.span(body[0]).start)
    else:
        found = _AFTER_STATEMENT.match(text, end)
    yield from found.groups() if found else ()
    line_start = module.line_start(start)
    while line_start:
        end, line_start = line_start, module.line_start(line_start - 1)
        line = text[line_start:end].strip()
        if line and line[0] not in "#@":
            return
        yield line
