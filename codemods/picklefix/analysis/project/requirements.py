"""The releases of a package that a project's requirement and lock files allow."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

Release = tuple[int, int]

_FILES = (
    "pyproject.toml",
    "*requirements*.txt",
    "requirements*.in",
    "requirements/*.txt",
    "constraints.txt",
    "setup.cfg",
    "setup.py",
    "Pipfile",
    "environment.y*ml",
    "poetry.lock",
    "uv.lock",
)
_ENVIRONMENT_FILES = (".env", ".envrc", "Dockerfile", "*compose.y*ml", "tox.ini", "pytest.ini")
_COMMENT = re.compile(r"(?m)(^|\s)#.*")
_EXTRAS = r"(?:\[[\w,-]*\])?"
_CLAUSES = r"(?:[<>=!~^]* *\d[\w.*]* *,? *)+"
# What stands between a package's name and its version clauses.
_LEADS = (
    r" *\(?(?=[<>=!~]+ *\d)",  # keras>=3, keras (>=3), and conda's keras=3
    r"""["']? *= *(?:\{[^}\n]*?version *= *)?["']""",  # Poetry and Pipenv
    r"""["']\r?\nversion = ["']""",  # lock files
)


class Requirements:
    """Read as text, since every packaging tool has a format of its own."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._text = _text_of(root, _FILES)

    def has_setting(self, pattern: str) -> bool:
        """For an environment variable, which these files may set, or those that start the code."""
        return bool(re.search(pattern, f"{self._text}\n{_text_of(self._root, _ENVIRONMENT_FILES)}"))

    def mention(self, package: str) -> bool:
        """`package` is a regular expression, here and below."""
        return bool(re.search(rf"(?i)(?<![\w.-]){package}(?![\w.-])", self._text))

    def allowed(self, package: str, releases: Sequence[Release]) -> list[Release]:
        """Those that every declaration allows; where they disagree, that any does. Oldest first."""
        declaration = rf"(?i)(?<![\w.-]){package}{_EXTRAS}(?:{'|'.join(_LEADS)})({_CLAUSES})"
        each = [_matching(clauses, releases) for clauses in re.findall(declaration, self._text)]
        by_any = [release for release in releases if any(release in found for found in each)]
        return [release for release in by_any if all(release in found for found in each)] or by_any


def _text_of(root: Path, patterns: Sequence[str]) -> str:
    paths = sorted({path for pattern in patterns for path in root.glob(pattern)})
    return _COMMENT.sub("", "\n".join(map(_read, paths)))


def _read(path: Path) -> str:
    try:
        raw = path.read_bytes()
    except OSError:
        return ""
    is_utf_16 = raw[:2] in (b"\xff\xfe", b"\xfe\xff")  # what PowerShell makes of `pip freeze >`
    return raw.decode("utf-16" if is_utf_16 else "utf-8-sig", "replace")


def _matching(clauses: str, releases: Sequence[Release]) -> set[Release]:
    """A release matches if one of its patch versions does."""
    from packaging.specifiers import InvalidSpecifier, SpecifierSet  # slow to import

    pairs = re.findall(r"([<>=!~^]*) *(\d[\w.*]*)", clauses)
    try:
        specifiers = SpecifierSet(",".join(_standard(*pair) for pair in pairs))
    except InvalidSpecifier:
        return set()
    patches = {"0", "99", *re.findall(r"\d+\.\d+\.(\d+)", clauses)}
    return {
        (major, minor)
        for major, minor in releases
        if any(f"{major}.{minor}.{patch}" in specifiers for patch in patches)
    }


def _standard(operator: str, version: str) -> str:
    """A clause of conda's or Poetry's, as PEP 440 spells it."""
    numbers = re.findall(r"\d+", version)
    minor = ".".join(numbers[:2])
    if operator in ("", "=", "==", "===", "~"):
        return f"=={minor}.*"
    if operator == "^":
        return f">={minor},=={numbers[0]}.*"
    return operator + (version if operator == "!=" else version.removesuffix(".*"))
