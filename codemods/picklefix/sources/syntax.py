"""Syntax checks on documents, before they are analysed and after they are rewritten."""

from __future__ import annotations

import ast
from collections.abc import Callable

from picklefix.sources.documents import Document
from picklefix.sources.errors import SourceError
from picklefix.sources.nesting import check_grammar, check_scopes
from picklefix.sources.parsing import Lowered, lowered, require


def validate(document: Document) -> None:
    """Raise SourceError unless the document is Python 3, of any version, within the limits."""
    if not document.is_notebook:  # loading a notebook checks each cell
        require(check_scopes, document.text)


def lower(document: Document) -> Lowered:
    """Text that this interpreter can parse, for a document that it cannot."""
    return lowered(document.text, check_grammar if document.is_notebook else check_scopes)


def verify(before: Document, after: Document) -> None:
    """Raise SourceError unless the rewritten text compiles as far as the original did."""
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if after.is_notebook else 0

    def check_compiles(text: str) -> None:
        compile(text, "<source>", "exec", flags, dont_inherit=True)

    for old, new in zip(before.cells(), after.cells(), strict=True):
        if old == new:
            continue
        for check in (check_compiles, check_scopes, check_grammar):
            error = _failure(check, new)
            if error is None:
                break
            if _failure(check, old) is None:
                raise SourceError(f"the rewrite would not compile: {error}")


def _failure(check: Callable[[str], None], text: str) -> SourceError | None:
    try:
        require(check, text)
    except SourceError as error:
        return error
    return None
