"""How often picklefix is right on released packages. docs/accuracy.md has the figures."""
