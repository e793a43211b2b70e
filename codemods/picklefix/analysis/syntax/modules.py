"""One source file. Its definitions are parsed only when something asks for them."""

from __future__ import annotations

import ast
import re
import sys
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import accumulate
from typing import Any, TypeVar

from picklefix.analysis.lazy.index import WordIndex
from picklefix.analysis.lazy.mentions import (
    Mentions,
    imported_names,
    may_access,
    may_access_outside,
    occurrences,
)
from picklefix.analysis.lazy.outline import Outline, methods, outline
from picklefix.analysis.lazy.units import (
    Definition,
    Unit,
    hide_stubs,
    members_of,
    parse_with_stubs,
    try_parse,
)
from picklefix.analysis.syntax.nodes import Access, Def, ancestors, parent
from picklefix.analysis.syntax.scope_builder import ScopeBuilder
from picklefix.analysis.syntax.scopes import Scope, scope_of
from picklefix.model.findings import Location
from picklefix.model.plans import Span
from picklefix.sources import syntax
from picklefix.sources.documents import Document
from picklefix.sources.errors import SourceError
from picklefix.sources.prose import without_prose

Parsed = TypeVar("Parsed", bound=ast.Module | Definition)
Test = Callable[[str, int, int], object]  # of the text between two offsets

# The start of a line, up to its comment or into its one-line docstring.
_PROSE_BEFORE = re.compile(r"""(?:[^"'#]|"[^"]*"|'[^']*')*#|\s*"{3}[^"]*\Z""")
_LONE_CR = re.compile(r"\r(?!\n)")
_WORTH_AN_INDEX = 100_000  # characters; a shorter unit is searched anew for each word


class Module:
    def __init__(self, document: Document, *, whole: bool = False) -> None:
        self.document = document
        self.path = document.path
        text = document.text
        self.text = _LONE_CR.sub("\n", text) if "\r" in text else text
        # These grow as units load.
        self.attributes: dict[str, list[Access]] = defaultdict(list)
        self.stores: dict[tuple[Scope, str], list[ast.Attribute]] = defaultdict(list)  # on `self`
        self.read_in_classes: set[str] = set()  # the class variables that a class body reads
        self.star_imports: list[ast.alias] = []
        self.type_parameters: set[str] = set()
        # Why a part of the file was left out. As context for other files, the rest still serves.
        self.error: SourceError | None = None
        self._parsed_text = self.text
        self._whole = whole
        self._top = Unit(0, len(text))
        self._indexes: dict[Unit, WordIndex] = {}
        self._imported: dict[Unit, list[tuple[Unit, frozenset[str]]]] = {}
        self._scope: Scope | None = None
        self._complete: set[int] = set()
        self._accesses: dict[str, list[Access]] = {}
        self._outside_accesses: dict[str, list[Access]] = {}
        self._matches: dict[re.Pattern[str], re.Match[str] | None] = {}

    @cached_property
    def outline(self) -> Outline | None:
        return None if self._whole or self._blanked is None else outline(self._blanked)

    @cached_property
    def _blanked(self) -> str | None:
        return without_prose(self.text)

    @cached_property
    def code(self) -> str:
        """For searching: `text`, with the same offsets, less its docstrings and the like."""
        return self._blanked or self.text

    @cached_property
    def mentions(self) -> Mentions:
        return Mentions(self.code)

    @cached_property
    def lazy_annotations(self) -> bool:
        imports = (s for s in self.tree.body if isinstance(s, ast.ImportFrom))
        features = (alias.name for s in imports if s.module == "__future__" for alias in s.names)
        return "annotations" in features

    @property
    def scope(self) -> Scope:
        return self._scope or self._read_top_level()

    @property
    def is_parsed(self) -> bool:
        return self._scope is not None

    @property
    def tree(self) -> ast.Module:
        tree = self.scope.node
        assert isinstance(tree, ast.Module)
        return tree

    @property
    def top_level(self) -> Unit:
        _ = self.scope
        return self._top

    def _read_top_level(self) -> Scope:
        try:
            split = self.outline and parse_with_stubs(self.text, self._top, self.outline.sections)
            tree, self._top.members = split or self._with_members(self._whole_tree)
            return self._link(tree)
        except SourceError as error:
            self.error, self._top.members, self.star_imports = error, [], []
            return self._link(ast.parse(""))

    def _link(self, tree: ast.Module | Definition) -> Scope:
        scope = self._scope = Scope("module", tree, None, self)
        builder = ScopeBuilder(self)
        tree.body[:] = [builder.visit(statement, tree, scope) for statement in tree.body]
        self._finish(self._top, builder)
        return scope

    def _finish(self, unit: Unit, builder: ScopeBuilder) -> None:
        builder.finish()
        unit.by_type = builder.by_type
        hide_stubs(unit)
        for member in unit.members:
            if not member.section:  # it was parsed with its unit, so a walk can come upon it
                self._load(member)

    def _with_members(self, node: Parsed) -> tuple[Parsed, list[Unit]]:
        return node, members_of(node, self._line_starts)

    @cached_property
    def _whole_tree(self) -> ast.Module:
        tree = try_parse(self.text)
        if tree is None:
            lowered = syntax.lower(self.document)
            self.type_parameters |= lowered.type_parameters
            tree = ast.parse(lowered.text)
            self._parsed_text = _LONE_CR.sub("\n", lowered.text)
        return tree

    def load(self, node: ast.AST) -> Unit:
        return self._load(vars(node)["unit"])

    def _load(self, unit: Unit) -> Unit:
        if unit.by_type is None and unit.node:
            try:
                self._fill(unit, *self._parse(unit, unit.node))
            except SourceError as error:
                self.error, unit.line_offset = error, self.text.count("\n", 0, unit.start)
                keyword = "class" if isinstance(unit.node, ast.ClassDef) else "def"
                self._fill(unit, ast.parse(f"{keyword} {unit.node.name}():0").body[0], [])
        return unit

    def _parse(self, unit: Unit, node: Definition) -> tuple[ast.AST, list[Unit]]:
        if not (section := unit.section):
            return self._with_members(node)
        sections = methods(self.code, section) if section.keyword == "class" else []
        if split := parse_with_stubs(self.text, unit, sections):
            return split
        line, unit.line_offset = self.position_of(unit.start)[0], 0
        block = self._whole_tree.body
        for _ in range(2 if section.indent else 1):
            found = next(statement for statement in block if (statement.end_lineno or 0) >= line)
            block = getattr(found, "body", [])
        assert isinstance(found, Definition)
        return self._with_members(found)

    def _fill(self, unit: Unit, definition: ast.AST, members: list[Unit]) -> None:
        assert unit.node and isinstance(definition, Definition)
        unit.become(definition)
        unit.members = members
        builder = ScopeBuilder(self)
        builder.enter(unit.node, scope_of(unit.node))
        self._finish(unit, builder)

    def units(self, offsets: Iterable[int] | None = None) -> list[Unit]:
        """The loaded units that hold `offsets`, in order; every unit for None."""
        _ = self.scope
        if offsets is None:
            return self._members(self._top, None)
        return sorted({*map(self._unit_at, offsets)}, key=lambda u: (bool(u.node), u.start))

    def _unit_at(self, offset: int) -> Unit:
        unit = self._top
        while member := unit.member_at(offset):
            unit = self._load(member)
        return unit

    def _members(self, unit: Unit, word: str | None, test: Test | None = None) -> list[Unit]:
        """The unit, and those inside it that have the word and pass the test. All are loaded."""
        found = [unit]
        for member in self._mentioning(unit, word) if word and unit.members else unit.members:
            if not test or self._whole or test(self.code, member.start, member.end):
                found += self._members(self._load(member), word, test)
        return found

    def _mentioning(self, unit: Unit, word: str) -> Iterator[Unit]:
        """Those of its members that have the word."""
        if unit.end - unit.start > _WORTH_AN_INDEX or not word.isascii():
            if unit not in self._indexes:
                texts = (self.code[member.start : member.end] for member in unit.members)
                self._indexes[unit] = WordIndex([t.encode(errors="surrogatepass") for t in texts])
            yield from (unit.members[number] for number in self._indexes[unit].mentioning(word))
            return
        start = unit.members[0].start
        while (at := next(occurrences(word, self.code, start, unit.end), None)) is not None:
            member = unit.member_at(at)
            start = member.end if member else at + 1
            if member:
                yield member

    def units_mentioning(self, word: str, test: Test | None = None) -> list[Unit]:
        _ = self.scope
        return self._members(self._top, word, test)

    def units_passing(self, word: str, test: Test) -> list[Unit]:
        """As `units_mentioning`, but a file that fails the test as a whole is not parsed at all."""
        passes = self._whole or test(self.code, 0, len(self.code))
        return self.units_mentioning(word, test) if passes else []

    def load_members(
        self, node: ast.AST, word: str | None = None, test: Test | None = None
    ) -> None:
        """Load the methods of a class: all, or those that mention a word and pass the test."""
        if "unit" in vars(node):
            self._members(self.load(node), word, test)

    def load_mentions(self, word: str, nodes: list[Any], within: Scope) -> None:
        """Complete `nodes`, a list that grows as units load, and put it in source order."""
        if id(nodes) not in self._complete:
            self._complete.add(id(nodes))
            if within.parent:
                self.load_members(within.node, word)
            else:
                self.units_mentioning(word)
            nodes.sort(key=self.position)

    def load_writers(self, word: str, bindings: list[ast.AST]) -> None:
        if word in self._declared_global:
            self.load_mentions(word, bindings, self.scope)

    @cached_property
    def _declared_global(self) -> set[str]:
        lists = re.findall(r"global[ \t\\]((?:\\\r?\n|[^\n#;])*)", self.code)
        return {name for names in lists for name in re.findall(r"\w+", names)}

    def units_importing(self, name: str) -> list[Unit]:
        if not (self._whole or name in self.mentions.imported or not name.isascii()):
            return []
        _ = self.scope
        return self._importing(self._top, name)

    def _importing(self, unit: Unit, name: str) -> list[Unit]:
        """Few members have an import of their own, and only those are searched."""
        if unit not in self._imported:
            members = self._mentioning(unit, "import") if unit.members else ()
            self._imported[unit] = [(m, imported_names(self.code, m.start, m.end)) for m in members]
        found = [unit]
        for member, names in self._imported[unit]:
            if name in names or self._whole or not name.isascii():
                found += self._importing(self._load(member), name)
        return found

    def attributes_named(self, name: str) -> list[Access]:
        if not (self._whole or self.mentions.accesses(name)):
            return []
        if name not in self._accesses:
            self.units_mentioning(name, partial(may_access, name))
            self._accesses[name] = sorted(self.attributes.get(name, ()), key=self.position)
        return self._accesses[name]

    def attributes_outside(self, name: str) -> list[Access]:
        """As `attributes_named`, without those on `self` and `super()`."""
        if not (self._whole or self.mentions.accesses_outside(name)):
            return []
        if name not in self._outside_accesses:
            self.units_mentioning(name, partial(may_access_outside, name))
            found = (each for each in self.attributes.get(name, ()) if not _is_on_self(each))
            self._outside_accesses[name] = sorted(found, key=self.position)
        return self._outside_accesses[name]

    def search(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """The first match that ends in code. Remembered: each of the file's findings may ask."""
        if pattern not in self._matches:
            self._matches[pattern] = next(self.search_all(pattern), None)
        return self._matches[pattern]

    def search_all(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        return (found for found in pattern.finditer(self.text) if self._is_code(found.end() - 1))

    def _is_code(self, offset: int) -> bool:
        """As opposed to a comment or a docstring."""
        is_blanked = self.code[offset] != self.text[offset]
        return not is_blanked and not _PROSE_BEFORE.match(
            self.code, self.line_start(offset), offset
        )

    def has_in_code(self, word: str, template: str) -> bool:
        """Whether a line matches the template up to the word, outside comments and docstrings."""
        before, after = _around(template)
        return any(
            after.match(self.text, at + len(word))
            and before.search(self.text, self.line_start(at), at)
            and self._is_code(at)
            for at in occurrences(word, self.code)
        )

    def contains(self, *parts: str) -> bool:
        return any(self.search(re.compile(re.escape(part))) for part in parts)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", self.text))

    @cached_property
    def _line_starts(self) -> Sequence[int]:
        return array("L", accumulate((len(line) + 1 for line in self.text.split("\n")), initial=0))

    def position(self, node: Any) -> tuple[int, int]:
        """The line and UTF-8 column in the whole text. A unit is placed at its first decorator."""
        unit = unit_of(node) or self._top
        if node is unit.node:
            return self.position_of(unit.start)
        return node.lineno + unit.line_offset, node.col_offset

    def position_of(self, offset: int) -> tuple[int, int]:
        """For the start of a line."""
        return bisect_right(self._line_starts, offset), 0

    def span(self, node: Any, *, within: ast.AST | None = None) -> Span:
        """Character offsets. A def or class starts at its keyword.

        An annotation may have no link to its parent, and so is given `within` its statement.
        """
        if sys.version_info < (3, 12) and not within:  # positions inside f-strings are unreliable
            node = next((n for n in [*ancestors(node)][::-1] if isinstance(n, ast.JoinedStr)), node)
        shift = self._load(unit_of(within or node) or self._top).line_offset
        start = self.offset(node.lineno + shift, node.col_offset)
        if isinstance(node, ast.ClassDef) and hasattr(node.body[-1], "unit"):
            # it was parsed with a stub for its last method
            return Span(start, self.span(node.body[-1]).end)
        return Span(start, self.offset(node.end_lineno + shift, node.end_col_offset))

    def offset(self, line: int, column: int) -> int:
        start = self._line_starts[line - 1]
        before = self._parsed_text[start : start + column]
        if before.isascii():
            return start + column
        return start + len(before.encode()[:column].decode(errors="ignore"))

    def source(self, node: ast.AST) -> str:
        start, end = self.span(node)
        return self.document.text[start:end]

    def line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def line_end(self, offset: int) -> int:
        end = self.text.find("\n", offset)
        return len(self.text) if end < 0 else end

    def headline(self, node: ast.AST) -> tuple[int, int]:
        """The span to point at: of a def or class, only the keyword and the name."""
        start, end = self.span(node)
        if isinstance(node, Def | ast.ClassDef):
            end = start + len(re.split(r"[(:\[]", self.text[start:end], maxsplit=1)[0].rstrip())
        return start, end

    def location(self, node: ast.AST) -> Location:
        return self.document.location(*self.headline(node))


def _is_on_self(access: Access) -> bool:
    match access:
        case ast.Attribute(ast.Name("self") | ast.Call(ast.Name("super"), [])):
            return True
    return False


@cache
def _around(template: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    before, _, after = template.partition("%s")
    return re.compile(rf"(?:{before})\Z"), re.compile(after)


def unit_of(node: ast.AST) -> Unit | None:
    """None at the top level."""
    while not isinstance(node, ast.Module):
        if unit := getattr(node, "unit", None):
            return unit  # type: ignore[no-any-return]
        node = parent(node)
    return None
