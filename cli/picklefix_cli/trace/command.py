"""trace: run a command, and name every culprit of its pickling failures."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import typer

from picklefix.model.findings import UsageError
from picklefix_cli import terminal
from picklefix_cli.options import Form, UnsafeFixes

# From the command's first word on, options are the command's own.
CONTEXT_SETTINGS = {"allow_interspersed_args": False}

_NOT_EXECUTABLE, _NOT_FOUND, _KILLED = 126, 127, 128  # as in a shell


def trace(
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="What to run, with its arguments.")
    ],
    fix: Annotated[bool, typer.Option("--fix", help="Rewrite the culprits in place.")] = False,
    diff: Annotated[
        bool,
        typer.Option("--diff", help="Print the fixes as a patch; COMMAND's output goes to stderr."),
    ] = False,
    unsafe_fixes: UnsafeFixes = None,
    form: Form = None,
) -> None:
    """Run a program, and name every culprit if pickling fails. Exits as the program did."""
    import tempfile

    from picklefix_cli.trace import process

    if fix and diff:
        raise UsageError("give either --fix or --diff, not both")
    given = {"unsafe_fixes": unsafe_fixes, "form": form}
    options = {name: value for name, value in given.items() if value is not None}
    if options and not (fix or diff):
        raise UsageError("--unsafe-fixes and --form need --fix or --diff")

    with tempfile.TemporaryDirectory(prefix="picklefix-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        process.plant_hooks(folder)
        started = _file_clock(folder)
        try:
            status = process.run(command, folder, keep_stdout=diff)
        except OSError as error:
            terminal.show_error(f"cannot run {command[0]}: {error.strerror}")
            missing = isinstance(error, FileNotFoundError)
            raise typer.Exit(_NOT_FOUND if missing else _NOT_EXECUTABLE) from None
        try:
            mode: Literal["fix", "diff"] | None = "fix" if fix else "diff" if diff else None
            _conclude(folder, command, started, mode, options)
        except (UsageError, OSError) as error:  # the status stays the command's
            terminal.show_error(str(error))
    if status < 0:
        process.die_of(-status)
    raise typer.Exit(status if status >= 0 else _KILLED - status)


def _file_clock(folder: Path) -> int:
    """The time as files record it, which lags behind the system's clock."""
    folder.touch()
    return folder.stat().st_mtime_ns


def _conclude(
    folder: Path,
    command: list[str],
    started: int,
    mode: Literal["fix", "diff"] | None,
    options: Mapping[str, object],
) -> None:
    from picklefix.runtime import hooks
    from picklefix_cli.trace import report
    from picklefix_cli.trace.failures import read

    if not (folder / hooks.STARTED).exists():
        _note(
            "nothing was traced. The command must start Python 3.8 or later, "
            "without -E, -I or -S, and pass PYTHONPATH on."
        )
    if (trouble := folder / hooks.TROUBLE).exists():
        _note(f"a failure could not be examined: {trouble.read_text('utf-8')}")
    failures = read(folder / hooks.JOURNAL)
    if failures:
        terminal.show(report.render(failures), stderr=True)
    culprits = [c for failure in failures if not failure.caught for c in failure.culprits]
    if not culprits:
        if mode:
            _note("no pickling failure to fix.")
        return

    from picklefix_cli.trace import fixes

    scope = fixes.Scope(fixes.project_roots(command), started, _file_clock(folder))
    if mode:
        fixes.repair(mode, culprits, scope, options)
    elif any(c.kind != "name" and scope.obstacle(c) is None for c in culprits):
        hint = "`picklefix trace --diff` shows the fixes there are, and `--fix` applies them."
        terminal.show([hint], stderr=True)


def _note(text: str) -> None:
    terminal.show([[("picklefix: ", "bold"), (text, "")]], stderr=True)
