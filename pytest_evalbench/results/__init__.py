"""Frozen records of what a run found. docs/results.md describes their JSON form."""

from pytest_evalbench.results.records import (
    OWN_NUMBERS,
    BenchmarkResult,
    Change,
    Data,
    EarlyStop,
    Gate,
    ItemResult,
    Judge,
    Metric,
    Reply,
    Role,
    Sensitivity,
    Usage,
    Verdict,
    item_node_id,
    metric_fields,
)
from pytest_evalbench.results.result import FORMAT, Result

__all__ = [
    "FORMAT",
    "OWN_NUMBERS",
    "BenchmarkResult",
    "Change",
    "Data",
    "EarlyStop",
    "Gate",
    "ItemResult",
    "Judge",
    "Metric",
    "Reply",
    "Result",
    "Role",
    "Sensitivity",
    "Usage",
    "Verdict",
    "item_node_id",
    "metric_fields",
]
