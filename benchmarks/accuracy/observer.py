"""Runs beside a copy of a package: builds and saves its objects, or loads them, and uses them.

python observer.py PIN build|load
"""

import json
import pickle
import random
import sys
from pathlib import Path
from typing import Any

from benchmarks.accuracy.probes import PROBES


def main(pin: str, phase: str) -> None:
    probes = next(probes for package, probes in PROBES.items() if package.pin == pin)
    names = globals()  # so that pickle finds the functions of the setup in `__main__`
    exec(probes.setup, names)
    seen = {}
    for name, (build, use) in probes.objects.items():
        file = Path(f"{name}.pickle")
        try:
            it = _evaluate(build, names) if phase == "build" else _load(file)
            saved = phase == "load" or _save(it, file)
            keys = list(it.state_dict()) if hasattr(it, "state_dict") else []
            result = [keys, _evaluate(use, names | {"it": it})]
            seen[name] = {"saved": saved, "result": json.dumps(result, default=_numbers)}
        except Exception as error:
            seen[name] = {"saved": False, "error": repr(error)}
    Path(f"{phase}.json").write_text(json.dumps(seen))


def _evaluate(expression: str, names: dict[str, Any]) -> Any:
    random.seed(0)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(0)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)
    return eval(expression, names)


def _save(value: object, file: Path) -> bool:
    torch = sys.modules.get("torch")
    try:
        with file.open("wb") as stream:
            (torch.save if torch else pickle.dump)(value, stream)
    except (pickle.PicklingError, AttributeError, TypeError, NotImplementedError):
        return False
    return True


def _load(file: Path) -> Any:
    torch = sys.modules.get("torch")
    return torch.load(file, weights_only=False) if torch else pickle.loads(file.read_bytes())


def _numbers(array: Any) -> Any:
    return array.tolist()


if __name__ == "__main__":
    main(*sys.argv[1:])
