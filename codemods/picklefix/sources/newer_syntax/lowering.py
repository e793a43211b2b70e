"""Respell syntax that is newer than this interpreter, keeping every offset, line and scope.

The result is only ever analysed: it is not run and not written.
"""

from __future__ import annotations

import keyword
import re
import sys
from collections.abc import Iterator

from picklefix.sources.nesting import TooDeep, may_be_too_deep
from picklefix.sources.newer_syntax.strings import blank, lower_strings, overwrite
from picklefix.sources.tokens import OPENERS, Token, depth_change, tokenize


def lower_text(text: str) -> tuple[str, frozenset[str]]:
    """The lowered text, and the names of the type parameters that it no longer declares."""
    lowering = _Lowering(text)
    return "".join(lowering.characters), frozenset(lowering.type_parameters)


class _Lowering:
    def __init__(self, text: str) -> None:
        self.text = text
        self.characters = list(text)
        self.type_parameters: set[str] = set()
        tokens = tokenize(text)
        lower_strings(self.characters, tokens)
        self.tokens: list[Token] = []
        depth = 0
        for token in tokens:
            depth += depth_change(token)
            if token.kind != "comment" and not (depth and token.kind == "newline"):
                self.tokens.append(token)
        self.tokens += tokens[-1:] * 3  # room to look ahead, and behind the first token
        for index in range(len(self.tokens) - 3):
            self._lower_at(index)

    def _lower_at(self, index: int) -> None:
        first, second, third = self.tokens[index : index + 3]
        if first.text in ("def", "class") and self._is_bracketed(index + 2):
            self._generic_definition(index + 2)
        elif first.text == "type" and second.kind == "name" and not keyword.iskeyword(second.text):
            if third.text == "=" or self._is_bracketed(index + 2):
                self._type_alias(index)
        elif first.text == "lazy" and second.text in ("import", "from"):
            previous = self.tokens[index - 1]
            if previous.kind in ("newline", "end") or previous.text in (";", ":"):
                blank(self.characters, second.start, second.end)
                overwrite(self.characters, first.start, second.text)
        elif first.text == "except":
            self._except_clause(index + 1)
        elif first.text in OPENERS:
            self._unpacking(index)

    def _outer_level(self, index: int) -> Iterator[int]:
        """From `index` on, the tokens outside further brackets, up to the one that closes."""
        depth = 0
        for position in range(index, len(self.tokens) - 3):
            token = self.tokens[position]
            if depth == 0:
                yield position
            depth += depth_change(token)
            if depth < 0 or token.kind == "newline":
                return

    def _closing(self, opening: int) -> int:
        return max(self._outer_level(opening + 1), default=opening)

    def _is_bracketed(self, opening: int) -> bool:
        return self.tokens[opening].text == "[" and self.tokens[self._closing(opening)].text == "]"

    def _drop_type_parameters(self, opening: int) -> int:
        """Blank a list of type parameters. Returns the index of its closing bracket."""
        for index in self._outer_level(opening + 1):
            token = self.tokens[index]
            if token.kind == "name" and self.tokens[index - 1].text in ("[", ",", "*", "**"):
                self.type_parameters.add(token.text)
        closing = self._closing(opening)
        start, end = self.tokens[opening].start, self.tokens[closing].end
        if may_be_too_deep(self.text[start:end]):  # once blanked, it cannot be measured
            raise TooDeep
        blank(self.characters, start, end)
        return closing

    def _generic_definition(self, opening: int) -> None:
        """`def f[T](x)` becomes `def f(   x)`, and `class C[T]:` becomes `class C( ):`."""
        closing = self._drop_type_parameters(opening)
        self.characters[self.tokens[opening].start] = "("
        following = self.tokens[closing + 1]
        if following.text == "(":
            self.characters[following.start] = " "
        else:
            self.characters[self.tokens[closing].start] = ")"

    def _type_alias(self, index: int) -> None:
        """An assignment. Something has to stand in the keyword's column, to keep the indent."""
        start = self.tokens[index].start
        if self.tokens[index + 2].text == "=":
            overwrite(self.characters, start, "0;  ")
        else:
            closing = self._drop_type_parameters(index + 2)
            overwrite(self.characters, start, "(   ")
            self.characters[self.tokens[closing].start] = ")"

    def _except_clause(self, index: int) -> None:
        """`except* A, B:` becomes `except  A| B:`."""
        if self.tokens[index].text == "*":
            self.characters[self.tokens[index].start] = " "
        for position in self._outer_level(index):
            token, following, after = self.tokens[position : position + 3]
            if token.text == ":":
                return
            if token.text == "," and not (after.text == ":" and self._is_python_2(following)):
                self.characters[token.start] = " " if following.text == ":" else "|"

    def _is_python_2(self, name: Token) -> bool:
        """`except E, e:` is valid again since 3.14, but not meant so when nothing defines `e`."""
        if name.kind != "name" or not name.text.islower():
            return False
        definition = rf"\b(?:import|class)\b.*\b{name.text}\b|\b{name.text} *=(?!=)"
        return not re.search(definition, self.text)

    def _unpacking(self, opening: int) -> None:
        """Drop the star of `[*x for ...]`, and before 3.11 of `a[*x]` and `*args: *Ts`."""
        outer = list(self._outer_level(opening + 1))
        stars = [index for index in outer if self.tokens[index].text in ("*", "**")]
        if not stars:
            return
        after: tuple[str, ...] = ()
        if any(self.tokens[index].text == "for" for index in outer):
            after = OPENERS
        elif sys.version_info < (3, 11):
            after = ("[", ",") if self._is_subscript(opening) else (":",)
        for index in stars:
            if self.tokens[index - 1].text in after:
                blank(self.characters, self.tokens[index].start, self.tokens[index].end)

    def _is_subscript(self, opening: int) -> bool:
        before = self.tokens[opening - 1]
        is_name = before.kind == "name" and before.text not in (*keyword.kwlist, "case")
        return self.tokens[opening].text == "[" and (is_name or before.text in (")", "]"))
