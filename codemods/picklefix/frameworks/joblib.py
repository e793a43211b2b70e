"""joblib, checked against 1.6.0, with loky, its default backend, which uses cloudpickle."""

from picklefix.frameworks.schema import Call, Effect, Framework, Given, Variant

_CONFIGS = "joblib.parallel_backend joblib.parallel_config"
_IS_SEQUENTIAL = Given("self/n_jobs 0", (1,))

TABLE = Framework(
    packages="joblib loky",
    dict_makers="joblib.load",
    aliases={
        "joblib.externals.cloudpickle": "cloudpickle",  # in older releases
        "joblib.externals.loky": "loky",
        "joblib.memory": "joblib",
        "joblib.numpy_pickle": "joblib",
        "joblib.parallel": "joblib",
    },
    variants=(
        Variant(
            "joblib.Parallel",
            when=Given("backend 1", ("multiprocessing",)),
            result="joblib.MultiprocessingBackend",
        ),
        Variant("joblib.Parallel", Given("backend 1", ("loky", "threading")), "joblib.Parallel"),
        Variant(
            "joblib.Parallel",
            when=Given("backend 0", ("multiprocessing",)),
            result="joblib.MultiprocessingBackend",
            under=_CONFIGS,
        ),
        Variant(
            "joblib.Parallel",
            when=Given("backend 0", ("threading", "sequential")),
            result="joblib.ThreadingBackend",
            under=_CONFIGS,
        ),
        Variant("joblib.Memory", Given("location cachedir 0", (None,)), "joblib.NoMemory"),
    ),
    calls=(
        Call("joblib.dump", Effect.PICKLES | Effect.FINISHES, on="value 0"),
        Call("joblib.hash", Effect.PICKLES | Effect.FINISHES, on="obj 0"),
        Call("joblib.delayed joblib.delayed()", Effect.KEEPS),
        Call(
            "joblib.MultiprocessingBackend()",
            Effect.SENDS | Effect.RUNS | Effect.FINISHES,
            on="iterable 0",
            unless=_IS_SEQUENTIAL,
        ),
        Call(
            "joblib.Parallel()",
            Effect.SHIPS,
            when=Given("self/backend prefer require 1", (None, "loky", "processes")),
            unless=Given("self/n_jobs 0", (1, None)),
        ),
        Call("loky.get_reusable_executor().submit loky.get_reusable_executor().map", Effect.SHIPS),
        # The arguments are pickled to be hashed.
        Call("joblib.Memory().cache", Effect.PICKLES_ARGUMENTS, when=Given("ignore 1", (None,))),
        Call(
            "joblib.Memory().cache()",
            Effect.PICKLES | Effect.FINISHES,
            when=Given("self/ignore 1", (None,)),
            unless=Given("self/func 0", (None,)),
        ),
        # The cache is keyed by the function's name and source.
        Call(
            "joblib.Memory().cache",
            Effect.KEEPS | Effect.READS_NAME | Effect.INSPECTS,
            on="func 0",
        ),
        Call(
            """
            joblib.Parallel joblib.ThreadingBackend() joblib.load joblib.NoMemory().cache
            joblib.wrap_non_picklable_objects loky.*
            """
        ),
    ),
)
