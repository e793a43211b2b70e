"""What follows a run: the report, the fixes and, with `--rerun`, the next run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from picklefix.model.findings import Finding
from picklefix_cli import terminal
from picklefix_cli.trace import report
from picklefix_cli.trace.runs import Run, note
from picklefix_cli.wording import counted, place

if TYPE_CHECKING:
    from picklefix_cli.trace.fixes import Repair

Mode = Literal["fix", "diff"]


def conclude(
    run: Run, command: Sequence[str], mode: Mode | None, options: Mapping[str, object]
) -> None:
    repair = _reported(run, command, options)
    if repair is None:
        if mode:
            note("no pickling failure to fix.")
    elif mode:
        repair.show(mode, repair.apply() if mode == "fix" else repair.plan(rewrite=True))
    else:
        repair.offer()


def rerun(
    start: Callable[[], Run], command: Sequence[str], options: Mapping[str, object], most: int
) -> None:
    """Fix and run again, `most` runs at most. The last is always of the files as they are left."""
    fixed: list[Finding] = []
    for number in range(1, most + 1):
        run = start()
        repair = _reported(run, command, options)
        if repair is None:
            failed = "the command fails, and there is no pickling failure to fix"
            _sum_up(number, failed if run.ending.status else "the command passes", fixed)
            return
        if number == most:
            _sum_up(number, "which is the limit, the failures above are left", fixed)
            return
        result = repair.apply()
        fixed += result.fixed
        if not result.rewrites:
            _sum_up(number, "nothing more can be fixed", fixed)
            repair.show_left(result)
            return
        if run.ending.interrupted:
            _sum_up(
                number, "the command was interrupted, and has not run with the last fixes", fixed
            )
            return
        note(f"fixed {len(result.fixed)}. Now run {number + 1} of at most {most}.")


def _reported(run: Run, command: Sequence[str], options: Mapping[str, object]) -> Repair | None:
    """Show the failures. The engine is loaded only if one of them counts."""
    if not run.culprits:
        terminal.show(report.render(run.failures) if run.failures else (), stderr=True)
        return None
    from picklefix_cli.trace import definitions, fixes

    roots = fixes.project_roots(command)
    run = Run(run.ending, definitions.located(run.failures, roots), run.started, run.ended)
    terminal.show(report.render(run.failures), stderr=True)
    return fixes.Repair(run.culprits, fixes.Scope(roots, run.started, run.ended), options)


def _sum_up(runs: int, ending: str, fixed: Sequence[Finding]) -> None:
    note(f"after {counted(runs, 'run')}, {ending}.")
    lines = [f"  {place(f.location)}: {f.rule}: {f.fix.description}" for f in fixed if f.fix]
    heading = (
        "Changed (lines count as they did before each fix):" if lines else "Nothing was changed."
    )
    terminal.show([[(heading, "bold")], *lines], stderr=True)
