"""`--start-method`, and what `trace` says of workers that die or lack something."""

import signal
import subprocess
import sys

import pytest

from interpreters import require
from platforms import needs_posix
from trace_runs import TRACE, blamed, prose, run, trace, write

SPAWN = ("--start-method", "spawn")
NO_GUARD = "workers start without a main guard"
posix = needs_posix("fork, or signals")


@posix
@pytest.mark.parametrize("method", ["spawn", "forkserver", "fork"])
def test_the_start_method_is_only_the_default(tmp_path, python, method):
    script = """
        import multiprocessing as mp, os, subprocess, sys
        print(mp.get_start_method(allow_none=True), mp.get_all_start_methods()[0], flush=True)
        child = [sys.executable, "-c", "import multiprocessing as mp; print(mp.get_start_method())"]
        subprocess.run(child)
        subprocess.run(child, env={**os.environ, "PYTHONPATH": "elsewhere"})
        mp.set_start_method("fork")
        print(mp.get_start_method())
    """
    result = trace(tmp_path, script, "--start-method", method, python=python)
    assert (result.stdout.split(), result.stderr) == (["None", *[method] * 3, "fork"], "")


@posix
def test_a_projects_own_tests_show_what_spawn_breaks(tmp_path, python):
    tests = """
        import multiprocessing
        def test_it():
            worker = multiprocessing.Process(target=lambda: 0)
            worker.start()
            worker.join()
    """
    write(tmp_path, tests, "test_it.py")
    forked, spawned = (
        run(tmp_path, *TRACE, "--start-method", method, "--", python, "-m", "pytest")
        for method in ("fork", "spawn")
    )
    assert (forked.returncode, spawned.returncode) == (0, 1)
    assert "test_it.py:3: lambda" in spawned.stderr


UNGUARDED = {
    "pool": "mp.Pool(1).map(abs, [1])",
    "imap": "list(mp.Pool(1).imap(abs, [1]))",
    "join": "pool = mp.Pool(1); pool.apply_async(abs, [1]); pool.close(); pool.join()",
    "executor": "futures.ProcessPoolExecutor(1).submit(abs, 1).result()",
    "more than a pipe holds": "mp.Process(target=len, args=[bytes(1 << 20)]).start()",
}


@pytest.mark.parametrize("statement", UNGUARDED.values(), ids=UNGUARDED)
def test_a_missing_guard_is_named_and_never_hangs(tmp_path, python, statement):
    script = f"import concurrent.futures as futures, multiprocessing as mp\n{statement}\n"
    result = trace(tmp_path, script, *SPAWN, python=python)
    assert blamed(tmp_path, result) == {NO_GUARD: statement}
    assert ("would be replaced for ever" in result.stderr) == ("mp.Pool" in statement)


@posix
def test_a_worker_that_dies_before_the_line_that_starts_it(tmp_path, python):
    script = """
        import multiprocessing, os
        os.mkdir("out")
        def main():
            multiprocessing.Pool(1).map(abs, [1])
        main()
    """
    result = trace(tmp_path, script, "--start-method", "forkserver", python=python)
    assert blamed(tmp_path, result) == {NO_GUARD: "multiprocessing.Pool(1).map(abs, [1])"}
    assert "fails at main.py:2" in prose(result) and "Put main.py:5, which leads" in prose(result)


def test_a_line_above_the_guard_that_cannot_run_twice(tmp_path, python):
    script = """
        import multiprocessing
        multiprocessing.set_start_method("spawn")
        if __name__ == "__main__":
            multiprocessing.Process().start()
    """
    assert blamed(tmp_path, trace(tmp_path, script, python=python)) == {
        "code that every worker runs again": 'multiprocessing.set_start_method("spawn")'
    }


GLOBALS = """
    import concurrent.futures as futures, multiprocessing as mp, threading
    import settings
    model = None
    def in_pool():
        return rate * offset
    def in_executor():
        return table
    def in_process():
        return settings.level
    def with_none():
        return model.upper()
    def misspelt():
        return raet
    def probed():
        return optional
    def prepare():
        global table
        table = {}
    def attempt(function):
        thread = threading.Thread(target=function)
        thread.start()
        thread.join()
    if __name__ == "__main__":
        rate = 2
        from math import pi as offset
        settings.level = 3
        model = "net"
        optional = 1
        prepare()
        with mp.Pool(1) as pool:
            for task in (in_pool, with_none, misspelt):
                attempt(lambda: pool.apply(task))
            try:
                pool.apply(probed)
            except NameError:
                pass
        mp.Process(target=in_process).start()
        futures.ProcessPoolExecutor(1).submit(in_executor).result()
"""


@pytest.mark.parametrize("method", ["spawn", pytest.param("forkserver", marks=posix)])
def test_a_global_that_workers_lack_is_named_where_it_is_set(tmp_path, python, method):
    write(tmp_path, "", "settings.py")
    result = trace(tmp_path, GLOBALS, "--start-method", method, python=python)
    assert blamed(tmp_path, result) == {
        "global rate": "rate = 2",
        "global offset": "from math import pi as offset",
        "global level": "settings.level = 3",
        "global model": 'model = "net"',
        "global table": "table = {}",
    }, result.stderr


LOST = {
    "a task": (
        "def task(x): pass\n    mp.Pool(1).map(task, [1, 2])",
        "task, which workers lack",
        "a task did not load",
    ),
    "a result": ("mp.Pool(1).apply(fail)", "BadRow.__init__", "a result did not load"),
    "every worker": ("rate = 1\n    mp.Pool(1, read).apply(int)", "global rate", "die as they"),
}


@pytest.mark.parametrize(("statement", "culprit", "why"), LOST.values(), ids=LOST)
def test_a_pool_that_will_never_answer_is_not_waited_for(tmp_path, python, statement, culprit, why):
    script = """
import multiprocessing as mp
class BadRow(Exception):
    def __init__(self, number, reason):
        super().__init__(reason)
def fail():
    raise BadRow(1, "odd")
def read():
    return rate
if __name__ == "__main__":
    """
    result = trace(tmp_path, script + statement, *SPAWN, python=python)
    assert (result.returncode, why in result.stderr) == (1, True)
    assert culprit in result.stderr.rpartition("picklefix: could not")[2]


def test_a_pool_that_still_works_is_left_to_work(tmp_path):
    script = """
        import multiprocessing, time
        if __name__ == "__main__":
            def lost(): pass
            with multiprocessing.Pool(1) as pool:
                pool.apply_async(lost)
                print(pool.apply(time.sleep, [1]))
    """
    result = trace(tmp_path, script, *SPAWN)
    assert (result.returncode, result.stdout) == (0, "None\n")


@posix
def test_a_wait_that_cannot_be_judged_gets_a_warning_at_once(tmp_path):
    write(tmp_path, "import multiprocessing as mp, time\nmp.Process().start()\ntime.sleep(300)")
    command = [*TRACE, *SPAWN, "--", sys.executable, "main.py"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        assert any("press Ctrl-C" in line for line in process.stderr)
        assert process.stderr.readline() == f"  main.py:2: {NO_GUARD}\n"
        process.terminate()
        assert "could not start a worker" in process.stderr.read()
    assert process.returncode == -signal.SIGTERM


def test_a_function_of_a_packages_main(tmp_path, python):
    script = """
        import multiprocessing
        def task(): pass
        multiprocessing.Process(target=task).start()
    """
    write(tmp_path, script, "tool/__main__.py")
    result = run(tmp_path, *TRACE, *SPAWN, "--", python, "-m", "tool")
    assert blamed(tmp_path, result) == {"task, which workers lack": "def task(): pass"}


@pytest.mark.frameworks
def test_torchs_workers_read_globals_of_the_guard(tmp_path, python):
    require(python, "torch")
    script = """
        import torch
        from torch.utils.data import DataLoader
        class Rows:
            def __len__(self):
                return 1
            def __getitem__(self, index):
                return index * gain
        def train(rank):
            return epochs
        if __name__ == "__main__":
            gain = 2
            epochs = 3
            try:
                torch.multiprocessing.spawn(train)
            except Exception:
                pass
            list(DataLoader(Rows(), num_workers=1))
    """
    result = trace(tmp_path, script, *SPAWN, python=python)
    assert blamed(tmp_path, result) == {"global gain": "gain = 2", "global epochs": "epochs = 3"}


def test_a_job_goes_from_failing_to_running(tmp_path, python):
    """Its guard, a lambda, and an exception that does not load: each hides the next."""
    script = """
        import multiprocessing
        class BadRow(Exception):
            def __init__(self, number, reason):
                super().__init__(f"row {number}: {reason}")
        def check(number):
            return BadRow(number, "odd")
        with multiprocessing.Pool(1) as pool:
            print(pool.map(check, [1]))
            print(pool.map(lambda x: 2 * x, [1, 2]))
    """
    result = trace(tmp_path, script, *SPAWN, "--fix", "--rerun", python=python)
    assert result.returncode == 0, result.stderr
    assert result.stdout.endswith("[BadRow('row 1: odd')]\n[2, 4]\n")
    changes = result.stderr.partition("the command passes")[2]
    assert all(r in changes for r in ("MissingMainGuard", "UnloadableObject", "UnpicklableLambda"))


def test_a_global_is_handed_over_in_the_file_that_makes_the_pool(tmp_path, python):
    tasks = """
        def configure(value):
            global rate
            rate = value
        def scale(x):
            return x * rate
    """
    pools = """
        from concurrent.futures import ProcessPoolExecutor
        import tasks
        def scaled(values):
            with ProcessPoolExecutor(1) as pool:
                return list(pool.map(tasks.scale, values))
    """
    script = """
        import pools, tasks
        if __name__ == "__main__":
            tasks.configure(3)
            print(pools.scaled([1, 2]))
    """
    write(tmp_path, tasks, "tasks.py")
    write(tmp_path, pools, "pools.py")
    result = trace(tmp_path, script, *SPAWN, "--fix", python=python)
    assert "Left alone" not in result.stderr
    assert run(tmp_path, *TRACE, *SPAWN, "--", python, "main.py").stdout == "[3, 6]\n"


def test_joblibs_workers(tmp_path, python):
    tasks = """
        def configure():
            global rate
            rate = 2
        def scale(x):
            return x * rate
        class View:
            def __init__(self):
                self.inner = []
            def __getattr__(self, name):
                return getattr(self.inner, name)
    """
    script = """
        import joblib, tasks
        tasks.configure()
        try:
            joblib.Parallel(2)(joblib.delayed(tasks.scale)(x) for x in range(2))
        finally:
            joblib.Parallel(2)(joblib.delayed(id)(tasks.View()) for x in range(2))
    """
    write(tmp_path, tasks, "tasks.py")
    assert blamed(tmp_path, trace(tmp_path, script, python=python)) == {
        "global rate": "rate = 2",
        "View.__getattr__": "def __getattr__(self, name):",
    }
