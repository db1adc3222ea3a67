"""Says whether a benchmark's result can be gated, or compared with another."""

from collections.abc import Iterable, Sequence

from pytest_evalbench.records import ItemResult, ObservedBenchmark
from pytest_evalbench.records.benchmark import BenchmarkResult
from pytest_evalbench.records.item import SKIPPED_ITSELF, WANTS_MODEL

MOST_SKIPPED = 0.1  # the share of a benchmark's marked tests that may skip themselves
MOST_EXCLUDED = 0.05  # the share of a benchmark's items that --eval-exclude may leave out


def is_complete(benchmark: ObservedBenchmark) -> bool:
    """Says whether every selected item was evaluated, or was not needed."""
    if benchmark.errors or not benchmark.selected:
        return False
    items, needed = benchmark.items, benchmark.selected
    if any(map(was_wrongly_skipped, items)):
        return False
    skips = [item for item in items if SKIPPED_ITSELF in item.properties]
    if sum(WANTS_MODEL not in item.properties for item in skips) <= MOST_SKIPPED * needed:
        needed -= len(skips)
    if benchmark.early_stop:
        needed = benchmark.early_stop.after + sum(item.outside_sample for item in items)
    return sum(item.evaluated for item in items) == needed


def was_wrongly_skipped(item: ItemResult) -> bool:
    """Says whether a test that must be checked each time skipped itself, or a part of itself."""
    must_run = item.critical or (item.guarded and WANTS_MODEL not in item.properties)
    return must_run and bool(SKIPPED_ITSELF in item.properties or item.skipped_in_part)


def why_no_test_ran(items: Sequence[ItemResult], has_model: bool) -> str | None:
    """Returns why a benchmark of marked tests may go without its gates, if none of them ran."""
    if not all(SKIPPED_ITSELF in item.properties for item in items):
        return None
    # A plain pytest run may skip a critical test, unless the baseline guards it.
    for item in filter(was_wrongly_skipped, items):
        if has_model or (item.guarded and WANTS_MODEL not in item.properties):
            return None
    if not items:
        return "all of its tests were deselected, so no gate was applied"
    return f"all of its tests were skipped, so no gate was applied ({items[0].reason})"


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
