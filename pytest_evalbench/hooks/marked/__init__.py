"""The user's own tests as evals: finding them, running them, and their fixture."""
