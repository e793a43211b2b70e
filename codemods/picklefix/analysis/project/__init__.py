"""Across files: imports, classes, references and versions."""
