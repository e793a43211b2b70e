"""The failures of a traced run, in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from picklefix.runtime import Explanation
from picklefix.runtime.culprits import by_place, display_path
from picklefix_cli.terminal import Line
from picklefix_cli.trace.failures import Failure
from picklefix_cli.wording import counted

_CAUGHT_SHOWN = 10


def render(failures: Sequence[Failure]) -> Iterator[Line]:
    for failure in failures:
        if not failure.caught:
            yield ""
            yield [("picklefix: ", "bold red"), (f"could not pickle {_attempt(failure)}", "bold")]
            yield f"  {failure.summary}"
            yield ""
            for line in repr(Explanation(failure.culprits)).split("\n"):
                yield [(f"  {line}", "" if line.startswith(" ") else "bold")]
    if caught := [failure for failure in failures if failure.caught]:
        yield ""
        yield [("picklefix: caught by the program, so not counted as a cause:", "bold")]
        for failure in caught[:_CAUGHT_SHOWN]:
            yield f"  {_attempt(failure)}"
            for first, *_ in by_place(failure.culprits):
                place = f"{display_path(first.file)}:{first.line}: " if first.file else ""
                yield f"    {place}{first.description}" + (
                    f" at {first.path}" if first.path else ""
                )
        if len(caught) > _CAUGHT_SHOWN:
            yield f"  and {len(caught) - _CAUGHT_SHOWN} more"
    yield ""


def _attempt(failure: Failure) -> str:
    call = f", at {display_path(failure.call[0])}:{failure.call[1]}" if failure.call else ""
    times = f" ({counted(failure.times, 'time')})" if failure.times > 1 else ""
    return failure.subject + call + times
