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
from pytest_evalbench.models.messages import Messages
from pytest_evalbench.records import Check, ItemResult, Metric, Output, Reply, Role, ToolCall
from pytest_evalbench.settings import Settings
from pytest_evalbench.stats.intervals import Estimate, Observation

__all__ = [
    "Ask",
    "Benchmark",
    "Check",
    "DataStore",
    "Dataset",
    "Doubt",
    "Estimate",
    "Findings",
    "Item",
    "ItemResult",
    "Messages",
    "Metric",
    "Observation",
    "Output",
    "PairwiseBenchmark",
    "Reply",
    "Role",
    "Row",
    "Settings",
    "ToolCall",
    "read_rows",
]
