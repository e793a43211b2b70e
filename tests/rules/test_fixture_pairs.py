"""Before and after: pins the text of the rewrites, and what is left to a person.

`-- after/NAME --` is the expected text of `NAME`; a file without one must not change. `-- left --`
has a line `NAME:LINE Rule unsafe|manual WORDS` for each finding that remains, where WORDS must
occur in its risk or advice.
"""

import pytest

from archives import archives, fix, write_files


@pytest.mark.parametrize("archive", archives("pairs"))
def test_pair(archive, tmp_path):
    files = dict(archive.files)
    left = [line.split(maxsplit=3) for line in files.pop("left", "").splitlines()]
    before = {name: text for name, text in files.items() if not name.startswith("after/")}
    write_files(tmp_path, before)

    report = fix(tmp_path, archive.options)

    after = before | {
        n.removeprefix("after/"): text for n, text in files.items() if n not in before
    }
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == {tmp_path / n for n in after}
    for name, text in after.items():
        assert (tmp_path / name).read_bytes().decode() == text
    assert [summary(finding, tmp_path) for finding in report.findings] == [row[:3] for row in left]
    for finding, row in zip(report.findings, left, strict=True):
        assert row[3] in (finding.fix.risk if finding.fix else finding.advice)


def summary(finding, root):
    place = f"{finding.location.path.relative_to(root).as_posix()}:{finding.location.line}"
    return [place, finding.rule, "unsafe" if finding.fix else "manual"]
