"""Notebooks through the command line."""

import json

import nbformat
import pytest

from commandline import Project, notebook

SETUP = "%matplotlib inline\n!pip install torch\nimport pickle\nfiles = !ls"
SAVE = "def save(gain):\n    return pickle.dumps(lambda x: x * gain)"
CELLS = ("# Scaling", SETUP, "%%bash\necho 'lambda x: (' ", SAVE, "result = save(3)")


def sources(raw):
    return ["".join(cell["source"]) for cell in json.loads(raw)["cells"]]


def test_locations_name_the_cell(tmp_path):
    project = Project(tmp_path, {"lab.ipynb": notebook(*CELLS)})
    [finding] = project.findings()
    assert (finding["cell"], finding["line"], finding["column"]) == (4, 2, 25)
    assert project.picklefix("check").out.startswith("lab.ipynb:cell 4:2:25: UnpicklableLambda ")
    annotation = project.picklefix("check", "--output-format=github").out
    rows = (tmp_path / "lab.ipynb").read_text("utf-8").splitlines()
    row = next(number for number, text in enumerate(rows, 1) if "dumps(lambda" in text)
    assert f"file=lab.ipynb,line={row},endLine={row}::lab.ipynb:cell 4:2:25: " in annotation
    [run] = json.loads(project.picklefix("check", "--output-format=sarif").out)["runs"]
    assert run["results"][0]["message"]["text"].startswith("cell 4, line 2: ")


def test_the_fix_lands_in_the_cell_and_nothing_else_changes(tmp_path):
    project = Project(tmp_path, {"lab.ipynb": notebook(*CELLS)})
    patched = project.patched("lab.ipynb")
    assert project.picklefix("fix").code == 0
    assert project.read("lab.ipynb") == patched
    nbformat.validate(nbformat.reads(patched.decode(), as_version=4))

    title, setup, shell, save, use = cells = sources(patched)
    assert patched.decode() == notebook(*cells)
    assert (title, shell, use) == (CELLS[0], CELLS[2], CELLS[4])
    assert set(SETUP.splitlines()) <= set(setup.splitlines())
    assert save.count("def ") == 2

    imports = [line for line in setup.splitlines() if "import" in line]
    program = "\n".join([*imports, save, use, "print(pickle.loads(result)(2))"])
    assert project.python("-c", program).out == "6\n"
    assert project.picklefix("diff").code == 0


def with_source_as_one_string(text):
    document = json.loads(text)
    for cell in document["cells"]:
        cell["source"] = "".join(cell["source"])
    return json.dumps(document, indent=1)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: json.dumps(json.loads(text), indent="\t"),
        lambda text: json.dumps(json.loads(text), separators=(",", ":")),
        with_source_as_one_string,
    ],
    ids=["bom-crlf", "tabs-ascii", "one-line", "source-string"],
)
def test_notebooks_of_other_editors_keep_their_formatting(tmp_path, resave):
    project = Project(tmp_path, {"a.ipynb": notebook(*CELLS), "b.ipynb": resave(notebook(*CELLS))})
    patched = project.patched("b.ipynb", "b.ipynb")
    assert project.picklefix("fix").code == 0
    assert project.read("b.ipynb") == patched == resave(project.read("a.ipynb").decode()).encode()


def test_a_task_for_spawned_workers_has_to_move_to_a_module(tmp_path):
    cell = (
        "import multiprocessing\n"
        "with multiprocessing.get_context('spawn').Pool() as pool:\n"
        "    pool.map(lambda x: x + 1, [1, 2])"
    )
    [finding] = Project(tmp_path, {"lab.ipynb": notebook(cell)}).findings()
    assert finding["fix"] is None
    assert "module" in finding["advice"]


def test_a_notebook_is_evidence_for_a_module(tmp_path):
    files = {
        "tasks.py": "def _make():\n    return lambda x: x + 1\n",
        "lab.ipynb": notebook("import pickle\nfrom tasks import _make", "pickle.dumps(_make())"),
    }
    [finding] = Project(tmp_path, files).findings("tasks.py")
    assert ("lab.ipynb", 2) in [(step["path"], step["cell"]) for step in finding["trail"]]


def test_standard_input(tmp_path):
    project = Project(tmp_path, {"lab.ipynb": notebook(*CELLS)})
    result = project.picklefix("fix", "-", "--stdin-filename=new.ipynb", stdin=notebook(*CELLS))
    assert result.raw == project.patched("lab.ipynb")
