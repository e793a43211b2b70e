"""Which part of an outcome goes to which stream."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from picklefix_cli import summary, terminal
from picklefix_cli.formats import concise, full, github, gitlab, json, markdown, sarif
from picklefix_cli.outcome import Outcome
from picklefix_cli.wording import place, relative

ReportFormat = Literal["full", "concise", "json", "github", "gitlab", "sarif"]
DiffFormat = Literal["patch", "markdown"]

_RENDERERS = {
    "concise": concise.render,
    "json": json.render,
    "github": github.render,
    "gitlab": gitlab.render,
    "sarif": sarif.render,
}


def print_report(
    outcome: Outcome,
    output_format: ReportFormat = "full",
    *,
    statistics: bool = False,
    quiet: bool = False,
    stderr: bool = False,
) -> None:
    """Print the findings, errors and summary. With `stderr`, leave stdout to something else."""
    if statistics and output_format in ("full", "concise"):
        terminal.show(summary.statistics(outcome), stderr=stderr)
    elif output_format == "full":
        terminal.show(full.render(outcome, terminal.width(stderr=stderr)), stderr=stderr)
    else:
        terminal.show(_RENDERERS[output_format](outcome), stderr=stderr, wrap=False)
        if statistics:
            terminal.show(summary.statistics(outcome), stderr=True)
    _print_errors(outcome, quiet=quiet)
    if not quiet and output_format not in ("json", "sarif"):  # these hold their own account
        terminal.show(summary.closing(outcome), stderr=stderr or output_format != "full")


def print_diff(
    outcome: Outcome,
    output_format: DiffFormat = "patch",
    *,
    statistics: bool = False,
    quiet: bool = False,
) -> None:
    from picklefix.sources import patches

    if output_format == "markdown":
        terminal.show(markdown.render(outcome), wrap=False)
    else:
        terminal.show_patch(patches.render(outcome.report.rewrites, Path.cwd()))
    if statistics:
        terminal.show(summary.statistics(outcome), stderr=True)
    elif outcome.report.findings and output_format == "patch" and not quiet:
        heading = "Not fixed by the patch (lines count as in the patched files):"
        terminal.show([heading, *concise.render(outcome)], stderr=True)
    _print_errors(outcome, quiet=quiet)
    if not quiet:
        terminal.show(summary.closing(outcome), stderr=True)


def _print_errors(outcome: Outcome, *, quiet: bool) -> None:
    for warning in () if quiet else outcome.report.warnings:
        text = f"{place(warning.location)}: {warning.message}"
        terminal.show([[("warning: ", "bold yellow"), (text, "")]], stderr=True)
    for error in outcome.report.errors:
        terminal.show_error(f"{relative(error.path)}: {error.message}")
