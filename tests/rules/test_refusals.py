"""Each place where a planner declines to fix is reached by a pair fixture."""

import ast
import sys
from pathlib import Path

import picklefix
from archives import archives, write_files
from picklefix import engine
from picklefix.refactor import context

PACKAGE = Path(picklefix.__file__).parent


def calls(tree, names):
    return [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in names
    ]


def refusal_sites():
    """Each call of `NoFix`, of `declined`, or of a function that returns a `NoFix`."""
    paths = [path for top in ("rules", "refactor") for path in (PACKAGE / top).rglob("*.py")]
    trees = {path: ast.parse(path.read_bytes()) for path in sorted(paths)}
    makers = {"NoFix", "declined"} | {
        node.name
        for tree in trees.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef) and getattr(node.returns, "id", None) == "NoFix"
    }
    return [(path, call) for path, tree in trees.items() for call in calls(tree, makers)]


def record_refusals(monkeypatch):
    """A set that gains the file and line of each call on the way to a refusal."""
    reached = set()

    def recording(function):
        def record(*args):
            frame = sys._getframe(1)
            while frame:
                reached.add((frame.f_code.co_filename, frame.f_lineno))
                frame = frame.f_back
            return function(*args)

        return record

    monkeypatch.setattr(context.NoFix, "__init__", recording(context.NoFix.__init__))
    declined = context.declined
    for name, module in list(sys.modules.items()):
        if name.startswith("picklefix.") and vars(module).get("declined") is declined:
            monkeypatch.setattr(module, "declined", recording(declined))
    return reached


def test_each_refusal_is_reached_by_a_fixture(tmp_path, monkeypatch):
    sites = refusal_sites()
    assert len(sites) > 50, "the refusals have moved or were renamed"
    reached = record_refusals(monkeypatch)
    for case in archives("pairs"):
        (archive,) = case.values
        files = {n: text for n, text in archive.files.items() if not n.startswith("after/")}
        write_files(tmp_path / case.id, files)
        engine.run([tmp_path / case.id], {**archive.options, "jobs": 1}, rewrite=True)

    missed = [
        f"{path.relative_to(PACKAGE).as_posix()}:{call.lineno} {ast.unparse(call)}"
        for path, call in sites
        if not any((str(path), line) in reached for line in range(call.lineno, call.end_lineno + 1))
    ]
    assert not missed, "no fixture reaches:\n" + "\n".join(missed)
