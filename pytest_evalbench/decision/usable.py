"""Says whether a benchmark's result can be gated, or compared with another."""

from collections.abc import Iterable

from pytest_evalbench.records import ItemResult
from pytest_evalbench.records.benchmark import BenchmarkResult


def why_unusable(result: BenchmarkResult) -> str | None:
    """Returns why a result cannot be held against a threshold or another run, or `None`."""
    if result.partial:
        return "-k, --deselect, --lf, a path or an id chose the items"
    if result.not_run:
        return f"it did not run: {result.not_run}"
    if result.score is None:
        return "nothing was scored"
    if not result.complete:
        return "the run is incomplete"
    if result.invalid:
        return "the run is invalid"
    return None


def why_unusable_as_baseline(result: BenchmarkResult) -> str | None:
    """Returns why later runs cannot be compared with this result, or `None`."""
    if result.early_stop:
        return "the run stopped itself early"
    return why_unusable(result)


def why_not_working(result: BenchmarkResult) -> str | None:
    """Returns what shows that a run was of something that does not work at all, or `None`."""
    if is_most(result.empty, result):
        return "most of its replies are empty"
    if is_most(result.malformed, result):
        return "most of its replies are malformed"
    if result.pass_fail and none_passes(result.items):
        return "no case passes"
    return None


def is_most(count: int | None, result: BenchmarkResult) -> bool:
    """Says whether so many items are over half of those that were evaluated."""
    return 2 * (count or 0) > result.scored + result.unreadable


def none_passes(items: Iterable[ItemResult]) -> bool:
    return not any(item.score or item.passed for item in items)
