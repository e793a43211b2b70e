"""TensorFlow. Checked on 2.22."""

from __future__ import annotations

from picklefix.frameworks.schema import Call, Effect, Framework

CURRENT_VERSION = (2, 22)
FIRST_WITH_KERAS_3 = (2, 16)
FIRST_WITH_KERAS_REGISTRY = (2, 1)
# From here on, the `keras` package is `tf.keras`. Its earlier layers tracked nothing.
FIRST_WITH_ONE_KERAS = (2, 4)
CHECKPOINT = "tensorflow.train.Checkpoint"
TRACKING_CLASSES = ("tensorflow.Module", CHECKPOINT)
# Up to this version a tracked list of plain numbers also refuses a save once an item is replaced.
LAST_TRACKING_SCALARS = (2, 1)


def no_dependency_module(version: tuple[int, int]) -> str:
    """There is no public name for `NoDependency`, and the private one moved."""
    package = "trackable" if version >= (2, 10) else "training.tracking"
    return f"tensorflow.python.{package}.data_structures"


TABLE = Framework(
    packages="tensorflow",
    machine_learning=True,
    aliases={"tensorflow.compat.v1": "tensorflow", "tensorflow.compat.v2": "tensorflow"},
    unpickled_classes="tensorflow.*",
    seldom_saved_classes="tensorflow.Module",
    calls=(
        Call("tensorflow.*"),
        Call("tensorflow.custom_gradient tensorflow.recompute_grad", Effect.READS_NAME, on="f 0"),
    ),
)
