"""All that another package needs to add a benchmark. docs/benchmarks.md has the guide."""

from pytest_evalbench.benchmarks.base import (
    Ask,
    Benchmark,
    Dataset,
    Doubt,
    Findings,
    Item,
    PairwiseBenchmark,
)
from pytest_evalbench.datasets import DataStore, Row, read_rows
from pytest_evalbench.results import ItemResult, Metric, Reply, ToolCall
from pytest_evalbench.settings import Settings
from pytest_evalbench.stats.intervals import Estimate, Observation

__all__ = [
    "Ask",
    "Benchmark",
    "DataStore",
    "Dataset",
    "Doubt",
    "Estimate",
    "Findings",
    "Item",
    "ItemResult",
    "Metric",
    "Observation",
    "PairwiseBenchmark",
    "Reply",
    "Row",
    "Settings",
    "ToolCall",
    "read_rows",
]
