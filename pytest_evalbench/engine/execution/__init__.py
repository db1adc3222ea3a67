"""Takes each item from its task to its result."""
