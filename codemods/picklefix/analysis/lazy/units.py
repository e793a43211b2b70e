"""The pieces in which a file is parsed: its top level, each definition there, and each method."""

from __future__ import annotations

import ast
import sys
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_args

from picklefix.analysis.lazy.outline import Section
from picklefix.sources import nesting

Node = TypeVar("Node", bound=ast.AST)
Def = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Def | ast.ClassDef


@dataclass(eq=False)
class Unit:
    """A piece of the file, less its members, which are units of their own."""

    start: int
    end: int
    node: Definition | None = None  # None for the top level
    section: Section | None = None  # while the node is only a stub
    line_offset: int = 0
    members: list[Unit] = field(default_factory=list)
    by_type: dict[type[ast.AST], list[Any]] | None = field(default=None, repr=False)

    def nodes(self, *kinds: type[Node]) -> list[Node]:
        assert self.by_type is not None
        return [node for kind in kinds for node in self.by_type.get(kind, ())]

    def functions(self) -> list[Def]:
        return [*self.nodes(ast.FunctionDef), *self.nodes(ast.AsyncFunctionDef)]

    def member_at(self, offset: int) -> Unit | None:
        index = bisect_right(self.members, offset, key=lambda member: member.start) - 1
        return self.members[index] if index >= 0 and offset < self.members[index].end else None

    def adopt(self, node: Definition) -> Unit:
        self.node = node
        vars(node)["unit"] = self
        return self

    def become(self, definition: Definition) -> None:
        """Fill the node in where it stands, so that what refers to the stub stays valid."""
        assert self.node
        self.section = None
        self.node.__class__ = type(definition)
        vars(self.node).update(vars(definition))


def _stub_type(real: type[Definition]) -> type[Definition]:
    """A definition that parses itself as soon as anything but its name is read."""

    def lazy(name: str) -> property:
        def read(stub: Any) -> object:
            stub.scope.module.load(stub)
            return getattr(stub, name)

        return property(read)

    hidden = {*real._fields, *real._attributes} - {"name"}
    return type(real.__name__, (real,), {name: lazy(name) for name in hidden})


_STUB_TYPES = {real: _stub_type(real) for real in get_args(Definition)}


def parse_with_stubs(
    text: str, unit: Unit, sections: Sequence[Section]
) -> tuple[ast.Module | Definition, list[Unit]] | None:
    """The unit's own code, with a stub for each section. None if it does not parse on its own."""
    indented = bool(unit.section and unit.section.indent)
    parts, members, position, line = ["if 1:\n"] * indented, {}, unit.start, 1 + indented
    for section in sections:
        line += text.count("\n", position, section.start)
        offset = unit.line_offset + line - 1 - bool(section.indent)
        members[line] = Unit(section.start, section.end, section=section, line_offset=offset)
        height = text.count("\n", section.start, section.end)
        stub = f"{section.indent}{section.keyword} {section.name}():0"
        parts += [text[position : section.start], stub, "\n" * height]
        position, line = section.end, line + height
    tree: Any = try_parse("".join([*parts, text[position : unit.end]]))
    for _ in range(bool(tree and unit.section) + indented if tree else 0):
        tree = tree.body[0]
    stubs = [s for s in tree.body if s.lineno in members] if tree and members else []
    if not tree or len(stubs) != len(members) or not all(isinstance(s, Definition) for s in stubs):
        return None
    return tree, [member.adopt(stub) for member, stub in zip(members.values(), stubs, strict=True)]


def hide_stubs(unit: Unit) -> None:
    for member in unit.members:
        if member.section and member.node:
            member.node.__class__ = _STUB_TYPES[type(member.node)]


def first_line(definition: Definition) -> int:
    return min(node.lineno for node in (definition, *definition.decorator_list))


def members_of(node: ast.Module | Definition, line_starts: Sequence[int]) -> list[Unit]:
    """The same members, for code that was parsed whole."""
    kinds = Definition if isinstance(node, ast.Module) else Def
    statements = [] if isinstance(node, Def) else node.body
    return [
        Unit(line_starts[first_line(s) - 1], line_starts[s.end_lineno or 0]).adopt(s)
        for s in statements
        if isinstance(s, Definition) and isinstance(s, kinds)
    ]


def try_parse(text: str) -> ast.Module | None:
    try:
        if sys.version_info < (3, 11) and nesting.may_be_too_deep(text):
            nesting.check_parsable(text)
        return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
