"""Values in an object's state that cannot be pickled."""
