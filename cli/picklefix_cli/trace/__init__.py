"""`picklefix trace`: runs a command, and reports or fixes what failed to pickle in it."""
