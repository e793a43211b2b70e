"""From the bytes of a Python file to its text, and from edits of the text back to bytes."""

from __future__ import annotations

import codecs
import re
import tokenize
from collections.abc import Iterator, Sequence

from picklefix.model.plans import Edit
from picklefix.sources.errors import SourceError


def decode_source(raw: bytes) -> str:
    return decode(raw, _declared_encoding(raw))


def decode(raw: bytes, encoding: str) -> str:
    """The text, without a BOM."""
    if b"\0" in raw:
        if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise SourceError("saved as UTF-16, which Python does not read; save it as UTF-8")
        raise SourceError(f"contains a NUL byte on line {_line_of(raw, raw.index(0))}")
    body = raw.removeprefix(codecs.BOM_UTF8)
    try:
        return body.decode(encoding)
    except UnicodeDecodeError as error:
        place = f"byte 0x{body[error.start]:02x} on line {_line_of(body, error.start)}"
        raise SourceError(f"cannot be decoded as {encoding}: {place}") from None
    except (LookupError, UnicodeError):
        raise SourceError(f"declares an unknown encoding, {encoding}") from None


def encode_edits(raw: bytes, edits: Sequence[Edit]) -> list[tuple[int, int, bytes]]:
    """The changes to `raw` that carry out `edits`, which are in order, on its text."""
    encoding = _declared_encoding(raw)
    bounds = (offset for edit in edits for offset in (edit.start, edit.end))
    offsets = _byte_offsets(raw, encoding, bounds)
    try:
        return [(next(offsets), next(offsets), edit.text.encode(encoding)) for edit in edits]
    except UnicodeEncodeError as error:
        character = ascii(error.object[error.start])
        raise SourceError(f"the rewrite needs {character}, which {encoding} lacks") from None


def _byte_offsets(raw: bytes, encoding: str, offsets: Iterator[int]) -> Iterator[int]:
    """Where each of the ascending `offsets` into the decoded text lies in `raw`."""
    position = len(codecs.BOM_UTF8) if raw.startswith(codecs.BOM_UTF8) else 0
    decoder = codecs.getincrementaldecoder(encoding)()
    done = 0
    for offset in offsets:
        # Decoding is the only safe measure: some encodings spell one character in several ways.
        # No character is shorter than a byte, so this never reads past the offset.
        while done < offset and position < len(raw):
            chunk = raw[position : position + offset - done]
            position += len(chunk)
            done += len(decoder.decode(chunk))
        yield position


def _declared_encoding(raw: bytes) -> str:
    """What the coding cookie names, or UTF-8. The codec neither writes nor skips a BOM."""
    # Unlike Python itself, `tokenize` knows no CR line ends and wants these lines in UTF-8.
    head = re.split(rb"\r\n?|\n", raw, maxsplit=2)[:2]
    lines = (line.decode(errors="replace").encode() + b"\n" for line in head)
    try:
        encoding, _ = tokenize.detect_encoding(lines.__next__)
    except SyntaxError as error:
        bom = " below a UTF-8 byte order mark" * raw.startswith(codecs.BOM_UTF8)
        raise SourceError(f"has a bad coding cookie{bom} ({error})") from None
    return encoding.removesuffix("-sig")


def _line_of(raw: bytes, offset: int) -> int:
    return len(raw[: offset + 1].splitlines())
