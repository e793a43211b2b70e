"""The code of a new `get_config` and `from_config`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from picklefix.refactor.methods.planner import NewCode


def entries_code(entries: Mapping[str, str], quote: str = '"') -> list[str]:
    return [f"{quote}{key}{quote}: {value}" for key, value in entries.items()]


def get_config(code: NewCode, entries: Mapping[str, str], *, inherits: bool) -> str:
    items = [*["**super().get_config()"] * inherits, *entries_code(entries)]
    return f"def get_config(self) -> {_config_type(code)}:\n    return {{{', '.join(items)}}}"


def from_config(
    code: NewCode,
    cls: str,
    restored: Mapping[str, str],
    tuples: Iterable[str] = (),
    *,
    may_lack_keys: bool = False,
    inherits: bool = False,
    unpacker: str = "",
) -> str:
    """`restored` maps each key to the expression that gives its argument again."""
    body = []
    for key, value in restored.items():
        body += [f'if "{key}" in config:'] * may_lack_keys
        body.append(f'{"    " * may_lack_keys}config["{key}"] = {value}')
    for key in tuples:
        body.append(f'if isinstance(config.get("{key}"), list):')
        body.append(f'    config["{key}"] = tuple(config["{key}"])')
    body = [*["config = dict(config)"] * bool(body), *body]
    made = f"cls(**{unpacker}(config))" if unpacker else "cls(**config)"
    body.append("return super().from_config(config)" if inherits else f"return {made}")
    header = f'def from_config(cls, config: {_config_type(code)}) -> "{cls}":'
    return "\n".join(["@classmethod", header, *(f"    {line}" for line in body)])


def _config_type(code: NewCode) -> str:
    return f"dict[str, {code.imported('typing.Any')}]"
