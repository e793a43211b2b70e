"""The frames of an exception or of the running program, and culprits placed in its own files."""

from __future__ import annotations

import os
import sys
import traceback
import types
from collections.abc import Iterable, Iterator

from .culprits import Culprit, Kind, listed
from .definitions import Place, absolute, module_file
from .installs import distribution_of, is_library

_HERE = os.path.dirname(__file__)


def _is_hook(frame: types.FrameType) -> bool:
    return os.path.dirname(frame.f_code.co_filename) == _HERE


def callers() -> Iterator[types.FrameType]:
    """The running frames, innermost first, without those of this package."""
    frame: types.FrameType | None = sys._getframe()
    while frame is not None:
        if not _is_hook(frame):
            yield frame
        frame = frame.f_back


def passed(error: BaseException) -> list[tuple[types.FrameType, int]]:
    """The frames that `error` has come through, innermost first, each with its line."""
    steps = [step for step in traceback.walk_tb(error.__traceback__) if not _is_hook(step[0])]
    return steps[::-1]


def chain(error: BaseException) -> Iterator[BaseException]:
    """`error`, and then what led to it."""
    links, seen = [error], {id(error)}
    for link in links:
        yield link
        members = getattr(link, "exceptions", ())
        for other in (
            link.__cause__,
            link.__context__,
            *(members if type(members) is tuple else ()),
        ):
            if isinstance(other, BaseException) and id(other) not in seen:
                seen.add(id(other))
                links.append(other)


def package_of(frame: types.FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def is_own(file: str | None) -> bool:
    """Whether `file` is a source file of the program."""
    return not (file is None or file.startswith(("<", _HERE + os.sep)) or is_library(file))


def own_places(stack: Iterable[tuple[str, int]]) -> list[Place]:
    return [Place(absolute(file), line) for file, line in stack if is_own(file)]


def own_lines(error: BaseException) -> list[Place]:
    return own_places((frame.f_code.co_filename, line) for frame, line in passed(error))


def own_call() -> Place | None:
    """The program's innermost line that is running."""
    return next(iter(own_places((f.f_code.co_filename, f.f_lineno) for f in callers())), None)


def own_files() -> list[str]:
    """Those of the program's modules that are loaded."""
    files = dict.fromkeys(map(module_file, list(sys.modules)))
    return [file for file in files if file and file.endswith(".py") and is_own(file)]


def doubt(places: list[Place], verb: str) -> str:
    """What to add to a reason, if the first of `places` is only the likeliest."""
    others = listed(place[:2] for place in places[1:])
    return f" Cannot tell which line {verb}: this one, or {others}." if others else ""


def blame(
    place: Place | None,
    kind: Kind,
    description: str,
    reason: str,
    *,
    path: str = "",
    also: Iterable[Place | None] = (),
    wanted: tuple[str, str] | None = None,
) -> Culprit:
    others = tuple(other[:2] for other in also if other)
    file, line, inside = place or (None, None, None)
    owner = distribution_of(file) if file else None
    return Culprit(path, kind, description, reason, file, line, owner, inside, others, wanted)
