"""Turns items into the observations that the statistics take."""

from collections.abc import Callable, Iterable, Sequence

from pytest_evalbench.records import ItemResult
from pytest_evalbench.stats.intervals import Estimate, Observation, merged_by_name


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
