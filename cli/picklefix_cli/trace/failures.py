"""Read the journal of a traced run, and decide which failures count and which were caught."""

from __future__ import annotations

import json
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from picklefix.runtime import Culprit

# How far back to look for the failure that another process describes.
_RECENT = 1000


@dataclass(frozen=True)
class Failure:
    """One way in which saving, loading or a worker failed, perhaps many times."""

    verb: str  # "could not ..."
    subject: str
    summary: str
    call: tuple[str, int] | None  # the program's line that asked for it
    culprits: tuple[Culprit, ...]
    caught: bool
    times: int
    is_partial: bool  # the program went on, so the search left its reducers alone


@dataclass(eq=False)
class _Attempt:
    entry: dict[str, Any]
    # "fatal": it ended a process, thread or test, or a library printed it.
    # "held": a pool, queue or future took it. "delivered": they raised it in the program.
    events: set[str] = field(default_factory=set)

    def is_described_by(self, text: str) -> bool:
        """Between processes an exception travels as a copy, a repr or a printed traceback."""
        entry = self.entry
        if entry["type"] not in text or _unquoted(entry["message"]) not in text:
            return False
        if "Traceback (most recent call last):" not in text or not entry["frame"]:
            return True
        file, line = entry["frame"]
        return _unquoted(f'File "{file}", line {line},') in text

    def kin(self) -> list[object]:
        places = frozenset((c["file"], c["line"], c["description"]) for c in self.entry["culprits"])
        return [places, self.entry["batch"]] if self.entry["batch"] else [places]


def read(journal: Path) -> list[Failure]:
    attempts = _replay(_entries(journal))
    # A map() raises one failure of many. If the program catches that one, it has caught them all.
    fates: dict[object, bool] = {}
    for attempt in attempts:
        if {"held", "delivered"} <= attempt.events:
            for kin in attempt.kin():
                fates[kin] = fates.get(kin, True) and "fatal" not in attempt.events

    def is_caught(attempt: _Attempt) -> bool:
        if "fatal" in attempt.events:
            return False
        if "held" not in attempt.events or "delivered" in attempt.events:
            return True
        return any(fates.get(kin) for kin in attempt.kin())

    groups: dict[tuple[object, ...], list[_Attempt]] = {}
    for attempt in attempts:
        key = (is_caught(attempt), attempt.entry["subject"], str(attempt.entry["call"]))
        groups.setdefault((*key, attempt.kin()[0]), []).append(attempt)
    failures = [_merged(group, caught=bool(key[0])) for key, group in groups.items()]
    return [failure for failure in failures if failure.culprits or failure.is_partial]


def _entries(journal: Path) -> Iterator[dict[str, Any]]:
    if journal.exists():
        with journal.open("rb") as lines:
            for line in lines:
                try:
                    yield json.loads(line)
                except ValueError:  # blank, or cut short when its process was killed
                    continue


def _replay(entries: Iterator[dict[str, Any]]) -> list[_Attempt]:
    attempts: list[_Attempt] = []
    searched: dict[int, dict[str, Any]] = {}
    by_token: dict[str, list[_Attempt]] = {}
    # A worker's exception, as the parent has it. Matched anew on each delivery: tokens recur.
    copies: dict[str, list[_Attempt]] = {}
    for entry in entries:
        if "chain" in entry:
            known = ChainMap(by_token, copies) if entry["event"] == "fatal" else by_token
            concerned = _concerned(entry, known, attempts[-_RECENT:])
            for attempt in concerned:
                attempt.events.add(entry["event"])
            if concerned:
                copies[entry["chain"][0]["token"]] = concerned
            continue
        if entry["event"] == "searched":
            _revise(entry, by_token.get(entry["token"], []), attempts[-_RECENT:])
            continue
        if entry["event"] == "failure":
            searched[entry["signature"]] = entry
        if failure := searched.get(entry["signature"]):
            attempts.append(_Attempt(failure, {"held"} if failure["held"] else set()))
            # A reducer that pickles fails twice with one exception, which is then re-raised.
            inner = by_token.get(entry["token"], []) if entry["nested"] else []
            by_token[entry["token"]] = [*inner, attempts[-1]]
    return attempts


def _revise(search: dict[str, Any], attempts: list[_Attempt], recent: list[_Attempt]) -> None:
    """A later search replaces the first, also for the other chunks of a map that failed alike."""
    alike = [(a.entry["signature"], a.kin()) for a in attempts]
    for attempt in dict.fromkeys([*attempts, *recent]):
        signature = attempt.entry["signature"]
        if signature == search["signature"] and (signature, attempt.kin()) in alike:
            attempt.entry = {**attempt.entry, **search}


def _concerned(
    event: dict[str, Any], by_token: Mapping[str, list[_Attempt]], recent: list[_Attempt]
) -> list[_Attempt]:
    """The failures in the chain of causes of the event's exception."""
    found = [attempt for link in event["chain"] for attempt in by_token.get(link["token"], [])]
    texts = [_unquoted(link["text"]) for link in event["chain"] if link["token"] not in by_token]
    for text in sorted(texts, key=len, reverse=True):  # a traceback says more than a message
        if not any(attempt.is_described_by(text) for attempt in found):
            described = [attempt for attempt in reversed(recent) if attempt.is_described_by(text)]
            if described:
                found.append(max(described, key=lambda attempt: _awaits(attempt, event["event"])))
    return found


def _awaits(attempt: _Attempt, event: str) -> tuple[bool, bool]:
    """How well `event` would continue the story of `attempt`."""
    travelled = "delivered" if event == "fatal" else "held"
    return travelled in attempt.events, event not in attempt.events


def _unquoted(text: str) -> str:
    """Without what repr() adds or changes."""
    return re.sub(r"""\\n|[\n\\'"]""", "", text)


def _merged(group: list[_Attempt], *, caught: bool) -> Failure:
    first = group[0].entry
    entries = {id(attempt.entry): attempt.entry for attempt in group}.values()
    culprits = [_culprit(fields) for entry in entries for fields in entry["culprits"]]
    # Two lambdas on one line are equal as culprits, but each needs its fix.
    distinct = {(culprit, culprit._inside): culprit for culprit in culprits}
    call = (first["call"][0], first["call"][1]) if first["call"] else None
    is_partial = any(entry["partial"] for entry in entries)
    about = first["verb"], first["subject"], first["summary"]
    return Failure(*about, call, tuple(distinct.values()), caught, len(group), is_partial)


def _culprit(fields: dict[str, Any]) -> Culprit:
    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    return Culprit(**{name: frozen(value) for name, value in fields.items()})
