"""Times picklefix on transformers, torch and timm, beside Fixit and ruff.

    python -m benchmarks.speed.packages [--repeat N] [--fixit]

The unit is one process that calls `ast.parse` on every file, with the collector off. Each command
runs right after a measurement of the unit, and the medians are printed.
"""

import argparse
import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from benchmarks.corpus import install

PARSE_LOOP = """
import ast, contextlib, gc, pathlib
gc.disable()
for path in pathlib.Path().rglob("*.py"):
    with contextlib.suppress(SyntaxError):  # torch has a file for a newer Python
        ast.parse(path.read_bytes())
"""
EMPTY_RULE = "from fixit import LintRule\n\n\nclass Empty(LintRule):\n    pass\n"
COMMANDS = {
    "picklefix check": (["picklefix_cli", "check"], 0.8),
    "picklefix diff": (["picklefix_cli", "diff"], 1.25),
    "picklefix check, one file": (["picklefix_cli", "check", "transformers/optimization.py"], 0.2),
    "picklefix check --jobs 1": (["picklefix_cli", "check", "--jobs", "1"], None),
    "ruff check": (["ruff", "check", "--no-cache", "transformers"], None),
}


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process


def measure(arguments: list[str], folder: Path) -> Cost:
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    is_unit = arguments[0] == "-c"
    if process.returncode not in ((0,) if is_unit else (0, 1)):
        sys.exit(f"{' '.join(arguments)} exited with {process.returncode}")
    per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    return Cost(time.perf_counter() - start, usage.ru_maxrss / per_megabyte)


def project(pin: str, scratch: Path) -> Path:
    name = pin.partition("==")[0]
    caches = shutil.ignore_patterns("__pycache__", "*.so", "*.h")
    shutil.copytree(install(pin) / name, scratch / name / name, ignore=caches)
    (scratch / name / "pyproject.toml").write_text("[tool.fixit]\nroot = true\n")
    (scratch / name / "empty_rule.py").write_text(EMPTY_RULE)
    return scratch / name


def report(
    label: str, arguments: list[str], target: float | None, folder: Path, repeat: int
) -> None:
    pairs = [
        (measure(["-c", PARSE_LOOP], folder), measure(["-m", *arguments], folder))
        for _ in range(repeat)
    ]
    ratio = statistics.median(cost.seconds / unit.seconds for unit, cost in pairs)
    seconds = statistics.median(cost.seconds for _, cost in pairs)
    peak = max(cost.megabytes for _, cost in pairs)
    goal = f"  (target {target})" if target else ""
    print(f"{label:28}{seconds:7.1f} s{peak:6.0f} MB{ratio:7.2f} units{goal}", flush=True)


def fixit(rules: str, package: str) -> list[str]:
    return ["fixit", "--rules", rules, "lint", package]


def report_fixit_overhead(timm: Path, repeat: int) -> None:
    def seconds(rules: str) -> float:
        return measure(["-m", *fixit(rules, "timm")], timm).seconds

    pairs = [(seconds("empty_rule"), seconds("picklefix.fixit_rules")) for _ in range(repeat)]
    overhead = statistics.median(ours / empty - 1 for empty, ours in pairs)
    alone = statistics.median(empty for empty, _ in pairs)
    print(f"Fixit on timm: {alone:.1f} s, with the picklefix rules {overhead:+.0%} (target +25%)")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time picklefix on a million lines.")
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--fixit", action="store_true", help="time Fixit too; takes minutes")
    options = parser.parse_args()
    for package in ("picklefix", "picklefix_cli"):  # as pip does, unless the install is editable
        compileall.compile_dir(Path(import_module(package).__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = project("transformers==4.46.3", Path(scratch))
        for label, (arguments, target) in COMMANDS.items():
            report(label, arguments, target, folder, options.repeat)
        torch = project("torch==2.13.0", Path(scratch))
        report("torch: check --jobs 1", ["picklefix_cli", "check", "-j1"], 8, torch, options.repeat)
        if options.fixit:
            report("Fixit, one empty rule", fixit("empty_rule", "transformers"), None, folder, 1)
            report_fixit_overhead(project("timm==1.0.11", Path(scratch)), options.repeat)


if __name__ == "__main__":
    main()
