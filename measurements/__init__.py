"""Measurements of speed and of the statistics. docs/ holds their results."""
