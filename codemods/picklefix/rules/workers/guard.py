"""Decides which statements go under a new main guard, and which a worker's import must run.

A value that workers read stays outside if the import is sure to make it again. Otherwise it goes
inside and is handed over.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import groupby

from picklefix.analysis.project.call_chains import import_of, is_in_package
from picklefix.analysis.syntax.nodes import (
    Comprehension,
    Def,
    Loop,
    is_within,
    last_name,
    top_statement,
)
from picklefix.analysis.syntax.scopes import Variable, enclosing_function, module_of, variable_of
from picklefix.frameworks.schema import Conduct
from picklefix.model.findings import Fix
from picklefix.model.plans import Change, IndentBlock, Span
from picklefix.refactor import placement
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hazards import sent_route
from picklefix.refactor.replacing import must_come_first, whole_span
from picklefix.rules.workers import handover
from picklefix.rules.workers.conduct import ONLY_ONCE, conduct_of
from picklefix.rules.workers.launches import STOPGAP, Launch, sets_start_method
from picklefix.rules.workers.loaders import possible_loader
from picklefix.rules.workers.needs import Need, continued_generator, is_set_by, reads_in
from picklefix.rules.workers.order import may_precede
from picklefix.rules.workers.parent_state import ParentState, may_be_a_setting
from picklefix.rules.workers.script import Script, is_guard
from picklefix.rules.workers.steps import Step, is_code, steps_of, writers_of
from picklefix.rules.workers.tasks import initializer_code, possible_worker_code

GIVE_A_SEED = f"Give each task a seed or a generator of its own. {STOPGAP}"
_SETTINGS = Conduct.SETS | Conduct.TUNES
_DOUBTFUL = Conduct.ACTS | Conduct.UNKNOWN
_LOOPS = Loop | Comprehension
_FIND_NAMES = {"builtins.globals", "builtins.eval", "builtins.exec"}


def plan_guard(check: Check, whole: Script) -> Fix:
    _require_a_script(check)
    return _Planner(check, whole).fix()


def plan_guard_of(check: Check, calls: list[ast.Call], whole: Script) -> Fix:
    """For a script that has a guard, and only sets the start method above it."""
    _require_a_script(check)
    statements = {whole.statement_of(call) for call in calls}
    steps = [s for s in steps_of(check.program, check.module) if statements & {*s.statements}]
    if any(step.binds or step.changes or step.conduct & _SETTINGS for step in steps):
        raise NoFix(
            "the statement that sets the start method does more that workers may need",
            "Move the call of `set_start_method` under the guard.",
        )
    blocks = tuple(IndentBlock(_span(check, [step])) for step in steps)
    return Fix('Put it under `if __name__ == "__main__":`.', "".join(_loader_risks(check)), blocks)


def _require_a_script(check: Check) -> None:
    importer = import_of(check.program, check.module)
    if importer or check.module.path.name == "__init__.py":
        user = check.where(importer) if importer else "every user of the package"
        raise NoFix(
            f"{user} imports this file, and would lose what goes under a guard",
            f"Move that code into a function, and call it under the main script's guard. {STOPGAP}",
        )


def _loader_risks(check: Check) -> Iterator[str]:
    if loader := possible_loader(check.program, check.module):
        yield f"{check.where(loader)} may run this file, and would lose what goes under a guard"


def _span(check: Check, steps: list[Step]) -> Span:
    first, last = steps[0].statements[0], steps[-1].statements[-1]
    return Span(whole_span(check, first).start, check.module.span(last).end)


class _Planner:
    def __init__(self, check: Check, whole: Script) -> None:
        self._check, self._program, self._whole = check, check.program, whole
        self._steps = steps_of(check.program, check.module)
        self._step_of = {each: step for step in self._steps for each in step.statements}
        self._writers = writers_of(check.program, self._steps)
        self._starting: dict[Launch, list[Step]] = {}
        for node, launch in whole.starts:
            self._starting.setdefault(launch, []).extend(s for s in self._steps if node in s.reach)
        self._starts = {step for steps in self._starting.values() for step in steps}
        self._first = min(step.index for step in self._starts)
        self._last = max(step.index for step in self._starts)
        # A worker reads a file after the script has written to it, or has left its folder.
        writes = any(Conduct.WRITES in step.conduct for step in self._steps[: self._last + 1])
        self._doubtful = _DOUBTFUL | Conduct.READS if writes else _DOUBTFUL
        self._handing: set[Step] = set()  # those that will read what is handed over
        self._repeatable = self._find_repeatable()
        self._outside: set[Step] = set()
        self._risks: list[str] = []

    def _find_repeatable(self) -> set[Step]:
        found: set[Step] = set()
        for step in self._steps:
            is_pure = not self._is_for_the_parent(step) and not step.conduct & self._doubtful
            if step.is_import or (is_pure and found.issuperset(self._inputs(step))):
                found.add(step)
        return found

    def _is_for_the_parent(self, step: Step) -> bool:
        if step in self._starts or step in self._handing or is_guard(step.statements[0]):
            return True
        calls = step.reach.calls()
        return bool(step.conduct & ONLY_ONCE) or any(
            sets_start_method(self._program, call) for call in calls
        )

    def _inputs(self, step: Step) -> list[Step]:
        return [w for v in step.reads for w in self._writers[v] if w.index < step.index]

    def _is_stable(self, variable: Variable) -> bool:
        """Whether an import leaves it as every forked worker has it."""
        writers = self._writers[variable]
        is_early = len(writers) == 1 or all(w.index < self._first or w.is_import for w in writers)
        return is_early and self._repeatable.issuperset(writers)

    def fix(self) -> Fix:
        needs = self._needs()
        for step in self._steps:
            self._keep_if_wanted(step)
        for step in self._steps[: self._last + 1]:
            self._keep_settings(step)
        self._keep_neighbours()
        runs = groupby(self._steps, lambda s: s in self._outside or is_guard(s.statements[0]))
        blocks = [_span(self._check, list(steps)) for is_left, steps in runs if not is_left]
        changes: list[Change] = [*map(IndentBlock, blocks)]
        for launch in (launch for launch in needs if needs[launch]):
            own = placement.placement(self._check, launch.call)
            before = next((start for start, end in blocks if start <= own < end), own)
            handed = handover.hand_over(self._check, launch, needs[launch], before, self._is_inside)
            changes += [change for change in handed.changes if change not in changes]
            self._risks += handed.risks
        self._risks += self._left_in_the_parent(needs)
        self._risks += _loader_risks(self._check)
        self._risks += self._as_a_library({n.variable for each in needs.values() for n in each})
        names = dict.fromkeys(f"`{need.variable.name}`" for each in needs.values() for need in each)
        description = 'Put what only the parent should run under `if __name__ == "__main__":`'
        description += f", and hand {', '.join(names)} to the workers." if names else "."
        return Fix(description, "; ".join(dict.fromkeys(self._risks)), tuple(changes))

    def _left_in_the_parent(self, needs: dict[Launch, list[Need]]) -> Iterator[str]:
        inside = [step for step in self._steps if step not in self._outside]
        skipped = [node for step in inside for node in step.reach.nodes]
        guarded = [n for step in inside if is_guard(step.statements[0]) for n in step.reach.nodes]
        for launch, handed in needs.items():
            state = ParentState(self._check, launch, skipped)
            yield from state.risks({need.variable for need in handed})
            yield from ParentState(self._check, launch, guarded).settings()

    def _as_a_library(self, handed: set[Variable]) -> Iterator[str]:
        """The file may be there to be imported, by code that is not seen."""
        inside = [
            s for s in self._steps if s not in self._outside and not is_guard(s.statements[0])
        ]
        statements = (each for step in inside for each in step.statements)
        only_assigns = all(isinstance(each, ast.Assign | ast.AnnAssign) for each in statements)
        is_module = is_in_package(self._program, self._check.module)
        for variable in (variable for step in inside for variable in step.binds):
            is_offered = variable not in handed and self._is_unrun(variable)
            if only_assigns + is_module + is_offered > 1:
                yield f"code that imports this file would no longer find `{variable.name}`"
                return

    def _is_unrun(self, variable: Variable) -> bool:
        """Whether a function reads it that the script is not seen to call."""
        readers = filter(None, map(enclosing_function, variable.reads))
        return not {*readers} <= self._whole.running.entered.keys()

    def _needs(self) -> dict[Launch, list[Need]]:
        while True:
            needs = {launch: self._provide(launch) for launch in self._starting}
            calls = [launch.call for launch in needs if needs[launch]]
            handing = {step for step in self._steps if any(call in step.reach for call in calls)}
            if handing <= self._handing:
                return needs
            self._handing |= handing
            self._repeatable, self._outside, self._risks = self._find_repeatable(), set(), []

    def _is_inside(self, node: ast.AST) -> bool:
        step = self._step_of.get(top_statement(node))
        return step is not None and step not in self._outside

    def _provide(self, launch: Launch) -> list[Need]:
        """Keeps outside what the workers of a launch need. Gives what must be handed over."""
        check, program = self._check, self._program
        if draw := continued_generator(program, launch, self._whole.reach):
            raise NoFix(
                f"the workers draw from a seeded global generator at {check.where(draw)}, and "
                "spawned ones would silently get other numbers",
                GIVE_A_SEED,
            )
        code, handed = possible_worker_code(program, launch), []
        for function in code.entered:
            step = self._step_of.get(top_statement(function.node))
            if step and not isinstance(function.node, ast.Lambda):
                self._keep(step, f"`{function.name}`")
                outermost = variable_of([*function.chain()][-1].node)
                if sum(outermost in w.binds and w.is_definition for w in self._steps) > 1:
                    self._require_one_definition(outermost)
        for call in code.calls():
            if module_of(call) is check.module and _FIND_NAMES & {*program.names(call.func)}:
                self._risks.append(
                    f"`{last_name(call)}` at {check.where(call)} may need any global"
                )
        last = max(step.index for step in self._starting[launch])
        for need in reads_in(program, code):
            for variable in dict.fromkeys([need.target, need.variable]):
                writers = self._writers[variable]
                if (
                    not writers
                    or self._is_stable(variable)
                    or (is_code(variable) and len(writers) == 1)
                ):
                    for writer in writers:
                        self._keep(writer, f"`{variable.name}`")
                elif writers[0].index <= last and self._must_hand_over(launch, need, variable):
                    handed.append(need._replace(is_changed_in_place=self._is_changed(variable)))
        return handed

    def _is_changed(self, variable: Variable) -> bool:
        return any(variable in step.changes for step in self._writers[variable])

    def _must_hand_over(self, launch: Launch, need: Need, variable: Variable) -> bool:
        """Where it cannot, a value that only may differ is made again, at a risk."""
        check, writers = self._check, self._writers[variable]
        if is_set_by(self._program, initializer_code(self._program, launch), need):
            return False
        self._require_one_definition(variable)
        try:
            handover.require_room(check, launch, need)
            handover.require_transferable(check, launch, need, lambda _: True)
        except NoFix:
            is_late = len(writers) > 1 and writers[-1].index >= self._first
            if is_late or any(map(self._is_for_the_parent, self._with_inputs(writers))):
                raise
            for writer in writers:
                self._keep(writer, f"`{variable.name}`")
            return False
        return True

    def _require_one_definition(self, variable: Variable) -> None:
        is_defined = any(isinstance(binding, Def | ast.ClassDef) for binding in variable.bindings)
        if is_defined and not self._is_stable(variable):
            where = self._check.where(self._writers[variable][-1].statements[0])
            raise NoFix(
                f"`{variable.name}` is bound again at {where}, and a spawned worker would know "
                "only one of them",
                f"Give each a name of its own. {STOPGAP}",
            )

    def _with_inputs(self, steps: list[Step]) -> list[Step]:
        found = list(steps)
        for step in found:
            inputs = () if step.is_import else dict.fromkeys(self._inputs(step))
            found += [other for other in inputs if other not in found]
        return found

    def _keep(self, wanted: Step, what: str) -> None:
        """Leaves a step outside, with all that it reads."""
        for step in self._with_inputs([wanted]) if wanted not in self._outside else ():
            where = self._check.where(step.statements[0])
            if self._is_for_the_parent(step):
                raise NoFix(
                    f"workers need {what}, which depends on {where}, and only the parent may run "
                    "that",
                    f"Define it at the top level, from imports and constants alone. {STOPGAP}",
                )
            if step.conduct & self._doubtful:
                self._risks.append(
                    f"each worker would run {where} again, perhaps with another result, since it "
                    f"needs {what}"
                )
            self._outside.add(step)

    def _keep_if_wanted(self, step: Step) -> None:
        """Imports, definitions, and the constants of functions that nothing is seen to call."""
        first = step.statements[0]
        if step.is_import or (step.index == 0 and must_come_first(first)):
            self._outside.add(step)
        elif step in self._repeatable:
            is_constant = not step.conduct and any(map(self._is_constant, step.binds))
            if step.is_definition or is_constant:
                for writer in [
                    step,
                    *(w for v in step.binds if is_constant for w in self._writers[v]),
                ]:
                    if writer in self._repeatable:
                        self._keep(writer, "")
        elif isinstance(first, ast.ClassDef) and sent_route(self._check, first):
            self._keep(step, f"`{first.name}`")

    def _is_constant(self, variable: Variable) -> bool:
        return self._is_stable(variable) and self._is_unrun(variable)

    def _keep_settings(self, step: Step) -> None:
        if is_guard(step.statements[0]):
            return
        is_early = step.index < self._first
        if step.conduct & _SETTINGS and step in self._repeatable and is_early:
            self._keep(step, "")
        for node in step.doing(Conduct.SETS | Conduct.MAY_SET) if step not in self._outside else ():
            if not self._concerns_workers(step, node):
                continue
            where = self._check.where(node)
            if Conduct.SETS in conduct_of(self._program, node):
                self._risks.append(f"a spawned worker would not have the setting of {where}")
            elif not any(may_be_a_setting(self._program, each, node) for each in self._starting):
                continue
            elif self._can_repeat_all_but(step, node):
                self._outside.update(self._with_inputs([step]))
                self._risks.append(f"each worker would repeat {where}, which may be a setting")
            else:
                self._risks.append(f"a spawned worker would skip {where}, which may be a setting")

    def _concerns_workers(self, step: Step, node: ast.AST) -> bool:
        """Not what they run themselves, nor what follows the last start."""
        program = self._program
        if any(node in possible_worker_code(program, launch) for launch in self._starting):
            return False
        return step.index < self._last or any(self._starts_after(step, node))

    def _starts_after(self, step: Step, node: ast.AST) -> Iterator[bool]:
        for start, _ in self._whole.starts:
            yield start in step.reach and may_precede(self._program, node, start) is not False

    def _can_repeat_all_but(self, step: Step, node: ast.AST) -> bool:
        is_alone = step.doing(self._doubtful) == [node] and is_within(node, step.statements[0])
        is_free = not self._is_for_the_parent(step) and step.index < self._first
        return is_alone and is_free and self._repeatable.issuperset(self._inputs(step))

    def _keep_neighbours(self) -> None:
        """A quick and harmless step below one that stays outside stays too, for the shortest diff.

        Not if it starts a value that the parent goes on to change: to a worker that reads it
        unseen, no value is better than an old one.
        """
        for step in self._steps[: self._last]:
            follows = step.index == 0 or self._steps[step.index - 1] in self._outside
            is_harmless = step in self._repeatable and Conduct.READS not in step.conduct
            is_quick = not step.reach.entered and not any(isinstance(n, _LOOPS) for n in step.own)
            if (
                follows
                and is_harmless
                and is_quick
                and self._outside.issuperset(self._inputs(step))
            ):
                written = (*step.binds, *step.changes)
                if all(self._is_stable(v) or not _is_read_by_functions(v) for v in written):
                    self._outside.add(step)


def _is_read_by_functions(variable: Variable) -> bool:
    return any(map(enclosing_function, variable.reads))
