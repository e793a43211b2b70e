"""Annotations for the parameters that a fix adds, so that typed code stays typed."""
