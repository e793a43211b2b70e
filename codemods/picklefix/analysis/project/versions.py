"""Which Keras and TensorFlow a project runs on, and in which formats it saves its models."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

from picklefix.analysis.project.files import Project
from picklefix.analysis.project.requirements import Release, Requirements
from picklefix.frameworks import keras, tensorflow
from picklefix.model.settings import Settings

_TENSORFLOW = r"tensorflow(?:[-_](?:cpu|gpu|macos|intel|rocm))?"
_TENSORFLOW_RELEASES = [
    *((1, minor) for minor in range(16)),
    *((2, minor) for minor in range(tensorflow.CURRENT_VERSION[1] + 1)),
]
_KERAS_RELEASES = [*((2, minor) for minor in range(16)), *((3, minor) for minor in range(40))]
_LAST_TENSORFLOW_1 = (1, 15)
_SETTINGS, _REQUIREMENTS, _IMPORTS = "the settings", "the requirements", "the imports"
# Modules that later releases lack -> a release that has them.
_OLD_TENSORFLOW_MODULES = {
    rb"tensorflow\.contrib\b": _LAST_TENSORFLOW_1,
    rb"tensorflow\.python\.training\.tracking\b": (2, 9),
}
_KERAS_2_MODULES = rb"keras\.(?:engine|layers\.(?:core|merge|convolutional|normalization))\b"


@dataclass(frozen=True)
class KerasVersion:
    major: int
    reason: str = ""  # empty when nothing tells

    def __str__(self) -> str:
        return f"Keras {self.major} ({self.reason or 'assumed; set keras-version if it is wrong'})"


@dataclass(frozen=True)
class TensorFlowVersion:
    release: Release
    source: str = ""  # empty when nothing tells

    def __str__(self) -> str:
        assumed = "assumed; set tensorflow-version if it is wrong"
        reason = f"from {self.source}" if self.source else assumed
        return f"TensorFlow {self.release[0]}.{self.release[1]} ({reason})"


class Versions:
    def __init__(self, project: Project, settings: Settings) -> None:
        self._project = project
        self._settings = settings

    @cached_property
    def tensorflow(self) -> TensorFlowVersion:
        if self._settings.tensorflow_version:
            return TensorFlowVersion(self._settings.tensorflow_version, _SETTINGS)
        if self._allowed_tensorflow:
            return TensorFlowVersion(self._allowed_tensorflow[-1], _REQUIREMENTS)
        if self._allowed_keras and (newest := self._allowed_keras[-1]) < (3, 0):
            in_step = newest >= tensorflow.FIRST_WITH_ONE_KERAS
            return TensorFlowVersion(newest if in_step else _LAST_TENSORFLOW_1, _REQUIREMENTS)
        for module, release in _OLD_TENSORFLOW_MODULES.items():
            if self._imports(module):
                return TensorFlowVersion(release, _IMPORTS)
        return TensorFlowVersion(tensorflow.CURRENT_VERSION)

    def keras(self, spelling: str) -> KerasVersion:
        if proven := keras.SPELLINGS[spelling]:
            return KerasVersion(proven, "from the imports")
        if self._settings.keras_version:
            return KerasVersion(self._settings.keras_version, f"from {_SETTINGS}")
        if spelling == "keras":
            return self._keras_package
        return self._tf_keras

    @cached_property
    def _keras_package(self) -> KerasVersion:
        majors = {major for major, _ in self._allowed_keras}
        if len(majors) == 1 and not self._settings.tensorflow_version:
            return KerasVersion(majors.pop(), f"from {_REQUIREMENTS}")
        by_tensorflow = f"by the TensorFlow version in {self.tensorflow.source}"
        if self.tensorflow.release < tensorflow.FIRST_WITH_KERAS_3:
            return KerasVersion(2, by_tensorflow)
        oldest = self._settings.tensorflow_version or min(self._allowed_tensorflow, default=(0, 0))
        if oldest >= tensorflow.FIRST_WITH_KERAS_3:
            return KerasVersion(3, by_tensorflow)
        if self._imports(_KERAS_2_MODULES):
            return KerasVersion(2, f"from {_IMPORTS}")
        return KerasVersion(3)

    @cached_property
    def _tf_keras(self) -> KerasVersion:
        """`tf.keras` is the `keras` package, unless an environment variable says otherwise."""
        if self._has(rb"""TF_USE_LEGACY_KERAS["']\]? *[=,] *["'](?:1|[Tt]rue)"""):
            return KerasVersion(2, "the project sets TF_USE_LEGACY_KERAS")
        if self._keras_package.major == 3 and self._requirements.mention("tf[-_]keras"):
            return KerasVersion(3)
        return self._keras_package

    @cached_property
    def saves_hdf5(self) -> bool:
        """Whether the project names an HDF5 file for more than weights."""
        return self._has(rb"""(?m)^(?!.*weights).*\.(?:h5|hdf5)["']""")

    @cached_property
    def saves_archive(self) -> bool:
        """Whether the project names a `.keras` file."""
        return self._has(rb"""\.keras["'](?<!tensorflow\.keras.)(?<!tf\.keras.)""")

    @cached_property
    def _requirements(self) -> Requirements:
        return Requirements(self._project.root)

    @cached_property
    def _allowed_tensorflow(self) -> list[Release]:
        return self._requirements.allowed(_TENSORFLOW, _TENSORFLOW_RELEASES)

    @cached_property
    def _allowed_keras(self) -> list[Release]:
        return self._requirements.allowed("keras", _KERAS_RELEASES)

    @cached_property
    def _sources(self) -> list[bytes]:
        texts = self._project.contents.values()
        return [b"\n" + text for text in texts if b"keras" in text or b"tensorflow" in text]

    def _has(self, pattern: bytes) -> bool:
        return any(map(re.compile(pattern).search, self._sources))

    def _imports(self, module: bytes) -> bool:
        """An indented import tells nothing: it may be a fallback."""
        return self._has(rb"\n(?:from|import) " + module)
