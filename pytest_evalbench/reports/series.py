"""Sorts several results into series whose scores can be compared."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from pytest_evalbench.decision.comparison.pairing import Conditions, too_few_shared
from pytest_evalbench.decision.usable import why_unusable_as_baseline
from pytest_evalbench.records import BenchmarkResult
from pytest_evalbench.results import Result


class Entry(NamedTuple):
    """One run of one benchmark."""

    file: str
    result: Result
    benchmark: BenchmarkResult


def benchmark_names(results: Mapping[str, Result]) -> list[str]:
    """Returns the name of each benchmark in the results, in order of first appearance."""
    names = []
    for result in results.values():
        for name in result.benchmarks:
            if name not in names:
                names.append(name)
    return names


def group_into_series(
    name: str, results: Mapping[str, Result]
) -> tuple[list[list[Entry]], dict[str, str]]:
    """Groups the runs of the benchmark `name`. `results` are by file name.

    Returns the series, the longest first, and the reason for each file that is in none of them.
    """
    all_series: list[list[Entry]] = []
    left_out = {}
    for file, result in results.items():
        benchmark = result.benchmarks.get(name)
        if not benchmark or benchmark.not_run:
            left_out[file] = "it did not run this benchmark"
            continue
        problem = why_not_comparable(benchmark)
        if problem:
            left_out[file] = problem
        else:
            _add_to_series(all_series, Entry(file, result, benchmark))
    return sorted(all_series, key=len, reverse=True), left_out


def why_not_comparable(benchmark: BenchmarkResult) -> str | None:
    if benchmark.compares_replies:
        return "it has no score; evalbench gate compares two such runs"
    return why_unusable_as_baseline(benchmark)


def difference(series: Sequence[Entry], entry: Entry) -> str | None:
    """Returns why the entry cannot be compared with the series, or `None` if it can.

    Only the series' latest run counts, since a suite changes a little at a time.
    """
    before, after = series[-1].benchmark, entry.benchmark
    return Conditions.of(after).difference_from(Conditions.of(before)) or too_few_shared(
        before, after
    )


def _add_to_series(all_series: list[list[Entry]], entry: Entry) -> None:
    """Appends the entry to the first series that it fits, or else starts a new one."""
    for series in all_series:
        if not difference(series, entry):
            series.append(entry)
            return
    all_series.append([entry])


def parse_started(started: str) -> datetime | None:
    """Returns `Result.started` as a time in UTC, or `None` if it is empty or not a date."""
    try:
        return datetime.fromisoformat(started).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
