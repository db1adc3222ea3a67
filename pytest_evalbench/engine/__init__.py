"""Runs the items, and sums them up. `run.py` has the steps in their order: start there."""
