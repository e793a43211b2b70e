"""Measures picklefix on released packages. docs/accuracy.md has the method and the figures."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.accuracy import findings, keras_models, objects, suites
from benchmarks.accuracy.keras_probes import MODELS
from benchmarks.accuracy.probes import PROBES

PARTS = {
    "objects": (tuple(PROBES), objects.measure),
    "keras": (tuple(MODELS), keras_models.measure),
    "suites": (tuple(suites.SUITES), suites.measure),
    "findings": (findings.PACKAGES, findings.measure),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("names", nargs="*", metavar="PACKAGE", help="default: all of the part")
    arguments = parser.parse_args()
    packages, measure = PARTS[arguments.part]
    by_name = {package.pin.partition("==")[0]: package for package in packages}
    if not by_name.keys() >= set(arguments.names):
        parser.error(f"the packages are: {', '.join(by_name)}")
    total: Counter[str] = Counter(broken=0) if arguments.part != "findings" else Counter()
    for name in arguments.names or by_name:
        print(by_name[name].pin, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            tally = measure(by_name[name], Path(scratch))
        print(f"  {_describe(tally)}", flush=True)
        total.update(tally)
    print(f"total: {_describe(total)}")
    return 1 if total["broken"] else 0


def _describe(tally: Counter[str]) -> str:
    return ", ".join(f"{count} {what}" for what, count in tally.most_common())


if __name__ == "__main__":
    sys.exit(main())
