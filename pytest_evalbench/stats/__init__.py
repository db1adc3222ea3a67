"""Statistics on item scores. Nothing here knows a benchmark, a model or a file."""
