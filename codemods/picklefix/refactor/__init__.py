"""The planners that rule families share."""
