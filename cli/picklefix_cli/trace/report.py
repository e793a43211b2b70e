"""The failures of a traced run, in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from picklefix.runtime import Culprit, Explanation
from picklefix.runtime.culprits import by_place, display_path
from picklefix_cli.terminal import Line
from picklefix_cli.trace.failures import Failure
from picklefix_cli.wording import counted

_CAUGHT_SHOWN = 10
_PARTIAL = (
    "  The search may have missed culprits. Since the process went on, it was short and ran no",
    "  __getstate__ or __reduce__. picklefix.explain(obj) finds them all.",
)


def render(failures: Sequence[Failure]) -> Iterator[Line]:
    for failure in failures:
        if not failure.caught:
            yield ""
            yield [
                ("picklefix: ", "bold red"),
                (f"could not {failure.verb} {_attempt(failure)}", "bold"),
            ]
            yield f"  {failure.summary}"
            yield ""
            for line in repr(Explanation(failure.culprits)).split("\n") if failure.culprits else ():
                yield [(f"  {line}", "" if line.startswith(" ") else "bold")]
            if failure.is_partial:
                yield from _PARTIAL
    if caught := [failure for failure in failures if failure.caught]:
        yield ""
        yield [("picklefix: caught by the program, so not counted as a cause:", "bold")]
        for failure in caught[:_CAUGHT_SHOWN]:
            verb = "" if failure.verb == "pickle" else f"could not {failure.verb} "
            yield f"  {verb}{_attempt(failure)}"
            for first, *_ in by_place(failure.culprits):
                yield f"    {_named(first)}"
        if len(caught) > _CAUGHT_SHOWN:
            yield f"  and {len(caught) - _CAUGHT_SHOWN} more"
    yield ""


def warning(failures: Sequence[Failure]) -> Iterator[Line]:
    """For a command that is still running."""
    yield [
        (
            "picklefix has seen workers or tasks get lost. If the command hangs, press Ctrl-C.",
            "bold",
        )
    ]
    for first, *_ in by_place(culprit for failure in failures for culprit in failure.culprits):
        yield f"  {_named(first)}"


def _named(culprit: Culprit) -> str:
    place = f"{display_path(culprit.file)}:{culprit.line}: " if culprit.file else ""
    return place + culprit.description + (f" at {culprit.path}" if culprit.path else "")


def _attempt(failure: Failure) -> str:
    call = f", at {display_path(failure.call[0])}:{failure.call[1]}" if failure.call else ""
    times = f" ({counted(failure.times, 'time')})" if failure.times > 1 else ""
    return failure.subject + call + times
