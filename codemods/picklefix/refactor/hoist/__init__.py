"""Plans the hoist of a lambda or a local def: chooses its form, and refuses where none is exact."""
