"""Scripts whose workers are spawned, as on macOS, Windows and from Python 3.14 on."""
