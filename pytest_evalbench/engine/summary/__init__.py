"""Turns the items' results into the benchmarks', for the gates."""
