"""Decides what a run's results mean, in pure functions. Every kind of benchmark goes through them.

Read the files in this order:

1. `repeats.py` merges the results of an item that was asked several times.
2. `rules.py` says which gates a benchmark gets, and `scope.py` which benchmarks a run must have.
3. `comparison/` pairs the items with another run's, and measures the change. `sameness/` does so
   where the replies themselves are compared.
4. `guard.py` says which cases are tried again, and which are broken or lost.
5. `endings.py` says whether an item's test fails, or leaves its failure to the gates.
6. `benchmark.py` applies all that to one benchmark, and `gates/` evaluates its gates.
7. `outcome.py` says whether the run passed.
"""
