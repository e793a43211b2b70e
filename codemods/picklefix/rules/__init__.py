"""The rules. Each is a module with a `RULE` in its family's folder, and a page of its name."""

from __future__ import annotations

import importlib
import pkgutil

from picklefix.rules.rule import Extension, Rule

_MODULES = [
    importlib.import_module(module.name)
    for module in pkgutil.walk_packages(__path__, f"{__name__}.")
]
RULES: dict[str, Rule] = dict(sorted((m.RULE.name, m.RULE) for m in _MODULES if hasattr(m, "RULE")))
EXTENSIONS: list[Extension] = [m.EXTENSION for m in _MODULES if hasattr(m, "EXTENSION")]
