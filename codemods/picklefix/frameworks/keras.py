"""Keras 2 and 3, under each of their names. Checked on Keras 3.16 and tf_keras 2.22."""

from __future__ import annotations

from picklefix.frameworks.schema import Call, Effect, Framework

# The import prefix -> the major version that it proves, if any.
SPELLINGS: dict[str, int | None] = {"tf_keras": 2, "tensorflow.keras": None, "keras": None}
# Copies of Keras 2 inside TensorFlow. They have no public registry.
PRIVATE_SPELLINGS = ("tensorflow.python.keras", "tensorflow.contrib.keras")
NAMES = ("keras", "tf_keras")
PACKAGES = (*NAMES, "tensorflow")
LEGACY_SWITCH = "TF_USE_LEGACY_KERAS"
# These are read when Keras is first imported.
IMPORT_SWITCHES = (LEGACY_SWITCH, "KERAS_BACKEND")
REGISTER = "register_keras_serializable"
FIRST_WITH_REGISTER_IN_UTILS = (2, 11)  # `tf.keras.utils` has it from 2.1 on
FIRST_WITH_AUTOMATIC_CONFIG = (2, 11)
# Keyword endings under which a layer's config stores a function.
FUNCTION_KEYWORDS = ("activation", "initializer", "regularizer", "constraint")
# The position of `activation` in the layers where it is often given without its keyword.
ACTIVATION_POSITIONS = {"Activation": 0, "Dense": 1}
# `Lambda` fills parameters of these names itself.
RESERVED_PARAMETERS = ("mask", "training")
# The ways to tell a loader about an object that is not registered.
CUSTOM_OBJECTS = "custom_objects"
OBJECT_SCOPES = ("custom_object_scope", "CustomObjectScope")
REGISTRY = "get_custom_objects"
LOADERS = ("load_model", "model_from_json")
LOSS_PARAMETERS = ("y_true", "y_pred")
BACKENDS = ("tensorflow.", "torch.", "jax.")
# TensorFlow's functions that give the same output as the Keras activation of that name.
ACTIVATION_NAMES = {
    f"tensorflow.{module}{name}": name
    for module in ("", "nn.", "math.")
    for name in (
        *("elu", "gelu", "leaky_relu", "log_softmax", "relu", "relu6", "selu"),
        *("sigmoid", "silu", "softmax", "softplus", "softsign", "swish", "tanh"),
    )
}
# Keras's own note their input, from which a cross-entropy then computes. In a graph it does so for
# TensorFlow's too, so only code that computes a loss eagerly gets other numbers.
WITH_LOGITS = ("sigmoid", "softmax")
EAGER_LOSSES = {
    "GradientTape": "%s",
    "run_eagerly": "%s",
    **{f"{kind}_crossentropy": r"%s\(" for kind in ("binary", "categorical", "sparse_categorical")},
}
NEWER_ACTIVATIONS = ("leaky_relu", "log_softmax", "relu6", "silu")
VARIABLE_MAKERS = (".Variable", ".variable", ".add_weight", ".get_variable", ".Parameter")
WEIGHT_ATTRIBUTES = (
    *("kernel", "bias", "embeddings", "recurrent_kernel", "moving_mean", "moving_variance"),
    *("weights", "variables", "trainable_weights", "trainable_variables"),
)
_ROOT_CLASSES = ("Model", "Sequential", "Layer")

# Names and calls that only one major version has. The patterns are for names without the spelling.
KERAS_3_NAMES = r"ops\b|random\.|config\.|KerasTensor|Operation|StatelessScope"
KERAS_2_NAMES = r"optimizers\.legacy\.|layers\.experimental\."
# `tf.keras` keeps these on Keras 3.
BARE_KERAS_2_NAMES = (
    r"preprocessing\.text\b"
    r"|backend\.(?:sum|mean|max|dot|batch_dot|abs|square|sqrt|exp|log|clip|cast|reshape"
    r"|expand_dims|concatenate|shape|int_shape|variable|constant)$"
)
KERAS_2_METHODS = ("fit_generator", "predict_generator", "evaluate_generator", "add_metric")
# The name of what is called, as a pattern -> the keywords that Keras 3 refuses there.
KERAS_2_KEYWORDS = {
    "Adam|Adamax|Nadam|SGD|RMSprop|Adagrad|Adadelta": ("lr",),
    "Input|Dense|LSTM|GRU|SimpleRNN|Conv[123]D": ("batch_input_shape",),
    "ModelCheckpoint": ("period",),
    "fit": ("workers", "use_multiprocessing", "max_queue_size"),
}


def _spelled(suffixes: str) -> str:
    return " ".join(f"{prefix}.{suffix}" for prefix in SPELLINGS for suffix in suffixes.split())


def spelling_in(name: str) -> str | None:
    """The spelling of Keras that a dotted name starts with."""
    return next((prefix for prefix in SPELLINGS if name.startswith(f"{prefix}.")), None)


def is_layer_class(name: str) -> bool:
    """Models are layers too."""
    spelling, last = spelling_in(name), name.rpartition(".")[2]
    if not spelling or "(" in name or not last[:1].isupper() or last in ("Input", "InputSpec"):
        return False
    path = name.removeprefix(f"{spelling}.")
    return path in _ROOT_CLASSES or path.startswith(("layers.", "models.", "engine."))


def is_merge_function(name: str) -> bool:
    """`layers.add` and its kin, which make a layer and apply it."""
    module, _, last = name.rpartition(".")
    return bool(spelling_in(name)) and module.endswith(".layers") and last.islower()


TABLE = Framework(
    packages="keras tf_keras",
    call_methods="call",
    machine_learning=True,
    aliases={
        **dict.fromkeys(PRIVATE_SPELLINGS, "tf_keras"),
        "keras.src": "keras",
        "keras.api": "keras",
        "tf_keras.src": "tf_keras",
        **{f"{prefix}.layers.core": f"{prefix}.layers" for prefix in SPELLINGS},
    },
    unpickled_classes=_spelled("*"),
    seldom_saved_classes=_spelled("callbacks.* utils.PyDataset utils.Sequence"),
    saved_under={"use_multiprocessing": _spelled("utils.PyDataset utils.Sequence")},
    calls=(
        Call(_spelled("*")),
        Call(_spelled("layers.*"), Effect.CONFIGURES_KERAS),
        Call("*.compile", Effect.CONFIGURES_KERAS, on="loss metrics weighted_metrics 1 2"),
    ),
)
