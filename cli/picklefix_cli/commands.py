"""check, diff, fix and rule. The engine is imported on use, to keep `--help` quick."""

import difflib
import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from picklefix.model.findings import Report, UsageError
from picklefix_cli import terminal
from picklefix_cli.options import Flags, complete_rule, with_flags
from picklefix_cli.outcome import CLEAN, FOUND, Command, Outcome
from picklefix_cli.printing import DiffFormat, ReportFormat, print_diff, print_report

_STDIN = Path("-")

ReportFormatOption = Annotated[ReportFormat, typer.Option(help="How findings are printed.")]


@with_flags
def check(
    flags: Flags,
    output_format: ReportFormatOption = "full",
    fix: Annotated[bool, typer.Option("--fix/--no-fix", help="Act as `picklefix fix`.")] = False,
    diff: Annotated[bool, typer.Option("--diff", help="Act as `picklefix diff`.")] = False,
) -> None:
    """Report what cannot be saved. Writes nothing, unless you add --fix."""
    if diff:  # as in ruff, it outranks --fix
        _diff(flags, "patch")
    else:
        _report("fix" if fix else "check", flags, output_format)


@with_flags
def diff(
    flags: Flags,
    output_format: Annotated[
        DiffFormat, typer.Option(help="A bare patch, or a comment for a pull request.")
    ] = "patch",
) -> None:
    """Print the fixes as one patch for `git apply`. Writes nothing."""
    _diff(flags, output_format)


@with_flags
def fix(flags: Flags, output_format: ReportFormatOption = "full") -> None:
    """Rewrite files in place, and report what is left."""
    _report("fix", flags, output_format)


def rule(
    name: Annotated[
        str | None,
        typer.Argument(metavar="NAME", help="The rule to explain.", autocompletion=complete_rule),
    ] = None,
) -> None:
    """List the rules, or explain one."""
    from picklefix.rules import RULES

    if name is None:
        width = max(map(len, RULES)) + 2
        terminal.show([(r.name.ljust(width), "bold"), (r.summary, "")] for r in RULES.values())
    elif name in RULES:
        terminal.show_markdown(RULES[name].page)
    else:
        close = difflib.get_close_matches(name, RULES, n=1)
        hint = f"did you mean {close[0]!r}?" if close else "`picklefix rule` lists them"
        raise UsageError(f"unknown rule {name!r}; {hint}")


def _report(command: Command, flags: Flags, output_format: ReportFormat) -> NoReturn:
    source, file = _standard_input(flags), _output_file(flags)
    outcome = _run(command, flags, source)
    stderr = False
    if command == "fix" and source is not None:
        rewrites = outcome.report.rewrites
        terminal.show_source(rewrites[0].after if rewrites else source)
        stderr = file is None
    with terminal.output_to(file):
        print_report(
            outcome, output_format, statistics=flags.statistics, quiet=flags.quiet, stderr=stderr
        )
    _exit(outcome, flags)


def _diff(flags: Flags, output_format: DiffFormat) -> NoReturn:
    source, file = _standard_input(flags), _output_file(flags)
    outcome = _run("diff", flags, source)
    with terminal.output_to(file):
        print_diff(outcome, output_format, statistics=flags.statistics, quiet=flags.quiet)
    _exit(outcome, flags)


def _exit(outcome: Outcome, flags: Flags) -> NoReturn:
    raise typer.Exit(CLEAN if flags.exit_zero and outcome.exit_code == FOUND else outcome.exit_code)


def _output_file(flags: Flags) -> Path | None:
    """Tried before the run, so that no file is rewritten and its report then lost."""
    path = flags.output_file
    if path is None or path == _STDIN:
        return None
    if path.suffix in (".py", ".ipynb") and path.exists():
        raise UsageError(f"--output-file would overwrite the source file {path}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.is_fifo():  # its reader would take this for the end
            path.open("ab").close()
    except OSError as error:
        raise UsageError(f"--output-file: cannot write {path}: {error.strerror}") from None
    return path


def _standard_input(flags: Flags) -> bytes | None:
    paths = flags.paths or []
    if _STDIN not in paths and flags.stdin_filename is None:
        return None
    if any(path != _STDIN for path in paths):
        raise UsageError("standard input (- or --stdin-filename) cannot be mixed with other paths")
    if flags.since is not None and flags.stdin_filename is None:
        raise UsageError("--since needs --stdin-filename to find standard input in the history")
    return sys.stdin.buffer.read()


def _run(command: Command, flags: Flags, source: bytes | None) -> Outcome:
    from picklefix import engine
    from picklefix.engine import inputs

    options, rewrite = flags.options(), command != "check"
    since, forced = flags.since, flags.force_exclude
    if source is None:
        with terminal.progress_bar(wanted=not flags.quiet) as progress:
            report = inputs.on_paths(
                flags.targets(),
                options,
                rewrite=rewrite,
                since=since,
                progress=progress,
                force_exclude=forced,
            )
        if command == "fix":
            report = engine.write(report)
    elif flags.stdin_filename is None:
        report = inputs.on_snippet(source, Path("<stdin>"), options, rewrite=rewrite)
    else:
        report = inputs.on_buffer(
            source,
            flags.stdin_filename,
            options,
            rewrite=rewrite,
            since=since,
            force_exclude=forced,
        )
    return Outcome(command, report, _allows_unsafe_fixes(report, flags), flags.since)


def _allows_unsafe_fixes(report: Report, flags: Flags) -> bool:
    from picklefix.engine.inputs import settings_for

    if flags.unsafe_fixes is not None:
        return flags.unsafe_fixes
    paths = {f.location.path for f in report.findings if f.fix and not f.fix.safe}
    # `<stdin>` is the one path that is not absolute: it has no project, and so no settings.
    return all(path.is_absolute() and settings_for(path).unsafe_fixes for path in paths)
