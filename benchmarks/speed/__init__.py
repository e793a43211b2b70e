"""How long picklefix takes, and how that grows. docs/speed.md has the figures."""
