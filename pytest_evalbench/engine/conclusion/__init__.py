"""Records how each benchmark was run, and has its results summed up."""
