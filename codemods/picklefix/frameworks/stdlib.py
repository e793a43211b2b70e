"""Builtins and the standard library, apart from processes."""

from picklefix.frameworks.schema import Call, Effect, Framework, Given, Remade

NAMED_TUPLES = frozenset({"collections.namedtuple", "typing.NamedTuple"})
NAMED_TUPLE_CLASSES = tuple(f"{maker}()" for maker in sorted(NAMED_TUPLES))
_PICKLES = Effect.PICKLES | Effect.FINISHES


def _builtins(names: str) -> str:
    return " ".join(f"builtins.{name}" for name in names.split())


TABLE = Framework(
    packages="pickle _pickle copy functools collections dataclasses itertools inspect shelve",
    aliases={
        "_pickle": "pickle",
        "pickle._Pickler": "pickle.Pickler",
        "shelve.Shelf": "shelve.open",
        "shelve.DbfilenameShelf": "shelve.open",
        "cPickle": "pickle",
        "pickle5": "pickle",
        "six.moves.cPickle": "pickle",
        "io.open": "builtins.open",
        "typing.Dict": "builtins.dict",
        "typing.Tuple": "builtins.tuple",
        "typing.DefaultDict": "collections.defaultdict",
        "typing.OrderedDict": "collections.OrderedDict",
        "typing.List": "builtins.list",
        "typing_extensions.NamedTuple": "typing.NamedTuple",
    },
    calls=(
        Call("pickle.dump pickle.dumps pickle.Pickler().dump", _PICKLES, on="obj 0"),
        Call("shelve.open().__setitem__ shelve.open().update shelve.open().setdefault", _PICKLES),
        Call("copy.deepcopy", Effect.COPIES | Effect.RETURNS, on="0"),
        Call("dataclasses.asdict dataclasses.astuple", Effect.COPIES | Effect.RETURNS),
        Call("copy.copy", Effect.DUPLICATES | Effect.RETURNS, on="0"),
        Call("contextlib.closing *.enter_context builtins.staticmethod", Effect.RETURNS, on="0"),
        Call("builtins.classmethod builtins.vars", Effect.RETURNS),
        Call("json.dump json.dumps", Effect.ENCODES, on="obj 0"),
        Call("typing.cast", Effect.RETURNS, on="1"),
        Call("builtins.getattr", Effect.RETURNS, on="2"),
        Call("builtins.next", Effect.RETURNS, on="1"),
        Call("builtins.min builtins.max", Effect.RETURNS, on="default"),
        Call("itertools.repeat", Effect.REPEATS, on="object 0"),
        Call("builtins.dict.fromkeys collections.OrderedDict.fromkeys", Effect.ASSIGNS, on="1"),
        Call("builtins.sum itertools.chain.from_iterable", Effect.FLATTENS, on="0"),
        Call("operator.methodcaller", Effect.KEEPS),
        Call(
            "concurrent.futures.ThreadPoolExecutor().submit asyncio.to_thread atexit.register",
            Effect.FORWARDS,
        ),
        Call("threading.Thread", Effect.FORWARDS | Effect.ITERATES, on="args kwargs"),
        Call("dataclasses.field attr.ib attr.field attrs.field", Effect.RETURNS, on="default"),
        Call(
            "dataclasses.field attr.ib attr.field attrs.field",
            Effect.CALLS,
            on="default_factory factory",
        ),
        Call("dataclasses.replace", Effect.KEEPS),
        Call("collections.defaultdict", Effect.KEEPS | Effect.FILLS, on="0"),
        Call("collections.defaultdict", Effect.MAPS, on="1"),
        Call(
            """
            builtins.dict collections.OrderedDict collections.ChainMap types.MappingProxyType
            types.SimpleNamespace argparse.Namespace typing.TypedDict typing_extensions.TypedDict
            """,
            Effect.MAPS,
        ),
        Call("builtins.map itertools.starmap", Effect.KEEPS | Effect.YIELDS, on="0"),
        Call("builtins.filter itertools.takewhile itertools.dropwhile", Effect.KEEPS, on="0"),
        Call("builtins.filter itertools.takewhile itertools.dropwhile", Effect.COLLECTS, on="1"),
        Call(_builtins("list tuple sorted reversed iter"), Effect.COLLECTS, on="0"),
        Call("collections.deque itertools.chain itertools.cycle itertools.islice", Effect.COLLECTS),
        Call(_builtins("map filter sorted min max") + " itertools.groupby", Effect.APPLIES),
        Call("random.sample random.choices", Effect.COLLECTS, on="0"),
        Call(_builtins("set frozenset"), Effect.COLLECTS | Effect.COMPARES),
        Call("builtins.zip itertools.product itertools.zip_longest", Effect.ZIPS),
        Call("builtins.enumerate", Effect.NUMBERS, on="0"),
        Call(_builtins("next min max") + " random.choice", Effect.PICKS, on="0"),
        Call("functools.wraps", Effect.READS_NAME | Effect.INSPECTS),
        Call("functools.update_wrapper", Effect.READS_NAME | Effect.INSPECTS, on="wrapped 1"),
        Call(
            "functools.update_wrapper functools.wraps()",
            Effect.RETURNS | Effect.RENAMES,
            on="wrapper 0",
        ),
        Call(
            "functools.lru_cache functools.lru_cache() functools.cache",
            Effect.READS_NAME | Effect.INSPECTS | Effect.KEEPS,
        ),
        Call("inspect.getsource inspect.getsourcelines", Effect.INSPECTS | Effect.READS_SOURCE),
        Call("inspect.signature", Effect.READS_SIGNATURE),
        Call("inspect.* typing.get_type_hints dis.* types.FunctionType", Effect.INSPECTS),
        Call("builtins.dir", Effect.INSPECTS),
        Call(
            """
            inspect.iscoroutinefunction inspect.isgeneratorfunction inspect.isasyncgenfunction
            asyncio.iscoroutinefunction
            """,
            Effect.READS_SIGNATURE,
        ),
        Call("types.MethodType functools.partialmethod", Effect.BINDS | Effect.KEEPS, on="0"),
        Call(_builtins("id hash") + " weakref.*", Effect.COMPARES),
        Call(_builtins("print str repr format") + " *.format", Effect.FORMATS),
        Call(
            """
            builtins.* functools.* itertools.* operator.* heapq.* bisect.* re.* json.* math.* os.*
            shutil.* pathlib.* glob.* random.* statistics.* timeit.* logging.* warnings.* signal.*
            atexit.* contextlib.* argparse.* threading.* asyncio.* sched.* tkinter.* unittest.*
            types.new_class textwrap.* copyreg.* pickle.* queue.* inspect.isclass inspect.ismodule
            *.sort *.sub *.subn *.join *.add_argument *.set_defaults *.add_done_callback
            *.callback *.addCleanup pytest.* mock.*
            """
        ),
    ),
    handles={
        "an open file": """
            builtins.open codecs.open gzip.open gzip.GzipFile bz2.open lzma.open os.fdopen
            tempfile.TemporaryFile tempfile.NamedTemporaryFile tarfile.open zipfile.ZipFile
            pathlib.Path().open mmap.mmap bz2.BZ2File lzma.LZMAFile tarfile.TarFile
        """,
        "a lock": """
            threading.Lock threading.RLock threading.Condition threading.Event threading.Semaphore
            threading.BoundedSemaphore threading.Barrier
        """,
        "a queue": "queue.Queue queue.LifoQueue queue.PriorityQueue queue.SimpleQueue",
        "a thread": "threading.Thread threading.Timer",
        "thread-local storage": "threading.local",
        "a connection": "sqlite3.connect sqlite3.connect().cursor socket.socket",
        "a weak reference": """
            weakref.ref weakref.WeakMethod weakref.WeakValueDictionary
            weakref.WeakKeyDictionary
        """,
        "a logging handler": """
            logging.Handler logging.StreamHandler logging.FileHandler
            logging.handlers.RotatingFileHandler logging.handlers.TimedRotatingFileHandler
        """,
        "a compiled struct": "struct.Struct",
        "a read-only mapping": "types.MappingProxyType",
        "a hash object": """
            hashlib.md5 hashlib.sha1 hashlib.sha256 hashlib.sha512 hashlib.blake2b hashlib.new
        """,
        "a memory view": "builtins.memoryview",
        "a CSV reader or writer": "csv.reader csv.writer csv.DictReader csv.DictWriter",
        "a regular expression's match": """
            re.match re.search re.fullmatch re.compile().match re.compile().search
            re.compile().fullmatch
        """,
        "a context variable": "contextvars.ContextVar",
        "a source of system randomness": "random.SystemRandom secrets.SystemRandom",
        "a loaded library": "ctypes.CDLL ctypes.cdll.LoadLibrary",
        "a progress bar": "tqdm.tqdm tqdm.trange tqdm.auto.tqdm tqdm.auto.trange",
        "a cache wrapper": "functools.lru_cache()",
        "a subprocess": "subprocess.Popen",
        "a generator": """
            os.scandir
            os.walk glob.iglob pathlib.Path().glob pathlib.Path().rglob pathlib.Path().iterdir
        """,
    },
    remade=(
        Remade("threading.Lock threading.RLock", "lock"),
        Remade("struct.Struct", "value"),
        Remade("builtins.open", "file", "file", Given("mode 1", (None, "r", "rt", "rb"))),
        Remade("pathlib.Path().open", "file", "", Given("mode 0", (None, "r", "rt", "rb"))),
        Remade("zipfile.ZipFile", "archive", "file", Given("mode 1", (None, "r"))),
    ),
    wrappers="functools.lru_cache functools.cache",
    reading_methods="""
        keys copy count index split rsplit splitlines strip lstrip rstrip join format lower upper
        title capitalize casefold replace encode decode startswith endswith partition rpartition
        zfill center ljust rjust find rfind translate removeprefix removesuffix union intersection
        difference most_common match fullmatch search findall finditer sub subn group groups exists
        open read_text read_bytes with_suffix with_name joinpath relative_to resolve glob stat
        strftime total_seconds hexdigest exception critical _replace _asdict
    """,
    view_makers="get values items list tuple dict sorted reversed vars getattr",
    mapped_memory="mmap memoryview from_buffer",
    mutating_methods="""
        append appendleft extend extendleft insert add update setdefault pop popleft popitem remove
        discard clear sort reverse rotate subtract difference_update intersection_update move_to_end
        write writelines writerow writerows put put_nowait seed shuffle set
        __setitem__ __setattr__ __delitem__
    """,
    mutating_functions="setattr delattr next heappush heappop insort shuffle setitem delitem",
    unpickled_classes="logging.Logger logging.getLogger",  # saved by its name
    implicit_callers="property cached_property contextmanager fixture",
    iterator_wrappers="iter enumerate zip map filter cycle islice chain tqdm",
    record_bases="typing.NamedTuple pydantic.BaseModel",
    drawing_methods="random randint randrange uniform gauss choice choices shuffle getrandbits",
    plain_data=_builtins("list tuple set dict sorted reversed enumerate zip min max")
    + " json.* argparse.* collections.OrderedDict copy.copy copy.deepcopy"
    + " ?.lower ?.upper ?.strip ?.lstrip ?.rstrip",
    plain_decorators="""
        builtins.* functools.* contextlib.* abc.* typing.* typing_extensions.* warnings.* atexit.*
        unittest.* pytest.* click.* typer.* hydra.* gin.* absl.*
    """,
    data_types="int float complex bool str bytes Path PathLike Number",
    dict_makers="json.* yaml.* tomllib.* pickle.load pickle.loads typing.Mapping* typing.MutableM*",
    extensible={True: "threading.* multiprocessing.*"},
    plain_state="collections.abc.* collections.UserDict collections.UserList",
    modules="os.path",
    streams="sys.stdin sys.stdout sys.stderr",
    stateful="random.Random itertools.count itertools.cycle builtins.iter",
    immutable=_builtins("int float complex bool str bytes len round abs range frozenset slice sum")
    + " math.* re.compile pathlib.* os.path.* fractions.Fraction decimal.Decimal",
)
