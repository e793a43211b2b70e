"""Splits names into words, and tells which of them say anything."""

from __future__ import annotations

import re

_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=.[A-Z0-9])(?=[A-Z][a-z]{2})")
# `IoU`, `ReLU` and `LoRA` are one word each; `ToHW` is two.
_MIXED_ACRONYM = re.compile(r"(?!To|On|In|Is|As|By|Of|No|Up|My)[A-Z][a-z][A-Z]{1,2}(?![a-z])")
_VERBS = ("get", "make", "create", "build", "register")
_VAGUE = re.compile(
    r".|fn|fun|func|function|callable|closure|inner|wrapper|wrapped|wrap|helper|impl|default|tmp"
    r"|result|res|ret|out|val|value|obj|make|get|call|apply|dec|new|op|cb|main|init|lambda|partial"
    r"|lambd|build|create|on|at|to|of|by|decorator"
)
_GENERIC = {
    *("loss", "model", "transform", "aug", "cond", "condition", "key", "step", "reader", "queue"),
    *("act", "op", "hook", "forward", "callback", "len", "reduce", "convert", "array", "process"),
    *("metric", "trans", "generator"),
}


def snake_case(name: str) -> str:
    whole = _MIXED_ACRONYM.sub(lambda found: found[0].capitalize(), name)
    return re.sub(r"[\W_]+", "_", _BOUNDARY.sub("_", whole)).strip("_").lower()


def words_of(name: str) -> list[str]:
    """A number stays with the word before it, so that `layer_2` does not look like a count."""
    joined = re.sub(r"_(?=\d+(?:_|$))", "", snake_case(name))
    return [word for word in joined.split("_") if word]


def without_verb(words: list[str]) -> list[str]:
    """What a function makes: `step_decay` for `make_step_decay` and `step_decay_factory`."""
    words = words[:-1] if words[1:] and words[-1] == "factory" else words
    return words[1:] if len(words) > 1 and words[0] in _VERBS else words


def is_vague(words: list[str]) -> bool:
    return all(map(_VAGUE.fullmatch, words))


def is_generic(words: list[str]) -> bool:
    """Enough inside a function, but not among all the names of a module: `loss`, `key_fn`."""
    return bool(words) and words[0] in _GENERIC and is_vague(words[1:])
