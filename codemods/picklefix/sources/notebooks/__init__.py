"""A notebook as one text, and edits of that text as bytes of its JSON."""
