"""Respell t-strings and Python 3.12's f-strings for older parsers, at the same length."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from picklefix.sources.lines import blanked
from picklefix.sources.nesting import check_grammar
from picklefix.sources.tokens import Token, depth_change

# What an older f-string cannot hold in a string inside one of its fields.
_NOT_NESTABLE = re.compile(r"""\\N\{[^}]*\}|[\\'"]""")


def lower_strings(characters: list[str], tokens: Sequence[Token], depth: int = 0) -> None:
    """Respell the strings among `tokens` in `characters`, as gently as the parser allows."""
    for run in _runs(tokens, depth):
        if not any(set(string.prefix) & set("fFtT") for string in run):
            continue
        start, end = run[0].start, run[-1].end
        original = characters[start:end]
        for string in run:
            _as_f_string(characters, string)
        if _parses(characters[start:end]):
            continue
        for string in run:
            _requote_fields(characters, string, string.quote[0])
        if _parses(characters[start:end]):
            continue
        characters[start:end] = original
        for expression in _flatten(characters, run):
            lower_strings(characters, expression, depth=1)


def overwrite(characters: list[str], start: int, text: str) -> None:
    characters[start : start + len(text)] = text


def blank(characters: list[str], start: int, end: int) -> None:
    overwrite(characters, start, blanked("".join(characters[start:end])))


def _runs(tokens: Sequence[Token], depth: int) -> Iterator[list[Token]]:
    """Adjacent strings, which Python joins into one."""
    run: list[Token] = []
    for token in tokens:
        depth += depth_change(token)
        if token.kind == "string":
            run.append(token)
        elif run and not (depth and token.kind in ("comment", "newline")):
            yield run
            run = []
    if run:
        yield run


def _parses(characters: list[str]) -> bool:
    try:
        check_grammar(f"({''.join(characters)})")
    except SyntaxError:
        return False
    return True


def _as_f_string(characters: list[str], string: Token) -> None:
    overwrite(characters, string.start, string.prefix.replace("t", "f").replace("T", "f"))


def _requote_fields(characters: list[str], string: Token, taken: str) -> None:
    """Clear the fields of comments, backslashes and the quotes that are `taken`."""
    for field in string.fields:
        for token in (*field.tokens, *field.suffix):
            if token.kind == "comment":
                blank(characters, token.start, token.end)
        for mark, conversion in zip(field.suffix, field.suffix[1:], strict=False):
            if mark.text == "!" and characters[conversion.end : conversion.end + 1] == [" "]:
                blank(characters, mark.start, conversion.end)
        _requote(characters, field.tokens, taken)


def _requote(characters: list[str], expression: Sequence[Token], taken: str) -> None:
    free = next((quote for quote in "'\"" if quote not in taken), None)
    for run in _runs(expression, depth=1):
        if free is None:
            for inner in _flatten(characters, run):
                _requote(characters, inner, taken)
            continue
        for string in run:
            _as_f_string(characters, string)
            _requote_fields(characters, string, taken + free)
            opening = string.start + len(string.prefix)
            plain = _NOT_NESTABLE.sub(
                lambda match: "_" * len(match[0]), "".join(characters[opening : string.end])
            )
            quote = free * len(string.quote)
            overwrite(characters, opening, quote + plain[len(quote) : -len(quote)] + quote)


def _flatten(characters: list[str], run: Sequence[Token]) -> list[list[Token]]:
    """The last resort: a tuple of the interpolated expressions, which are returned."""
    start, end = run[0].start, run[-1].end
    original = characters[start:end]
    blank(characters, start, end)
    characters[start], characters[end - 1] = "(", ")"
    fields = [field for string in run for field in string.fields]
    for field in fields:
        code = [token for token in field.tokens if token.kind not in ("comment", "newline")]
        for token in code:
            characters[token.start : token.end] = original[token.start - start : token.end - start]
        if code and code[-1].text != "," and field.stop < end:
            characters[field.stop] = ","
    return [field.tokens for field in fields]
