"""Functions that look a name up later than their author thinks."""
