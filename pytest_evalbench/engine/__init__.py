"""Plans a run, gets each item's result, and concludes. Start at `run.py`, which has the steps."""
