"""Does a default `fix` make a package's Keras models load, and leave their outputs alone?"""

from collections import Counter
from pathlib import Path

from benchmarks.accuracy.copies import Copy, Package
from benchmarks.accuracy.objects import observe


def measure(package: Package, scratch: Path) -> Counter[str]:
    original = Copy.of_source(package, scratch / "original")
    rewritten = Copy.of_source(package, scratch / "rewritten")
    rewritten.fix()
    runs = []
    for copy in (original, rewritten):
        copy.complete()
        runs += [observe(copy, phase, "keras_observer.py") for phase in ("build", "load")]
    tally: Counter[str] = Counter()
    for name in runs[0]:
        before, loaded_before, built, loaded = (run[name] for run in runs)
        expected, outcome = before.get("result"), loaded.get("result")
        if not expected or loaded_before.get("result") == expected:
            raise SystemExit(f"{name} must work, and not load as it was, before the fix: {before}")
        is_other_model = outcome not in (None, expected, loaded_before.get("result"))
        if built.get("result") != expected or is_other_model or before["saved"] > built["saved"]:
            verdict = "broken"
        else:
            verdict = "fixed" if outcome == expected else "left"
        if verdict != "fixed":
            print(
                f"  {verdict}: {name}: {built.get('error') or loaded.get('error', 'other outputs')}"
            )
        tally[verdict] += 1
    return tally
