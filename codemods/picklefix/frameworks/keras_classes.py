"""What the classes of Keras write into a config. Checked on Keras 3.16 and tf_keras 2.22."""

from __future__ import annotations

import re
from typing import NamedTuple

from picklefix.frameworks import keras

LAYER, MODEL, LOSS, METRIC = "layer", "model", "loss", "metric"
# The keys of the config that the root class of each kind writes, and its constructor takes.
BASE_KEYS = {
    LAYER: ("name", "trainable", "dtype"),
    MODEL: ("name", "trainable", "dtype"),
    LOSS: ("name", "reduction"),
    METRIC: ("name", "dtype"),
}
# Keywords that a layer's constructor takes, and that need not be in its config.
SHAPE_KEYWORDS = ("input_dim", "input_shape", "batch_input_shape", "batch_size", "weights")
KEYS_IF_GIVEN = ("activity_regularizer",)  # a layer writes these only if it has them
OTHER_BASE_KEYWORDS = (*SHAPE_KEYWORDS, "activity_regularizer", "autocast", "dynamic", "dtype")
COMPILED = (LOSS, METRIC, "schedule")  # a load with `compile=False` leaves these out
WITHOUT_CONFIG = ("regularizer", "schedule")
# Keras 2 writes these to HDF5 under the name of the class, whatever their registered name.
BY_BARE_NAME = ("initializer", "regularizer", "constraint", "schedule")
IMPORTED_BY_KERAS_2 = (MODEL, LOSS, METRIC)  # from a `.keras` file, by the name of their module
# The built-in classes with a `from_config` of their own.
WRAPPERS = re.compile("Wrapper|TimeDistributed|Bidirectional|^RNN|Lambda")
# Each kind -> its root class, and the module that has it and the built-in subclasses.
_KINDS = {
    LOSS: ("Loss", "losses"),
    METRIC: ("Metric", "metrics"),
    "initializer": ("Initializer", "initializers"),
    "regularizer": ("Regularizer", "regularizers"),
    "constraint": ("Constraint", "constraints"),
    "schedule": ("LearningRateSchedule", "schedules"),
}
_LAYER_ROOTS = {"Layer": LAYER, "AbstractRNNCell": LAYER, "Model": MODEL, "Sequential": MODEL}
_ROOT_NAMES = (*_LAYER_ROOTS, *(root for root, _ in _KINDS.values()))
BASE_HINT = re.compile("|".join(["keras", "layers", "Dense", "Conv", "Wrapper", *_ROOT_NAMES]))
# The modules with `get` and `serialize`, for arguments that are given by name or as objects.
LOOKUP_MODULES = ("activations", "initializers", "regularizers", "constraints")
# The first parameters of the built-in classes that are often subclassed, by a pattern of the name.
_POSITIONS = {
    "Dense|LSTM|GRU|SimpleRNN|LSTMCell|GRUCell|SimpleRNNCell": ("units", "activation"),
    "(?:Separable)?Conv[123]D(?:Transpose)?": ("filters", "kernel_size", "strides", "padding"),
    "(?:Spatial|Gaussian|Alpha)?Dropout(?:[123]D)?": ("rate",),
    "Embedding": ("input_dim", "output_dim"),
    "MultiHeadAttention": ("num_heads", "key_dim"),
    "Wrapper|TimeDistributed|Bidirectional": ("layer",),
    "Mean|Sum": ("name", "dtype"),
    "ExponentialDecay": ("initial_learning_rate", "decay_steps", "decay_rate"),
    "CosineDecay": ("initial_learning_rate", "decay_steps"),
}
_WEIGHTLESS = re.compile(
    r"Dropout|Pool|Activation|Flatten|Reshape|Permute|Lambda|Padding|Cropping|UpSampling|Noise"
    r"|^(?:Add|Subtract|Multiply|Average|Maximum|Minimum|Concatenate|Dot|Identity|Masking)$"
    r"|^(?:Leaky)?ReLU$|^ELU$|Softmax|Repeat|Random|Rescaling|Resizing"
)
# What a layer or model has already, on either version.
TAKEN_ATTRIBUTES = frozenset(
    """
    activity_regularizer autocast build built call compile compiled compute_dtype dtype dtype_policy
    dynamic evaluate export fit history input input_dtype input_mask input_names input_shape
    input_spec inputs jit_compile layers loss losses metrics name name_scope optimizer output
    output_mask output_names output_shape outputs path predict quantize reduction result run_eagerly
    save stateful submodules summary supports_masking trainable updates variable_dtype variables
    weights
    """.split()  # noqa: SIM905
)
# Keras 3 saves the values of its own variables only.
FOREIGN_VARIABLES = ("tensorflow.Variable", "tensorflow.get_variable")
RANDOM_MODULES = re.compile(
    r"(?:^|\.)random\.(?!Seed|seed|set_seed)|\.backend\.random_|^torch\.rand|^secrets\."
    r"|^sklearn\.(?:utils\.(?:shuffle|resample)|.*_split)$|^(?:scipy\.sparse|networkx)\..*rand"
)
# An initializer that has been made, so that calling it gives numbers.
RANDOM_INITIALIZERS = re.compile(
    r"(?i)(?:initializers\.(?!zeros|ones|const|ident)\w+|(?:normal|uniform)_initializer)\(\)$"
)
RANDOM_GENERATORS = ("default_rng", "RandomState", "Random", "Generator", "from_seed", "PRNGKey")
WEIGHT_FILLERS = ("add_weight", "Variable", "variable", "assign", "set_weights", "Constant")


class Base(NamedTuple):
    """The class of Keras that a custom class derives from."""

    kind: str
    name: str
    spelling: str
    is_root: bool  # else it is a built-in such as `Dense`, with parameters and a config of its own

    @property
    def keys(self) -> tuple[str, ...]:
        return BASE_KEYS.get(self.kind, ())

    @property
    def positions(self) -> tuple[str, ...]:
        """The names of its first parameters, as far as they are known."""
        return next((p for name, p in _POSITIONS.items() if re.fullmatch(name, self.name)), ())


def base_named(dotted_name: str) -> Base | None:
    # `tf.losses`, `tf.metrics` and so on are other names for parts of Keras.
    dotted_name = re.sub(
        r"^tensorflow\.(?=losses|metrics|initializers|optimizers)", "tensorflow.keras.", dotted_name
    )
    spelling, (*modules, name) = keras.spelling_in(dotted_name), dotted_name.split(".")
    if not spelling or "(" in dotted_name or not name[:1].isupper():
        return None
    if keras.is_layer_class(dotted_name):
        return Base(_LAYER_ROOTS.get(name, LAYER), name, spelling, name in _LAYER_ROOTS)
    for kind, (root, module) in _KINDS.items():
        if name == root or module in modules:
            return Base(kind, name, spelling, name == root)
    return None


def has_weights(layer: str) -> bool:
    return not _WEIGHTLESS.search(layer.rpartition(".")[2])
