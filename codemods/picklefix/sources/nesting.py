"""The limit on nesting, which keeps recursive code, and LibCST's parser, within their stacks."""

from __future__ import annotations

import ast
import symtable
from contextlib import suppress

from picklefix.sources.errors import SourceError
from picklefix.sources.prose import without_prose

MAX_NESTING = 2000

# Without one of these, an expression cannot grow one level deeper.
_OPERATORS = b".([+-*/%@&|^<>~"
_KEYWORDS = (b"if", b"not", b"and", b"or", b"lambda", b"await")


class TooDeep(SourceError):
    def __init__(self) -> None:
        super().__init__(f"nested too deeply: the limit is {MAX_NESTING} levels")


def check_grammar(text: str) -> None:
    """Raise SyntaxError or TooDeep unless this interpreter parses `text` within the limit."""
    if not may_be_too_deep(text):
        ast.parse(text)
        return
    check_parsable(text)
    check_nesting(ast.parse(text))


def check_parsable(text: str) -> None:
    """Building a bottomless tree crashes Python 3.10, whereas symtable gives up in time."""
    with suppress(SyntaxError):
        symtable.symtable(text, "<source>", "exec")


def check_scopes(text: str) -> None:
    """Stricter than `check_grammar`, and yet quicker: no tree is handed to Python code."""
    symtable.symtable(text, "<source>", "exec")
    # Most alarms come from the punctuation of long docstrings.
    if may_be_too_deep(text) and may_be_too_deep(without_prose(text) or text):
        check_nesting(ast.parse(text))


def may_be_too_deep(text: str) -> bool:
    """A screen that clears nearly all real files in a small part of the time of a parse."""
    # Brackets and blocks, which Python itself limits, get the rest of the allowance.
    allowance = MAX_NESTING * 3 // 4 - text.count("elif")
    # No expression reaches from one function definition into the next.
    for part in text.encode(errors="replace").split(b"def "):
        if len(part) > allowance:
            operators = len(part) - len(part.translate(None, _OPERATORS))
            # With its operand, a keyword takes four characters or more.
            left = allowance - operators
            if len(part) // 4 > left and sum(map(part.count, _KEYWORDS)) > left:
                return True
    return False


def check_nesting(tree: ast.AST) -> None:
    pending = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        # `a or b or c` is flat here, but nested in LibCST.
        depth += len(node.values) - 1 if isinstance(node, ast.BoolOp) else 1
        if depth > MAX_NESTING:
            raise TooDeep
        pending.extend((child, depth) for child in ast.iter_child_nodes(node))
