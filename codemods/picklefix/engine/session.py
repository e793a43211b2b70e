"""Checks or rewrites the files of one project, one at a time, in one process."""

from __future__ import annotations

import gc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from picklefix.analysis import limits
from picklefix.analysis.lazy.index import Table
from picklefix.analysis.program import Program
from picklefix.analysis.project.files import Project
from picklefix.analysis.project.lookup import classes_named, similar_names
from picklefix.analysis.project.versions import Versions
from picklefix.analysis.syntax.modules import Module
from picklefix.engine import sightings
from picklefix.engine.checker import Checked, check_file
from picklefix.frameworks import Knowledge
from picklefix.frameworks.schema import Effect
from picklefix.model.findings import FEWER_JOBS, Finding, Sighting, Unshown
from picklefix.model.plans import NewModule
from picklefix.model.settings import Settings
from picklefix.refactor.context import Check, Reach
from picklefix.sources import syntax
from picklefix.sources.documents import Document
from picklefix.sources.errors import SourceError
from picklefix.sources.quick_syntax import looks_broken


@dataclass(frozen=True)
class Task:
    path: str
    rewrite: bool = False
    thorough: bool = True  # check the syntax even of a file that has nothing to report
    document: Document | None = None  # as an earlier round left it
    only: frozenset[int] | None = None  # the offsets, in the original text, of the sites to handle
    sightings: tuple[Sighting, ...] | None = None
    siblings: Reach = Reach.NONE
    settings: Settings | None = None  # where this file's differ from the project's


@dataclass
class Outcome:
    findings: list[Finding] = field(default_factory=list)
    fixed: list[Finding] = field(default_factory=list)
    hidden: int = 0
    unshown: list[Unshown] = field(default_factory=list)
    unfinished: int = 0
    document: Document | None = None  # if it changed
    created: Document | None = None  # a new file that it needs
    error: str = ""

    def left_with(self, checked: Checked) -> Outcome:
        self.findings, self.unshown = checked.findings, checked.unshown
        self.hidden, self.unfinished = checked.hidden, checked.unfinished
        return self


class Session:
    def __init__(
        self,
        root: Path,
        contents: Mapping[str, bytes],
        settings: Settings,
        *,
        screen: bool = True,
        tables: Sequence[Table] = (),
    ) -> None:
        self._project_settings = self._settings = settings
        self._project = Project(root, contents, screen=screen, tables=tables)
        self._known = Knowledge(settings)
        self._versions = Versions(self._project, settings)
        self._program = self._fresh_program()

    def _fresh_program(self) -> Program:
        return Program(self._project, self._known)

    def update(self, changed: Mapping[str, bytes]) -> None:
        if self._project.update(changed):
            self._program = self._fresh_program()

    def reach_into(self, packages: frozenset[str]) -> Reach:
        if not self._project.imports_any(packages):
            return Reach.NONE
        return Reach.COPIES if self._program.may_have(Effect.COPIES) else Reach.IMPORTS

    def has_class(self, name: str) -> bool:
        return bool(classes_named(self._program, name))

    def classes_like(self, name: str) -> list[str]:
        return similar_names(self._program, name)

    def handle(self, task: Task) -> Outcome:
        try:
            return self._handle(task)
        except SourceError as error:
            return Outcome(error=str(error))
        except MemoryError:
            self._program = self._fresh_program()
            return Outcome(error=f"ran out of memory; {FEWER_JOBS}")
        except Exception as error:  # one file's trouble must not stop the others
            self._program = self._fresh_program()
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            plea = "This is a bug in picklefix; please report it with this file"
            return Outcome(error=f"internal error ({cause}). {plea}")
        finally:
            self._project.release(task.path)

    def _handle(self, task: Task) -> Outcome:
        self._settings = task.settings or self._project_settings
        module = self._project.load(task.path)
        is_validated = bool(task.document)
        if not is_validated and (task.thorough or not module.outline or looks_broken(module.code)):
            syntax.validate(module.document)
            is_validated = True
        sighted = None if task.sightings is None else sightings.matcher(module, task.sightings)
        document = task.document or module.document
        checked = self._check(self._program, module, task, document, task.only, sighted)
        if checked.findings and not is_validated:
            syntax.validate(module.document)
        if not task.rewrite:
            return Outcome().left_with(checked)
        try:
            return self._rewrite(task, document, checked)
        finally:
            self._project.show(task.path, module)
            if checked.findings:
                gc.collect(0)  # the collector is off, and each pass leaves a whole analysis behind

    def _rewrite(self, task: Task, document: Document, checked: Checked) -> Outcome:
        """Edits and checks again, until no fix is left."""
        outcome, only, sighted = Outcome(), task.only, None
        first_seen = {} if task.document else {f._offset: f for f in checked.findings}
        if task.sightings is not None:  # lines move, so from here on the sites go by origin
            only, sighted = frozenset(first_seen), sightings.anywhere(task.sightings)
        start: Document | None = document
        for _ in range(limits.PASSES.most):
            edited, fixed = self._apply(document, checked)
            if not fixed and outcome.document and start:
                edited, start = self._formatted(start, document), None
            if not fixed and edited is document:
                break
            outcome.fixed += [first_seen.get(finding._offset, finding) for finding in fixed]
            document = outcome.document = edited
            module = Module(document, whole=not self._project.screen)
            self._project.show(task.path, module)
            checked = self._check(self._fresh_program(), module, task, document, only, sighted)
        return outcome.left_with(checked)

    def _formatted(self, before: Document, after: Document) -> Document:
        from picklefix.transforms.formatting import formatted

        return formatted(before, after, self._settings.line_length)

    def _check(
        self,
        program: Program,
        module: Module,
        task: Task,
        document: Document,
        only: frozenset[int] | None,
        sighted: sightings.Sighted | None,
    ) -> Checked:
        check = Check(program, module, self._settings, self._versions, task.siblings)
        is_wanted = None if only is None else lambda at: document.origin(at) in only
        return check_file(check, is_wanted, sighted)

    def _apply(self, document: Document, checked: Checked) -> tuple[Document, list[Finding]]:
        """One pass, innermost code first. Gives the new text and the findings that it fixed."""
        unsafe = self._settings.unsafe_fixes
        fixable = [f for f in checked.findings if f.fix and (f.fix.safe or unsafe)]
        fixable = [finding for finding in fixable if not new_module_of(finding)]
        if not fixable:
            return document, []
        from picklefix.transforms.apply import apply

        fixable.sort(key=lambda finding: (checked.ends[finding], -finding._offset))
        plans = [finding.fix._plan for finding in fixable if finding.fix]
        edited, applied = apply(document, plans, self._settings.line_length or document.line_length)
        syntax.verify(document, edited)
        return edited, [at_origin(document, fixable[number]) for number in applied]


def at_origin(document: Document, finding: Finding) -> Finding:
    """Code that an earlier pass wrote has no origin: its offset is -1."""
    origin = document.origin(finding._offset)
    return replace(finding, _offset=-1 if origin is None else origin)


def new_module_of(finding: Finding) -> NewModule | None:
    plan = finding.fix._plan if finding.fix else ()
    return next((change for change in plan if isinstance(change, NewModule)), None)
