"""Scratch copies of released packages, and the processes that rewrite and use them."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.corpus import install

_REPEATABLE = {
    "PYTHONHASHSEED": "0",
    "OMP_NUM_THREADS": "1",
    "MPLBACKEND": "Agg",
    "HF_HUB_OFFLINE": "1",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
}


@dataclass(frozen=True)
class Package:
    pin: str
    source: str  # the folder that picklefix is given
    needs: str = ""  # pins, separated by spaces
    sdist: bool = False


@dataclass(frozen=True)
class Copy:
    package: Package
    root: Path

    @classmethod
    def of_source(cls, package: Package, root: Path) -> "Copy":
        """Without the tests, which would show picklefix how the package is used."""
        shutil.copytree(
            install(package.pin, sdist=package.sdist) / package.source,
            root / package.source,
            ignore=shutil.ignore_patterns("__pycache__", "test", "tests"),
        )
        return cls(package, root)

    def fix(self, *flags: str) -> int:
        """Rewrites the copy, and counts the files that changed."""
        before = {path: path.read_bytes() for path in self.root.rglob("*.py")}
        picklefix("fix", *flags, str(self.root / self.package.source))
        return sum(path.read_bytes() != content for path, content in before.items())

    def complete(self) -> None:
        """Adds the rest of the distribution."""
        shutil.copytree(
            install(self.package.pin, sdist=self.package.sdist),
            self.root,
            dirs_exist_ok=True,
            copy_function=lambda old, new: os.path.exists(new) or shutil.copy2(old, new),
        )

    def python(
        self, *arguments: str, path: Sequence[Path] = ()
    ) -> subprocess.CompletedProcess[str]:
        """Runs a new interpreter that imports the package from this copy, and also from `path`."""
        folders = [
            (self.root / self.package.source).parent,
            *map(install, self.package.needs.split()),
            *path,
        ]
        return subprocess.run(
            [sys.executable, *arguments],
            cwd=self.root,
            env=os.environ | _REPEATABLE | {"PYTHONPATH": os.pathsep.join(map(str, folders))},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )


def picklefix(*arguments: str) -> str:
    """What the command prints. A file that it cannot handle ends the benchmark."""
    command = [sys.executable, "-m", "picklefix_cli", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        sys.exit(f"picklefix {' '.join(arguments)} failed:\n{done.stderr}")
    return done.stdout
