"""A traced command runs as it would alone."""

import ast
import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from picklefix import runtime
from platforms import needs_posix
from trace_runs import TRACE, run, sections, trace, write

posix = needs_posix("signals and descriptors")


def test_streams_arguments_and_status_pass_through(tmp_path):
    write(tmp_path, "import sys; print(sys.argv[1:], input()); sys.stderr.write('e'); sys.exit(7)")
    result = run(tmp_path, *TRACE, sys.executable, "main.py", "--fix", "--", "a b", input="in\n")
    assert (result.returncode, result.stderr) == (7, "e")
    assert result.stdout == "['--fix', '--', 'a b'] in\n"


def test_pickle_behaves_as_without_it(tmp_path):
    script = """
        import sys
        print(sys.path, sorted({"pickle", "traceback", "json", "ast"} & set(sys.modules)))
        import _pickle, copy, importlib, inspect, io, multiprocessing.pool, pickle

        class Codec:
            dumps = pickle.dumps

        class Custom(pickle.Pickler):
            def __init__(self, file):
                super().__init__(file, protocol=2)

            def persistent_id(self, obj):
                return "id" if obj is Codec else None

        for obj in (pickle.dumps, pickle.dump, pickle.Pickler, multiprocessing.pool.MapResult.get):
            print(Codec().dumps(obj), pickle.loads(pickle.dumps(obj)) is copy.deepcopy(obj) is obj)
        for obj in (pickle.load, pickle.loads, pickle.Unpickler):
            print(obj, pickle.loads(pickle.dumps(obj)) is obj)
        file = io.BytesIO()
        Custom(file).dump([Codec])
        print(file.getvalue(), pickle.dumps(obj=1, protocol=0), pickle.Pickler is _pickle.Pickler)
        print(pickle.dumps, pickle.Pickler, inspect.signature(pickle.dumps), pickle.dump.__doc__)
        print(type(pickle.__loader__), type(pickle.__spec__.loader))
        print(importlib.reload(pickle).dumps(1))
        for arguments in [(), (1, 99)]:
            try:
                pickle.dumps(*arguments)
            except (TypeError, ValueError) as error:
                print(error)
    """
    traced, alone = trace(tmp_path, script), run(tmp_path, sys.executable, "main.py")
    assert (traced.returncode, traced.stderr, traced.stdout) == (0, "", alone.stdout)


@pytest.mark.skipif(sys.version_info < (3, 11), reason="older tracebacks show the hook's frame")
def test_the_traceback_is_unchanged(tmp_path):
    traced = trace(tmp_path, "import pickle, sys\npickle.dumps(sys)")
    assert traced.stderr.startswith(run(tmp_path, sys.executable, "main.py").stderr)


def test_a_failure_keeps_nothing_alive(tmp_path):
    script = """
        import gc, pickle, weakref
        gc.disable()
        class Model: pass
        def attempt(model):
            try:
                pickle.dumps([model, lambda: 0])
            except Exception:
                return weakref.ref(model)
        print(attempt(Model())())
    """
    assert trace(tmp_path, script).stdout == "None\n"


def test_an_existing_sitecustomize_still_runs(tmp_path):
    write(tmp_path, "import pickle\nMARK = 'mine'", "site/sitecustomize.py")
    script = "import sys, pickle; print(sys.modules['sitecustomize'].MARK); pickle.dumps(lambda: 0)"
    result = trace(tmp_path, script, env={**os.environ, "PYTHONPATH": str(tmp_path / "site")})
    assert result.stdout == "mine\n"
    assert "main.py:1: lambda" in sections(result)[0]


@posix
def test_the_interpreter_needs_no_picklefix_and_gets_none(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    script = """
        import importlib.util, pickle
        print([name for name in ("picklefix", "typer", "libcst") if importlib.util.find_spec(name)])
        pickle.dumps(lambda: 0)
    """
    write(tmp_path, script)
    result = run(tmp_path, *TRACE, "--", "env/bin/python", "main.py")
    assert result.stdout == "[]\n"
    assert "main.py:3: lambda" in sections(result)[0]


def test_the_runtime_is_python_3_8_and_stands_alone():
    for file in Path(runtime.__file__).parent.glob("*.py"):
        tree = ast.parse(file.read_text("utf-8"), feature_version=(3, 8))
        # An alias is evaluated, and there `list[int]` and `Callable[...]` raise.
        aliases = [node.value for node in tree.body if isinstance(node, ast.Assign)]
        generics = {ast.unparse(a.value) for a in aliases if isinstance(a, ast.Subscript)}
        assert generics <= {"Literal"}, file
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                assert {a.name.split(".")[0] for a in node.names} <= sys.stdlib_module_names
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 1 or node.module.split(".")[0] in sys.stdlib_module_names


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_signal_reaches_the_command_and_the_report_follows(tmp_path, name):
    script = f"""
        import multiprocessing, signal, time
        queue = multiprocessing.Queue()
        queue.put(lambda: 0)
        queue.put("sent")
        signal.signal(signal.{name}, signal.SIG_DFL)
        print(queue.get(), flush=True)
        time.sleep(60)
    """
    write(tmp_path, script)
    with subprocess.Popen(
        [*TRACE, "--", sys.executable, "main.py"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == "sent\n"
        process.send_signal(getattr(signal, name))
        assert "main.py:3: lambda" in process.communicate()[1]
    assert process.returncode == -getattr(signal, name)


@posix
def test_descriptors_and_ignored_signals_are_inherited(tmp_path):
    with open(tmp_path / "out", "w") as file:
        script = f"""
            import os, signal
            os.write({file.fileno()}, b"%d" % (signal.getsignal(signal.SIGHUP) is signal.SIG_IGN))
        """
        trace(
            tmp_path,
            script,
            pass_fds=[file.fileno()],
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN),
        )
    assert (tmp_path / "out").read_text() == "1"


def test_a_command_that_cannot_be_traced_is_said_so(tmp_path):
    result = run(tmp_path, *TRACE, "--", sys.executable, "-I", "-c", "")
    assert result.returncode == 0
    assert "nothing was traced" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--", "no-such-command"], 127, "cannot run no-such-command"),
        (["--fix", "--diff", "--", "python"], 2, "not both"),
        (["--unsafe-fixes", "--", "python"], 2, "need --fix or --diff"),
        (["--rerun", "--diff", "--", "python"], 2, "--rerun needs --fix"),
        (["--start-method", "thread", "--", "python"], 2, "forkserver"),
        ([], 2, "COMMAND"),
    ],
)
def test_bad_usage(tmp_path, arguments, status, message):
    result = run(tmp_path, *TRACE, *arguments)
    assert result.returncode == status
    assert message in result.stderr


def test_a_caught_failure_runs_none_of_the_programs_code(tmp_path, python):
    script = """
        import collections, multiprocessing, pickle, threading
        calls = []
        def spy(name, result=None):
            return lambda self, *args: calls.append(name) or result
        class Spy:
            __getstate__ = spy("__getstate__", {})
        class Proxy:
            __getattr__ = spy("__getattr__")
            __class__ = property(spy("__class__"))
        class Table(collections.OrderedDict):
            items = spy("items", ())
        class Pickler(pickle.Pickler):
            persistent_id = spy("persistent_id")
        class Holder:
            def __init__(self):
                self.dropped = threading.Lock()
                self.kept = threading.Lock()
            def __getstate__(self):
                calls.append("Holder")
                return {k: v for k, v in vars(self).items() if k != "dropped"}
        if __name__ == "__main__":
            with multiprocessing.Pool(1) as pool, open("out", "wb") as file:
                for save in (pickle.dumps, Pickler(file).dump, lambda obj: pool.apply(id, [obj])):
                    try:
                        save([Holder(), Spy(), Proxy(), Table(a=1)])
                    except TypeError as error:
                        print(calls, vars(error), repr(pickle.loads(pickle.dumps(error))))
    """
    traced, alone = trace(tmp_path, script, python=python), run(tmp_path, python, "main.py")
    assert (traced.returncode, traced.stdout) == (0, alone.stdout)
    causes, caught = sections(traced)
    assert (causes, caught.count("main.py:17: lock at "), "main.py:16" in caught) == ("", 2, False)


def test_a_large_object_is_searched_in_full_only_if_the_program_dies_of_it(tmp_path, python):
    script = """
        import pickle, threading
        class Row:
            pass
        rows = [Row() for _ in range(3000)]
        rows[-1].lock = threading.Lock()
        try:
            pickle.dumps([rows, lambda: 0][::-1])
        except Exception:
            pass
        pickle.dumps([lambda: 0, rows])
    """
    causes, caught = sections(trace(tmp_path, script, python=python))
    assert "main.py:5: lock\n      at [1][2999].lock" in causes
    assert "main.py:7: lambda" in caught and "lock" not in caught
