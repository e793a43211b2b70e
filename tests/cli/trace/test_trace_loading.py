"""What `trace` says of a pickle that saves and does not load."""

import pytest

from interpreters import require
from trace_runs import TRACE, blamed, prose, run, sections, trace, write

# Each object fails in a thread of its own, so that one run has them all.
UNLOADABLE = """
    import io, pickle, threading, types
    import joblib

    class View:
        def __init__(self):
            self.inner = []
        def __getattr__(self, name):
            return getattr(self.inner, name)

    class Options(dict):
        __getattr__ = dict.get

    class BadRow(ValueError):
        def __init__(self, number, reason):
            super().__init__(f"row {number}: {reason}")

    class Span(tuple):
        def __new__(cls, low, high):
            return super().__new__(cls, (low, high))

    class Counted:
        def __setstate__(self, state):
            self.count = state["total"]

    class Node:
        def __hash__(self):
            return hash(self.name)

    class Plain:
        pass

    def patch(self):
        pass

    def filled(obj, **fields):
        vars(obj).update(fields)
        return obj

    node = filled(Node(), name="a")
    node.peers = {node}
    patched = Plain()
    patched.step = types.MethodType(patch, patched)
    objects = [View(), filled(Options(), a=1), BadRow(1, "odd"), Span(1, 2), filled(Counted(), a=1)]
    for obj in [*objects, node, patched]:
        thread = threading.Thread(target=LOAD, args=[pickle.dumps(obj)])
        thread.start()
        thread.join()
"""
LOADERS = {
    "loads": "pickle.loads",
    "load": "lambda data: pickle.load(io.BytesIO(data))",
    "Unpickler": "lambda data: pickle.Unpickler(io.BytesIO(data)).load()",
    "joblib": "lambda data: joblib.load(io.BytesIO(data))",
}


@pytest.mark.parametrize("loader", LOADERS.values(), ids=LOADERS)
def test_the_method_at_fault_is_named(tmp_path, python, loader):
    result = trace(tmp_path, UNLOADABLE.replace("LOAD", loader), python=python)
    found = blamed(tmp_path, result)
    if "object is not callable" in result.stderr:  # joblib's unpickler may put up with that None
        assert found.pop("Options.__getattr__") == "class Options(dict):"
    assert found == {
        "View.__getattr__": "def __getattr__(self, name):",
        "BadRow.__init__": "def __init__(self, number, reason):",
        "Span.__new__": "def __new__(cls, low, high):",
        "Counted.__setstate__": "def __setstate__(self, state):",
        "Node.__hash__": "def __hash__(self):",
        "bound method patch": "patched.step = types.MethodType(patch, patched)",
    }, result.stderr


TRAIN = """
    import pickle
    class Model:
        pass
    with open("model.pkl", "wb") as file:
        pickle.dump(Model(), file)
"""
SERVE = 'import pickle\npickle.load(open("model.pkl", "rb"))\n'


def test_a_name_of_another_script_is_found_there(tmp_path, python):
    write(tmp_path, TRAIN, "train.py")
    write(tmp_path, "class Model: pass", "unrelated.py")
    run(tmp_path, python, "train.py")
    result = trace(tmp_path, SERVE, python=python)
    assert "could not load a pickle, at main.py:2" in result.stderr
    assert "  train.py:2: Model, not found on loading" in result.stderr

    write(tmp_path, TRAIN, "tune.py")
    result = trace(tmp_path, SERVE, python=python)
    assert "Cannot tell which is meant: train.py:2, tune.py:2." in prose(result)


def test_other_failures_to_load(tmp_path, python):
    script = r"""
        import pickle, threading
        for data in [b"cgone\nModel\n.", b"cpickle\nGone\n.", b"text", b"", "no bytes"]:
            thread = threading.Thread(target=lambda: pickle.loads(data))
            thread.start()
            thread.join()
        try:
            pickle.loads(b"cpickle\nOlder\n.")
        except AttributeError:
            pass
    """
    result = trace(tmp_path, script, python=python)
    assert "could not load a pickle, at main.py:7" in sections(result)[1]
    for culprit in ("module gone", "Gone, not found on loading", "data that does not load"):
        assert culprit in sections(result)[0]
    assert prose(result).count("could not load") == 4


@pytest.mark.frameworks
def test_torch(tmp_path, python):
    require(python, "torch")
    script = """
        import argparse, threading, torch
        class Settings:
            pass
        class Wrapper:
            def __init__(self):
                self.module = torch.nn.ReLU()
            def __getattr__(self, name):
                return getattr(self.module, name)
        def attempt(function, *args, **options):
            thread = threading.Thread(target=lambda: function(*args, **options))
            thread.start()
            thread.join()
        torch.save([Settings(), argparse.Namespace(), torch.ones(1)], "settings.pt")
        attempt(torch.load, "settings.pt")
        torch.save(Wrapper(), "wrapper.pt")
        attempt(torch.load, "wrapper.pt", weights_only=False)
        net = torch.nn.Module()
        net.head = torch.jit.trace(torch.nn.Sequential(torch.nn.Linear(1, 1)), torch.ones(1))
        torch.save(net, "net.pt")
    """
    write(tmp_path, script)
    result = run(tmp_path, *TRACE, "--", python, "-W", "ignore", "main.py")
    found = blamed(tmp_path, result)
    assert found.pop("ScriptModule").startswith("net.head = ")
    assert found.pop("argparse.Namespace").startswith("thread = ")
    assert found == {
        "__main__.Settings": "class Settings:",
        "Wrapper.__getattr__": "def __getattr__(self, name):",
    }
    assert "weights_only=True" in prose(result) and "torch.jit.save" in prose(result)
    assert "site-packages" not in sections(result)[0]


def test_a_definition_is_moved_out_of_the_script_that_saves_it(tmp_path, python):
    write(tmp_path, TRAIN, "train.py")
    write(tmp_path, SERVE, "serve.py")
    job = """
        import subprocess, sys
        for script in ("train.py", "serve.py"):
            subprocess.run([sys.executable, script], check=True)
    """
    result = trace(tmp_path, job, "--fix", "--rerun", "--unsafe-fixes", python=python)
    assert result.returncode == 0, result.stderr
    assert "SavedFromMain" in result.stderr.partition("after 2 runs")[2]
