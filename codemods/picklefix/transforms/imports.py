"""Adds an import where isort would put it."""

from __future__ import annotations

import ast
import sys
from collections.abc import Container, Sequence
from dataclasses import replace
from typing import NamedTuple

from picklefix.model.plans import Edit, Import, Span
from picklefix.transforms.layout import Layout

_FUTURE, _STANDARD, _OTHER, _RELATIVE = range(4)


class _Existing(NamedTuple):
    node: ast.Import | ast.ImportFrom
    lines: Span

    @property
    def module(self) -> str:
        if isinstance(self.node, ast.ImportFrom):
            return self.node.module or ""
        return self.node.names[0].name

    @property
    def section(self) -> int:
        return _section(self.module, getattr(self.node, "level", 0))


def add_imports(
    layout: Layout, plans: Sequence[Import], definitions_at: Container[int]
) -> list[Edit]:
    """Those that would each open the same new section share it."""
    edits: dict[tuple[int, int | Import], Edit] = {}
    for plan in sorted(
        _joined(plans), key=lambda p: (_section(p.module, 0), bool(p.name), p.module)
    ):
        edit = _add_import(layout, plan, definitions_at)
        key = edit.start, _section(plan.module, 0) if edit.start == edit.end else plan
        if earlier := edits.get(key):
            text = earlier.text.rstrip() + layout.document.newline + edit.text.lstrip()
            edit = replace(edit, text=text)
        edits[key] = edit
    return list(edits.values())


def _joined(plans: Sequence[Import]) -> list[Import]:
    """Names from the same module go into one statement."""
    joined: dict[Import, list[str]] = {}
    for plan in plans:
        shared = replace(plan, name="*") if plan.name and not plan.alias else plan
        joined.setdefault(shared, []).append(plan.name)
    return [
        replace(p, name=", ".join(sorted(names, key=_name_order))) if p.name else p
        for p, names in joined.items()
    ]


def _add_import(layout: Layout, plan: Import, definitions_at: Container[int]) -> Edit:
    wanted = f"{plan.name} as {plan.alias}" if plan.alias else plan.name
    line = f"from {plan.module} import {wanted}\n" if plan.name else f"import {plan.module}\n"
    try:
        imports = _imports_in(layout, plan.header)
    except SyntaxError:  # imports newer than this interpreter
        return _insert(layout, plan.header.end, line)
    section = _section(plan.module, 0)
    peers = [other for other in imports if other.section == section]
    if section == _OTHER:  # third-party or the project's own: its package's imports tell which
        peers = _paragraph(peers, plan.module.partition(".")[0])
    if mixed := _mixed_paragraph(imports, section):
        peers = mixed
    if peers:
        merged = (_merged(layout, peer, plan) for peer in peers)
        return next(filter(None, merged), None) or _among(layout, peers, plan, line)
    later = next((other for other in imports if other.section > section), None)
    if not later:
        return _new_section(layout, plan, line, definitions_at)
    start = layout.comments_above(later.lines.start)
    is_spaced = later is imports[0] or layout.blank_lines_before(start)
    return _insert(layout, start, f"{line}\n" if is_spaced else f"\n{line}\n")


def _imports_in(layout: Layout, header: Span) -> list[_Existing]:
    starts = [header.start]
    while starts[-1] < header.end:
        starts.append(layout.next_line(starts[-1]))
    return [
        _Existing(node, Span(starts[node.lineno - 1], starts[node.end_lineno or node.lineno]))
        for node in ast.parse(layout.code(*header)).body
        if isinstance(node, ast.Import | ast.ImportFrom) and not node.col_offset
    ]


def _among(layout: Layout, peers: list[_Existing], plan: Import, line: str) -> Edit:
    """Plain imports come first, unless the file sorts both kinds together by their modules."""
    modules = [peer.module.lower() for peer in peers]
    kinds = [isinstance(peer.node, ast.ImportFrom) for peer in peers]
    by_kind = kinds == sorted(kinds) or modules != sorted(modules)
    own = by_kind and bool(plan.name), plan.module.lower()
    keys = zip(peers, kinds, modules, strict=True)
    earlier = [peer for peer, kind, module in keys if (by_kind and kind, module) <= own]
    return _insert(layout, earlier[-1].lines.end if earlier else peers[0].lines.start, line)


def _new_section(layout: Layout, plan: Import, line: str, definitions_at: Container[int]) -> Edit:
    end = plan.header.end
    opens = layout.opens_cell(end)
    blank, following = layout.blank_lines_after(end)
    if following in definitions_at:
        needed = layout.gap if opens else 0
    else:
        is_definition = layout.text.startswith(("def ", "class ", "async ", "@"), following)
        needed = layout.gap if is_definition else 1
    return _insert(layout, end, ("" if opens else "\n") + line + "\n" * max(needed - blank, 0))


def _insert(layout: Layout, offset: int, code: str) -> Edit:
    return layout.edit(offset, offset, code)


def _section(module: str, level: int) -> int:
    if level or module == "__future__":
        return _RELATIVE if level else _FUTURE
    return _STANDARD if module.partition(".")[0] in sys.stdlib_module_names else _OTHER


def _mixed_paragraph(imports: list[_Existing], section: int) -> list[_Existing]:
    """One that sorts the standard library in among other packages, as some projects do."""
    for paragraph in _paragraphs(imports) if section == _STANDARD else ():
        sections = [one.section for one in paragraph]
        keys = [(isinstance(one.node, ast.ImportFrom), one.module.lower()) for one in paragraph]
        if sections != sorted(sections) and keys == sorted(keys) and _RELATIVE not in sections:
            return paragraph
    return []


def _paragraph(imports: list[_Existing], package: str) -> list[_Existing]:
    """The one that has the package, or else the first."""
    paragraphs = _paragraphs(imports)
    named = (p for p in paragraphs if any(one.module.partition(".")[0] == package for one in p))
    return next(named, paragraphs[0] if paragraphs else [])


def _paragraphs(imports: list[_Existing]) -> list[list[_Existing]]:
    """The runs of adjacent imports."""
    paragraphs: list[list[_Existing]] = []
    for one in imports:
        if not paragraphs or one.lines.start > paragraphs[-1][-1].lines.end:
            paragraphs.append([])
        paragraphs[-1].append(one)
    return paragraphs


def _merged(layout: Layout, peer: _Existing, plan: Import) -> Edit | None:
    """Adds the name to a plain `from module import a, b`."""
    names = [alias.name for alias in peer.node.names]
    head = f"from {plan.module} import "
    old = head + ", ".join(names)
    if plan.alias or not plan.name or "*" in names or layout.line(peer.lines.start) != old:
        return None
    for added in plan.name.split(", "):
        names.insert(sum(_name_order(name) < _name_order(added) for name in names), added)
    new = head + ", ".join(names)
    if not layout.fits(new):
        new = layout.bracketed(f"{head}(", names, ")", exploded=True)
    return layout.edit(peer.lines.start, peer.lines.start + len(old), new)


def _name_order(name: str) -> tuple[bool, bool, str]:
    """Constants, then classes, then functions."""
    return not name.isupper(), not name[0].isupper(), name.lower()
