"""How the page names a benchmark and its score, and where it sends the reader first."""

from datetime import UTC, datetime

from pytest_evalbench.reports import items, outcome
from pytest_evalbench.reports.html import listing
from pytest_evalbench.reports.outcome import Level
from pytest_evalbench.results import BenchmarkResult, Gate, Result

_LEADS = 3


def title(name: str, benchmark: BenchmarkResult) -> str:
    return name if benchmark.is_suite else benchmark.title or name


def marks(benchmark: BenchmarkResult) -> list[str]:
    """What keeps the score from being taken for the benchmark's usual one."""
    published = not benchmark.is_suite
    source = benchmark.data.source if benchmark.data and published else "official"
    found = {
        "head to head" + ", not the official score" * published: benchmark.head_to_head,
        f"{source} data, not the official benchmark": source != "official",
        "sample": benchmark.sample or benchmark.partial,
        "stopped itself": benchmark.early_stop,
    }
    return [mark for mark, holds in found.items() if holds]


def measure(benchmark: BenchmarkResult) -> str:
    return f"win rate against {benchmark.opponent}" if benchmark.opponent else "score"


def gates(result: Result) -> list[tuple[Level, Gate]]:
    levelled = [(outcome.level_of(gate, result), gate) for gate in result.gates]
    return sorted(levelled, key=lambda each: outcome.WORST_FIRST.index(each[0]))


def leads(result: Result, name: str) -> list[listing.Row]:
    """The items most likely to explain a benchmark's missed gate."""
    if outcome.benchmark_level(result, name) != "failed":
        return []
    benchmark = result.benchmarks[name]
    rows = [row for row in listing.rows(benchmark) if row.item.status != "skipped"]
    if benchmark.change:
        rows = [
            row
            for row in rows
            if row.item.status == "error" or (items.change(benchmark, row.item) or 0) < 0
        ]
    return rows[:_LEADS]


def when(started: str) -> str:
    try:
        return f"{datetime.fromisoformat(started).astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    except ValueError:
        return started
