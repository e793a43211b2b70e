"""How a package's objects are built and used. It is text, since it runs in other processes."""

from dataclasses import dataclass

from benchmarks.accuracy.copies import Package


@dataclass(frozen=True)
class Probes:
    package: Package
    setup: str
    objects: dict[str, tuple[str, str]]  # name: an expression that builds it, one that uses `it`
