"""Plans the move of a local class or namedtuple to module level."""
