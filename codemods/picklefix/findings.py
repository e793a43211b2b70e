"""Pickled reports, and imports, name the report's classes by this module."""

from picklefix.model.findings import (
    FileError,
    Finding,
    Fix,
    Location,
    Report,
    Rewrite,
    Step,
    UsageError,
)

__all__ = ["FileError", "Finding", "Fix", "Location", "Report", "Rewrite", "Step", "UsageError"]
