"""Library functions that can stand in for a lambda, and how libraries call what they are given."""

from __future__ import annotations


def _under(module: str, names: str) -> list[str]:
    return [f"{module}.{name}" for name in names.split()]


# Each pickles by its name and has no state. Not all do: `numpy.random.rand` would take a copy of
# the generator along, and `torch.nn.functional.max_pool2d` is a local function itself.
NAMED_FUNCTIONS = frozenset(
    [
        *_under("builtins", "list dict set frozenset tuple int float str bool bytes"),
        *_under("builtins", "sorted sum min max abs round"),
        *_under("collections", "defaultdict deque Counter OrderedDict"),
        "json.loads",
        *_under("numpy", "abs exp expm1 log log1p log2 log10 sqrt square sign tanh sin cos clip"),
        *_under("numpy", "mean median sum std zeros ones array asarray stack concatenate"),
        *_under("torch", "abs exp expm1 log log1p sqrt square sign tanh sin cos sigmoid relu"),
        *_under("torch", "clamp softmax mean sum cat stack flatten zeros ones tensor from_numpy"),
        *_under("torch.nn.functional", "relu leaky_relu elu selu silu mish softmax log_softmax"),
        *_under("torch.nn.functional", "normalize dropout mse_loss l1_loss cross_entropy"),
    ]
)

# How many arguments each passes, all by position, to a function that it is given. None of them
# treats one function differently from another, as `DataFrame.agg` does with `numpy.mean`.
PLAIN_CALLERS = {
    "collections.defaultdict": 0,
    "sklearn.preprocessing.FunctionTransformer": 1,
    "torch.utils.data.DataLoader": 1,
    "torchvision.transforms.Lambda": 1,
    "torchvision.transforms.v2.Lambda": 1,
    "torchvision.transforms.Compose": 1,
    **dict.fromkeys(_under("multiprocessing.Pool()", "map map_async imap imap_unordered"), 1),
}
# With one of these, the caller passes more.
MORE_ARGUMENTS = ("kw_args", "inv_kw_args")
# The attributes under which they keep it, where code can take it out again.
KEPT_AS = {
    "collections.defaultdict": "default_factory",
    "sklearn.preprocessing.FunctionTransformer": "func inverse_func",
    "torch.utils.data.DataLoader": "collate_fn worker_init_fn",
    "torchvision.transforms.Lambda": "lambd",
    "torchvision.transforms.v2.Lambda": "lambd",
}
