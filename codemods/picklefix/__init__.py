"""Find and rewrite the code that stops a model, dataset or task from being saved."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from picklefix.api import check_paths, check_source, fix_paths, fix_source
    from picklefix.model.findings import Finding, Report, UsageError
    from picklefix.runtime import explain
else:
    # Loaded on first use, so that importing one part of the package does not load the engine.
    _MODULES = {
        "Finding": "model.findings",
        "Report": "model.findings",
        "UsageError": "model.findings",
        "check_paths": "api",
        "check_source": "api",
        "explain": "runtime",
        "fix_paths": "api",
        "fix_source": "api",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULES})


__all__ = [
    "Finding",
    "Report",
    "UsageError",
    "check_paths",
    "check_source",
    "explain",
    "fix_paths",
    "fix_source",
]
