"""Adds methods to the user's classes, and helper classes to the user's modules."""
