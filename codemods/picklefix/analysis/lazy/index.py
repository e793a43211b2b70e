"""Finds the texts that mention a word."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import repeat

# Splitting every text into words costs about as much as this many searches.
_SEARCHES_BEFORE_INDEXING = 40
_WORD_BYTES = bytes(byte if re.match(rb"\w", bytes([byte])) else 32 for byte in range(256))


Table = dict[bytes, list[int]]  # the numbers of the texts that have each word


def word_table(texts: Sequence[bytes], first_number: int = 0) -> Table:
    table: Table = defaultdict(list)
    for number, text in enumerate(texts, first_number):
        lists = map(table.__getitem__, set(text.translate(_WORD_BYTES).split()))
        deque(map(list.append, lists, repeat(number)), maxlen=0)  # the loop, at C speed
    return table


class WordIndex:
    def __init__(self, texts: Sequence[bytes], tables: Sequence[Table] = ()) -> None:
        """`tables`, if they are made already, cover the texts in order."""
        self._texts = texts
        self._tables = tables
        self._answers: dict[str, Sequence[int]] = {}

    @property
    def is_tabled(self) -> bool:
        return bool(self._tables)

    def mentioning(self, word: str) -> Sequence[int]:
        """Ascending positions in `texts`."""
        if word not in self._answers:
            self._answers[word] = self._search(word)
        return self._answers[word]

    def _search(self, word: str) -> Sequence[int]:
        texts = self._texts
        if not (word.isascii() and word.isidentifier()):
            # Its bytes depend on the file's encoding and on Unicode normalisation.
            return [number for number, text in enumerate(texts) if not text.isascii()]
        needle = word.encode()
        if not self._tables and len(self._answers) >= _SEARCHES_BEFORE_INDEXING:
            self._tables = [word_table(texts)]
        if self._tables:
            return [number for table in self._tables for number in table.get(needle, ())]
        return [n for n, text in enumerate(texts) if needle in text and _has_word(text, needle)]


def has_word(text: str, word: str) -> bool:
    return word in text and _has_word(text.encode(errors="surrogatepass"), word.encode())


def _has_word(text: bytes, word: bytes) -> bool:
    start = text.find(word)
    while start >= 0:
        end = start + len(word)
        around = text[max(start - 1, 0) : start] + text[end : end + 1]
        if not around.translate(_WORD_BYTES).strip():
            return True
        start = text.find(word, end)
    return False
