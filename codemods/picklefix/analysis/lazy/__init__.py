"""Reads less of a file than the whole. It may change the speed, and never a result."""
