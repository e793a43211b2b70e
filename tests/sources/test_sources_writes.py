import os
import stat
import subprocess
import sys

import pytest

from picklefix.model.findings import Rewrite
from picklefix.sources.errors import SourceError
from picklefix.sources.writes import replace
from platforms import needs_posix


@pytest.fixture
def path(tmp_path):
    (tmp_path / "m.py").write_bytes(b"old")
    return tmp_path / "m.py"


def rewrite(path):
    replace(Rewrite(path, b"old", b"new", b""))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@needs_posix("modes")
def test_the_mode_survives_and_the_time_moves_on(path):
    path.chmod(0o751)
    os.utime(path, (0, 0))
    rewrite(path)
    assert contents(path.parent) == {"m.py": b"new"}
    assert stat.S_IMODE(path.stat().st_mode) == 0o751
    assert path.stat().st_mtime > 0


@needs_posix("owners")
def test_the_owner_survives(path):
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), max(os.getgroups(), default=-1))
    os.chown(path, *owner)
    before = path.stat()
    rewrite(path)
    assert (path.stat().st_uid, path.stat().st_gid) == (before.st_uid, before.st_gid)


@needs_posix("links")
def test_a_symbolic_link_stays_one(path):
    link = path.with_name("link.py")
    link.symlink_to(path.name)
    rewrite(link)
    assert link.is_symlink()
    assert path.read_bytes() == b"new"


def test_another_hard_link_keeps_the_old_contents(path):
    os.link(path, path.with_name("cached.py"))
    rewrite(path)
    assert contents(path.parent) == {"m.py": b"new", "cached.py": b"old"}


@pytest.mark.parametrize("newer", [b"odd", b"older", b""])
def test_a_file_that_changed_is_not_overwritten(path, newer):
    path.write_bytes(newer)
    with pytest.raises(SourceError, match="changed on disk"):
        rewrite(path)
    assert contents(path.parent) == {"m.py": newer}


def test_a_deleted_file_is_not_brought_back(path):
    path.unlink()
    with pytest.raises(SourceError, match="changed on disk"):
        rewrite(path)
    assert contents(path.parent) == {}


def test_a_read_only_file_is_refused(path):
    path.chmod(0o444)
    with pytest.raises(SourceError, match="read-only"):
        rewrite(path)
    assert contents(path.parent) == {"m.py": b"old"}


@needs_posix("limit on the size of files")
@pytest.mark.parametrize(
    ("on_overflow", "message"),
    [
        ("SIG_IGN", "cannot be written: file too large"),
        ("default_int_handler", "KeyboardInterrupt"),
    ],
)
def test_a_full_disk_or_an_interrupt_in_mid_write_leaves_no_trace(path, on_overflow, message):
    program = f"""
import pathlib, resource, signal
from picklefix.findings import Rewrite
from picklefix.sources.writes import replace

signal.signal(signal.SIGXFSZ, signal.{on_overflow})
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
replace(Rewrite(pathlib.Path({str(path)!r}), b"old", b"new" * 100_000, b""))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert message in result.stderr
    assert contents(path.parent) == {"m.py": b"old"}
