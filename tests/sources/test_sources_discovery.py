import os
import subprocess
from pathlib import Path

import pytest

from picklefix.model.findings import UsageError
from picklefix.sources.discovery import discover, project_files, project_root
from picklefix.sources.patterns import excluder
from platforms import make_pipe, needs_posix, require_program


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def names(root, paths):
    return [path.relative_to(root).as_posix() for path in paths]


def found(root, *named, virtual=()):
    projects = discover([root / name for name in named], [root / name for name in virtual])
    return {names(root, [project])[0]: names(root, files) for project, files in projects.items()}


def test_a_walk_skips_environments_caches_and_special_files(tmp_path):
    make(tmp_path, "pyproject.toml", "a.py", "n.ipynb", "a.pyi", "._a.py", "venv/mine.py")
    make(tmp_path, "e/pyvenv.cfg", "e/x.py", "c/conda-meta/history", "c/x.py", "folder.py/b.py")
    make(tmp_path, "node_modules/x.py", ".git/x.py", ".ipynb_checkpoints/n.ipynb")
    make_pipe(tmp_path / "pipe.py")
    assert found(tmp_path, ".") == {".": ["a.py", "folder.py/b.py", "n.ipynb", "venv/mine.py"]}


def test_a_walk_finds_scripts_by_their_shebang(tmp_path):
    first_lines = {
        "bin/env": b"#!/usr/bin/env python\r\n",
        "bin/flags": b"#! /usr/bin/python3.14 -u\n",
        "bin/uv": b"#!/usr/bin/env -S uv run --script\n",
        "old": b"#!/usr/bin/python2\n",
        "shell": b"#!/bin/sh -c python\n",
        "launcher": b"#!/opt/python/bin/bash\n",
        "template.in": b"#!/usr/bin/env python\n",
        "binary": b"\x7fELF\0",
    }
    make(tmp_path, *first_lines)
    for name, line in first_lines.items():
        (tmp_path / name).write_bytes(line)
    make_pipe(tmp_path / "pipe")
    assert found(tmp_path, ".") == {".": ["bin/env", "bin/flags", "bin/uv"]}
    assert names(tmp_path, project_files(tmp_path)) == ["bin/env", "bin/flags", "bin/uv"]


@needs_posix("links")
def test_links_are_followed_only_when_named_and_no_file_comes_twice(tmp_path):
    make(tmp_path, "p/pyproject.toml", "p/a.py", "outside/b.py")
    for link, target in [("loop", "."), ("out", "../outside"), ("b.py", "../outside/b.py")]:
        (tmp_path / "p" / link).symlink_to(target)
    (tmp_path / "p/alias.py").symlink_to("a.py")
    (tmp_path / "p/dangling.py").symlink_to("nowhere.py")
    assert found(tmp_path, "p", "p/loop", "p/alias.py", "p/a.py") == {"p": ["p/a.py"]}
    assert found(tmp_path, "p/b.py") == {"outside": ["outside/b.py"]}


@pytest.mark.parametrize(
    ("outer", "inner"),
    [
        ("build/\n*.gen.py\n# a.py\n", ""),
        ("\ufeffa.py  \r\n/lib\r\n", "!a.py"),
        ("*\n!*/\n!a.py", ""),
        ("*.gen.py\n!src\n!/src/", ""),
        ("/*\n!/src", "deep/"),
        ("src/**\n!src/**/\n!src/**/a.py", ""),
        ("src/*\n!src/deep", ""),
        ("build\n!build/a.py", "/a.py"),
        ("**/deep/*.py\n[a-b].py\n![b].py", "**/build"),
        ("a.py/\n\\#c.py\n\\!d.py\n!\n\\\n[z-a].py\n[[]", ""),
        ("**\n!/a.py", ""),
        ("src/**/", ""),
    ],
)
@pytest.mark.parametrize("start", [".", "src"])
def test_ignores_agree_with_git(tmp_path, outer, inner, start):
    require_program("git")
    for folder in (".", "build", "lib", "src", "src/lib", "src/deep", "src/deep/build"):
        make(tmp_path / folder, "a.py", "b.py", "x.gen.py", "#c.py", "!d.py", "private.py")
    (tmp_path / ".gitignore").write_bytes(outer.encode())
    (tmp_path / "src/.gitignore").write_bytes(inner.encode())
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    make(tmp_path, ".git/info/exclude")
    (tmp_path / ".git/info/exclude").write_text("private.py")
    git = ["git", "-c", f"core.excludesFile={os.devnull}"]
    if subprocess.run([*git, "check-ignore", "-q", "src"], cwd=tmp_path).returncode == 0:
        start = "."  # naming it would override the pattern
    listing = [*git, "ls-files", "--others", "--exclude-standard", f"{start}/*.py"]
    expected = subprocess.check_output(listing, cwd=tmp_path, text=True).split()
    assert sorted(found(tmp_path, start).get(".", [])) == sorted(expected)


def test_patterns_reach_a_project_from_the_git_root_but_not_from_above_it(tmp_path):
    make(tmp_path, "repo/.git/HEAD", "repo/p/pyproject.toml", "repo/p/a.py", "repo/p/b.py")
    (tmp_path / ".gitignore").write_text("a.py")
    (tmp_path / "repo/.gitignore").write_text("b.py")
    assert found(tmp_path, "repo/p") == {"repo/p": ["repo/p/a.py"]}


def test_what_is_named_is_taken_though_ignored_and_keeps_its_project(tmp_path):
    make(tmp_path, "pyproject.toml", "a.py", "local.py", "out/other.py")
    make(tmp_path, "out/pkg/__init__.py", "out/pkg/m.py")
    (tmp_path / ".gitignore").write_text("out/\nlocal.py")
    assert found(tmp_path, ".", "local.py") == {".": ["a.py", "local.py"]}
    assert found(tmp_path, "out/pkg") == {".": ["out/pkg/__init__.py", "out/pkg/m.py"]}
    assert names(tmp_path, project_files(tmp_path)) == ["a.py"]
    context = project_files(tmp_path, [tmp_path / "out/pkg/m.py"])
    assert names(tmp_path, context) == ["a.py", "out/pkg/__init__.py", "out/pkg/m.py"]


def test_installed_code_is_its_own_project(tmp_path):
    site = tmp_path / "env/lib/site-packages"
    make(tmp_path, ".git/HEAD", "a.py", "env/pyvenv.cfg")
    make(site, "six.py", "pkg/__init__.py", "pkg/m.py")
    (tmp_path / "env/.gitignore").write_text("*")
    assert project_root(site) == site
    assert project_root(site / "pkg/m.py") == site / "pkg"
    assert names(site, project_files(site)) == ["pkg/__init__.py", "pkg/m.py", "six.py"]
    assert discover([tmp_path / "env"]) == {tmp_path / "env": project_files(site)}


def test_each_file_belongs_to_its_nearest_project(tmp_path):
    make(tmp_path, ".git/HEAD", "a.py", "lib/setup.py", "lib/pkg/__init__.py", "lib/pkg/setup.py")
    inner = ["lib/pkg/__init__.py", "lib/pkg/setup.py", "lib/setup.py"]
    assert found(tmp_path, ".") == {".": ["a.py"], "lib": inner}
    assert project_root(tmp_path / "lib/pkg/setup.py") == tmp_path / "lib"
    assert names(tmp_path, project_files(tmp_path)) == ["a.py", *inner]


def test_without_a_marker_the_root_is_the_outermost_package_or_the_folder(tmp_path):
    make(tmp_path, "pkg/__init__.py", "pkg/sub/__init__.py", "pkg/sub/m.py", "s/a.py", "s/t/b.py")
    make(tmp_path, "s/other/setup.py")
    assert found(tmp_path, "pkg/sub/m.py") == {"pkg": ["pkg/sub/m.py"]}
    assert found(tmp_path, "s/t") == {"s/t": ["s/t/b.py"]}
    assert found(tmp_path, "s/t/b.py", "s/a.py") == {"s": ["s/a.py", "s/t/b.py"]}
    assert names(tmp_path, project_files(tmp_path / "s")) == ["s/a.py", "s/t/b.py"]


def test_a_named_file_is_taken_if_it_is_python(tmp_path):
    make(tmp_path, "README.md")
    (tmp_path / "train").write_text("#!/usr/bin/env python3\n")
    assert found(tmp_path, "README.md", "train") == {".": ["train"]}


def test_a_path_must_exist_unless_it_is_virtual(tmp_path):
    make(tmp_path, "pyproject.toml")
    assert found(tmp_path, "new/a.py", virtual=["new/a.py"]) == {".": ["new/a.py"]}
    assert found(tmp_path, ".", virtual=["new/a.py"]) == {".": ["new/a.py"]}
    with pytest.raises(UsageError, match=r"new.a\.py: no such file"):
        found(tmp_path, "new/a.py")


def test_excludes_cover_files_through_their_folders():
    excluded = excluder(Path("/p"), ["vendor/", "./top.py", "*_pb2.py", "!keep_pb2.py"])
    covered = ["/p/vendor/a.py", "/p/x/vendor/y/a.py", "/p/top.py", "/p/x/a_pb2.py"]
    spared = ["/p/a.py", "/p/x/top.py", "/p/keep_pb2.py", "/q/vendor/a.py"]
    assert [path for path in covered + spared if excluded(Path(path))] == covered
