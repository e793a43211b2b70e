"""Measurements of picklefix. Run them from the root of the checkout, with `python -m`."""
