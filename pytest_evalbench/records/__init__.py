"""Frozen records of what a run found. docs/results.md describes their JSON form."""

from pytest_evalbench.records.benchmark import BenchmarkResult
from pytest_evalbench.records.change import Assessment, Change, Edits, FlawChange, Sensitivity
from pytest_evalbench.records.gate import Gate
from pytest_evalbench.records.item import (
    FLAWS,
    TIE_SCORE,
    Check,
    Flaw,
    ItemResult,
    Key,
    item_node_id,
)
from pytest_evalbench.records.observed import (
    LEAST_TOPIC,
    NO_MODEL,
    OWN_NUMBERS,
    BenchmarkKind,
    Data,
    EarlyStop,
    Judge,
    Metric,
    ObservedBenchmark,
    ObservedRun,
    OtherRun,
    Resumed,
    Topic,
    metric_fields,
)
from pytest_evalbench.records.reply import Output, Reply, Role, ToolCall
from pytest_evalbench.records.spending import Forecast, Progress, Usage

__all__ = [
    "FLAWS",
    "LEAST_TOPIC",
    "NO_MODEL",
    "OWN_NUMBERS",
    "TIE_SCORE",
    "Assessment",
    "BenchmarkKind",
    "BenchmarkResult",
    "Change",
    "Check",
    "Data",
    "EarlyStop",
    "Edits",
    "Flaw",
    "FlawChange",
    "Forecast",
    "Gate",
    "ItemResult",
    "Judge",
    "Key",
    "Metric",
    "ObservedBenchmark",
    "ObservedRun",
    "OtherRun",
    "Output",
    "Progress",
    "Reply",
    "Resumed",
    "Role",
    "Sensitivity",
    "ToolCall",
    "Topic",
    "Usage",
    "item_node_id",
    "metric_fields",
]
