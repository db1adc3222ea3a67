"""Gets the result of each item of a plan."""
