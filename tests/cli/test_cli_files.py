"""Odd files are fixed like clean ones. Bad files are named, left alone, and stop nothing."""

import os

import pytest

import picklefix
from commandline import MODEL, Project, notebook
from platforms import needs_posix

ELIF_CHAIN = "def pick(x):\n    if x == 0:\n        return 0\n" + "".join(
    f"    elif x == {arm}:\n        return {arm}\n" for arm in range(1, 400)
)
NOT_ROUND_TRIPPED = "try:\n    pass\nexcept ValueError :\n    pass\n"


def followed_by(text):
    return lambda source: f"{source}\n\n{text}".encode()


# Each turns the clean file into an odd one, and the fixed clean file into the fixed odd one.
ODD = {
    "crlf": lambda source: source.replace("\n", "\r\n").encode(),
    "cr": lambda source: source.replace("\n", "\r").encode(),
    "mixed_line_ends": followed_by("a = 1\r\nb = 2\n"),
    "bom": lambda source: source.encode("utf-8-sig"),
    "cookie": lambda source: f"# coding: latin-1\n{source}# é\n".encode("latin-1"),
    "tabs": lambda source: source.replace("    ", "\t").encode(),
    "two_spaces": lambda source: source.replace("    ", "  ").encode(),
    "form_feed": followed_by("\x0c\n\x0ca = 1\n"),
    "no_final_newline": lambda source: source.rstrip().encode(),
    "näme with spaces": lambda source: source.replace("gain", "größe").encode(),
    "elif_chain": followed_by(ELIF_CHAIN),
    "not_round_tripped": followed_by(NOT_ROUND_TRIPPED),
    "rejected_by_libcst": followed_by("(x): int = 1\n"),
    "type_parameters": followed_by("def first[T](items: list[T]) -> T:\n    return items[0]\n"),
    "nested_quotes": followed_by('label = f"{", ".join("ab")}"\n'),
    "template_string": followed_by('label = t"{Net}"\n'),
}
BAD = {
    "python2.py": MODEL + 'print "done"\n',
    "python2_without_culprit.py": 'print "done"\n',
    "conflict.py": f"{'<' * 7} ours\n{MODEL}{'=' * 7}\n{'>' * 7} theirs\n",
    "undecodable.py": MODEL.encode() + b"name = '\xff'\n",
    "unknown_cookie.py": "# coding: klingon\n" + MODEL,
    "nul_byte.py": MODEL + "\0",
    "torn.ipynb": notebook(MODEL)[:-40],
    "call_chain.py": MODEL + "x = Net" + "()" * 20_000 + "\n",
}


def test_odd_files(tmp_path):
    files = {f"{name}.py": make(MODEL) for name, make in ODD.items()}
    fixed = picklefix.fix_source(MODEL)
    expected = {f"{name}.py": make(fixed) for name, make in ODD.items()}
    by_patch, by_fix = Project(tmp_path / "patch", files), Project(tmp_path / "fix", files)

    by_patch.git("apply", "--whitespace=nowarn", stdin=by_patch.picklefix("diff").raw)
    result = by_fix.picklefix("fix")

    assert (result.code, result.err) == (0, "")
    assert {name: by_fix.read(name) for name in files} == expected
    assert {name: by_patch.read(name) for name in files} == expected


@pytest.mark.parametrize("command", ["check", "diff", "fix"])
def test_bad_files(tmp_path, command):
    project = Project(tmp_path, {**BAD, "net.py": MODEL})
    before = {name: project.read(name) for name in BAD}
    result = project.picklefix(command)
    errors = [line.split(": ", 2) for line in result.err.splitlines() if line.startswith("error")]
    assert result.code == 2
    assert [name for _, name, _ in errors] == sorted(BAD)
    assert all(0 < len(cause) < 200 for _, _, cause in errors)
    assert {name: project.read(name) for name in BAD} == before
    assert "1 finding: 1 fix" in result.out + result.err


def test_bad_files_in_a_project_too_large_to_parse(tmp_path):
    padding = {f"notes{number}.py": f"# {'.' * 97}\n" * 10_000 for number in range(11)}
    bad = {**BAD, "open_bracket.py": "a = [\n", "typo_beside_a_finding.py": MODEL + "a b\n"}
    result = Project(tmp_path, {**padding, **bad, "net.py": MODEL}).picklefix("check")
    errors = [line.split(": ")[1] for line in result.err.splitlines() if line.startswith("error")]
    assert (result.code, errors) == (2, sorted(bad))
    assert "1 finding: 1 fix" in result.out + result.err


def test_a_bad_file_that_was_not_named_is_no_error(tmp_path):
    result = Project(tmp_path, {**BAD, "net.py": MODEL}).picklefix("fix", "net.py")
    assert (result.code, result.err) == (0, "")


@pytest.mark.parametrize("mode", [0o444, 0o000], ids=["read-only", "unreadable"])
def test_a_protected_file_is_an_error_and_the_rest_go_on(tmp_path, mode):
    project = Project(tmp_path, {"kept.py": MODEL, "net.py": MODEL})
    (tmp_path / "kept.py").chmod(mode)
    if mode == 0 and os.access(tmp_path / "kept.py", os.R_OK):
        pytest.skip("permissions do not bind this user")
    result = project.picklefix("fix", "kept.py", "net.py")
    (tmp_path / "kept.py").chmod(0o644)
    [line] = result.err.splitlines()
    assert result.code == 2 and line.startswith("error: kept.py: ")
    assert project.read("kept.py") == MODEL.encode() != project.read("net.py")


@needs_posix("modes and links")
def test_modes_and_links_survive(tmp_path):
    project = Project(tmp_path / "project", {"real/net.py": MODEL})
    outside = Project(tmp_path / "outside", {"net.py": MODEL})
    (project.root / "real/net.py").chmod(0o750)
    (project.root / "link.py").symlink_to("real/net.py")
    (project.root / "loop").symlink_to(".")
    (project.root / "away").symlink_to(outside.root)
    result = project.picklefix("fix")
    assert result.code == 0 and "1 fixed" in result.out
    assert (project.root / "link.py").is_symlink()
    assert (project.root / "real/net.py").stat().st_mode & 0o777 == 0o750
    assert outside.read("net.py") == MODEL.encode()


def test_ignored_files_and_virtual_environments_are_skipped(tmp_path):
    files = {".gitignore": "out/\n", "env/pyvenv.cfg": "", "env/a.py": MODEL, "out/a.py": MODEL}
    assert Project(tmp_path, {**files, "net.py": MODEL}).places() == ["net.py:7"]
