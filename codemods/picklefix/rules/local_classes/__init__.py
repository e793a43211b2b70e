"""Classes that pickle cannot find by name."""
