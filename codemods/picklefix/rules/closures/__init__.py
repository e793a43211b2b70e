"""Lambdas and local functions that get pickled."""
