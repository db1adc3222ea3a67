"""Works with runs that are over: reads them from their files, and decides on them again."""
