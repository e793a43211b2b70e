"""The settings of one project: `[tool.picklefix]` in its pyproject.toml, overridden by options."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from picklefix.model.findings import STRONGEST_FIRST, Evidence, UsageError

_VERSION = re.compile(r"(\d+)(?:\.(\d+)(?:[.a-z][\w.+*]*)?)?")


@dataclass(frozen=True)
class Settings:
    select: tuple[str, ...] = ()  # empty: every rule
    ignore: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()  # gitignore patterns, relative to the project root
    min_evidence: Evidence = "likely"
    unsafe_fixes: bool = False
    form: Literal["partial", "class"] = "partial"
    keras_version: int | None = None
    tensorflow_version: tuple[int, int] | None = None
    sinks: tuple[str, ...] = ()
    saved_classes: tuple[str, ...] = ()
    harmless: tuple[str, ...] = ()
    jobs: int | None = None  # None: every core
    line_length: int | None = None  # that of the project's formatter; None: go by each file


def load_settings(
    root: Path, options: Mapping[str, object], rule_names: Collection[str]
) -> Settings:
    """The settings of the project at `root`. An option that is None counts as not given."""
    path = root / "pyproject.toml"
    tools = _table(read_toml(path), "tool")
    table = tools.get("picklefix", {})
    if not isinstance(table, dict):
        raise UsageError(f"{path}: tool.picklefix must be a table")
    readers = _readers(rule_names)
    keys = {name.replace("_", "-"): read for name, read in readers.items()}
    try:
        values = _read(table, keys, "setting")
    except UsageError as error:
        raise UsageError(f"{path}: [tool.picklefix]: {error}") from None
    values["line_length"] = _line_length(root, tools)
    given = {name: value for name, value in options.items() if value is not None}
    return Settings(**values | _read(given, readers | {"line_length": _count}, "option"))


def read_toml(path: Path) -> dict[str, Any]:
    """The contents of a TOML file; empty when there is no such file."""
    try:
        if not path.is_file():
            return {}
        text = path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: not valid TOML: it must be saved as UTF-8") from None
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from None


_Reader = Callable[[object], object]


def _readers(rule_names: Collection[str]) -> dict[str, _Reader]:
    return {
        "select": partial(_rules, rule_names),
        "ignore": partial(_rules, rule_names),
        "exclude": _strings,
        "all": _switch,
        "min_evidence": partial(_choice, STRONGEST_FIRST, "level"),
        "unsafe_fixes": _switch,
        "form": partial(_choice, ("partial", "class"), "form"),
        "keras_version": _keras_version,
        "tensorflow_version": _tensorflow_version,
        "sinks": _dotted_names,
        "saved_classes": _dotted_names,
        "harmless": _dotted_names,
        "jobs": _count,
    }


def _read(given: Mapping[str, object], readers: Mapping[str, _Reader], kind: str) -> dict[str, Any]:
    values = {}
    for key, value in given.items():
        read = readers[_choice(readers, kind, key)]
        try:
            values[key.replace("-", "_")] = read(value)
        except UsageError as error:
            raise UsageError(f"{key}: {error}") from None
    if values.pop("all", False):
        values["min_evidence"] = "possible"
    return values


def _choice(choices: Collection[str], kind: str, value: object) -> str:
    if isinstance(value, str) and value in choices:
        return value
    from difflib import get_close_matches

    by_lower_case = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(str(value).lower(), by_lower_case, n=1):
        raise UsageError(f"unknown {kind} {value!r}; did you mean {by_lower_case[close[0]]!r}?")
    raise UsageError(f"unknown {kind} {value!r}; choose from {', '.join(choices)}")


def _strings(value: object) -> tuple[str, ...]:
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return tuple(value)
    hint = f"; did you mean [{value!r}]?" if isinstance(value, str) else ""
    raise UsageError(f"expected a list of strings, not {value!r}{hint}")


def _rules(rule_names: Collection[str], value: object) -> tuple[str, ...]:
    names = (name.strip() for item in _strings(value) for name in item.split(","))
    return tuple(_choice(rule_names, "rule", name) for name in names if name)


def _dotted_names(value: object) -> tuple[str, ...]:
    names = _strings(value)
    for name in names:
        if not all(part.isidentifier() for part in name.removeprefix("*.").split(".")):
            raise UsageError(f"expected a name like 'package.function' or '*.method', not {name!r}")
    return names


def _switch(value: object) -> bool:
    if isinstance(value, bool):
        return value
    raise UsageError(f"expected true or false, not {value!r}")


def _count(value: object) -> int:
    if type(value) is int and value > 0:
        return value
    raise UsageError(f"expected a whole number from 1 up, not {value!r}")


def _version(value: object) -> re.Match[str] | None:
    parts = value if isinstance(value, list | tuple) else [value]
    return _VERSION.fullmatch(".".join(map(str, parts)))


def _keras_version(value: object) -> int:
    if (version := _version(value)) and int(version[1]) >= 2:
        return int(version[1])
    raise UsageError(f"expected a major version such as 2 or 3, not {value!r}")


def _tensorflow_version(value: object) -> tuple[int, int]:
    if isinstance(value, float):
        raise UsageError('put the version in quotes, like "2.10": as a number, 2.10 equals 2.1')
    if (version := _version(value)) and version[2]:
        return int(version[1]), int(version[2])
    raise UsageError(f'expected a version such as "2.13", not {value!r}')


def _table(parent: Mapping[str, Any], key: str) -> dict[str, Any]:
    table = parent.get(key)
    return table if isinstance(table, dict) else {}


def _line_length(root: Path, tools: Mapping[str, Any]) -> int | None:
    """Mistakes in other tools' settings are for those tools to report."""
    tables = []
    for name in (".ruff.toml", "ruff.toml"):
        try:
            tables.append(read_toml(root / name))
        except UsageError:
            continue
    for table in (*tables, _table(tools, "ruff"), _table(tools, "black")):
        length = table.get("line-length", table.get("line_length"))
        if type(length) is int and length > 0:
            return length
    return None
