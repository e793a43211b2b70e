"""NumPy, checked against 2.4.6."""

from picklefix.frameworks.schema import Call, Effect, Framework, Given, Remade

TABLE = Framework(
    packages="numpy",
    reading_methods="""
        sum mean std var min max argmin argmax argsort all any prod cumsum cumprod dot round clip
        astype tolist item flatten nonzero repeat take trace conj tobytes toarray searchsorted
        query pdf logpdf cdf ppf
    """,
    view_makers="reshape ravel view squeeze transpose swapaxes asarray array_split nditer",
    mapped_memory="memmap open_memmap frombuffer as_array",
    mutating_methods="fill resize",
    mutating_functions="copyto at fill_diagonal",
    drawing_methods="""
        integers normal standard_normal permutation rand randn random_sample poisson binomial
        multinomial multivariate_normal exponential dirichlet lognormal rvs
    """,
    plain_data="numpy.*",
    data_types="ndarray",
    calls=(
        Call("numpy.*"),
        Call(
            "numpy.save",
            Effect.PICKLES | Effect.FINISHES,
            on="arr 1",
            unless=Given("allow_pickle 2", (False,)),
        ),
        Call(
            "numpy.savez numpy.savez_compressed",
            Effect.PICKLES | Effect.FINISHES,
            unless=Given("allow_pickle", (False,)),
        ),
        Call("numpy.array numpy.asarray", Effect.COLLECTS, on="object a 0"),
        Call("numpy.random.choice numpy.random.default_rng().choice", Effect.PICKS, on="a 0"),
        Call("numpy.vectorize numpy.frompyfunc", Effect.KEEPS, on="pyfunc 0"),
        Call("numpy.vectorize() numpy.frompyfunc()", Effect.READS),
        Call("numpy.*().dump numpy.*().dumps", Effect.PICKLES | Effect.FINISHES, on="self"),
    ),
    remade=(Remade("numpy.load", "npz", "file"),),
    modules="numpy.fft numpy.linalg numpy.random",
    stateful="numpy.random.default_rng numpy.random.Generator numpy.random.RandomState",
    immutable="numpy.dtype",
)
