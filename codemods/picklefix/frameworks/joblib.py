"""joblib, checked against 1.6.0, with loky, its default backend, which uses cloudpickle."""

from picklefix.frameworks.schema import Call, Effect, Framework, Given, Variant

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
    ),
    calls=(
        Call("joblib.dump", Effect.PICKLES | Effect.FINISHES, on="value 0"),
        Call("joblib.hash", Effect.PICKLES | Effect.FINISHES, on="obj 0"),
        Call("joblib.delayed joblib.delayed()", Effect.KEEPS),
        Call(
            "joblib.MultiprocessingBackend()",
            Effect.SENDS | Effect.RUNS | Effect.FINISHES,
            on="iterable 0",
        ),
        # The cache is keyed by the function's name and source.
        Call(
            "joblib.Memory().cache",
            Effect.KEEPS | Effect.READS_NAME | Effect.INSPECTS,
            on="func 0",
        ),
        Call(
            """
            joblib.Parallel joblib.Parallel() joblib.load joblib.wrap_non_picklable_objects loky.*
            """
        ),
    ),
)
