"""Records what was observed: how each benchmark was run, and what its items gave."""
