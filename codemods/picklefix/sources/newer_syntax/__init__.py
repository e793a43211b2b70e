"""Lets an older Python parse newer syntax, with the same offsets."""
