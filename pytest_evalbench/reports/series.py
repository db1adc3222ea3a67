"""Sorts several results into series whose scores can be compared."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pytest_evalbench.gates.pairing import mismatch
from pytest_evalbench.gates.validity import unusable_as_baseline
from pytest_evalbench.results import BenchmarkResult, Result


class Entry(NamedTuple):
    file: str
    result: Result
    benchmark: BenchmarkResult


def benchmark_names(results: Mapping[str, Result]) -> list[str]:
    return list(dict.fromkeys(name for result in results.values() for name in result.benchmarks))


def sort_out(name: str, results: Mapping[str, Result]) -> tuple[list[list[Entry]], dict[str, str]]:
    """The series, the longest first; and by file, why a run is in none."""
    series: list[list[Entry]] = []
    left_out = {}
    for file, result in results.items():
        benchmark = result.benchmarks.get(name)
        if not benchmark or benchmark.not_run:
            left_out[file] = "it did not run this benchmark"
        elif problem := unusable_as_baseline(benchmark):
            left_out[file] = problem
        else:
            _join(series, Entry(file, result, benchmark))
    return sorted(series, key=len, reverse=True), left_out


def difference(series: Iterable[Entry], entry: Entry) -> str | None:
    # With the latest, since a suite changes a little at a time.
    return mismatch(list(series)[-1].benchmark, entry.benchmark)


def _join(series: list[list[Entry]], entry: Entry) -> None:
    if fitting := next((each for each in series if not difference(each, entry)), None):
        fitting.append(entry)
    else:
        series.append([entry])
