"""Frozen records of what a run found. docs/results.md describes their JSON form."""

from pytest_evalbench.results.item import Check, ItemResult, Key, item_node_id
from pytest_evalbench.results.progress import Forecast, Progress
from pytest_evalbench.results.records import (
    LEAST_TOPIC,
    OWN_NUMBERS,
    TIE_SCORE,
    BenchmarkKind,
    BenchmarkResult,
    Change,
    Data,
    EarlyStop,
    Edits,
    Gate,
    Judge,
    Metric,
    Resumed,
    Sensitivity,
    Topic,
    Usage,
    Verdict,
    metric_fields,
)
from pytest_evalbench.results.reply import Output, Reply, Role, ToolCall
from pytest_evalbench.results.result import Result
from pytest_evalbench.results.stored import FORMAT

__all__ = [
    "FORMAT",
    "LEAST_TOPIC",
    "OWN_NUMBERS",
    "TIE_SCORE",
    "BenchmarkKind",
    "BenchmarkResult",
    "Change",
    "Check",
    "Data",
    "EarlyStop",
    "Edits",
    "Forecast",
    "Gate",
    "ItemResult",
    "Judge",
    "Key",
    "Metric",
    "Output",
    "Progress",
    "Reply",
    "Result",
    "Resumed",
    "Role",
    "Sensitivity",
    "ToolCall",
    "Topic",
    "Usage",
    "Verdict",
    "item_node_id",
    "metric_fields",
]
