"""Which Keras and TensorFlow a project runs on, as far as it declares that."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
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
_PYTHON = "(?:requires-python|python_requires|python)"
_PYTHONS = [(3, minor) for minor in range(30)]
_SETTINGS, _REQUIREMENTS, _IMPORTS = "the settings", "the requirements", "the imports"
# Modules that later releases lack -> a release that has them.
_OLD_TENSORFLOW_MODULES = {
    r"tensorflow\.contrib\b": _LAST_TENSORFLOW_1,
    r"tensorflow\.python\.training\.tracking\b": (2, 9),
}
_KERAS_2_MODULES = r"keras\.(?:engine|layers\.(?:core|merge|convolutional|normalization))\b"
_SETS_LEGACY = rf"""{keras.LEGACY_SWITCH}["']?\]?(?: *[=,:]\s*| +)(?:str\()?["']?(?:1|[Tt]rue)\b"""


@dataclass(frozen=True)
class KerasVersion:
    major: int
    reason: str = ""  # empty when nothing tells
    is_hinted: bool = False  # the reason speaks for this version, and allows the other

    @property
    def is_assumed(self) -> bool:
        """A fix is then safe only if it is harmless on the other version too."""
        return self.is_hinted or not self.reason

    def __str__(self) -> str:
        doubt = f"{self.reason or 'assumed'}; set keras-version if it is wrong"
        return f"Keras {self.major} ({doubt if self.is_assumed else self.reason})"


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
            package = self._keras_package
            is_legacy = self._sets_legacy and not package.reason
            # The variable does not switch this spelling, but it tells what the code is written for.
            return replace(self._tf_keras, is_hinted=True) if is_legacy else package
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
        if self._sets_legacy:
            return KerasVersion(2, f"the project sets {keras.LEGACY_SWITCH}")
        if self._keras_package.major == 3 and self._requirements.mention("tf[-_]keras"):
            return KerasVersion(2, "the requirements have tf-keras", is_hinted=True)
        return self._keras_package

    @cached_property
    def _sets_legacy(self) -> bool:
        in_code = self._project.search(keras.LEGACY_SWITCH, re.compile(_SETS_LEGACY))
        return any(in_code) or self._requirements.has_setting(_SETS_LEGACY)

    @cached_property
    def oldest_python(self) -> Release:
        return min(self._requirements.allowed(_PYTHON, _PYTHONS), default=(3, 0))

    @cached_property
    def allows_python_3_7(self) -> bool:
        """Or an older one. Not if the requirements do not say."""
        return self.oldest_python < (3, 8) and bool(self._requirements.allowed(_PYTHON, _PYTHONS))

    def may_be_older(self, package: str, release: Release) -> bool:
        """Also if the requirements do not say."""
        releases = [(major, minor) for major in range(release[0] + 3) for minor in range(30)]
        return min(self._requirements.allowed(package, releases), default=(0, 0)) < release

    @cached_property
    def keras_2_release(self) -> Release | None:
        """The oldest that the settings or the requirements allow, if they name any."""
        if self._settings.tensorflow_version:
            return self._settings.tensorflow_version
        return min(self._allowed_keras or self._allowed_tensorflow, default=None)

    @cached_property
    def _requirements(self) -> Requirements:
        return Requirements(self._project.root)

    @cached_property
    def _allowed_tensorflow(self) -> list[Release]:
        return self._requirements.allowed(_TENSORFLOW, _TENSORFLOW_RELEASES)

    @cached_property
    def _allowed_keras(self) -> list[Release]:
        return self._requirements.allowed("keras", _KERAS_RELEASES)

    def _imports(self, module: str) -> bool:
        """An indented import tells nothing: it may be a fallback."""
        package = module.partition("\\")[0]
        return any(self._project.search(package, re.compile(rf"(?m)^(?:from|import) {module}")))
