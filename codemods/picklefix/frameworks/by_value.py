"""Picklers that save a function's code, and the process pools built on them.

Checked against dill 0.4.1, cloudpickle 3.1.3, multiprocess 0.70.19 and pathos 0.3.5.
"""

from picklefix.frameworks.schema import Call, Effect, Framework, Given, Variant

_WITH_GLOBALS = Effect.BY_VALUE | Effect.FINISHES
_WITHOUT_GLOBALS = Effect.BY_VALUE_WITHOUT_GLOBALS | Effect.FINISHES
_DUMP_RECURSES = Given("recurse 5", (True,))
_DUMPS_RECURSES = Given("recurse 4", (True,))

PICKLERS = ("cloudpickle", "dill")
# The kinds of value that pickle refuses and dill takes.
SAVED_BY_DILL = ("a module", "a dict view", "a lock", "a standard stream", "a cache wrapper")
REFUSED_BY_DILL = ("a generator", "a connection", "a database connection")
REFUSED_BY_CLOUDPICKLE = (*REFUSED_BY_DILL, "a lock", "a queue", "thread-local storage")
# `deepcopy` shares functions and classes, and goes through pickle's protocol for the rest.
REFUSED_BY_DEEPCOPY = (*REFUSED_BY_CLOUDPICKLE, "an open file", "a pool", "a module", "a dict view")

TABLE = Framework(
    packages="dill cloudpickle multiprocess pathos",
    aliases={
        "cloudpickle.cloudpickle": "cloudpickle",
        "cloudpickle.CloudPickler": "cloudpickle.Pickler",
        "dill._dill": "dill",
    },
    # With its globals, dill saves what cloudpickle does.
    variants=(Variant("dill.Pickler", Given("recurse", (True,)), result="cloudpickle.Pickler"),),
    calls=(
        Call("dill.* cloudpickle.* multiprocess.* pathos.*"),
        Call(
            "cloudpickle.dump cloudpickle.dumps cloudpickle.Pickler().dump",
            _WITH_GLOBALS,
            on="obj 0",
        ),
        Call("dill.dump", _WITH_GLOBALS, on="obj 0", when=_DUMP_RECURSES),
        Call("dill.dump", _WITHOUT_GLOBALS, on="obj 0", unless=_DUMP_RECURSES),
        Call("dill.dumps", _WITH_GLOBALS, on="obj 0", when=_DUMPS_RECURSES),
        Call("dill.dumps", _WITHOUT_GLOBALS, on="obj 0", unless=_DUMPS_RECURSES),
        Call("dill.Pickler().dump", _WITHOUT_GLOBALS, on="obj 0"),
        Call("dill.copy", Effect.RETURNS, on="obj 0"),
        Call("dill.source.* dill.detect.*", Effect.INSPECTS),
    ),
)
