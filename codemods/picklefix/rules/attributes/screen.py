"""Text searches for the dict views, handles, generators and modules that may be stored."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator

from picklefix.analysis.program import Program
from picklefix.refactor.context import Check
from picklefix.rules.attributes.module_arguments import may_be_given_a_module
from picklefix.rules.text_search import DOTTED, calls_of, line_before

_VIEWS = ("keys", "values", "items")
_VIEW_CALL = re.compile(rf"\.\s*(?:{'|'.join(_VIEWS)})\s*\(\s*\)")
_CONSUMER = re.compile(
    r"(?:\bin +|\*|\b(?:list|set|sorted|tuple|dict|len|iter|next|sum|min|max|enumerate|join)\()$"
)
_RECEIVER = re.compile(r"""(?:[\w.\[\]"']|\)\()*""")  # matched backwards
_FACTORY = re.compile(r"default_factory\s*=\s*(?:\w+\.)*(\w+)")
_READ_AT_ONCE = ("@", "with ", " in ", "json.load(")
# Either form keeps a search from backtracking into every name.
_NAME = r"\w++" if sys.version_info >= (3, 11) else r"(?=(\w+))\1"
_STORE = re.compile(
    rf"\.{_NAME}(?=[ =:]) *(?::[^=\n]*)?=(?!=)[\s\\]*(?=(?P<value>(?P<first>\w*)[^\n#]*))"
)
_BARE = re.compile(r"[a-z_]\w*(?:\s*$| or | if )")
_ANNOTATED = re.compile(r"\s*(?!(?:else|try|finally|except)\b)\w+: (\w+)[\w.]*")
_UNCALLED = re.compile(r"(?<![\w.])(\w+)\b(?:[\w.]*(?![\w.(\[])|[\w.]*import_module)")
_BRACKET = re.compile(r"""[][(){}]|\bfor\b|"[^"\n]*"|'[^'\n]*'|#.*""")
# A bracket that opens a value, unless it closes before any other bracket, string or `for`.
_VALUE_BRACKETS = [
    re.compile(rf"""{before}[\s\\]*(?=\((?![^()"'#f]*(?:f(?!or\b)[^()"'#f]*)*\)))""")
    for before in ("=", "else", r"or(?<!\wor)", "and")
]
_OPENINGS = re.compile(r"[(\s]+")
_STORES = re.compile(r"\.\w+ *(?::[^=\n]*)?=(?!=)")
ITERATORS = frozenset(
    {"iter", "enumerate", "zip", "map", "filter", "cycle", "chain", "islice", "count"}
)
# Too many calls have these names to follow them all.
_COMMON = """
    match search fullmatch tqdm trange items load new reader writer modules children Value Array
    md5 sha1 sha256 sha512 blake2b script trace Handler Manager split
"""
_COMMON_WORDS = frozenset(_COMMON.split())
_MATCHES = ["match", "search", "fullmatch"]
_WORDS_BY_SIGN = {
    ".npz": ["load"],
    "multiprocessing": ["Value", "Array", *_MATCHES],
    "SearchCV": ["split"],
    "ProcessPoolExecutor": _MATCHES,
}
_ASSIGNS = re.compile(r"\.\w+ *(?::[^=\n]*)?= *\(?$")


def offsets(check: Check) -> list[int]:
    return [
        *_views(check),
        *_handles(check),
        *_modules(check),
        *_generators(check),
    ]


def _views(check: Check) -> Iterator[int]:
    for view in _VIEW_CALL.finditer(check.module.code) if check.mentions(*_VIEWS) else ():
        line = line_before(check, view.start())
        receiver = _RECEIVER.match(line[::-1])
        before = line[: len(line) - receiver.end()] if receiver else line
        is_formatted = before.endswith("{") and check.module.code.startswith("}", view.end())
        if not is_formatted and not _CONSUMER.search(before, max(len(before) - 24, 0)):
            yield view.start()


def rare_makers(program: Program) -> frozenset[str]:
    """The last names of the calls that are followed wherever they stand."""

    def compute() -> frozenset[str]:
        words = program.known.handles.last_words - _COMMON_WORDS
        return words | program.project.heir_names(words)

    return program.once("rare makers", compute)


def _stored_makers(program: Program) -> frozenset[str]:
    """Those that count only where they are assigned to an attribute."""
    known = program.known
    words = _COMMON_WORDS | ITERATORS | known.wrappers.last_words | known.remade.last_words
    return program.once("stored makers", lambda: words | program.project.heir_names(_COMMON_WORDS))


def may_make_a_handle(check: Check, name: str, *, is_stored: bool) -> bool:
    program = check.program
    if name in rare_makers(program) or name in _telling_here(check):
        return True
    is_known = name in _stored_makers(program) or name in program.project.generator_names
    is_known = is_known or check.mentions("lru_cache")  # `sized = lru_cache(8)` has any name
    return is_stored and (is_known or name in check.once("aliases", lambda: _aliases(check)))


def _aliases(check: Check) -> set[str]:
    return set(re.findall(r" as +(\w+)", check.module.code))


def _telling_here(check: Check) -> frozenset[str]:
    """The common words that are worth following in this file."""

    def compute() -> frozenset[str]:
        signs = (words for sign, words in _WORDS_BY_SIGN.items() if sign in check.module.code)
        return frozenset(word for words in signs for word in words)

    return check.once("telling words", compute)


def _opens_a_value(check: Check, offset: int, line: str) -> bool:
    return not line.rstrip(DOTTED).strip() and _continues(check, offset)


def _handles(check: Check) -> Iterator[int]:
    makers = rare_makers(check.program)
    yield from calls_of(check, words) if (words := _telling_here(check)) else ()
    for start in calls_of(check, _stored_makers(check.program)):
        if _STORES.search(line := line_before(check, start)) or _opens_a_value(check, start, line):
            yield start
    for factory in (
        _FACTORY.finditer(check.module.code) if check.mentions("default_factory") else ()
    ):
        if factory[1] in makers:
            yield factory.start()
    for start in calls_of(check, makers | {"import_module"}):
        line = line_before(check, start)
        before = line.rstrip(DOTTED)
        if not before.endswith(_READ_AT_ONCE) and not _is_other_class(check, line[len(before) :]):
            yield start


def _is_other_class(check: Check, qualifier: str) -> bool:
    """For the `Image.` of `Image.open`: an imported class that no table of handles names."""
    name = qualifier.removesuffix(".").rpartition(".")[2]
    return (
        name.istitle()
        and name in check.module.mentions.imported
        and name not in check.program.known.handles.words
        and f"as {name}" not in check.module.code
    )


def _modules(check: Check) -> Iterator[int]:
    text, names = check.module.code, check.module.mentions.imported | {"import_module"}
    for store in _STORE.finditer(text):
        value = store["value"]
        if value.startswith("("):
            *_, (_, _, closing) = _tokens(text, store.end())
            read = _UNCALLED.findall(text, store.end(), closing)
        elif " else " in value or " or " in value or " and " in value:
            read = _UNCALLED.findall(value)
        elif store["first"] in names and _UNCALLED.match(value):
            read = [store["first"]]
        else:
            read = []
        if _BARE.match(value) and may_be_given_a_module(check, store.start(), store["first"]):
            yield store.start()
        elif not names.isdisjoint(read):
            annotation = _ANNOTATED.fullmatch(line_before(check, store.start()))
            if not annotation or annotation[1] not in names:
                yield store.start()


def _generators(check: Check) -> Iterator[int]:
    text = check.module.code
    for opening in (found for bracket in _VALUE_BRACKETS for found in bracket.finditer(text)):
        brackets = _OPENINGS.match(text, opening.end())
        most = brackets[0].count("(") if brackets else 1
        tokens = _tokens(text, opening.end())
        if any(token == "for" and depth <= most for token, depth, _ in tokens):
            yield opening.start()
    for start in calls_of(check, check.program.project.generator_names):
        before = line_before(check, start).rstrip(DOTTED)
        if _ASSIGNS.search(before) or _opens_a_value(check, start, before):
            yield start


def _continues(check: Check, offset: int) -> bool:
    """Whether the line may go on with the one above."""
    start = offset - len(line_before(check, offset))
    above = line_before(check, start - 1).rstrip() if start else "x"
    return not above or "#" in above or above.endswith(("(", "\\"))


def _tokens(text: str, opening: int) -> Iterator[tuple[str, int, int]]:
    """The brackets and each `for` up to the matching bracket, with their depths and offsets."""
    depth = 0
    for token in _BRACKET.finditer(text, opening):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        yield token[0], depth, token.start()
        if depth <= 0:
            return
