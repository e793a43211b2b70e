"""trace: run a command, and name every culprit of its pickling failures."""

import sys
from typing import Annotated, Literal

import typer

from picklefix.model.findings import UsageError
from picklefix_cli import terminal
from picklefix_cli.options import Form, UnsafeFixes

# From the command's first word on, options are the command's own.
CONTEXT_SETTINGS = {"allow_interspersed_args": False}

_NOT_EXECUTABLE, _NOT_FOUND, _KILLED = 126, 127, 128  # as in a shell
_MOST_RUNS = 10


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
    rerun: Annotated[
        bool,
        typer.Option(
            "--rerun",
            help="With --fix: run again until COMMAND passes or nothing more can be fixed, "
            f"{_MOST_RUNS} runs at most.",
        ),
    ] = False,
    start_method: Annotated[
        Literal["spawn", "forkserver", "fork"] | None,
        typer.Option(
            help="The default way to start workers: spawn as on macOS and Windows, "
            "forkserver as on Linux from Python 3.14, fork as before that."
        ),
    ] = None,
) -> None:
    """Run a program, and name the lines at fault if saving, loading or a worker fails.

    Exits as the program did.
    """
    from picklefix_cli.trace import process, rounds, runs

    if fix and diff:
        raise UsageError("give either --fix or --diff, not both")
    given = {"unsafe_fixes": unsafe_fixes, "form": form}
    options = {name: value for name, value in given.items() if value is not None}
    if options and not (fix or diff):
        raise UsageError("--unsafe-fixes and --form need --fix or --diff")
    if rerun and not fix:
        raise UsageError("--rerun needs --fix")
    if sys.platform == "win32" and start_method not in (None, "spawn"):
        raise UsageError("Windows has no start method but spawn")
    status = 0

    def start() -> runs.Run:
        nonlocal status
        try:
            run = runs.run(command, start_method, keep_stdout=diff)
        except OSError as error:
            terminal.show_error(f"cannot run {command[0]}: {error.strerror}")
            missing = isinstance(error, FileNotFoundError)
            raise typer.Exit(_NOT_FOUND if missing else _NOT_EXECUTABLE) from None
        status = run.ending.status
        return run

    try:
        if rerun:
            rounds.rerun(start, command, options, _MOST_RUNS)
        else:
            rounds.conclude(start(), command, "fix" if fix else "diff" if diff else None, options)
    except (UsageError, OSError) as error:  # the status stays the command's
        terminal.show_error(str(error))
    if status < 0:
        process.die_of(-status)
    raise typer.Exit(status if status >= 0 else _KILLED - status)
