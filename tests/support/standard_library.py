"""Real code that every interpreter brings along."""

import os
import symtable
import sysconfig
from pathlib import Path

from picklefix.sources import documents
from picklefix.sources.errors import SourceError


def standard_library():
    """The source of every 40th module; of all with the long profile."""
    root = Path(sysconfig.get_path("stdlib"))
    paths = [path for path in sorted(root.rglob("*.py")) if "site-packages" not in path.parts]
    for path in paths[:: 1 if os.environ.get("HYPOTHESIS_PROFILE") == "long" else 40]:
        try:
            source = path.read_text("utf-8-sig")
            documents.load(path, source.encode())
            symtable.symtable(source, path.name, "exec")
        except (SyntaxError, ValueError, SourceError):  # the interpreter's tests of bad files
            continue
        yield path, source
