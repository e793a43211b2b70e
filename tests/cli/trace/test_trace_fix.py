"""`trace --fix` and `--diff` rewrite the culprits that were seen, and nothing else."""

import os
import sys

import pytest

from platforms import needs_posix, require_program
from trace_runs import TRACE, run, trace, write

# No analysis of the source can tell which entries of the registry are saved.
PARTS = """
    def scaler(rate):
        return lambda x: x * rate


    def shifter():
        def shift(x):
            return x + 1

        return shift


    def doubler():
        class Double:
            def __call__(self, x):
                return 2 * x

        return Double()


    def unused():
        return lambda x: -x
"""
DYNAMIC = """
    import importlib
    import pickle

    parts = importlib.import_module("parts")
    recipe = {"scaler": [3], "shifter": [], "doubler": []}
    steps = [getattr(parts, name)(*arguments) for name, arguments in recipe.items()]
    print("saving")
    print([step(5) for step in pickle.loads(pickle.dumps(steps))])
"""


def test_three_culprits_on_a_dynamic_route_take_one_run(tmp_path):
    parts = write(tmp_path, PARTS, "parts.py")
    result = trace(tmp_path, DYNAMIC, "--fix")
    assert (result.returncode, result.stdout) == (1, "saving\n")
    assert "3 fixed" in result.stderr
    assert "Left alone" not in result.stderr
    assert run(tmp_path, sys.executable, "main.py").stdout == "saving\n[15, 6, 10]\n"
    assert "return lambda x: -x" in parts.read_text()


def test_the_diff_is_alone_on_stdout_and_applies(tmp_path):
    parts = write(tmp_path, PARTS, "parts.py")
    before = parts.read_text()
    result = trace(tmp_path, DYNAMIC, "--diff")
    assert result.stdout.startswith("--- a/parts.py")
    assert "saving" in result.stderr.splitlines()
    assert parts.read_text() == before
    require_program("git")
    assert run(tmp_path, "git", "apply", input=result.stdout).returncode == 0
    assert run(tmp_path, sys.executable, "main.py").returncode == 0


def test_a_neighbour_on_the_line_and_a_caught_culprit_stay(tmp_path):
    script = """
        import pickle
        pair = [lambda: "kept", lambda: "saved"]
        try:
            pickle.dumps(lambda: "probe")
        except Exception:
            pass
        print(pickle.loads(pickle.dumps(pair[1]))())
    """
    trace(tmp_path, script, "--fix")
    text = (tmp_path / "main.py").read_text()
    assert 'lambda: "kept"' in text and 'lambda: "probe"' in text
    assert run(tmp_path, sys.executable, "main.py").stdout == "saved\n"


def test_a_lambda_beside_a_handle_stays(tmp_path):
    script = """
        import pickle, threading
        class Guarded:
            def __init__(self, registry):
                self.lock, registry["f"] = threading.Lock(), lambda: 0
        pickle.dumps(Guarded({}))
    """
    assert "main.py:4: lock" in trace(tmp_path, script, "--fix").stderr
    assert "lambda: 0" in (tmp_path / "main.py").read_text()


def test_a_worker_task_is_fixed_for_spawn(tmp_path):
    script = """
        import multiprocessing
        if __name__ == "__main__":
            rate = 3
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.map(lambda x: x * rate, [1, 2]))
    """
    trace(tmp_path, script, "--fix")
    assert run(tmp_path, sys.executable, "main.py").stdout == "[3, 6]\n"


def test_the_safety_rules_and_options_apply(tmp_path):
    script = """
        import pickle
        def make():
            steps = []
            for rate in (1, 2):
                steps.append(lambda x: x * rate)
            return steps
        pickle.dumps(make())
    """
    assert "--unsafe-fixes" in trace(tmp_path, script, "--fix").stderr
    assert "lambda x" in (tmp_path / "main.py").read_text()
    trace(tmp_path, script, "--fix", "--unsafe-fixes", "--form", "class")
    assert "def __call__" in (tmp_path / "main.py").read_text()
    assert run(tmp_path, sys.executable, "main.py").returncode == 0


def test_an_attribute_is_fixed_where_it_is_stored(tmp_path):
    script = """
        import pickle
        class Labels:
            def __init__(self):
                table = {"a": 1}
                self.names = table.keys()
        pickle.dumps(Labels())
    """
    trace(tmp_path, script, "--fix")
    assert run(tmp_path, sys.executable, "main.py").returncode == 0


@pytest.mark.parametrize(
    ("folder", "reason"),
    [
        ("project/env/site-packages", "it belongs to some-parts 1.2"),
        ("elsewhere", "it is outside the project"),
    ],
)
def test_foreign_code_is_never_edited(tmp_path, folder, reason):
    parts = write(tmp_path, PARTS, f"{folder}/parts.py")
    if "site-packages" in folder:
        write(tmp_path, "parts.py,,\n", f"{folder}/some_parts-1.2.dist-info/RECORD")
    before = parts.read_text()
    (tmp_path / "project").mkdir(exist_ok=True)
    environment = {**os.environ, "PYTHONPATH": str(parts.parent)}
    result = trace(tmp_path / "project", DYNAMIC, "--fix", env=environment)
    assert result.stderr.count(reason) == 3
    assert parts.read_text() == before


def test_a_file_edited_during_the_run_is_left(tmp_path):
    script = """
        import pathlib, pickle
        file = pathlib.Path(__file__)
        file.write_text("other = lambda: 1\\n" * 5)
        pickle.dumps(lambda: 0)
    """
    assert "the file changed while the command ran" in trace(tmp_path, script, "--fix").stderr
    assert (tmp_path / "main.py").read_text() == "other = lambda: 1\n" * 5


def test_nothing_to_fix(tmp_path):
    result = run(tmp_path, *TRACE, "--diff", "--", sys.executable, "-c", "print('out')")
    assert (result.returncode, result.stdout) == (0, "")
    assert result.stderr == "out\npicklefix: no pickling failure to fix.\n"


def test_a_fix_is_offered_only_if_there_is_one(tmp_path, python):
    def offer(value):
        script = f"""
            import pickle
            class Holder:
                def __init__(self):
                    for rate in (1, 2):
                        self.part = {value}
                    rate = 3
            pickle.dumps(Holder())
        """
        return trace(tmp_path, script, python=python).stderr.partition("`picklefix trace ")[2]

    assert offer("lambda: 0").startswith("--diff`")
    assert offer("lambda: rate").startswith("--diff --unsafe-fixes`")
    assert offer("(x for x in ())") == ""


# Each run gets one step further.
STAGES = """
    import pickle, sys
    print("run")
    pickle.dumps(lambda: "first")
    pickle.dumps(lambda: "second")
"""


def test_rerun_goes_on_until_the_command_passes(tmp_path, python):
    result = trace(tmp_path, STAGES, "--fix", "--rerun", python=python)
    assert (result.returncode, result.stdout) == (0, "run\n" * 3)
    ending = result.stderr.partition("picklefix: after 3 runs, the command passes.\nChanged")[2]
    assert ending.count(": UnpicklableLambda: ") == 2


@pytest.mark.parametrize(
    ("last", "status", "words"),
    [
        ("pickle.dumps(x for x in ())", 1, "nothing more can be fixed. Changed"),
        ("sys.exit(7)", 7, "the command fails, and there is no pickling failure to fix"),
    ],
)
def test_rerun_ends_with_what_is_left(tmp_path, last, status, words):
    result = trace(tmp_path, f"{STAGES}    {last}\n", "--fix", "--rerun")
    assert (result.returncode, result.stdout) == (status, "run\n" * 3)
    ending = " ".join(result.stderr.partition("picklefix: after 3 runs, ")[2].split())
    assert ending.startswith(words) and ("generator" in ending) == (status == 1)


def test_rerun_has_a_limit(tmp_path):
    script = "import pickle\nprint('run')\n" + "".join(
        f"pickle.dumps(lambda: {number})\n" for number in range(12)
    )
    result = trace(tmp_path, script, "--fix", "--rerun")
    assert (result.returncode, result.stdout) == (1, "run\n" * 10)
    assert "after 10 runs, which is the limit" in result.stderr
    assert (tmp_path / "main.py").read_text().count("lambda:") == 3


@needs_posix("signals")
def test_an_interrupted_command_is_not_run_again(tmp_path):
    script = """
        import os, pickle, signal, time
        signal.signal(signal.SIGTERM, lambda *_: pickle.dumps(lambda: 0))
        print("run")
        os.kill(os.getppid(), signal.SIGTERM)
        time.sleep(300)
    """
    result = trace(tmp_path, script, "--fix", "--rerun")
    assert (result.stdout, "the command was interrupted" in result.stderr) == ("run\n", True)


def test_a_fix_that_leaves_its_line_as_it_was_is_applied_once(tmp_path):
    script = """
        import copy, pickle
        class Codec:
            def __init__(self, is_text):
                import json, marshal
                if is_text:
                    self.backend = json
                else:
                    self.backend = marshal
        print(copy.copy(pickle.loads(pickle.dumps(Codec(True)))).backend.__name__)
    """
    assert trace(tmp_path, script, "--fix", "--rerun").stdout == "json\n"
    assert (tmp_path / "main.py").read_text().count("import_module") == 1
