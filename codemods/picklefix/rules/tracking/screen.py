"""Text searches for the two tracking rules."""

from __future__ import annotations

import re
from functools import partial

from picklefix.refactor.context import Check
from picklefix.rules.text_search import DOTTED, line_before, section_at
from picklefix.rules.tracking import relevance
from picklefix.rules.tracking.misuses import CHANGES

_SIGNATURE_END = re.compile(r":[ \t]*(?:#.*)?\r?\n")

_BYPASS = re.compile(r"\.(?:(?:pop|setdefault)\s*\(\s*[^\s)]|clear\s*\()")
_MERGE = re.compile(r"\|=")
_METHOD_CHANGE = re.compile(rf"\.({'|'.join(CHANGES)})\s*\(")
_ITEM_CHANGE = re.compile(r"\] *(?:[-+*/]?=(?!=)|, *[\w.]+\[.*\] *=(?!=))")
_DELETION = re.compile(r"del +[\w.]+\[")
_NUMBERED_DISPLAY = re.compile(r"""\{\s*(?:#.*\n\s*)*[\w(-][^{}:\n"']*:\s*[\[{(A-Za-z_]""")
_NUMBERED_ENTRY = re.compile(r",[ \t\r\n]*-?[0-9]+ *: *[\[{(A-Za-z_]")
_ARGUMENTS = r"\(([^()]*(?:\([^()]*\)[^()]*)*)"
_HANDED_ON = (
    re.compile(r"\.\w+ *(?::[^=\n]*)?=(?!=)([\w ,]*)[ \t]*[\r\n#{\[(=]"),
    re.compile(r"\n *(\w+) = \w+\.\w+ = "),
    re.compile(rf"[A-Z](?<!\w.)\w*{_ARGUMENTS}"),
    re.compile(rf"__init__{_ARGUMENTS}"),
)
_KEYWORDS = re.compile(r"\*\*(\w+)")
_METHOD = "\n    def "
_WORD = re.compile(r"\w+")
_ANNOTATION = re.compile(r"(?:^\s*|[(,] ?)(?!(?:else|try|finally|except)\b)\w+: [A-Z]\w*\[")


def pops(check: Check) -> list[int]:
    if not relevance.may_track(check):
        return []
    text = check.module.code
    calls = [f.start() for f in _BYPASS.finditer(text) if not _is_on_keywords(check, f.start())]
    merges = [found.start() for found in _MERGE.finditer(text)]
    return relevance.in_relevant_sections(check, calls + merges, helpers=True)


def _receiver(check: Check, offset: int) -> str:
    """`a.b` for the text `a.b` or `a.b[c]` that ends at the offset."""
    line = line_before(check, offset)
    while line.endswith("]") and "[" in line:
        line = _without_subscript(line)
    return line[len(line.rstrip(DOTTED)) :]


def _without_subscript(line: str) -> str:
    start = line.rfind("[")
    while start > 0 and line.count("[", start) < line.count("]", start):
        start = max(line.rfind("[", 0, start), 0)
    return line[:start]


def _is_on_keywords(check: Check, offset: int) -> bool:
    """Whether the receiver is the `**kwargs` of the function above, and is not stored by then."""
    text = check.module.code
    start = max(text.rfind("def ", 0, offset), 0)
    signature = _SIGNATURE_END.search(text, start, offset)
    keywords = _KEYWORDS.search(text, start, signature.end()) if signature else None
    if not keywords or keywords[1] != _receiver(check, offset):
        return False
    return not re.search(rf"= *{keywords[1]} *[\r\n#]", text[start:offset])


def container_misuses(check: Check) -> list[int]:
    text = check.module.code
    if not relevance.may_have_tracking_class(check):
        return []
    displays = [f.start() for p in (_NUMBERED_DISPLAY, _NUMBERED_ENTRY) for f in p.finditer(text)]
    changes = [found.start() for found in _METHOD_CHANGE.finditer(text)]
    items = (found.start() + 1 for found in _ITEM_CHANGE.finditer(text))
    changes += [end for end in items if not _ANNOTATION.search(line_before(check, end))]
    changes += [found.end() - 1 for found in _DELETION.finditer(text)]
    relevant = partial(relevance.in_relevant_sections, check)
    return relevant(displays) + [at for at in relevant(changes) if _may_be_tracked(check, at)]


def _may_be_tracked(check: Check, offset: int) -> bool:
    """For the receiver, which ends at the offset, of a change."""
    text, receiver = check.module.code, _receiver(check, offset)
    if "." in receiver or not receiver:
        return not text.startswith((".append", ".extend"), offset)
    return _is_handed_on(check, receiver, offset)


def _is_handed_on(check: Check, name: str, offset: int) -> bool:
    """Whether the code around the offset stores the name, or gives it to a constructor."""
    text, (start, end) = check.module.code, _function_around(check, offset)

    def compute() -> set[str]:
        pieces = [piece for pattern in _HANDED_ON for piece in pattern.findall(text, start, end)]
        return set(_WORD.findall(" ".join(pieces)))

    return name in check.once(("handed on", start, end), compute)


def _function_around(check: Check, offset: int) -> tuple[int, int]:
    """A range that holds the top-level function or the method there; else the whole file."""
    text, section = check.module.code, section_at(check, offset)
    if not section:
        return 0, len(text)
    if section.keyword != "class":
        return section.start, section.end
    start = text.rfind(_METHOD, section.start, offset)
    end = text.find(_METHOD, offset, section.end)
    return max(start, section.start), section.end if end < 0 else end
