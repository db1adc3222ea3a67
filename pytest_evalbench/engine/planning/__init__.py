"""Decides what a run will do, and refuses all that can be refused before a model is asked."""
