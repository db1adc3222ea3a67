"""The benchmarks, and the names that another package needs to add one."""

from pytest_evalbench.benchmarks.base import Ask, Benchmark, Dataset, Findings, Item
from pytest_evalbench.datasets import DataStore, read_rows
from pytest_evalbench.results import ItemResult, Metric

__all__ = [
    "Ask",
    "Benchmark",
    "DataStore",
    "Dataset",
    "Findings",
    "Item",
    "ItemResult",
    "Metric",
    "read_rows",
]
