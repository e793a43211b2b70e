"""Backwards: what an expression may be."""
