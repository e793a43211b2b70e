"""multiprocessing and concurrent.futures."""

from picklefix.frameworks.schema import Call, Effect, Framework, Given, Variant, members

_TASK = Effect.SENDS | Effect.RUNS
_AT_START = Effect.SENDS | Effect.INHERITS


def _pool(methods: str) -> str:
    return members("multiprocessing.Pool() multiprocessing.fork().Pool()", methods)


_EXECUTOR = "concurrent.futures.ProcessPoolExecutor"
_IN_PROCESSES = Given("executor 0", (f"{_EXECUTOR}()",))
_MANAGER = "multiprocessing.Manager()"
_MANAGED = """
    dict list Namespace dict().__setitem__ dict().update dict().setdefault list().__setitem__
    list().append list().extend list().insert Namespace().__setattr__
"""
_QUEUES = members("multiprocessing", "Queue JoinableQueue SimpleQueue")
_LOCKS = members("multiprocessing", "Lock RLock Event Condition Semaphore Barrier")
_MEMORY = members("multiprocessing", "Value Array RawValue RawArray")
_SHARED = members("multiprocessing", "connection.Connection Manager().*")

TABLE = Framework(
    packages="multiprocessing concurrent billiard",
    aliases={
        "multiprocessing.get_context()": "multiprocessing",
        "multiprocessing.pool.Pool": "multiprocessing.Pool",
        "multiprocessing.context.Process": "multiprocessing.Process",
        "multiprocessing.fork().Queue": "multiprocessing.Queue",
        "multiprocessing.Pipe().__next__()": "multiprocessing.connection.Connection()",
        **{
            f"multiprocessing.fork().{name}": f"multiprocessing.{name}"
            for name in ("SimpleQueue", "JoinableQueue", "Manager", "Pipe")
        },
        f"{_MANAGER}.JoinableQueue": f"{_MANAGER}.Queue",
        f"{_MANAGER}.Pool": "multiprocessing.Pool",
        "multiprocessing.managers.SyncManager": "multiprocessing.Manager",
        "multiprocessing.connection.Client()": "multiprocessing.connection.Connection()",
        "multiprocessing.connection.Listener().accept()": "multiprocessing.connection.Connection()",
        "billiard": "multiprocessing",
        "concurrent.futures.process": "concurrent.futures",
    },
    saved_classes="multiprocessing.Process",  # a spawned process is itself pickled
    variants=(
        Variant(
            "multiprocessing.get_context", Given("method 0", ("fork",)), "multiprocessing.fork"
        ),
    ),
    calls=(
        Call(_pool("map starmap apply"), _TASK | Effect.FINISHES, on="func 0"),
        Call(_pool("imap imap_unordered map_async starmap_async apply_async"), _TASK, on="func 0"),
        Call(
            _pool("map starmap imap imap_unordered map_async starmap_async"),
            Effect.SENDS | Effect.ITERATES,
            on="iterable 1",
        ),
        Call(_pool("apply apply_async"), Effect.SENDS, on="args kwds 1 2"),
        Call("multiprocessing.Pool", _AT_START, on="initializer initargs 1 2"),
        Call("multiprocessing.Process", _AT_START | Effect.RUNS, on="target args kwargs 1 3 4"),
        Call(_EXECUTOR, _AT_START, on="initializer initargs 2 3"),
        Call(f"{_EXECUTOR}().submit {_EXECUTOR}().map", _TASK, on="fn 0"),
        Call(f"{_EXECUTOR}().submit", Effect.SENDS),
        Call(f"{_EXECUTOR}().map", Effect.SENDS | Effect.ITERATES),
        Call("*.run_in_executor", _TASK, on="func 1", when=_IN_PROCESSES),
        Call("*.run_in_executor", Effect.SENDS, on="2 3 4 5", when=_IN_PROCESSES),
        Call(members(_MANAGER, _MANAGED), Effect.PICKLES | Effect.FINISHES),
        Call(
            "multiprocessing.reduction.ForkingPickler.dumps multiprocessing.reduction.dump",
            Effect.PICKLES | Effect.FINISHES,
            on="obj 0",
        ),
        Call(
            """
            concurrent.futures.InterpreterPoolExecutor().submit
            concurrent.futures.InterpreterPoolExecutor().map
            """,
            Effect.SENDS | Effect.SHARES_CODE,
        ),
        Call("tqdm.contrib.concurrent.process_map", Effect.SENDS | Effect.ITERATES, on="1 2 3"),
        Call("tqdm.contrib.concurrent.process_map", _TASK | Effect.FINISHES, on="fn 0"),
        Call(
            """
            multiprocessing.Queue().put multiprocessing.Queue().put_nowait
            multiprocessing.JoinableQueue().put multiprocessing.SimpleQueue().put
            multiprocessing.JoinableQueue().put_nowait
            multiprocessing.Manager().Queue().put multiprocessing.Manager().Queue().put_nowait
            multiprocessing.connection.Connection().send
            """,
            Effect.SENDS,
            on="obj item 0",
        ),
        Call("multiprocessing.* concurrent.futures.*"),
    ),
    handles={
        "a pool": f"""
            multiprocessing.Pool multiprocessing.pool.ThreadPool multiprocessing.dummy.Pool
            {_EXECUTOR} concurrent.futures.ThreadPoolExecutor
        """,
        "a queue": _QUEUES,
        "a lock": _LOCKS,
        "shared memory": "multiprocessing.Value multiprocessing.Array",
        "a manager": "multiprocessing.Manager",
    },
    inheritable=f"{_QUEUES} {_LOCKS} {_MEMORY} socket.socket",
    shared=f"{_QUEUES} {_LOCKS} {_MEMORY} {_SHARED}",
)
