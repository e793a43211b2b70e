"""The settings of one project: `[tool.picklefix]` in its pyproject.toml, overridden by options."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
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
    extend_exclude: tuple[str, ...] = ()  # more of them, which an `exclude` option does not replace
    per_file_ignores: tuple[tuple[str, tuple[str, ...]], ...] = ()  # a glob, and its rules
    min_evidence: Evidence = "likely"
    unsafe_fixes: bool = False
    form: Literal["auto", "partial", "class"] = "auto"
    keras_version: int | None = None
    tensorflow_version: tuple[int, int] | None = None
    sinks: tuple[str, ...] = ()
    saved_classes: tuple[str, ...] = ()
    harmless: tuple[str, ...] = ()
    for_classes: tuple[str, ...] = ()  # report what their instances hold, and nothing else
    jobs: int | None = None  # None: every core
    line_length: int | None = None  # that of the project's formatter; None: go by each file
    edit_generated: bool = False  # the engine sets it for a file that the user named


def load_settings(
    root: Path,
    options: Mapping[str, object],
    rule_names: Collection[str],
    parents: Sequence[Path] = (),
) -> Settings:
    """The settings of the project at `root`. An option that is None counts as not given.

    Without a `[tool.picklefix]` of its own, it takes that of the nearest of `parents` with one.
    """
    tools = _table(read_toml(root / "pyproject.toml"), "tool")
    values = _file_values(settings_folder(root, parents), rule_names)
    lengths = map(_parent_line_length, parents)
    values["line_length"] = _line_length(root, tools) or next(filter(None, lengths), None)
    given = read_options(options, rule_names)
    given["extend_exclude"] = (*values.get("extend_exclude", ()), *given.get("extend_exclude", ()))
    return Settings(**values | given)


def read_options(options: Mapping[str, object], rule_names: Collection[str]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    return _read(given, _readers(rule_names) | {"line_length": _count}, "option")


def settings_folder(root: Path, parents: Sequence[Path]) -> Path:
    """The folder whose pyproject.toml has the settings, and from which their patterns count."""
    return next((folder for folder in (root, *parents) if has_settings(folder)), root)


def has_settings(folder: Path) -> bool:
    path = folder / "pyproject.toml"
    try:
        # Another project's broken file is none of our business, unless it was meant for us.
        is_mentioned = path.is_file() and b"picklefix" in path.read_bytes().replace(b"\0", b"")
    except OSError:
        return False
    return is_mentioned and "picklefix" in _table(read_toml(path), "tool")


def _file_values(folder: Path, rule_names: Collection[str]) -> dict[str, Any]:
    path = folder / "pyproject.toml"
    table = _table(read_toml(path), "tool").get("picklefix", {})
    if not isinstance(table, dict):
        raise UsageError(f"{path}: tool.picklefix must be a table")
    keys = {name.replace("_", "-"): read for name, read in _readers(rule_names).items()}
    try:
        return _read(table, keys, "setting")
    except UsageError as error:
        raise UsageError(f"{path}: [tool.picklefix]: {error}") from None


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
        "extend_exclude": _strings,
        "per_file_ignores": partial(_rules_by_pattern, rule_names),
        "all": _switch,
        "min_evidence": partial(_choice, STRONGEST_FIRST, "level"),
        "unsafe_fixes": _switch,
        "form": partial(_choice, ("auto", "partial", "class"), "form"),
        "keras_version": _keras_version,
        "tensorflow_version": _tensorflow_version,
        "sinks": _dotted_names,
        "saved_classes": _dotted_names,
        "harmless": _dotted_names,
        "for_classes": _class_names,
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


def _rules_by_pattern(
    rule_names: Collection[str], value: object
) -> tuple[tuple[str, tuple[str, ...]], ...]:
    if not isinstance(value, Mapping):
        raise UsageError(f'expected a table such as {{"tests/*" = ["ALL"]}}, not {value!r}')
    pairs = []
    for pattern, names in value.items():
        if isinstance(names, Mapping):
            raise UsageError(f"put the pattern that starts with {pattern!r} in quotes")
        rules = _rules([*rule_names, "ALL"], names)
        pairs.append((str(pattern), tuple(rule_names) if "ALL" in rules else rules))
    return tuple(pairs)


def _dotted_names(value: object) -> tuple[str, ...]:
    names = _strings(value)
    for name in names:
        if not all(part.isidentifier() for part in name.removeprefix("*.").split(".")):
            raise UsageError(f"expected a name like 'package.function' or '*.method', not {name!r}")
    return names


def _class_names(value: object) -> tuple[str, ...]:
    names = _strings(value)
    for name in names:
        if not name.rpartition(".")[2].isidentifier():
            raise UsageError(f"expected a name like 'package.Class', not {name!r}")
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


def _parent_line_length(folder: Path) -> int | None:
    try:
        return _line_length(folder, _table(read_toml(folder / "pyproject.toml"), "tool"))
    except UsageError:
        return None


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
