"""Which files a run covers, and which project each of them belongs to."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from picklefix.model.findings import UsageError
from picklefix.sources import git
from picklefix.sources.errors import cause
from picklefix.sources.foreign import is_snapshot
from picklefix.sources.ignores import Ignores

_SUFFIXES = (".py", ".ipynb")
_SHEBANG = re.compile(
    rb"#! *(?:\S*/)?(?:env +(?:-\S+ +|\w+=\S* +)*)?(?:(?:python|pypy)(?:3[\d.]*t?)?|uv +run)(?!\S)"
)
_PROJECT_MARKS = ("pyproject.toml", "setup.py", ".git")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_INSTALLED = frozenset({"site-packages", "dist-packages", "__pypackages__", "node_modules"})
_TOOL_FOLDERS = frozenset(
    {
        *(".git", ".hg", ".svn", ".bzr", ".jj"),
        *(".venv", ".tox", ".nox", ".eggs", ".direnv", ".pixi"),
        *("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".pytype", ".hypothesis"),
        *(".ipynb_checkpoints", ".virtual_documents", "__MACOSX"),
    }
)


def project_root(path: Path) -> Path:
    """The nearest project folder above `path`; with none, its outermost package or own folder."""
    real = os.path.realpath(path)
    folder = real if os.path.isdir(real) else os.path.dirname(real)
    return Path(_marked_root(folder) or _widened(folder))


def discover(paths: Sequence[Path], virtual: Collection[Path] = ()) -> dict[Path, list[Path]]:
    """The source files under `paths`, by project root. `virtual` files count as existing.

    Named links are resolved. A folder that cannot be listed stands in for its files, so that
    reading it reports the cause.
    """
    unsaved = {os.path.abspath(path) for path in virtual}
    named = {_locate(path, unsaved) for path in paths}
    folders = {path: path if os.path.isdir(path) else os.path.dirname(path) for path in named}
    roots = _roots(set(folders.values()))
    found: dict[str, str] = {}
    for path, folder in sorted(folders.items()):
        if path == folder:
            found.update(_walk(folder, roots[folder]))
            inside = os.path.join(folder, "")
            for file in unsaved:
                if file.startswith(inside):
                    found.setdefault(file, _marked_root(os.path.dirname(file)) or roots[folder])
        elif path in unsaved or path.endswith(_SUFFIXES) or _is_script(path):
            found.setdefault(path, roots[folder])
    projects: dict[str, list[Path]] = {}
    for file in _in_path_order(found):
        projects.setdefault(found[file], []).append(Path(file))
    return {Path(root): projects[root] for root in _in_path_order(projects)}


def project_files(root: Path, named: Collection[Path] = ()) -> list[Path]:
    """Every source file that is context for the project at `root`.

    That includes the projects nested in it, unless `root` is just a folder that holds projects.
    Submodules are context too, although `discover` passes over them.
    A file in `named` that the walk skips is added; in a skipped folder, with its whole package.
    """
    top = os.path.abspath(root)
    nested_too = _is_project(top)
    files = {file for file, owner in _walk(top, top, submodules=True) if nested_too or owner == top}
    skipped = {os.path.abspath(path) for path in named} - files
    for package in {_widened(os.path.dirname(file)) for file in skipped}:
        if _inherited(package) is None:
            files.update(file for file, _ in _walk(package, top))
    sources = {
        file for file in files if file.endswith(_SUFFIXES) or _has_shebang(file)
    }  # less unreadable folders
    return [Path(file) for file in _in_path_order(sources | skipped)]


def enclosing_projects(root: Path) -> list[Path]:
    """The projects that hold the one at `root`, nearest first, in its repository and beyond."""
    found = []
    for folder in _upwards(os.path.abspath(root)):
        if _is_project(folder):
            found.append(Path(folder))
        elif _holds_installed_code(folder):
            break
    return [folder for folder in found if folder != root]


def _locate(path: Path, unsaved: Collection[str]) -> str:
    if os.path.abspath(path) in unsaved:
        return os.path.abspath(path)
    try:
        os.stat(path)
    except OSError as error:
        raise UsageError(f"{path}: {cause(error)}") from None
    return os.path.realpath(path)


def _is_script(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            line = file.readline(200)
    except OSError:
        return True  # reading it again will report the cause
    return path.lower().endswith((".py", ".pyw")) or (line.startswith(b"#!") and b"python" in line)


def _has_shebang(path: str) -> bool:
    """Whether the first line names a Python 3, directly or through `env` or `uv run`."""
    try:
        with open(path, "rb") as file:
            return bool(_SHEBANG.match(file.readline(200)))
    except OSError:
        return False


def _in_path_order(paths: Collection[str]) -> list[str]:
    """Sorted as `Path` objects would be, at the price of strings."""
    return sorted(paths, key=lambda path: path.split(os.sep))


def _upwards(folder: str) -> Iterator[str]:
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        yield (folder := parent)


def _has(folder: str, *names: str) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in names)


def _is_project(folder: str) -> bool:
    # Inside a package, setup.py is just another module.
    return _has(folder, "pyproject.toml", ".git") or (
        _has(folder, "setup.py") and not _has(folder, "__init__.py")
    )


def _holds_installed_code(folder: str) -> bool:
    return os.path.basename(folder) in _INSTALLED or _has(folder, *_ENVIRONMENT_MARKS)


def _marked_root(folder: str) -> str | None:
    for candidate in _upwards(folder):
        if _is_project(candidate):
            return candidate
        if _holds_installed_code(candidate):
            break  # installed packages are no part of the project around them
    return None


def _widened(folder: str) -> str:
    parent, name = os.path.split(folder)
    if name.isidentifier() and _has(parent, "__init__.py") and not _is_project(folder):
        return _widened(parent)
    return folder


def _roots(folders: Collection[str]) -> dict[str, str]:
    """The root for each folder. Outside any project, one inside another shares its root."""
    marked = {folder: root for folder in folders if (root := _marked_root(folder))}
    loose = {folder: _widened(folder) for folder in folders if folder not in marked}
    tops = set(loose.values())
    for folder, root in loose.items():
        for candidate in _upwards(root):
            if candidate in tops:
                loose[folder] = candidate
            if _holds_installed_code(candidate):
                break
    return marked | loose


def _with_own_patterns(ignores: Ignores, folder: str) -> Ignores:
    if _has(folder, ".git"):
        ignores = Ignores.of_repository(folder)
    return ignores.with_file(folder, ".gitignore")


def _inherited(folder: str) -> Ignores | None:
    """The patterns that `folder` gets from above; None if a walk from there would skip it."""
    top = next((above for above in _upwards(folder) if _has(above, ".git")), None)
    top = top or _marked_root(folder) or _widened(folder)
    ignores = Ignores()
    for child in reversed([below for below in _upwards(folder) if len(below) > len(top)]):
        parent, name = os.path.split(child)
        ignores = _with_own_patterns(ignores, parent)
        if (
            name in _TOOL_FOLDERS
            or _holds_installed_code(child)
            or is_snapshot(child)
            or ignores.match(child, name, is_folder=True)
        ):
            return None
    return ignores


def _walk(top: str, root: str, *, submodules: bool = False) -> Iterator[tuple[str, str]]:
    """Each source file under `top`, with its root.

    No link is followed: a target under `top` is found by its own name, and no other was asked for.
    """
    is_environment = _has(top, *_ENVIRONMENT_MARKS) and not _is_project(top)
    skipped = _TOOL_FOLDERS if is_environment else _TOOL_FOLDERS | _INSTALLED
    wants_snapshots = os.path.basename(top) == "wandb" or any(map(is_snapshot, _upwards(top)))
    unwanted = set() if submodules else {path for f in _upwards(top) for path in git.submodules(f)}
    pending = [(top, root, _inherited(top) or Ignores())]
    while pending:
        folder, root, ignores = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError:
            yield folder, root
            continue
        if ".git" in entries and folder != top:
            if ignores.tree and git.is_linked_worktree(folder):
                continue  # another branch of the repository around it
            if not submodules and git.is_submodule(folder):
                continue
        if ".gitmodules" in entries and not submodules:
            unwanted |= git.submodules(folder)
        is_project = any(mark in entries for mark in _PROJECT_MARKS) and _is_project(folder)
        if is_project:
            root = folder
        if not is_project and any(mark in entries for mark in _ENVIRONMENT_MARKS):
            if folder != top:
                continue
            # A named environment is wanted, although its own .gitignore says `*`.
        elif ".gitignore" in entries or ".git" in entries:
            ignores = _with_own_patterns(ignores, folder)
        for name, entry in entries.items():
            if entry.is_dir(follow_symlinks=False):
                if (
                    name not in skipped
                    and entry.path not in unwanted
                    and (wants_snapshots or not is_snapshot(entry.path))
                    and (inside := ignores.entering(entry.path, name))
                ):
                    pending.append((entry.path, root, inside))
            elif (
                (name.endswith(_SUFFIXES) or "." not in name)
                and not name.startswith("._")  # macOS keeps a file's metadata under this prefix
                and entry.is_file(follow_symlinks=False)
                and not ignores.skips_file(entry.path, name)
                and ("." in name or _has_shebang(entry.path))
            ):
                yield entry.path, root
