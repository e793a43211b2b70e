"""Does `fix --all` break a package's own tests?"""

import shlex
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.accuracy.copies import Copy, Package

_PYTEST = "pytest==8.3.4 pluggy==1.5.0 iniconfig==2.0.0 packaging==24.2"


def _package(pin: str, source: str, needs: str = "", *, sdist: bool = True) -> Package:
    return Package(pin, source, f"{_PYTEST} {needs}", sdist)


# The arguments for pytest leave out tests that are slow, repeat others or take random input.
SUITES = {
    _package("toolz==1.0.0", "toolz", sdist=False): "toolz --doctest-modules",
    _package("funcy==2.0", "funcy", "whatever==0.7"): "tests",
    _package("pyparsing==3.2.0", "pyparsing"): (
        "tests/test_simple_unit.py tests/test_util.py tests/test_unit.py "
        "-k 'not (Packrat or LR_Recursion or testUnicodeTests2 or testWordInternalReRanges)'"
    ),
    _package("more-itertools==10.5.0", "more_itertools"): "tests -k 'not (Sieve or Factor)'",
    _package("boltons==24.1.0", "boltons"): "tests boltons --doctest-modules",
    _package("pydash==8.0.4", "src/pydash"): (
        "tests src --doctest-modules --ignore tests/pytest_mypy_testing"
    ),
    _package("attrs==24.2.0", "src/attr"): "tests --ignore tests/test_funcs.py",
    _package("jinja2==3.1.4", "src/jinja2", "markupsafe==3.0.2"): "tests",
    _package("click==8.1.7", "src/click"): "tests",
    _package("voluptuous==0.15.2", "voluptuous"): "voluptuous/tests",
    _package("parsy==2.1", "src/parsy"): "tests",
    _package("pyrsistent==0.20.0", "pyrsistent"): "tests pyrsistent --doctest-modules",
    _package("glom==24.11.0", "glom", "face==24.0.0 boltons==24.1.0 attrs==24.2.0", sdist=False): (
        "glom"
    ),
    _package("mpmath==1.3.0", "mpmath", sdist=False): (
        "mpmath/tests -k 'basic_ops or calculus or diff or interval or pickle or rootfinding'"
    ),
    _package("networkx==3.4.2", "networkx", sdist=False): (
        "networkx/classes networkx/utils networkx/algorithms/shortest_paths "
        "networkx/algorithms/isomorphism networkx/algorithms/traversal"
    ),
    _package("sympy==1.13.3", "sympy", "mpmath==1.3.0", sdist=False): (
        "sympy/strategies sympy/unify sympy/multipledispatch sympy/logic sympy/parsing "
        "sympy/utilities/tests/test_lambdify.py sympy/core/tests/test_sympify.py -m 'not slow'"
    ),
}


def measure(package: Package, scratch: Path) -> Counter[str]:
    original = Copy.of_source(package, scratch / "original")
    original.complete()
    before = _passes(original)
    if not before:
        raise SystemExit(f"no test of {package.pin} passes on the original")
    rewritten = Copy.of_source(package, scratch / "rewritten")
    changed = rewritten.fix("--all")
    rewritten.complete()
    broken = before - _passes(rewritten)
    for name in broken:
        print(f"  broken: {name}")
    kept = before.total() - broken.total()
    return Counter({"files changed": changed, "tests kept": kept, "broken": broken.total()})


def _passes(copy: Copy) -> Counter[str]:
    """By test function, since a parameter's id may rightly stop being `<lambda>`."""
    results = copy.root / "results.xml"
    options = ["-o", "addopts=", "--continue-on-collection-errors", f"--junitxml={results}"]
    copy.python("-m", "pytest", *options, *shlex.split(SUITES[copy.package]))
    cases = ElementTree.parse(results).findall(".//testcase") if results.exists() else []
    return Counter(
        f"{case.get('classname')}::{case.get('name', '').partition('[')[0]}"
        for case in cases
        if not any(child.tag in ("failure", "error", "skipped") for child in case)
    )
