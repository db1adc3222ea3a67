"""Keeps the last run that was made in a folder, for `evalbench accept`."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pytest_evalbench.files import write_together
from pytest_evalbench.records import BenchmarkResult, ItemResult
from pytest_evalbench.results import Result

LAST_RUN = Path(".evalbench", "last-run.json")


def keep_as_last_run(result: Result) -> None:
    """A run goes on if this fails. It then leaves no older one to be taken for it."""
    with suppress(OSError):
        LAST_RUN.unlink(missing_ok=True)
        has_cases = any(benchmark.has_cases for benchmark in result.benchmarks.values())
        if not (has_cases or result.setup.get("baseline_file")):
            return
        benchmarks = {name: _what_accept_needs(each) for name, each in result.benchmarks.items()}
        lean = replace(result, benchmarks=benchmarks, stored_headline=result.headline)
        text = json.dumps(lean.to_dict(), allow_nan=False)
        write_together({LAST_RUN.with_name(".gitignore"): "*\n", LAST_RUN: text})


def _what_accept_needs(benchmark: BenchmarkResult) -> BenchmarkResult:
    items = benchmark.items if benchmark.has_cases else ()
    return replace(benchmark, items=tuple(map(_without_old_answer, items)))


def _without_old_answer(item: ItemResult) -> ItemResult:
    if item.baseline is None:
        return item
    return item.with_fields(baseline=item.baseline.with_fields(replies=(), output=None, checks=()))
