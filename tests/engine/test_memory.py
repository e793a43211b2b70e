"""A process that checks code again and again, as an editor's server does, must not grow."""

import subprocess
import sys

PROGRAM = """
import sys
import picklefix

source = "import pickle\\n" + "".join(f"pickle.dumps(lambda: {n})\\n" for n in range(20))
blocks = []
for _ in range(150):
    assert len(picklefix.check_source(source).findings) == 20
    blocks.append(sys.getallocatedblocks())
print(max(blocks) / blocks[0])
"""


def test_earlier_runs_are_freed():
    assert float(subprocess.check_output([sys.executable, "-c", PROGRAM])) < 3
