"""The parts of `UnloadableKerasClass`."""
