"""Runs beside a copy of a package: builds and saves its models, or loads them, and uses them.

python keras_observer.py PIN build|load
"""

import importlib
import json
import os
import sys
from pathlib import Path
from typing import Any

from benchmarks.accuracy.keras_probes import MODELS


def main(pin: str, phase: str) -> None:
    probes = next(probes for package, probes in MODELS.items() if package.pin == pin)
    os.environ["TF_USE_LEGACY_KERAS"] = str(int(probes.is_keras_2))
    keras = importlib.import_module("tf_keras" if probes.is_keras_2 else "keras")

    def stack(shape: tuple[int, ...], layer: object, loss: object = None) -> Any:
        model = keras.Sequential([keras.Input(shape), layer])
        if loss:
            model.compile("sgd", loss)
        return model

    names: dict[str, Any] = {"keras": keras, "stack": stack}
    exec(probes.setup, names)
    seen: dict[str, dict[str, Any]] = {name: {"saved": False} for name in probes.models}
    for name, build in probes.models.items():
        file = f"{name}.h5" if probes.is_keras_2 else f"{name}.keras"
        try:
            model = (
                _trained(eval(build, names)) if phase == "build" else keras.models.load_model(file)
            )
            seen[name]["result"] = _use(model)
            if phase == "build":
                model.save(file)
            seen[name]["saved"] = True
        except Exception as error:
            seen[name]["error"] = repr(error)[:200]
    Path(f"{phase}.json").write_text(json.dumps(seen))


def _numbers(shape: tuple[int, ...], seed: int) -> Any:
    generator = importlib.import_module("numpy").random.default_rng(seed)
    return generator.uniform(-0.5, 0.5, shape).astype("float32")


def _trained(model: Any) -> Any:
    """With weights that no initializer gives, so that a load which drops some shows."""
    _use(model)
    for seed, weight in enumerate(model.trainable_weights, 1):
        weight.assign(_numbers(tuple(weight.shape), seed))
    return model


def _use(model: Any) -> list[float]:
    batch = _numbers((2, *model.input_shape[1:]), 0)
    result: list[float] = model(batch).numpy().ravel().tolist()
    if getattr(model, "loss", None):
        result.append(float(model.compute_loss(batch, batch, model(batch))))
    return result


if __name__ == "__main__":
    main(*sys.argv[1:])
