"""Models behind one protocol, and the client that adds limits, retries, the cache and cost."""
