"""Everything that reaches stdout or stderr. Text is never markup; colour needs a terminal."""

from __future__ import annotations

import codecs
import errno
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TextIO

from picklefix_cli.wrapping import Pieces, wrapped

if TYPE_CHECKING:
    from rich.progress import Progress

Line = str | Pieces

# Control characters other than the tab, line separators, and the marks that reorder text.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0a-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_ESCAPED_BYTES = re.compile("[\udc80-\udcff]+")
_PATCH_STYLES = (("--- ", "bold"), ("+++ ", "bold"), ("@@", "cyan"), ("+", "green"), ("-", "red"))
_PROGRESS_DELAY = 0.3  # seconds; a quick run shows no bar
_PROGRESS_INTERVAL = 0.1
_USUAL_WIDTH, _LEAST_WIDTH = 80, 40
_VIRTUAL_TERMINAL_PROCESSING = 4


def decoded(text: str) -> str:
    """Read as UTF-8 the bytes of a file name that the locale could not decode."""
    return _ESCAPED_BYTES.sub(
        lambda run: run[0].encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape"),
        text,
    )


def printable(text: str) -> str:
    """One line that cannot drive a terminal: control characters are spelled as escapes."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], decoded(text))


def text_lines(data: bytes) -> list[str]:
    """The lines of a patch or a file, for reading rather than for applying."""
    text = data.decode("utf-8", "backslashreplace").removesuffix("\n")
    return [line.removesuffix("\r") for line in text.split("\n")] if data else []


def is_coloured(stream: TextIO) -> bool:
    wanted = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return wanted and _enable_escapes(stream)


def _enable_escapes(stream: TextIO) -> bool:
    """Windows' console prints colour codes as text, until it is told otherwise."""
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        kernel, mode = ctypes.WinDLL("kernel32"), ctypes.c_ulong()
        console = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno()))
        return bool(
            kernel.GetConsoleMode(console, ctypes.byref(mode))
            and kernel.SetConsoleMode(console, mode.value | _VIRTUAL_TERMINAL_PROCESSING)
        )
    return True


def width(*, stderr: bool = False) -> int | None:
    """The columns of the terminal. None for a pipe or a file, whose lines are left whole."""
    stream = sys.stderr if stderr else sys.stdout
    if not stream.isatty():
        return None
    columns = os.environ.get("COLUMNS", "")
    with suppress(OSError):
        found = int(columns) if columns.isdecimal() else os.get_terminal_size(stream.fileno())[0]
        return max(found or _USUAL_WIDTH, _LEAST_WIDTH)
    return _USUAL_WIDTH


def show(lines: Iterable[Line], *, stderr: bool = False, wrap: bool = True) -> None:
    stream = sys.stderr if stderr else sys.stdout
    paint = _painter() if is_coloured(stream) else lambda text, style: text
    rows = ([(printable(piece), style) for piece, style in _pieces(line)] for line in lines)
    if wrap and (columns := width(stderr=stderr)):
        rows = (row for line in rows for row in wrapped(line, columns))
    text = "".join("".join(paint(*piece) for piece in row) + "\n" for row in rows)
    # Programs expect UTF-8, where Windows would give them a code page. And ASCII means that no
    # locale was set, far more often than it means a terminal without UTF-8.
    is_local = stream.isatty() and codecs.lookup(stream.encoding).name != "ascii"
    _write(stream, text.encode(stream.encoding if is_local else "utf-8", "backslashreplace"))


@contextmanager
def output_to(path: Path | None) -> Iterator[None]:
    """Meanwhile, what is meant for stdout goes to the file, if there is one."""
    if path is None:
        yield
    else:
        with path.open("w", encoding="utf-8") as file, redirect_stdout(file):
            yield


def show_error(message: str) -> None:
    show([[("error: ", "bold red"), (message, "")]], stderr=True)


def show_source(source: bytes) -> None:
    """Exact bytes for a pipe or a file; harmless text for a terminal."""
    if sys.stdout.isatty():
        show(text_lines(source), wrap=False)
    else:
        _write(sys.stdout, source)


def show_patch(patch: bytes) -> None:
    if sys.stdout.isatty():
        show(([(line, _patch_style(line))] for line in text_lines(patch)), wrap=False)
    else:
        _write(sys.stdout, patch)


def show_markdown(page: str) -> None:
    """Print one of picklefix's own pages."""
    if columns := width():
        from rich.console import Console
        from rich.markdown import Markdown

        colours: Literal["auto"] | None = "auto" if is_coloured(sys.stdout) else None
        Console(width=columns, color_system=colours).print(Markdown(page))
    else:
        show(page.splitlines())


@contextmanager
def progress_bar(*, wanted: bool) -> Iterator[Callable[[int, int], None] | None]:
    """A callback for the engine's `progress`, or None when stderr is no terminal."""
    if not (wanted and sys.stderr.isatty()):
        yield None
        return
    bar: Progress | None = None
    next_draw = time.monotonic() + _PROGRESS_DELAY

    def advance(done: int, total: int) -> None:
        nonlocal bar, next_draw
        if time.monotonic() < next_draw:
            return
        bar = bar or _start_bar()
        bar.update(bar.task_ids[0], completed=done, total=total, refresh=True)
        next_draw = time.monotonic() + _PROGRESS_INTERVAL

    try:
        yield advance
    finally:
        if bar is not None:
            bar.stop()


def _start_bar() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    bar = Progress(
        BarColumn(),
        MofNCompleteColumn(),
        "files",
        console=Console(stderr=True),
        auto_refresh=False,  # a refresh thread would make it unsafe to fork workers
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("", total=None)
    bar.start()
    return bar


def _painter() -> Callable[[str, str], str]:
    from rich.style import Style

    return lambda text, style: Style.parse(style).render(text) if style else text


def _pieces(line: Line) -> Pieces:
    return [(line, "")] if isinstance(line, str) else line


def _patch_style(line: str) -> str:
    return next((style for prefix, style in _PATCH_STYLES if line.startswith(prefix)), "")


def _write(stream: TextIO, data: bytes) -> None:
    try:
        stream.flush()
        unwritten = memoryview(data)
        while unwritten:  # an unbuffered stream may take only a part
            unwritten = unwritten[stream.buffer.write(unwritten) :]
        stream.buffer.flush()
    except OSError as error:
        # Python flushes again at exit, and would complain about what is still in the buffer.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        # Windows says "invalid argument" of a closed pipe.
        if not (
            isinstance(error, BrokenPipeError) or (os.name, error.errno) == ("nt", errno.EINVAL)
        ):
            raise
