"""95% intervals whose unit is the item. Scores are on the 0-100 scale."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pytest_evalbench.stats.student import t_below, t_critical

# One imagined item at this distance from the mean joins every sample. It is about the spread of
# real item scores: a large sample does not feel it, and a few equal scores still get a width.
_PRIOR_SPREAD = 25.0
_USUAL_ITEMS = 15
Z_POWER = 0.8416  # the normal quantile for a power of 80%
_Z_DETECT = 1.96 + Z_POWER


class Observation(NamedTuple):
    """One item's score, and its share in the pooled score."""

    score: float
    weight: float = 1.0


class Estimate(NamedTuple):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float


def pooled(sample: Sequence[Observation]) -> float:
    """The weighted mean. Exact sums make it the same in any order."""
    return math.fsum(s * w for s, w in sample) / math.fsum(w for _, w in sample)


def mean_interval(sample: Sequence[Observation]) -> Estimate:
    """Student's t, for scores that cannot exceed 100."""
    estimate = _around(pooled(sample), residuals(sample))
    return estimate._replace(high=min(estimate.high, max(100.0, estimate.value)))


def rate_interval(sample: Sequence[Observation]) -> Estimate:
    """Wilson's interval, with the sample size that the spread between items is worth."""
    count, value = len(sample), pooled(sample)
    rate = value / 100
    variance = math.fsum(r * r for r in residuals(sample)) / 1e4 / (count * _degrees(count))
    # An item holds two games, so it is worth two trials at most, however alike the items are.
    size = min(rate * (1 - rate) / variance, 2 * count) if variance > 1e-18 else count
    pull = t_critical(_degrees(count)) ** 2 / size
    centre = (rate + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    low = 100 * (centre - reach) if rate > 0 else 0.0
    high = 100 * (centre + reach) if rate < 1 else 100.0
    return Estimate(value, low, high)


def paired_change(before: Sequence[Observation], after: Sequence[Observation]) -> Estimate:
    """The change in the pooled score between two runs of the same items."""
    pairs = zip(residuals(before), residuals(after), strict=True)
    return _around(pooled(after) - pooled(before), [new - old for old, new in pairs])


def detectable_drop(estimate: Estimate, count: int) -> float:
    """The drop that a paired test as precise as `estimate` catches four times in five."""
    t = t_critical(_degrees(count))
    return (t + Z_POWER) * (estimate.value - estimate.low) / t


def chance_of_fall(estimate: Estimate, count: int) -> float:
    """The one-sided p-value of a paired change: how often noise alone gives one this low."""
    error = (estimate.value - estimate.low) / t_critical(_degrees(count))
    return t_below(estimate.value / error, _degrees(count))


def beyond_noise(chances: Mapping[str, float], level: float) -> set[str]:
    """Holm's method: the tests that hold, with at most `level` for any false alarm among them."""
    found: set[str] = set()
    for name in sorted(chances, key=chances.__getitem__):
        if chances[name] > level / (len(chances) - len(found)):
            break
        found.add(name)
    return found


def power_of(sample: Sequence[Observation], drop: float, usual_spread: float) -> tuple[float, int]:
    """The drop that this sample can detect, and the items that it takes to detect `drop`.

    Two runs' item scores correlate at about a half, so their differences spread as one run does.
    A few items say little about that spread, so it is drawn towards the benchmark's usual one.
    """
    count = len(sample)
    squares = math.fsum(r * r for r in residuals(sample)) + _USUAL_ITEMS * usual_spread**2
    spread = math.sqrt(squares / (count - 1 + _USUAL_ITEMS))
    needed = math.ceil((_Z_DETECT * spread / drop) ** 2) + 2  # two more make up for t's tails
    return (t_critical(_degrees(count)) + Z_POWER) * spread / math.sqrt(count), needed


def sign_test(worse: int, better: int) -> float:
    """The chance of this many changes for the worse, or more, if either way is as likely."""
    total = worse + better
    ways, tail = 1, 0
    for fewer in range(better + 1):
        tail += ways
        ways = ways * (total - fewer) // (fewer + 1)
    return tail / (1 << total)


def residuals(sample: Sequence[Observation]) -> list[float]:
    """Each item's pull on the pooled score: the delta method for a ratio."""
    value = pooled(sample)
    mean_weight = math.fsum(w for _, w in sample) / len(sample)
    return [(score - value) * weight / mean_weight for score, weight in sample]


def _standard_error(pulls: Sequence[float]) -> float:
    squares = math.fsum(r * r for r in pulls) + _PRIOR_SPREAD**2
    return math.sqrt(squares / _degrees(len(pulls)) / len(pulls))


def _around(value: float, pulls: Sequence[float]) -> Estimate:
    reach = t_critical(_degrees(len(pulls))) * _standard_error(pulls)
    return Estimate(value, value - reach, value + reach)


def _degrees(count: int) -> int:
    return max(count - 1, 1)
