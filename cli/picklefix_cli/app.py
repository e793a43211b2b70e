"""The Typer application, and how its failures become one line and an exit code."""

import errno
from typing import Annotated

import typer

from picklefix.model.findings import FEWER_JOBS, UsageError
from picklefix_cli import commands, terminal
from picklefix_cli.outcome import TROUBLE
from picklefix_cli.trace import command

app = typer.Typer(
    name="picklefix",
    help="Find and rewrite the code that stops a model, dataset or task from being saved.",
    epilog="Exit codes: 0 nothing found, 1 something found, 2 bad usage or a file in error.",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(commands.check)
app.command()(commands.diff)
app.command()(commands.fix)
app.command()(commands.rule)
app.command(context_settings=command.CONTEXT_SETTINGS)(command.trace)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        terminal.show([f"picklefix {version('picklefix')}"])
        raise typer.Exit


@app.callback(invoke_without_command=True)
def _before_command(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    if context.invoked_subcommand is None:
        typer.echo(context.get_help(), err=True)
        raise typer.Exit(TROUBLE)


def run() -> int:
    """Run the command that `sys.argv` names, and return its exit code."""
    try:
        # On Windows, Typer would expand the wildcards of `--exclude` and of a traced command too.
        return int(
            app(prog_name="picklefix", standalone_mode=False, windows_expand_args=False) or 0
        )
    except Exception as error:
        terminal.show_error(_describe(error))
        return TROUBLE


def _describe(error: Exception) -> str:
    from concurrent.futures import BrokenExecutor

    if isinstance(error, BrokenExecutor):
        return f"a worker process was killed, probably for lack of memory; {FEWER_JOBS}"
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return f"ran out of memory; {FEWER_JOBS}"
    if isinstance(error, UsageError | OSError):
        return str(error)
    if hasattr(error, "format_message"):  # Typer keeps the base of its usage errors private
        return str(error.format_message())
    return f"this is a bug in picklefix: {type(error).__name__}: {error}"
