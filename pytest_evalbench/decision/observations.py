"""Turns items into the observations that the statistics take."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from pytest_evalbench.records import ItemResult, ObservedBenchmark
from pytest_evalbench.stats.elo import elo_of
from pytest_evalbench.stats.intervals import Estimate, Observation, merged_by_name

_Benchmark = TypeVar("_Benchmark", bound=ObservedBenchmark)


def observations(results: Iterable[ItemResult]) -> list[Observation]:
    """Returns the score and the weight of each item that counts towards the figures."""
    sample = []
    for item in results:
        if item.score is not None and not item.outside_sample:
            sample.append(Observation(item.score, item.weight))
    return sample


def distinct_observations(results: Iterable[ItemResult]) -> list[Observation]:
    """Returns what `observations` does, but with identical rows merged into one."""
    named = []
    for item in results:
        named += [(item.original_id, observation) for observation in observations([item])]
    return merged_by_name(named)


def score_with_interval(
    items: Sequence[ItemResult], estimate: Callable[[Sequence[Observation]], Estimate]
) -> Estimate:
    """Returns the score of all the items, with an interval in which identical rows count once."""
    sample, distinct = observations(items), distinct_observations(items)
    whole = estimate(sample)
    if len(distinct) == len(sample):
        return whole
    score, (_, low, high) = whole[0], estimate(distinct)
    return Estimate(score, min(low, score), max(high, score))


def with_interval(benchmark: _Benchmark, low: float, high: float) -> _Benchmark:
    """Gives a win rate another interval. Elo's is the image of that one."""
    metrics = dict(benchmark.metrics)
    if benchmark.battles and "elo" in metrics:
        metrics["elo"] = replace(metrics["elo"], ci_low=elo_of(low), ci_high=elo_of(high))
    return replace(benchmark, ci_low=low, ci_high=high, metrics=metrics)
