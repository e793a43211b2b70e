"""Process pools and job queues outside the standard library.

Checked against Pebble 5.2.3, MPIRE 2.10.2, RQ 3.1.0, mpi4py 4.1.2 and submitit 1.5.4.
"""

from picklefix.frameworks.schema import Call, Effect, Framework, Given, members

_TASK = Effect.SENDS | Effect.RUNS
_PEBBLE = "pebble.ProcessPool()"

TABLE = Framework(
    packages="pebble mpire rq mpi4py submitit",
    aliases={
        "mpi4py.MPI.COMM_WORLD": "mpi4py.MPI.Comm()",
        "mpi4py.MPI.Intracomm": "mpi4py.MPI.Comm",
        "rq.queue": "rq",
    },
    calls=(
        Call(f"{_PEBBLE}.schedule {_PEBBLE}.submit {_PEBBLE}.map", _TASK, on="function 0"),
        Call(f"{_PEBBLE}.schedule {_PEBBLE}.submit", Effect.SENDS),
        Call(f"{_PEBBLE}.map", Effect.SENDS | Effect.ITERATES),
        Call("pebble.ProcessPool", Effect.SENDS | Effect.INHERITS, on="initializer 2 initargs 3"),
        # It forks where it can, and its workers then inherit the function.
        Call(
            members(
                "mpire.WorkerPool()", "map map_unordered imap imap_unordered apply apply_async"
            ),
            _TASK,
            on="func 0",
            when=Given("self/start_method 6", ("spawn", "forkserver")),
            unless=Given("self/use_dill 8", (True,)),
        ),
        Call(
            "rq.Queue().enqueue rq.Queue().enqueue_call",
            Effect.PICKLES,
            when=Given("self/serializer", (None,)),
        ),
        Call(
            members(
                "mpi4py.MPI.Comm()", "bcast send isend ssend scatter gather allgather alltoall"
            ),
            Effect.PICKLES | Effect.FINISHES,
            on="obj sendobj 0",
        ),
        Call("submitit.*Executor().submit submitit.*Executor().map_array", Effect.SHIPS),
    ),
)
