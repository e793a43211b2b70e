"""A fixture is one text file: `key: value` lines, then files that each start with `-- name --`."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from picklefix import engine

FIXTURES = Path(__file__).parents[1] / "fixtures"


@dataclass
class Archive:
    header: dict
    files: dict

    @classmethod
    def load(cls, path):
        head, *rest = re.split(r"^-- (\S+) --\n", path.read_text("utf-8"), flags=re.MULTILINE)
        header = dict(re.findall(r"^([a-z]+): *(.*)$", head, flags=re.MULTILINE))
        return cls(header, dict(zip(rest[::2], rest[1::2], strict=True)))

    @property
    def options(self):
        """From a header such as `options: unsafe_fixes=true form=class`."""
        pairs = (pair.split("=") for pair in self.header.get("options", "").split())
        return {
            name: [value] if name in ("select", "ignore") else value == "true" or value
            for name, value in pairs
        }


def archives(folder):
    """Test parameters. A fixture with a `needs:` line runs on those frameworks."""
    root = FIXTURES / folder
    return [
        pytest.param(
            archive := Archive.load(path),
            id=path.relative_to(root).with_suffix("").as_posix(),
            marks=[pytest.mark.frameworks] if "needs" in archive.header else [],
        )
        for path in sorted(root.rglob("*.txt"))
    ]


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())


def fix(root, options):
    """Rewrites a project, and checks what must hold for every one."""
    report = engine.run([root], options, rewrite=True)
    assert report.errors == ()
    unscreened = engine.run([root], options, rewrite=True, workspace=engine.Workspace(screen=False))
    assert unscreened == report, "the text screen changes the result"
    assert engine.write(report).errors == ()
    again = engine.run([root], options, rewrite=True)
    assert again.rewrites == (), "a second run changes more"
    assert again.findings == report.findings
    return report
