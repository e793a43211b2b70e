"""A quick look at whether a file is Python, for runs that are too large to parse every file."""

from __future__ import annotations

import re

_PRINT_STATEMENT = re.compile(r"""print(?<![^\s:]print) +(?:["'>]|[\w.]+ *(?:,|\r?\n))""")
_ESCAPE = re.compile(rb"\\(?:\r\n|.)", re.DOTALL)
_NOT_MARKS = bytes(set(range(256)) - set(b"()[]{}\"'#\n"))
_STRING_OR_COMMENT = re.compile(rb""""[^"\n]*"|'[^'\n]*'|#.*""")


def looks_broken(code: str) -> bool:
    """Catches merge conflicts, open brackets and strings, and most of Python 2.

    `code` is the text without its prose. A false alarm costs only a parse.
    """
    if "<<<<<<<" in code or _PRINT_STATEMENT.search(code):
        return True
    marks = _ESCAPE.sub(b"", code.encode(errors="surrogatepass")).translate(None, _NOT_MARKS)
    # Most strings are empty by now, and `replace` drops those much faster.
    marks = _STRING_OR_COMMENT.sub(b"", marks.replace(b'""', b""))
    if b'"' in marks or b"'" in marks:
        return True
    return any(marks.count(left) != marks.count(right) for left, right in (b"()", b"[]", b"{}"))
