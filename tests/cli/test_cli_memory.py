"""A killed worker or a lack of memory is no bug, and the message says what to try."""

import pytest

from commandline import MODEL, Project

LAUNCHER = """\
import os
from picklefix.engine import pool, session, workspace
from picklefix_cli.main import main

def die(*arguments): os._exit(9)
def starve(*arguments): raise MemoryError

{trouble}
if __name__ == "__main__":
    main()
"""


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ("session.Session._handle = die", "was killed"),
        ("pool._BYTES_PER_TABLE, pool._send_table = 1000, die", "was killed"),
        ("session.Session._handle = starve", "out of memory"),
        ("workspace.ProjectState._read = starve", "out of memory"),
    ],
)
def test_the_cause_is_named(tmp_path, trouble, cause):
    large = MODEL + "# A job has to be large before it is shared out.\n" * 22_000
    launcher = {"../launch.py": LAUNCHER.format(trouble=trouble)}
    project = Project(tmp_path / "project", {"a.py": large, "b.py": large, **launcher})
    result = project.python("../launch.py", "fix", "--jobs", "2")
    assert result.code == 2 and project.read("a.py") == large.encode()
    assert cause in result.err and "--jobs" in result.err
    assert "bug" not in result.err and "Traceback" not in result.err
