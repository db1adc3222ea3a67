"""The sentences that end a headline whatever the outcome, since they change what it means."""

from collections.abc import Iterator, Mapping

from pytest_evalbench.records import BenchmarkResult
from pytest_evalbench.text import counted, listed


def mentions(benchmarks: Mapping[str, BenchmarkResult]) -> Iterator[str]:
    critical = [item_id for each in benchmarks.values() for item_id in each.critical_left_out]
    if critical:
        cases = counted(len(critical), "critical case")
        yield f"The selection left out {cases} ({listed(critical, most=2)})"
    yield from _token_rises(benchmarks)
    yield from _other_served_model(benchmarks)
    resumed = sum(each.resumed.reused for each in benchmarks.values() if each.resumed)
    if resumed:
        yield f"It was resumed, with {counted(resumed, 'answer')} of the earlier run"
    tagged = sum(each.reused_under_tag for each in benchmarks.values())
    if tagged:
        yield f"It reused {counted(tagged, 'answer')} from the cache, under its cache tag"


def _token_rises(benchmarks: Mapping[str, BenchmarkResult]) -> Iterator[str]:
    rises = []
    for name, benchmark in benchmarks.items():
        for field in benchmark.change.tokens_rose if benchmark.change else ():
            percent = getattr(benchmark.change, field)
            place = f" in {name}" if len(benchmarks) > 1 else ""
            rises.append(f"{percent:,.0f}% more {field.replace('_', ' ')}{place}")
    if rises:
        yield f"It takes {' and '.join(rises)} than the other run"


def _other_served_model(benchmarks: Mapping[str, BenchmarkResult]) -> Iterator[str]:
    for benchmark in benchmarks.values():
        if benchmark.change and benchmark.change.served_before:
            now, before = listed(benchmark.served), listed(benchmark.change.served_before)
            yield f"Under the same name, the endpoint served {now}, and {before} for the baseline"
            return
