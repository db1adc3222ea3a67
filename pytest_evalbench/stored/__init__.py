"""Works with runs that are over: reads them, gates them again, and keeps them as baselines."""
