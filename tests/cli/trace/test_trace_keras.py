"""`trace` names the class or function that Keras cannot save or load."""

import os
import sys

import pytest

from interpreters import require
from trace_runs import blamed, sections, trace, write

pytestmark = pytest.mark.frameworks

PARTS = """
    import os, threading
    if os.environ.get("TF_USE_LEGACY_KERAS"):
        import tf_keras as keras
    else:
        import keras
    register = keras.utils.register_keras_serializable()
    GAIN = 2.0

    class First(keras.layers.Layer):
        def call(self, x):
            return x

    class Second(First):
        pass

    @register
    class NoConfig(First):
        def __init__(self, inner):
            super().__init__()

    @register
    class Forgetful(First):
        def __init__(self, width, **options):
            super().__init__(**options)
        def get_config(self):
            return super().get_config()

    def power_loss(power):
        def loss(truth, guess):
            return (truth - guess) ** power
        return loss

    def locked():
        lock = threading.Lock()
        return keras.layers.Lambda(lambda x: lock and x)

    def plain():
        return keras.layers.Lambda(lambda x: [x for x in [x]][0])

    def reading_a_global():
        return keras.layers.Lambda(lambda x: x * GAIN)
"""
SCRIPT = """
    import threading
    import numpy
    from parts import *

    def round_trip(layers, file="model.keras", loss=None, **options):
        model = keras.Sequential([keras.Input((2,)), *layers])
        if loss:
            model.compile("sgd", loss)
        model.save(file)
        keras.models.load_model(file, **options)(numpy.ones((1, 2), "float32"))

    def attempt(*args, **options):
        thread = threading.Thread(target=round_trip, args=args, kwargs=options)
        thread.start()
        thread.join()

    attempt([NoConfig(First())])
    attempt([Forgetful(3)])
    attempt([locked()])
    attempt([plain()])
    attempt([keras.layers.ReLU()], loss=power_loss(2))
    attempt([First()], "model.h5")
    attempt([keras.layers.ReLU()], "no/such/folder/model.keras")
"""
EXPECTED = {
    "class NoConfig": "@register",
    "class Forgetful": "@register",
    "unregistered loss": "def loss(truth, guess):",
    "unregistered First": "class First(keras.layers.Layer):",
}


def lambdas(result):
    lines = sections(result)[0].splitlines()
    return sorted(line.split(":")[1] for line in lines if line.endswith(": lambda"))


def test_keras_3(tmp_path, python):
    require(python, "keras", "torch")
    write(tmp_path, PARTS, "parts.py")
    script = (
        SCRIPT
        + """
    attempt([First(), Second()])
    attempt([keras.layers.ReLU()], custom_objects={"ReLU": keras.layers.Dense}, file="model.h5")
    attempt([reading_a_global()], safe_mode=False)
    """
    )
    backend = "tensorflow" if python == sys.executable else "torch"
    result = trace(tmp_path, script, python=python, env={**os.environ, "KERAS_BACKEND": backend})
    found = blamed(tmp_path, result)
    del found["lambda"]
    assert found.pop("config of ReLU").startswith("keras.models.load_model(")
    assert found == {**EXPECTED, "unregistered Second": "class Second(First):"}, result.stderr
    assert lambdas(result) == ["35", "38", "41"]


def test_keras_2(tmp_path):
    write(tmp_path, PARTS, "parts.py")
    result = trace(tmp_path, SCRIPT, env={**os.environ, "TF_USE_LEGACY_KERAS": "1"})
    found = blamed(tmp_path, result)
    del found["lambda"]
    assert found == EXPECTED, result.stderr
    assert lambdas(result) == ["35", "38"]


def test_a_model_is_fixed_until_it_loads(tmp_path, python):
    require(python, "keras", "torch")
    script = """
        import keras, numpy
        class Gain(keras.layers.Layer):
            def call(self, x):
                return 3 * x
        halve = keras.layers.Lambda(lambda x: keras.ops.abs(x) / 2)
        keras.Sequential([keras.Input((1,)), Gain(), halve]).save("model.keras")
        print(keras.models.load_model("model.keras").predict(numpy.ones((1, 1)), verbose=0))
    """
    env = {**os.environ, "KERAS_BACKEND": "torch"}
    result = trace(tmp_path, script, "--fix", "--rerun", python=python, env=env)
    assert (result.returncode, result.stdout) == (0, "[[1.5]]\n"), result.stderr
    assert "after 2 runs" in result.stderr
