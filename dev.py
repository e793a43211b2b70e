"""Runs picklefix, its tests or its linters from a fresh clone, in an environment under .venv.

python dev.py demo                  show the diff for examples/
python dev.py test [PYTEST ARGS]    run the tests, on the real frameworks
python dev.py lint                  run ruff, mypy and import-linter
"""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
ENVIRONMENT_314 = ENVIRONMENT / "3.14"
OLDEST_PYTHON = (3, 10)
LINTERS = (("ruff", "check"), ("ruff", "format", "--check"), ("mypy",), ("lint-imports",))
PATCH_IS_NOT_EMPTY = 1


def run(program: str, *arguments: str) -> int:
    """Runs one of the environment's programs, as if the environment were activated."""
    path = os.pathsep.join([str(PROGRAMS), os.environ.get("PATH", "")])
    command = [str(PROGRAMS / program), *arguments]
    return subprocess.run(command, cwd=ROOT, env={**os.environ, "PATH": path}).returncode


def install(extra: str = "") -> None:
    if not any(PROGRAMS.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    if not install_into(ENVIRONMENT, extra):
        sys.exit("pip could not install picklefix.")


def install_into(environment: Path, extra: str) -> bool:
    """Installs the checkout, unless that was done since pyproject.toml last changed."""
    stamp = environment / f"installed-{extra or 'tool'}"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return True
    target = f".[{extra}]" if extra else "."
    print(f"Installing {target} into {environment}", file=sys.stderr)
    python = environment / PROGRAMS.name / "python"
    if run(str(python), "-m", "pip", "install", "--quiet", "--editable", target):
        return False
    stamp.write_text(wanted)
    return True


def install_for_python_314() -> None:
    """Makes a second environment if Python 3.14 is at hand. Without one, its tests are skipped."""
    python = os.environ.get("PICKLEFIX_PYTHON_314") or shutil.which("python3.14")
    if not python or sys.version_info[:2] == (3, 14):
        return
    # PyTorch is large, so it is used only if that interpreter has it already.
    create = [python, "-m", "venv", "--system-site-packages", str(ENVIRONMENT_314)]
    exists = ENVIRONMENT_314.exists() or subprocess.run(create).returncode == 0
    if not (exists and install_into(ENVIRONMENT_314, "test-py314")):
        shutil.rmtree(ENVIRONMENT_314, ignore_errors=True)
        print(f"Could not make an environment from {python}.", file=sys.stderr)


def demo() -> int:
    install()
    return 0 if run("picklefix", "diff", "examples") == PATCH_IS_NOT_EMPTY else 1


def test(arguments: list[str]) -> int:
    install("test")
    install_for_python_314()
    # Hundreds of tests start the tool, and each would compile it under PYTHONDONTWRITEBYTECODE.
    run("python", "-m", "compileall", "-q", "codemods", "cli")
    return run("pytest", "--numprocesses=2", *arguments)


def lint() -> int:
    install("lint")
    failures = [command for command in LINTERS if run(*command)]
    return 1 if failures else 0


def main(arguments: list[str]) -> int:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("picklefix needs Python {}.{} or newer.".format(*OLDEST_PYTHON))
    if arguments == ["demo"]:
        return demo()
    if arguments == ["lint"]:
        return lint()
    if arguments[:1] == ["test"]:
        return test(arguments[1:])
    print(__doc__, file=sys.stderr)
    return 0 if arguments in (["-h"], ["--help"]) else 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
