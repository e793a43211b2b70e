"""Does a default `fix` make a package's objects pickle, and leave their results alone?"""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.accuracy.copies import Copy, Package

_HERE = Path(__file__).resolve().parent
_CHECKOUT = _HERE.parents[1]  # the observer imports the probes from there


def measure(package: Package, scratch: Path) -> Counter[str]:
    original = Copy.of_source(package, scratch / "original")
    original.complete()
    rewritten = Copy.of_source(package, scratch / "rewritten")
    rewritten.fix()
    rewritten.complete()
    built, loaded = observe(rewritten, "build"), observe(rewritten, "load")
    tally: Counter[str] = Counter()
    for name, before in observe(original, "build").items():
        if before["saved"] or "error" in before:
            raise SystemExit(f"{name} must work and fail to pickle before the fix: {before}")
        versions = [built[name], loaded[name]] if built[name]["saved"] else [built[name]]
        if wrong := [seen for seen in versions if seen.get("result") != before["result"]]:
            print(f"  broken: {name}: {wrong[0].get('error', 'another result')}")
            tally["broken"] += 1
        elif built[name]["saved"]:
            tally["fixed"] += 1
        else:
            print(f"  left: {name}")
            tally["left"] += 1
    return tally


def observe(copy: Copy, phase: str, observer: str = "observer.py") -> dict[str, dict[str, Any]]:
    done = copy.python(str(_HERE / observer), copy.package.pin, phase, path=[_CHECKOUT])
    if done.returncode:
        raise SystemExit(f"{copy.package.pin} cannot be used:\n{done.stderr}")
    seen: dict[str, dict[str, Any]] = json.loads((copy.root / f"{phase}.json").read_text())
    return seen
