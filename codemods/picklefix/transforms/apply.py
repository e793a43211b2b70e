"""Carries out the plans of one pass over one file."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from picklefix.model import plans
from picklefix.model.plans import Change, Edit, Span
from picklefix.sources.documents import Document
from picklefix.transforms import methods, statements, tracking
from picklefix.transforms.bind_defaults import bind_defaults
from picklefix.transforms.extend_call import extended
from picklefix.transforms.guard import guarded
from picklefix.transforms.hoist import hoisted
from picklefix.transforms.imports import add_imports
from picklefix.transforms.layout import Layout
from picklefix.transforms.move_class import moved, replace_header


@dataclass
class _Prepared:
    edits: list[Edit] = field(default_factory=list)
    definitions: list[tuple[int, str]] = field(default_factory=list)  # where, and what
    methods: list[Edit] = field(default_factory=list)
    imports: list[plans.Import] = field(default_factory=list)
    helpers: list[plans.AddHelper] = field(default_factory=list)
    claims: list[Span] = field(default_factory=list)  # not edited, and yet no other fix may be
    _statements: dict[Edit, Span] = field(default_factory=dict)

    @property
    def spans(self) -> list[Span]:
        return [*(Span(edit.start, edit.end) for edit in self.edits), *self.claims]

    def replace(
        self, layout: Layout, change: plans.ReplaceExpression | plans.ExtendCall, code: str
    ) -> None:
        edit = statements.replace_expression(layout, change.span, code)
        self.edits.append(edit)
        if change.statement:
            self._statements[edit] = change.statement

    def refit(self, layout: Layout) -> None:
        """Lets each replaced expression take over its lines, unless another edit is on them."""
        for index, edit in enumerate(self.edits):
            if statement := self._statements.get(edit):
                wide = statements.refit(layout, edit, statement)
                others = (other for other in self.edits if other is not edit)
                if wide is edit or all(o.end <= wide.start or wide.end <= o.start for o in others):
                    self.edits[index] = wide

    def has_room_for(self, fix: _Prepared) -> bool:
        """Where an import goes depends on those already there, so a pass adds those of one fix."""
        named = {helper.lines[0].partition("(")[0]: helper.lines for helper in self.helpers}
        if any(named.get(h.lines[0].partition("(")[0], h.lines) != h.lines for h in fix.helpers):
            return False  # two helpers want one name
        return not fix.imports or set(self.imports) <= set(fix.imports)

    def add(self, fix: _Prepared) -> None:
        self.edits += fix.edits
        self.definitions += fix.definitions
        self.methods += fix.methods
        self.helpers += fix.helpers
        self.imports = list(dict.fromkeys(self.imports + fix.imports))


class _Claims:
    """The spans that this pass has edited."""

    def __init__(self) -> None:
        self._spans: list[Span] = []

    def overlap(self, span: Span) -> bool:
        index = bisect_left(self._spans, (span.end, 0))
        return index > 0 and self._spans[index - 1].end > span.start

    def add(self, spans: Iterable[Span]) -> None:
        for span in spans:
            insort(self._spans, span)


def apply(
    document: Document, fixes: Sequence[Sequence[Change]], line_length: int
) -> tuple[Document, list[int]]:
    """Applies, in order, each fix that is clear of those before it. Gives their positions too."""
    blocks = [[c.span for c in fix if isinstance(c, plans.IndentBlock)] for fix in fixes]
    others = [number for number, spans in enumerate(blocks) if not spans]
    edits, applied = _edits(Layout(document, line_length), [fixes[number] for number in others])
    if applied or len(others) == len(fixes):
        return document.edited(edits), [others[number] for number in applied]
    # A guard moves whole blocks, so it has a pass to itself, and it indents its own edits too.
    number = next(number for number, spans in enumerate(blocks) if spans)
    room = line_length - len(Layout(document, line_length).indent.expandtabs(4))
    edits, _ = _edits(Layout(document, room), [fixes[number]])
    return guarded(document, edits, blocks[number]), [number]


def _edits(layout: Layout, fixes: Sequence[Sequence[Change]]) -> tuple[list[Edit], list[int]]:
    claims, done = _Claims(), _Prepared()
    spaced: set[int] = set()  # lines that now have blank lines above them
    carried_out: set[int] = set()  # findings that are fixed together share one plan
    moving = {span for changes in fixes for span in _moved_spans(changes)}
    defined: set[str] = set()  # equal closures have one name, and the others wait for the first
    for changes in fixes:
        names = {c.name for c in changes if isinstance(c, plans.Hoist) and not c.statement}
        if id(changes) in carried_out or names & defined or _must_wait(changes, claims, moving):
            continue
        fix = _Prepared()
        for change in changes:
            _prepare(layout, change, fix, spaced)
        fix.refit(layout)
        if done.has_room_for(fix) and not any(map(claims.overlap, fix.spans)):
            claims.add(fix.spans)
            done.add(fix)
            defined |= names
            carried_out.add(id(changes))
    applied = [number for number, changes in enumerate(fixes) if id(changes) in carried_out]
    definitions = _definitions(layout, [*_helpers(layout, done.helpers), *done.definitions], spaced)
    places = {edit.start for edit in definitions}
    imports = add_imports(layout, done.imports, places)
    return [*imports, *done.methods, *definitions, *done.edits], applied


def _moved_spans(changes: Sequence[Change]) -> list[Span]:
    return [change.span for change in changes if isinstance(change, plans.Hoist | plans.MoveClass)]


def _must_wait(changes: Sequence[Change], claims: _Claims, moving: set[Span]) -> bool:
    """Whether code that the fix copies or depends on is edited in this pass, or has yet to be."""
    waits = [change for change in changes if isinstance(change, plans.Wait)]
    own = _moved_spans(changes)
    if any(wait.required or (wait.span in moving and wait.span not in own) for wait in waits):
        return True
    return any(map(claims.overlap, [*own, *(wait.span for wait in waits)]))


def _prepare(layout: Layout, change: Change, fix: _Prepared, spaced: set[int]) -> None:
    match change:
        case plans.ReplaceExpression():
            fix.replace(layout, change, change.code)
        case plans.ExtendCall():
            fix.replace(layout, change, extended(layout, change))
        case plans.ReplaceStatement():
            fix.edits.append(statements.replace_statement(layout, change))
        case plans.InsertLines():
            fix.edits.append(statements.insert_lines(layout, change))
        case plans.Import():
            fix.imports.append(change)
        case plans.Hoist(statement=Span() as statement):
            code = hoisted(layout, change)
            fix.edits.append(statements.define_in_place(layout, statement, code, spaced))
        case plans.Hoist(after=Span() as neighbour):
            fix.methods.append(methods.after(layout, neighbour, hoisted(layout, change)))
        case plans.Hoist(before=int(before)):
            fix.definitions.append((before, hoisted(layout, change)))
        case plans.MoveClass():
            fix.definitions.append((change.before, moved(layout, change)))
        case plans.ReplaceHeader():
            fix.edits.append(replace_header(layout, change))
        case plans.AddMethod():
            fix.edits += methods.add_method(layout, change)
            fix.claims.append(methods.class_keyword(change))
        case plans.AddStatements():
            fix.edits.append(methods.add_statements(layout, change))
        case plans.AddHelper():
            fix.helpers.append(change)
        case plans.BindDefaults():
            fix.edits.append(bind_defaults(layout, change))
        case plans.Wrap():
            fix.edits.append(tracking.wrap(layout, change))
        case plans.CopyParameter():
            fix.edits.append(tracking.copy_parameter(layout, change))
        case plans.SpellOut():
            fix.edits += tracking.spell_out(layout, change)


def _helpers(layout: Layout, helpers: list[plans.AddHelper]) -> list[tuple[int, str]]:
    earliest: dict[tuple[str, ...], plans.AddHelper] = {}
    for plan in sorted(helpers, key=lambda plan: plan.before):
        earliest.setdefault(plan.lines, plan)
    return [(plan.before, methods.helper(layout, plan)) for plan in earliest.values()]


def _definitions(
    layout: Layout, definitions: list[tuple[int, str]], spaced: set[int]
) -> list[Edit]:
    by_place: dict[int, list[str]] = defaultdict(list)
    for before, code in definitions:
        by_place[before].append(code + "\n" * layout.gap)
    edits = []
    for before, codes in by_place.items():
        start = layout.comments_above(before)
        is_spaced = layout.opens_cell(start) or start in spaced
        # An `if TYPE_CHECKING:` stands closer to the imports than a definition does.
        gap = 1 if codes[0].startswith("if ") else layout.gap
        missing = 0 if is_spaced else gap - layout.blank_lines_before(start)
        code = "\n" * missing + "".join(codes)
        if missing < 0 and gap < layout.gap:
            start, code = layout.line_start(start - 1), code[:-1]
        edits.append(layout.edit(start, start, code))
    return edits
