"""A bound method whose name is mangled: pickle saves `__row`, and the class has `_Net__row`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.project.symbols import Function
from picklefix.analysis.syntax.nodes import call_of, is_load
from picklefix.refactor.context import Check, declined
from picklefix.rules import text_search
from picklefix.rules.evidence import judge
from picklefix.rules.rule import Candidate

_DEFINED = re.compile(r"def +(__\w*[^\W_]_?)\b")
_NO_EVIDENCE = [Sink.RETURNED_TO_PUBLIC]


def screen(check: Check) -> Iterator[int]:
    for name in _names(check):
        yield from text_search.matches(check, rf"\.\s*{name}\b(?! *\()")


def _names(check: Check) -> list[str]:
    return check.once("private methods", lambda: sorted({*_DEFINED.findall(check.module.code)}))


def find(check: Check) -> Iterator[Candidate]:
    for name in _names(check):
        reads = (r for r in check.module.attributes_named(name) if is_load(r) and not call_of(r))
        for read in reads:
            match check.program.values(read):
                case [Function(method, True)] if method.name == name:
                    yield Candidate(
                        read,
                        f"`{name}` is saved under that name, and its class has it under another.",
                        partial(judge, check, read, [start_at(read)], ignoring=_NO_EVIDENCE),
                        declined(
                            "pickle does not undo the mangling of private names",
                            f"Rename the method to `{name[1:]}`.",
                        ),
                    )
