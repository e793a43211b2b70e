"""What the calls at the top of a script do. A spawned worker repeats those outside the guard."""

from picklefix.frameworks.schema import Conduct, Framework


def _in(prefix: str, names: str) -> str:
    return "".join(f" {prefix}.{name} " for name in names.split())


_PURE = (
    """
    builtins.* math.* cmath.* re.* string.* operator.* functools.* itertools.* collections.* copy.*
    typing.* enum.* dataclasses.* types.* decimal.* fractions.* statistics.* textwrap.* struct.*
    hashlib.* base64.* heapq.* bisect.* argparse.* optparse.* json.* pathlib.* os.path.* platform.*
    os.getenv os.getcwd os.cpu_count os.fspath os.environ.* sys.argv.* sys.platform.*
    datetime.* logging.getLogger logging.Formatter logging.StreamHandler logging.FileHandler
    logging.handlers.* numpy.* scipy.* pandas.DataFrame* pandas.Series* torchvision.transforms.*
    albumentations.* torch.utils.data.* torch.cuda.is_available
    torch.cuda.device_count
    """
    + _in("multiprocessing", "cpu_count get_context freeze_support")
    + _in(
        "torch",
        "device* tensor* Tensor* as_tensor* from_numpy* arange* linspace* zeros* ones* eye* full*"
        " cat* stack* FloatTensor* LongTensor*",
    )
    + _in(
        "?",
        """
        append extend insert add update setdefault pop get keys values items copy sort index count
        split rsplit splitlines strip lstrip rstrip join format lower upper title replace encode
        decode startswith endswith parse_args partition zfill add_argument resolve with_suffix
        reshape astype tolist mean std sum min max
        """,
    )
)
_READS = (
    """
    builtins.open* gzip.open* codecs.open* csv.* json.load yaml.* tomllib.* configparser.* glob.*
    pickle.load numpy.load* numpy.genfromtxt* numpy.fromfile* pandas.read_* torch.load* joblib.load
    scipy.io.* os.listdir os.walk os.scandir os.stat*
    """
    + _in("os.path", "isfile isdir getsize getmtime")
    + _in("*", "exists is_file is_dir iterdir glob rglob read read_text read_bytes readlines")
)
_WRITES = (
    """
    shutil.* subprocess.* pickle.dump json.dump yaml.dump yaml.safe_dump joblib.dump numpy.savez*
    torch.utils.tensorboard.* tensorboardX.* urllib.request.urlretrieve
    """
    + _in("os", "chdir makedirs remove replace system symlink")
    + _in(
        "*",
        """
        mkdir rmdir unlink touch rename write writelines write_text write_bytes writerow writerows
        save save_image imwrite imsave savetxt savemat savefig tofile to_csv to_json to_parquet
        to_pickle
        """,
    )
)
_ACTS = """
    builtins.print builtins.exit builtins.quit builtins.breakpoint sys.exit
    sys.stdout.* sys.stderr.* time.sleep pprint.* warnings.warn logging.* tqdm.* gc.*
    atexit.* signal.* threading.* asyncio.* requests.* matplotlib.* seaborn.* wandb.*
    mlflow.* nltk.download fire.Fire typer.run absl.app.run multiprocessing.* concurrent.futures.*
    loguru.logger.* torch.cuda.* torch.distributed.* torch.nn.init.* torch.nn.utils.*
    *.print_help *.print_usage *.info *.debug *.warning *.error multiprocess.* *.imshow *.show
"""
_VARIES = """
    uuid.uuid1* uuid.uuid4* secrets.* os.urandom* os.getpid time.time time.time_ns time.ctime
    time.asctime time.localtime time.strftime time.monotonic time.perf_counter builtins.hash
    builtins.id numpy.empty* *.now *.utcnow *.today ?.sample ?.shuffle ?.normal_ ?.uniform_
    ?.random_ ?.bernoulli_ builtins.input sys.stdin.* getpass.getpass
"""
_DRAWS = "random.* numpy.random.* torch.rand* torch.normal torch.utils.data.random_split *.rvs"
_SEEDS = """
    random.seed numpy.random.seed torch.manual_seed torch.cuda.manual_seed*
    torch.random.manual_seed tensorflow.random.set_seed *.seed_everything *.set_seed
    *.set_random_seed *.manual_seed *.set_determinism
"""
_SETS = """
    sys.setrecursionlimit sys.set_int_max_str_digits decimal.setcontext decimal.getcontext()
    locale.setlocale socket.setdefaulttimeout csv.field_size_limit copyreg.pickle numpy.seterr
    numpy.set_printoptions pandas.set_option jax.config.update torch.set_* torch.autograd.set_*
    numpy.errstate decimal.localcontext pandas.option_context sklearn.set_config
    sklearn.config_context
"""
# Workers inherit the environment and `sys.path`, so these change nothing for them either.
_TUNES = """
    warnings.filterwarnings warnings.simplefilter logging.basicConfig logging.disable
    logging.captureWarnings logging.config.* *.setLevel *.addHandler *.setFormatter *.addFilter
    matplotlib.use matplotlib.rc* matplotlib.style.use matplotlib.pyplot.rc*
    matplotlib.pyplot.style.use matplotlib.pyplot.switch_backend seaborn.set* cv2.setNumThreads
    cv2.ocl.setUseOpenCL torch.set_num_* torch.set_printoptions torch.set_float32_matmul_precision
    torch.use_deterministic_algorithms torch.autograd.set_detect_anomaly torch.backends.*
    multiprocessing.set_sharing_strategy dotenv.load_dotenv os.environ os.putenv sys.path
    sys.path.*
"""

TABLE = Framework(
    conduct={
        Conduct.PURE: _PURE,
        Conduct.READS: _READS,
        Conduct.WRITES: _WRITES,
        Conduct.ACTS: _ACTS,
        Conduct.VARIES: _VARIES,
        Conduct.VARIES | Conduct.WRITES: "tempfile.*",
        Conduct.DRAWS: _DRAWS,
        Conduct.SEEDS: _SEEDS,
        Conduct.SETS: _SETS,
        Conduct.TUNES: _TUNES,
        # A generator of one's own: two made alike may or may not draw alike.
        Conduct.UNKNOWN: """
            random.Random* numpy.random.default_rng* numpy.random.RandomState* builtins.eval
            builtins.exec builtins.setattr builtins.globals* numpy.random.Generator*
        """,
    },
)
