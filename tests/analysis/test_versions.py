"""Which Keras and TensorFlow a project is taken to run on."""

import pytest

from archives import write_files
from picklefix import engine
from picklefix.analysis.project.files import Project
from picklefix.analysis.project.versions import Versions
from picklefix.frameworks.tensorflow import CURRENT_VERSION
from picklefix.model.settings import Settings

LEGACY = 'import os\nos.environ["TF_USE_LEGACY_KERAS"] = "1"\nimport tensorflow\n'


def versions_of(root, files, **settings):
    write_files(root, files)
    sources = {str(root / name): text.encode() for name, text in files.items() if ".py" in name}
    return Versions(Project(root, sources), Settings(**settings))


@pytest.mark.parametrize(
    ("name", "text", "release", "major"),
    [
        ("requirements.txt", "numpy==1.26\nTensorFlow==2.13.1\n", (2, 13), 2),
        ("requirements.txt", "tensorflow-gpu>=2.4,<2.11 ; os_name == 'nt'", (2, 10), 2),
        ("requirements.txt", "tensorflow[and-cuda]~=2.15.0", (2, 15), 2),
        ("requirements.txt", "tensorflow<2", (1, 15), 2),
        ("requirements.txt", "tensorflow>=2.4", CURRENT_VERSION, 3),
        ("requirements.txt", "# tensorflow==2.3\ntensorflow-hub==0.12", CURRENT_VERSION, 3),
        ("requirements.txt", "keras==2.8.0", (2, 8), 2),
        ("requirements.txt", "Keras==2.2.4", (1, 15), 2),
        ("requirements/base.txt", "tensorflow==2.15.0\nkeras>=3", (2, 15), 3),
        ("pyproject.toml", '[project]\ndependencies = ["keras<3"]', (2, 15), 2),
        ("pyproject.toml", '[project]\ndescription = "Keras 2 ports"', CURRENT_VERSION, 3),
        ("pyproject.toml", '[tool.poetry.dependencies]\ntensorflow = "~2.12"', (2, 12), 2),
        ("pyproject.toml", '[tool.poetry.dependencies]\ntensorflow = "^1.14"', (1, 15), 2),
        ("Pipfile", '[packages]\ntensorflow = {extras = ["a"], version = "==2.9.*"}', (2, 9), 2),
        ("poetry.lock", '[[package]]\nname = "tensorflow"\nversion = "2.11.1"', (2, 11), 2),
        ("environment.yml", "dependencies:\n  - tensorflow=2.6\n", (2, 6), 2),
        ("setup.py", 'setup(install_requires=["tensorflow (<=2.14.1)"])', (2, 14), 2),
        ("model.py", "from tensorflow.contrib import slim\n", (1, 15), 2),
        ("model.py", "from keras.engine import Layer\n", CURRENT_VERSION, 2),
    ],
)
def test_declared_versions(tmp_path, name, text, release, major):
    versions = versions_of(tmp_path, {name: text})
    assert (versions.tensorflow.release, versions.keras("keras").major) == (release, major)


def test_a_pin_narrows_a_range(tmp_path):
    files = {"setup.cfg": "install_requires = tensorflow>=2", "requirements.txt": "tensorflow==2.9"}
    assert versions_of(tmp_path, files).tensorflow.release == (2, 9)


def test_settings_win_over_requirements_but_not_over_tf_keras(tmp_path):
    files = {"requirements.txt": "tensorflow==2.9"}
    versions = versions_of(tmp_path, files, keras_version=3, tensorflow_version=(2, 17))
    assert versions.tensorflow.release == (2, 17)
    assert [versions.keras(name).major for name in ("tensorflow.keras", "tf_keras")] == [3, 2]


@pytest.mark.parametrize(
    "files",
    [
        {"main.py": LEGACY},
        {"main.py": 'from os import environ\nenviron.setdefault("TF_USE_LEGACY_KERAS", "True")'},
        {"Dockerfile": "ENV TF_USE_LEGACY_KERAS=1"},
    ],
)
def test_the_legacy_switch_proves_tf_keras_and_hints_at_the_package(tmp_path, files):
    found = map(versions_of(tmp_path, files).keras, ("tensorflow.keras", "keras"))
    assert [(version.major, version.is_assumed) for version in found] == [(2, False), (2, True)]


def test_installing_tf_keras_hints_at_keras_2(tmp_path):
    versions = versions_of(tmp_path, {"requirements.txt": "tensorflow==2.17.0\ntf-keras"})
    found = map(versions.keras, ("tensorflow.keras", "keras"))
    assert [(version.major, version.is_assumed) for version in found] == [(2, True), (3, False)]


def test_requirements_in_utf_16(tmp_path):
    (tmp_path / "requirements.txt").write_text("tensorflow==2.10.0\n", "utf-16")
    assert versions_of(tmp_path, {}).tensorflow.release == (2, 10)


@pytest.mark.parametrize(
    ("requirements", "words"),
    [("", "On Keras 3 (assumed;"), ("keras==2.15.0", "On Keras 2 (from the requirements)")],
)
def test_a_finding_names_the_version(tmp_path, requirements, words):
    model = "import keras\nkeras.layers.Dense(1, activation=lambda z: keras.activations.relu(z))\n"
    write_files(tmp_path, {"model.py": model, "requirements.txt": requirements})
    (finding,) = engine.run([tmp_path]).findings
    assert finding.message.startswith(words)


SIGNS = """\
import keras
import tensorflow as tf
from keras import layers


class Gate(layers.Layer):
    def call(self, x):
        return x


def build():
    x = keras.Input((2,))
    model = keras.Model(x, Gate()(x))
    model.save("model.keras")
    {}
"""
KERAS_2_SIGNS = [
    *("tf.abs(x)", "tf.keras.backend.sum(layers.Dense(2)(x))", "x.get_shape()"),
    *("x.shape.as_list()", "keras.Input(shape=3)", "layers.Dense(2, batch_input_shape=(1, 2))"),
    *("Gate().add_weight('w', shape=(1,))", "model.add_metric(x)", "model.add_loss(x)"),
    *("keras.optimizers.Adam(lr=1)", "keras.optimizers.legacy.Adam()", "model.fit(workers=2)"),
    *("layers.experimental.preprocessing.Rescaling(2)", "model.fit_generator(None)"),
    *("model.save('folder')", "model.save(path, save_format='tf')", "model.save_weights('w.h5')"),
    *("keras.callbacks.ModelCheckpoint('m.hdf5')", "keras.backend.sum(data)"),
    *("layers.Dense(2).output_shape", "keras.metrics.Mean().reset_states()"),
]
NO_SIGNS = [
    *("tf.abs(data)", "tf.keras.backend.sum(data)", "model.save('m.h5', save_format='h5')"),
    *("layers.Dense(2, input_shape=(2,))", "model.save_weights(f'{name}.weights.h5')"),
    *("if keras.__version__ < '3': tf.abs(x)", "model.output_shape"),
    "tf.abs(x), keras.ops.abs(x)",
]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        *((code, "On Keras 2 (the code uses") for code in KERAS_2_SIGNS),
        *((code, "On Keras 3 (assumed;") for code in NO_SIGNS),
        ("keras.ops.abs(x)", "On Keras 3 (the code uses"),
    ],
)
def test_signs_in_the_source(tmp_path, code, words):
    write_files(tmp_path, {"model.py": SIGNS.format(code)})
    (finding,) = engine.run([tmp_path]).findings
    assert finding.message.startswith(words)


def test_a_sign_elsewhere_in_the_package_is_a_hint(tmp_path):
    files = {"__init__.py": "", "model.py": SIGNS.format("pass")}
    files["old.py"] = "import keras\nkeras.optimizers.Adam(lr=1)\n"
    write_files(tmp_path / "nets", files)
    (finding,) = engine.run([tmp_path]).findings
    assert finding.message.startswith("On Keras 2 (old.py is written for it; set keras-version")
