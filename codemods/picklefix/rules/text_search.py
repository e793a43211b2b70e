"""Text searches that tell which definitions are worth parsing."""

from __future__ import annotations

import re
import string
from bisect import bisect_right
from collections.abc import Iterable, Iterator

from picklefix.analysis.lazy.mentions import occurrences
from picklefix.analysis.lazy.outline import Section
from picklefix.analysis.syntax.modules import Module
from picklefix.refactor.context import Check

LETTERS = f"{string.ascii_letters}{string.digits}_"
DOTTED = f"{LETTERS}."
_LAMBDA = re.compile(r"lambda\b(?<!\wlambda)")
_SORT_KEY = re.compile(r"""(?<![\w.])(sorted|min|max)\((?:[^()"'#]|\([^()"'#]*\))*, key=$""")
_DEF = re.compile(r"([ \t]*)def (\w+)\(")
_KERAS_IMPORT = re.compile(
    r"(?m)^[ \t]*(?:import|from) +(?:[\w, ]*, *)?(?:tf_keras|keras|tensorflow)\b"
)
_CALL_OR_ALIAS = re.compile(r" *\(| +as +(\w+)")
_WORD = re.compile(r"\w+")


def matches(check: Check, pattern: str) -> list[int]:
    return [found.start() for found in re.finditer(pattern, check.module.code)]


def line_before(check: Check, offset: int) -> str:
    code = check.module.code
    return code[code.rfind("\n", 0, offset) + 1 : offset]


def section_at(check: Check, offset: int) -> Section | None:
    sections = check.module.outline.sections if check.module.outline else []
    index = bisect_right(sections, offset, key=lambda section: section.start) - 1
    return sections[index] if index >= 0 and offset < sections[index].end else None


def lambdas(check: Check) -> list[int]:
    def compute() -> list[int]:
        found = _LAMBDA.finditer(check.module.code) if check.mentions("lambda") else ()
        return [match.start() for match in found if not _is_sort_key(check, match.start())]

    return check.once("lambdas", compute)


def _is_sort_key(check: Check, offset: int) -> bool:
    call = _SORT_KEY.search(line_before(check, offset))
    if not call or call[1] in check.module.mentions.imported:
        return False
    # Only a name that is never more than called is sure to be the builtin.
    text = check.module.code
    rebinds = rf"{call[1]}(?<![\w.]{call[1]})(?:(?<=def {call[1]})|\s*[=,:)])"
    return "import *" not in text and not re.search(rebinds, text)


def nested_definitions(check: Check, keyword: str) -> list[int]:
    text, outline = check.module.code, check.module.outline
    if outline is None:
        return matches(check, keyword)
    return [
        start for start in outline.nested if keyword in text[start : start + 200].split(None, 2)[:2]
    ]


def escaping_functions(check: Check) -> list[int]:
    """The nested defs, less those that are only ever called.

    A def that captures one of those is in the same unit, and so has it checked too.
    """
    return [at for at in nested_definitions(check, "def") if not _is_only_called(check, at)]


def _is_only_called(check: Check, offset: int) -> bool:
    text = check.module.code
    header, section = _DEF.match(text, offset), section_at(check, offset)
    if not header or not section or not header[2].isascii():
        return False

    return not (
        section.start in check.once("capturing sections", lambda: _capturing_sections(check))
        or text.find(f"\n{header[1]}@", section.start, offset) >= 0
        or _has_uncalled(text, header[2], section)
    )


def _capturing_sections(check: Check) -> set[int]:
    """The starts of those with a lambda or a nested class, which may capture a def."""
    captors = [*lambdas(check), *nested_definitions(check, "class")]
    return {section.start for at in captors if (section := section_at(check, at))}


def _has_uncalled(text: str, name: str, section: Section) -> bool:
    start = section.start
    while (start := text.find(name, start + 1, section.end)) >= 0:
        after = text[start + len(name) : start + len(name) + 1]
        if text[start - 1] not in DOTTED and after != "(" and not _WORD.match(after):
            return True
    return False


def calls_of(check: Check, names: frozenset[str]) -> Iterator[int]:
    """Where the names are called, also as imported under others."""
    text, spelled = check.module.code, list(check.mentioned(names))
    for name in spelled:
        for start in occurrences(name, text):
            if not (found := _CALL_OR_ALIAS.match(text, start + len(name))):
                continue
            if found[1]:
                spelled += {found[1]}.difference(spelled)
            else:
                yield start


def starts(check: Check, patterns: Iterable[re.Pattern[str]]) -> list[int]:
    """Several patterns that each start with a literal are faster than one that does not."""
    return [found.start() for pattern in patterns for found in pattern.finditer(check.module.code)]


def imports_keras(module: Module) -> bool:
    """Whether a function could be registered in this file."""
    return bool(module.search(_KERAS_IMPORT))
