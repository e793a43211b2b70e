"""Replace a file so that, whatever happens, it is wholly old or wholly new."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from picklefix.model.findings import Rewrite
from picklefix.sources.errors import SourceError, cause

_CHANGED = "changed on disk since it was read; run again"


def replace(rewrite: Rewrite) -> None:
    """Write through symbolic links. Other hard links keep the old contents, as with git."""
    target = os.path.realpath(rewrite.path)
    # Named before it is made, so that no interrupt can come between making and knowing it.
    temporary = os.path.join(os.path.dirname(target), f".picklefix-{os.urandom(8).hex()}.tmp")
    try:
        status = os.stat(target)
        if not stat.S_ISREG(status.st_mode):
            raise SourceError("not a regular file")
        # A rename needs no permission on the file, and root needs none at all.
        if not status.st_mode & 0o222 or not os.access(target, os.W_OK):
            raise SourceError("read-only")
        with open(temporary, "xb", opener=_open_privately) as file:
            file.write(rewrite.after)
            file.flush()
            os.fsync(file.fileno())
        _copy_metadata(target, temporary, status)
        # Last of all, to leave an editor the least time to save unnoticed.
        with open(target, "rb") as current:
            if current.read(len(rewrite.before) + 1) != rewrite.before:
                raise SourceError(_CHANGED)
        os.replace(temporary, target)
    except FileNotFoundError:
        raise SourceError(_CHANGED) from None
    except OSError as error:
        raise SourceError(f"cannot be written: {cause(error)}") from None
    finally:
        with suppress(OSError):
            os.unlink(temporary)


@contextmanager
def creating(rewrite: Rewrite) -> Iterator[None]:
    """Makes a new file, never over another, and removes it again if the block fails."""
    is_made = False
    try:
        try:
            with open(rewrite.path, "xb") as file:
                is_made = True
                file.write(rewrite.after)
        except OSError as error:
            raise SourceError(f"{rewrite.path.name} cannot be made: {cause(error)}") from None
        yield
    except SourceError:
        if is_made:
            with suppress(OSError):
                os.unlink(rewrite.path)
        raise


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _copy_metadata(source: str, destination: str, status: os.stat_result) -> None:
    if hasattr(os, "chown"):
        # One at a time: a user who cannot give a file away may still be in its group.
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(destination, owner, group)
    shutil.copystat(source, destination)  # the mode, flags, and extended attributes with ACLs
    os.utime(destination)  # with the old time, stale bytecode could pass for current
