"""One file: nodes, scopes, control flow and captures."""
