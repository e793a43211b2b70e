"""The flags that commands share, and their translation into engine options."""

import glob
import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from picklefix.model.findings import Evidence, UsageError


def complete_rule(incomplete: str) -> list[str]:
    from picklefix.rules import RULES

    return [name for name in RULES if name.startswith(incomplete)]


Paths = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="PATH",
        help="Files or folders (default: the working folder), or - for standard input.",
        readable=False,  # the engine reports an unreadable file, and goes on with the others
    ),
]
All = Annotated[
    bool | None, typer.Option("--all/--no-all", help="Include findings that are only possible.")
]
MinEvidence = Annotated[
    Evidence | None, typer.Option(help="The weakest evidence to act on (default: likely).")
]
UnsafeFixes = Annotated[
    bool | None,
    typer.Option("--unsafe-fixes/--no-unsafe-fixes", help="Also use fixes that change behaviour."),
]
Form = Annotated[
    Literal["auto", "partial", "class"] | None,
    typer.Option(help="What a closure becomes (default: auto, the simplest exact form)."),
]
Select = Annotated[
    list[str] | None,
    typer.Option(metavar="RULE,...", help="Run only these rules.", autocompletion=complete_rule),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(metavar="RULE,...", help="Skip these rules.", autocompletion=complete_rule),
]
Exclude = Annotated[
    list[str] | None,
    typer.Option(metavar="PATTERN,...", help="Skip files that match, as in .gitignore."),
]
ExtendExclude = Annotated[
    list[str] | None,
    typer.Option(metavar="PATTERN,...", help="Skip these as well as what the settings exclude."),
]
ForceExclude = Annotated[
    bool,
    typer.Option(
        "--force-exclude", help="Spare generated files, submodules and snapshots even if named."
    ),
]
For = Annotated[
    list[str] | None,
    typer.Option(
        "--for",
        metavar="CLASS,...",
        help="Take these classes as saved: only what their instances hold, at any depth.",
    ),
]
KerasVersion = Annotated[
    str | None, typer.Option(metavar="MAJOR", help="The Keras that the code runs on: 2 or 3.")
]
TensorflowVersion = Annotated[
    str | None, typer.Option(metavar="X.Y", help="The TensorFlow that the code runs on.")
]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", metavar="N", help="Processes to use (default: every core)."),
]
Since = Annotated[
    str | None,
    typer.Option(metavar="REF", help="Only findings that a git revision (or `main...`) lacked."),
]
StdinFilename = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="Where in a project standard input belongs.", readable=False),
]
Statistics = Annotated[bool, typer.Option("--statistics", help="Count the findings of each rule.")]
OutputFile = Annotated[
    Path | None,
    typer.Option(
        "--output-file", "-o", metavar="PATH", help="Write here instead of stdout.", readable=False
    ),
]
Quiet = Annotated[
    bool, typer.Option("--quiet", "-q", help="Print findings and errors, and nothing else.")
]
ExitZero = Annotated[bool, typer.Option("--exit-zero", "-e", help="Exit with 0 instead of 1.")]


@dataclass(frozen=True)
class Flags:
    """What check, diff and fix all accept. None leaves the choice to pyproject.toml."""

    paths: Paths = None
    all: All = None
    min_evidence: MinEvidence = None
    for_classes: For = None
    unsafe_fixes: UnsafeFixes = None
    form: Form = None
    select: Select = None
    ignore: Ignore = None
    exclude: Exclude = None
    extend_exclude: ExtendExclude = None
    force_exclude: ForceExclude = False
    since: Since = None
    keras_version: KerasVersion = None
    tensorflow_version: TensorflowVersion = None
    stdin_filename: StdinFilename = None
    statistics: Statistics = False
    output_file: OutputFile = None
    quiet: Quiet = False
    exit_zero: ExitZero = False
    jobs: Jobs = None

    def targets(self) -> list[Path]:
        """The paths to run on. Windows' shells leave `~` and wildcards to the program."""
        paths = self.paths or [Path()]
        return [match for path in paths for match in _expanded(path)] if os.name == "nt" else paths

    def options(self) -> dict[str, object]:
        """The settings that were given, as the engine takes them."""
        given = {
            "min_evidence": self._min_evidence(),
            "for_classes": _split(self.for_classes),
            "unsafe_fixes": self.unsafe_fixes,
            "form": self.form,
            "select": _split(self.select),
            "ignore": _split(self.ignore),
            "exclude": _split(self.exclude),
            "extend_exclude": _split(self.extend_exclude),
            "keras_version": self.keras_version,
            "tensorflow_version": self.tensorflow_version,
            "jobs": self.jobs,
        }
        return {name: value for name, value in given.items() if value is not None}

    def _min_evidence(self) -> Evidence | None:
        if self.all is None:
            return self.min_evidence
        if self.min_evidence is not None:
            raise UsageError("give either --all or --min-evidence, not both")
        return "possible" if self.all else "likely"


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer every field of `Flags` in place of the command's first parameter."""
    shared = inspect.signature(Flags).parameters
    _, *own = inspect.signature(command).parameters.values()

    @wraps(command)
    def expanded(**values: Any) -> None:
        flags = Flags(**{name: values.pop(name) for name in shared})
        command(flags, **values)

    parameters = [*own, *shared.values()]
    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded


def _expanded(path: Path) -> list[Path]:
    if path.exists():
        return [path]
    pattern = os.path.expanduser(path)
    return [Path(match) for match in sorted(glob.glob(pattern, recursive=True)) or [pattern]]


def _split(values: list[str] | None) -> tuple[str, ...] | None:
    if not values:
        return None
    return tuple(part.strip() for value in values for part in value.split(",") if part.strip())
