"""Pairs a benchmark's items with another run's, and measures how the two runs differ."""
