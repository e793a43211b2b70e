"""What `trace` reports, and whether it counts a failure as the cause or as caught."""

import re
import sys

import pytest

from trace_runs import TRACE, prose, run, sections, trace, write

PROGRAM = """\
import concurrent.futures as futures, io, logging, multiprocessing as mp, pickle, threading
def bad(_=None):
    return lambda x=0: x
def save():
    pickle.dumps(bad())
def attempt(function, *args):
    try:
        function(*args)
    except Exception:
        logging.exception("carrying on")
def rewrap():
    try:
        save()
    except Exception as error:
        raise RuntimeError("no checkpoint") from error
def parallel(backend, argument):
    import joblib
    joblib.Parallel(2, backend=backend)(joblib.delayed(id)(argument) for _ in range(2))
if __name__ == "__main__":
    {}
"""
POOL = "with mp.Pool(1) as pool: "
EXECUTOR = "with futures.ProcessPoolExecutor(1) as pool: "

# The statement, its exit status, and the path that is reported.
CAUSES = {
    "dump": ("pickle.dump({'f': bad()}, io.BytesIO())", 1, "['f']"),
    "pickler": ("pickle.Pickler(io.BytesIO()).dump([bad()])", 1, "[0]"),
    "rewrapped": ("rewrap()", 1, "the object itself"),
    "thread": ("threading.Thread(target=save).start()", 0, "the object itself"),
    "child": ("mp.Process(target=save).start()", 0, "the object itself"),
    "spawn": (
        "mp.get_context('spawn').Process(target=attempt, args=[bad()]).start()",
        1,
        "function",
    ),
    "queue": ("queue = mp.Queue(); queue.put([bad()]); queue.put(1); queue.get()", 0, "[0]"),
    "pool task": (POOL + "pool.map(bad(), range(9))", 1, "func"),
    "pool result": ("with mp.get_context('spawn').Pool(1) as p: p.apply(bad)", 1, "result"),
    "pool task never read": (POOL + "pool.apply_async(id, [bad()]).wait()", 0, "args[0]"),
    "inside a pool task": (POOL + "pool.apply(save)", 1, "the object itself"),
    "executor task": (EXECUTOR + "pool.submit(bad()).result()", 1, "fn"),
    "executor result": (EXECUTOR + "pool.submit(bad).result()", 1, "result"),
    "future never read": ("futures.ThreadPoolExecutor().submit(save)", 0, "the object itself"),
    "joblib.dump": ("import joblib; joblib.dump({'f': bad()}, 'out')", 1, "['f']"),
}
CAUGHT = {
    "dumps": "attempt(save)",
    "loop": "logging.disable(); [attempt(save) for _ in range(3000)]",
    "then another error": "attempt(save); 1 / 0",
    "pool tasks": POOL + "attempt(pool.map, id, [bad(), bad(), [bad(), lambda: 0]], 1)",
    "pool result": POOL + "attempt(pool.map, bad, range(3))",
    "inside a pool task": POOL + "pool.apply(attempt, [save])",
    "executor tasks": EXECUTOR + "attempt(list, pool.map(bad(), range(3)))",
    "executor result": EXECUTOR + "pool.submit(bad).exception()",
    "joblib pool": "attempt(parallel, 'multiprocessing', bad())",
}


@pytest.mark.parametrize(("statement", "status", "path"), CAUSES.values(), ids=CAUSES)
def test_a_failure_that_counts(tmp_path, statement, status, path):
    result = trace(tmp_path, PROGRAM.format(statement))
    causes, caught = sections(result)
    assert f"main.py:3: lambda\n      at {path}\n" in causes, result.stderr
    assert (result.returncode, caught) == (status, "")


@pytest.mark.parametrize("statement", CAUGHT.values(), ids=CAUGHT)
def test_a_failure_that_the_program_catches(tmp_path, statement):
    result = trace(tmp_path, PROGRAM.format(statement))
    causes, caught = sections(result)
    assert "main.py:3: lambda" in caught, result.stderr
    assert not causes


def test_the_whole_report(tmp_path):
    script = """
        import pickle, threading

        class Model:
            def __init__(self):
                self.steps = [lambda: 0 for _ in range(2)]
                self.lock = threading.Lock()

        try:
            pickle.dumps({"probe": lambda: 1})
        except Exception:
            pass
        pickle.dumps(Model())
    """
    report = trace(tmp_path, script).stderr.partition("\npicklefix: ")[2].splitlines()
    del report[1]  # the error's wording depends on the version of Python
    assert report == [
        "could not pickle an object of type Model, at main.py:12",
        "",
        "  main.py:6: lock",
        "      at .lock",
        "      TypeError: cannot pickle '_thread.lock' object. Leave it out in __getstate__, "
        "or make it where",
        "      it is used.",
        "  main.py:5: lambda",
        "      at .steps[0]",
        "      at .steps[1]",
        "      Pickle saves a function by name, and a lambda has none.",
        "",
        "picklefix: caught by the program, so not counted as a cause:",
        "  an object of type dict, at main.py:9",
        "    main.py:9: lambda at ['probe']",
        "",
        "`picklefix trace --diff` shows the fixes there are, and `--fix` applies them.",
    ]


def test_equal_errors_are_told_apart(tmp_path):
    script = """
        import multiprocessing, pickle, threading
        def probe():
            return {"probe": threading.Lock()}
        def result():
            return {"result": threading.Lock()}
        if __name__ == "__main__":
            with multiprocessing.Pool(1) as pool:
                for attempt in (lambda: pool.apply(probe), lambda: pickle.dumps(probe())):
                    try:
                        attempt()
                    except Exception:
                        pass
                pool.apply(result)
    """
    causes, caught = sections(trace(tmp_path, script))
    assert "main.py:5: lock" in causes and "main.py:3" not in causes
    assert "main.py:3: lock" in caught and "main.py:5" not in caught


def test_joblibs_process_pool(tmp_path):
    causes, caught = sections(trace(tmp_path, PROGRAM.format("parallel('multiprocessing', bad())")))
    assert "main.py:3: lambda" in causes
    assert not caught


def test_loky_is_blamed_only_for_what_cloudpickle_refuses(tmp_path):
    script = """
        import joblib, threading
        guard = threading.Lock()
        joblib.Parallel(2)(joblib.delayed(lambda x: guard)(i) for i in range(2))
    """
    causes, caught = sections(trace(tmp_path, script))
    assert "main.py:2: lock, captured as guard" in causes
    assert ": lambda" not in causes
    assert not caught


def test_a_reducer_that_pickles_is_seen_through(tmp_path):
    script = """
        import pickle
        class Sealed:
            def __getstate__(self):
                return pickle.dumps([lambda: 0])
        pickle.dumps(Sealed())
    """
    causes, caught = sections(trace(tmp_path, script))
    assert "main.py:4: lambda" in causes
    assert not caught


def test_what_a_new_process_may_inherit_is_not_blamed(tmp_path):
    script = """
        import multiprocessing
        spawn = multiprocessing.get_context("spawn")
        spawn.Process(target=lambda: 0, args=(spawn.Queue(), spawn.Lock(), spawn.Pipe())).start()
    """
    causes, _ = sections(trace(tmp_path, script))
    assert [line for line in causes.splitlines() if line.startswith("      at ")] == [
        "      at target"
    ]


def test_a_write_error_is_no_pickling_failure(tmp_path):
    result = trace(tmp_path, "import io, pickle; pickle.dump(1, io.StringIO())")
    assert result.returncode == 1
    assert "picklefix: " not in result.stderr


@pytest.mark.parametrize("runner", ["pytest", "unittest"])
def test_only_failing_tests_count(tmp_path, runner):
    tests = """
        import pickle, unittest
        class Tests(unittest.TestCase):
            def test_a_fails(self):
                pickle.dumps(lambda: 0)
            def test_b_raises(self):
                self.assertRaises(Exception, pickle.dumps, lambda: 0)
            @unittest.expectedFailure
            def test_c_expected(self):
                pickle.dumps(lambda: 0)
        import pytest
        def test_d_fails():
            pickle.dumps(lambda: 0)
        @pytest.mark.xfail
        def test_e_expected():
            pickle.dumps(lambda: 0)
    """
    write(tmp_path, tests, "test_it.py")
    result = run(tmp_path, *TRACE, "--", sys.executable, "-m", runner)
    causes, caught = sections(result)
    failing, passing = ([4, 12], [6, 9, 15]) if runner == "pytest" else ([4], [6, 9])
    assert [n for n in range(20) if f"test_it.py:{n}: lambda" in causes] == failing
    assert [n for n in range(20) if f"test_it.py:{n}: lambda" in caught] == passing
    assert result.returncode == 1


@pytest.mark.frameworks
def test_torch_save(tmp_path):
    script = """
        import torch
        from torch import nn
        class Apply(nn.Module):
            def __init__(self, func):
                super().__init__()
                self.func = func
        net = nn.Module()
        net.head = nn.Sequential(nn.Linear(2, 2), nn.ReLU(), Apply(lambda x: x))
        net.rest = nn.ModuleDict({"b": nn.ModuleList([Apply(open(__file__))])})
        torch.save(net, "net.pt")
    """
    causes, _ = sections(trace(tmp_path, script))
    assert "an object of type Module, at main.py:10" in causes
    assert "main.py:8: lambda\n      at .head[2].func\n" in causes
    assert "main.py:6: file\n      at .rest['b'][0].func\n" in causes


@pytest.mark.frameworks
def test_a_data_loader_under_spawn(tmp_path):
    script = """
        import torch
        from torch.utils.data import DataLoader, TensorDataset
        if __name__ == "__main__":
            data = TensorDataset(torch.zeros(4))
            data.transform = lambda x: x
            options = {"num_workers": 1, "multiprocessing_context": "spawn"}
            list(DataLoader(data, collate_fn=lambda batch: batch, **options))
    """
    causes, _ = sections(trace(tmp_path, script))
    assert "a DataLoader's worker, at main.py:7" in causes
    assert [line.strip() for line in causes.splitlines() if line.startswith("      at ")] == [
        "at collate_fn",
        "at dataset.transform",
    ]


def test_reducers_run_only_for_a_process_that_is_ending(tmp_path, python):
    script = """
        import multiprocessing, pickle, threading
        class Inventive:
            def __getstate__(self):
                return {"made": lambda: 0}
        threading.Thread(target=pickle.dumps, args=[Inventive()]).start()
        spawn = multiprocessing.get_context("spawn")
        spawn.Process(target=id, args=[spawn.Queue(), Inventive()]).start()
    """
    causes = sections(trace(tmp_path, script, python=python))[0].split("picklefix: ")
    in_thread, at_exit = sorted(causes, key=lambda cause: "a new process" in cause)
    assert "may have missed culprits" in in_thread and "main.py:4" not in in_thread
    assert "main.py:4: lambda" in at_exit and "may have missed" not in at_exit
    assert at_exit.count("      at ") == 1


def test_true_reasons(tmp_path, python):
    script = """
        import functools, os, pickle, sys, threading
        def timed(function):
            @functools.wraps(function)
            def wrapper():
                return function()
            return wrapper
        class Model:
            def __init__(self, first):
                self.step = timed(self.run)
                if first:
                    self.guard = threading.Lock()
                    self.backend = os
                    self.log = open("log", "w")
                    self.either = threading.Lock()
                else:
                    self.guard = threading.RLock()
                    self.backend = sys
                    self.log = open(__file__)
                    self.either = threading.Lock()
            def run(self):
                pass
        stream = open(__file__, "rb")
        pickle.dumps([Model(False), stream])
    """
    result = trace(tmp_path, script, python=python)
    lines = re.findall(r"main.py:(\d+): .*\n +at (\S+)", result.stderr)
    assert {path: int(line) for line, path in lines} == {
        **{"[0].step": 3, "[0].guard": 16, "[0].backend": 17, "[0].log": 18},
        **{"[0].either": 14, "[1]": 22},
    }
    assert prose(result).count("Cannot tell") == 1
    assert "Cannot tell which line stored it: this one, or main.py:19." in prose(result)
    assert "which this one wraps" in prose(result) and "defined again" not in prose(result)
