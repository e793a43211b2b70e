"""Names for new definitions, parameters and variables."""
