"""picklefix as others get it: a wheel and pre-commit hooks. Both are built with pip's index."""

import shutil
import zipfile
from importlib.util import find_spec

import pytest

import picklefix
from commandline import CHECKOUT, MODEL, Project, notebook

PUBLISHED = ["codemods", "cli", "pyproject.toml", "README.md", ".pre-commit-hooks.yaml"]

pytestmark = pytest.mark.skipif(not find_spec("pip"), reason="needs pip")


@pytest.fixture
def checkout(tmp_path):
    """A copy, because a build leaves files beside the sources."""
    copy = Project(tmp_path / "checkout")
    litter = shutil.ignore_patterns("__pycache__", "*.egg-info")
    for name in PUBLISHED:
        if (CHECKOUT / name).is_dir():
            shutil.copytree(CHECKOUT / name, copy.root / name, ignore=litter)
        else:
            shutil.copy(CHECKOUT / name, copy.root)
    return copy


def test_the_wheel_does_its_job_outside_the_checkout(checkout, tmp_path):
    built = checkout.python("-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ".")
    assert built.code == 0, built.err
    [wheel] = tmp_path.glob("*.whl")
    sources = {
        path.relative_to(CHECKOUT / root).as_posix()
        for root in ("codemods", "cli")
        for path in (CHECKOUT / root).rglob("*")
        if path.suffix in (".py", ".md", ".typed")
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == sources

    project = Project(tmp_path / "project", {"net.py": MODEL})
    site = tmp_path / "site"
    assert project.python("-m", "pip", "install", "--no-deps", "--target", site, wheel).code == 0
    installed = {"PYTHONPATH": str(site)}
    origin = project.python("-c", "import picklefix; print(picklefix.__file__)", env=installed)
    assert origin.out.startswith(str(site))
    assert project.execute(site / "bin" / "picklefix", "fix", env=installed).code == 0
    assert project.read("net.py").decode() == picklefix.fix_source(MODEL)


def test_pre_commit_hooks(checkout, tmp_path):
    files = {"net.py": MODEL, "lab.ipynb": notebook(MODEL), "old/net.py": MODEL}
    project = Project(tmp_path / "project", files, 'exclude = ["old"]').commit()
    result = project.python(
        *("-m", "pre_commit", "try-repo", checkout.commit().root, "--all-files"),
        env={"PRE_COMMIT_HOME": str(tmp_path / "cache")},
    )
    checked, fixed = result.out.split("picklefix check...")[1].split("picklefix fix...")
    assert result.code == 1
    assert "net.py:7:22" in checked and "lab.ipynb:cell 1:7:22" in checked
    assert "2 fixed" in fixed and "files were modified by this hook" in fixed
    assert project.git("diff", "--name-only").out.split() == ["lab.ipynb", "net.py"]
