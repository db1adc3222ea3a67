"""Records how each benchmark was run, and sums up its results."""
