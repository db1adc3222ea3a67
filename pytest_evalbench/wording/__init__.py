"""Puts what was decided into words. Nothing here decides whether a run passes."""
