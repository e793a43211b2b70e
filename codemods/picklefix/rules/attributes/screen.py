"""Text searches for the dict views, handles, generators and modules that may be stored."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator

from picklefix.analysis.program import Program
from picklefix.refactor.context import Check
from picklefix.rules.text_search import DOTTED, calls_of, imported_names, line_before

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
    md5 sha1 sha256 sha512 blake2b script trace Handler Manager
"""
_COMMON_WORDS = frozenset(_COMMON.split())
_KEPT_PARAMETER = re.compile(r"self\.(\w+) *(?::[^=\n]*)?= *(\w+)(?= *(?:\r?\n|#|or |if ))")
_USED_LIKE_A_MODULE = re.compile(r"self\.(\w+)(?=(?:\.\w+)+\(|\r?\n)")
_CLASS_ABOVE = re.compile(r"class (\w+)")
_PLAIN_IMPORT = re.compile(rb"(?m)^[ \t]*(?:from \S+ )?import \(?([\w., ]+)")
_ASSIGNS = re.compile(r"\.\w+ *(?::[^=\n]*)?= *\(?$")


def offsets(check: Check) -> list[int]:
    return [
        *_views(check),
        *_handles(check),
        *_modules(check),
        *_generators(check),
        *(at for each in module_parameters(check).values() for at in each),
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


def has_npz(check: Check) -> bool:
    return check.once("npz", lambda: ".npz" in check.module.code)


def _opens_a_value(check: Check, offset: int, line: str) -> bool:
    return not line.rstrip(DOTTED).strip() and _continues(check, offset)


def _handles(check: Check) -> Iterator[int]:
    makers = rare_makers(check.program)
    yield from calls_of(check, frozenset({"load"})) if has_npz(check) else ()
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
        and name in imported_names(check)
        and name not in check.program.known.handles.words
        and f"as {name}" not in check.module.code
    )


def _modules(check: Check) -> Iterator[int]:
    text, names = check.module.code, imported_names(check) | {"import_module"}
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
            continue
        if not names.isdisjoint(read):
            annotation = _ANNOTATED.fullmatch(line_before(check, store.start()))
            if not annotation or annotation[1] not in names:
                yield store.start()


def module_parameters(check: Check) -> dict[str, list[int]]:
    """The names that may bring a module to `self.x = name`, each with the offsets of that.

    The class must use the attribute as it would a module, and a file that names the class must
    pass some module on. That spares asking for the callers of every constructor.
    """

    def compute() -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        code, project = check.module.code, check.program.project
        used = set(_USED_LIKE_A_MODULE.findall(code))
        for store in _KEPT_PARAMETER.finditer(code) if used else ():
            if store[1] in used and (cls := _CLASS_ABOVE.match(code, _class_start(code, store))):
                paths = project.paths_mentioning(cls[1])
                if any(_passes_a_module(check.program, path) for path in paths):
                    found.setdefault(store[2], []).append(store.start())
        return found

    return check.once("module parameters", compute)


def _class_start(code: str, store: re.Match[str]) -> int:
    return code.rfind("\nclass ", 0, store.start()) + 1


def _passes_a_module(program: Program, path: str) -> bool:
    def compute() -> bool:
        raw, known = program.project.contents[path], program.known
        parts = {name.rpartition(".")[2] for name in known.modules | known.streams}
        names = set()
        for found in _PLAIN_IMPORT.finditer(raw):
            for words in filter(None, map(str.split, found[1].decode().split(","))):
                is_module = words[0] in parts or program.project.paths_named(words[0])
                if is_module or not found[0].lstrip().startswith(b"from"):
                    names.add(words[-1].partition(".")[0])
        rest = rf"(?:\.(?:{'|'.join(sorted(parts))}))*(?= *[,)\r\n])"
        uses = (u for name in names for u in re.finditer(f"{name}{rest}".encode(), raw))
        before = (raw[max(use.start() - 40, 0) : use.start()].rstrip() for use in uses)
        return any(text.endswith((b"(", b",", b"=", b" else", b" or")) for text in before)

    return program.once((path, "passes a module"), compute)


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
