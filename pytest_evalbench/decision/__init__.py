"""Decides what a run's results mean, in pure functions. Every kind of benchmark goes through them.

Read the files in this order:

1. `repeats.py` merges the results of an item that was asked several times.
2. `rules.py` says which gates a benchmark gets.
3. `guard.py` says which failing cases are tried again, and which of them are broken.
4. `endings.py` says whether an item's test fails, or leaves its failure to the gates.
5. `gates/` evaluates the gates, with the help of `usable.py` and `significance.py`.
6. `outcome.py` says whether the run passed, and `headline.py` puts that into words.
"""
