"""The entry point. Spawned workers import it again, so it loads nothing until it is called."""

import gc
import sys

INTERRUPTED = 130


def main() -> None:
    gc.disable()  # a run is short, builds millions of objects and frees few
    try:
        from picklefix_cli.app import run

        code = run()
    except KeyboardInterrupt:
        code = INTERRUPTED
    gc.freeze()  # or Python would free them one by one as it exits
    sys.exit(code)
