"""Why a worker died in the script, or lacks a global that the parent has."""

from __future__ import annotations

import ast
import contextlib
import dis
import re
import sys
import types
from collections.abc import Iterator

from . import notes
from .bindings import Binding, attribute_bindings, bindings, is_guarded
from .causes import message_of
from .culprits import Culprit, listed
from .definitions import Place, absolute, module_file
from .stacks import blame, chain, doubt, is_own, own_lines, own_places, passed

_GUARD = 'if __name__ == "__main__":'
_RUNS_AGAIN = "A worker that is not forked runs the script again"


def starts_workers_again(error: BaseException) -> bool:
    return any("finished its bootstrapping phase" in message_of(link) for link in chain(error))


def blame_script(error: BaseException) -> list[Culprit]:
    """For an exception that a new worker met while it imported the program's code."""
    lines = own_lines(error)
    if not lines:
        return []
    if starts_workers_again(error):
        return [_missing_guard(lines, "and so comes here and tries to start workers of its own")]
    for start in _starts():
        if start[-1].file == lines[-1].file and not is_guarded(start[-1]):
            outcome = f"and fails at {listed([lines[-1][:2]])}, which has run already"
            return [_missing_guard(start, outcome)]
    reason = f"{_RUNS_AGAIN}, and this line fails the second time. Put it under `{_GUARD}`."
    return [blame(lines[-1], "main guard", "code that every worker runs again", reason, also=lines)]


def _missing_guard(stack: list[Place], outcome: str) -> Culprit:
    what = "this" if len(stack) == 1 else f"{listed([stack[-1][:2]])}, which leads here,"
    reason = f"{_RUNS_AGAIN}, {outcome}. Put {what} under `{_GUARD}`."
    return blame(stack[0], "main guard", "workers start without a main guard", reason, also=stack)


def _starts() -> Iterator[list[Place]]:
    """The program's lines on each stack from which a worker was started, the latest first."""
    for line in reversed(notes.read(notes.WORKER_STARTS).splitlines()):
        with contextlib.suppress(SyntaxError):  # it is still being written
            if stack := own_places(ast.literal_eval(line)):
                yield stack


def was_forked() -> bool:
    """A forked worker has its parent's script as `__main__`, and not a second run of it."""
    main = sys.modules["__main__"]
    return main.__name__ == "__main__" and module_file("__main__") is not None


def why_unbound(binding: Binding) -> str:
    if was_forked():
        return f"{binding.in_words()}, which had not run yet when this worker was forked"
    return f"{binding.in_words()}, which a worker that is not forked does not run"


def blame_globals(error: BaseException) -> list[Culprit]:
    """For a task's exception: the globals that it reads, and only the parent has set."""
    steps = [(frame, line) for frame, line in passed(error) if is_own(frame.f_code.co_filename)]
    if not steps:
        return []
    (frame, line), message = steps[0], message_of(error)
    file = absolute(frame.f_code.co_filename)
    module, values = str(frame.f_globals.get("__name__")), frame.f_globals
    read = _globals_read(frame.f_code)
    state = "has no such global"
    if match := re.match(r"name '(\w+)' is not defined", message):
        # Its neighbours would be next.
        missing = [name for name in read if name not in values and name not in frame.f_builtins]
        names = [match[1], *missing] if match[1] in missing else []
    elif match := re.match(r"module '([\w.]+)' has no attribute '(\w+)'", message):
        module, names, file = match[1], [match[2]], module_file(match[1]) or ""
    elif "'NoneType'" in message and not was_forked():
        names = [name for name in read if line in read[name] and values.get(name, 0) is None]
        state = "still has None"
    else:
        return []
    use = Place(absolute(frame.f_code.co_filename), line)
    found = (_blame_global(file, module, name, use, state) for name in dict.fromkeys(names))
    return [culprit for culprit in found if culprit]


def _blame_global(file: str, module: str, name: str, use: Place, state: str) -> Culprit | None:
    found = attribute_bindings(module_file("__main__"), module, name)
    found += [b for b in bindings(file, name) if b.is_guarded or b.function or was_forked()]
    if not found or not is_own(file):  # a misspelt name, which would fail anywhere
        return None
    places = [b.place for b in found if b.is_guarded == found[0].is_guarded]
    reason = (
        f"A worker reads it at {listed([use[:2]])}, and {state}. "
        f"It is set {why_unbound(found[0])}. Pass it to the task, or to the workers' initializer."
    ) + doubt(places, "set it")
    return blame(places[0], "worker global", f"global {name}", reason, also=[*places[1:], use])


def _globals_read(code: types.CodeType) -> dict[str, set[int]]:
    """Each name with the lines that read it."""
    lines: dict[str, set[int]] = {}
    starts, line = dict(dis.findlinestarts(code)), code.co_firstlineno
    for instruction in dis.get_instructions(code):
        line = starts.get(instruction.offset) or line
        if instruction.opname == "LOAD_GLOBAL":
            lines.setdefault(instruction.argval, set()).add(line)
    return lines
