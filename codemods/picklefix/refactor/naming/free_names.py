"""Names for new parameters and local variables."""

from __future__ import annotations

import keyword
from collections.abc import Collection, Sequence
from itertools import chain, count


def free_name(wishes: Sequence[str], taken: Collection[str]) -> str:
    """The first wish that is a free identifier; else the last, which must be one, numbered."""
    numbered = (f"{wishes[-1]}_{number}" for number in count(2))
    return next(
        name
        for name in chain(wishes, numbered)
        if name.isidentifier() and not keyword.iskeyword(name) and name not in taken
    )
