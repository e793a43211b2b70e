"""`# lint-ignore` and `# lint-fixme`, where Fixit honours them, and on a class for its body."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches

from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import ancestors, statement_of
from picklefix.model.findings import Step
from picklefix.sources.documents import Document
from picklefix.sources.tokens import Token, tokenize

_DIRECTIVE = re.compile(r"#\s*lint-(?:ignore|fixme)\b(?:(?::\s*|\s+)(\w+(?:,\s*\w+)*))?")
_AFTER_COMMA = re.compile(r"[ \t)]*,[ \t]*(#.*)")
_AFTER_STATEMENT = re.compile(r"[ \t;]*(#.*)")
_AFTER_HEADER = re.compile(r":[ \t]*(#.*)")
_AFTER_BRACKET = re.compile(r"[^#\r\n:]*(#.*)")  # a `class` line whose bases go on below
# Wider than `_DIRECTIVE`, to take in `unpicklable-lambda`.
_NAMED = re.compile(r"#\s*lint-(?:ignore|fixme)\b[:\s]\s*([\w-]+(?:\s*,\s*[\w-]+)*)")
_LIKENESS = 0.8  # none of Fixit's own rules comes near


def is_suppressed(module: Module, node: ast.AST, rule: str) -> bool:
    for comment in _comments(module, node):
        for directive in _DIRECTIVE.finditer(comment):
            if not directive[1] or rule in re.split(r",\s*", directive[1]):
                return True
    return False


def misspellings(document: Document, rules: Collection[str]) -> Iterator[Step]:
    """Names that nearly are those of `rules`. Any other may be a rule of Fixit's or the user's."""
    text = document.text
    by_letters = {rule.lower(): rule for rule in rules}
    comments: list[Token] | None = None
    for directive in _NAMED.finditer(text):
        for name in re.finditer(r"[\w-]+", directive[1]):
            if name[0] in rules:
                continue
            letters = re.sub("[_-]", "", name[0].lower())
            if close := get_close_matches(letters, by_letters, n=1, cutoff=_LIKENESS):
                start = directive.start(1) + name.start()
                comments = comments or [t for t in tokenize(text) if t.kind == "comment"]
                if any(comment.start <= start < comment.end for comment in comments):
                    meant = by_letters[close[0]]
                    message = f"{name[0]!r} suppresses nothing; did you mean {meant!r}?"
                    yield Step(document.location(start, start + len(name[0])), message)


def _comments(module: Module, node: ast.AST) -> Iterator[str]:
    text, statement = module.text, statement_of(node)
    for part in (node, *ancestors(node)):
        if part is statement:
            break
        if isinstance(part, ast.expr) and (
            found := _AFTER_COMMA.match(text, module.span(part).end)
        ):
            yield found[1]
    yield from _around(module, statement)
    for holder in ancestors(statement):
        if isinstance(holder, ast.ClassDef):
            yield from _around(module, holder)
            if found := _AFTER_BRACKET.match(text, module.headline(holder)[1]):
                yield found[1]


def _around(module: Module, statement: ast.AST) -> Iterator[str]:
    """The comments after a statement or its header, and on the lines above it."""
    text = module.text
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
