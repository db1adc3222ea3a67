"""95% intervals whose unit is the item. Scores are on the 0-100 scale."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pytest_evalbench.stats.beta import beta_quantile
from pytest_evalbench.stats.student import Z, t_below, t_critical, t_with_tail

# One imagined item at this distance from the mean joins every sample. It is about the spread of
# real item scores: it barely changes a large sample, and a few equal scores still get a width.
_PRIOR_SPREAD = 25.0
# Items that pass or fail seldom differ between runs, and then by 100 points. So their changes get
# two imagined items, one that became a pass and one that became a failure (Bonett and Price).
_PASS_FAIL_PRIOR_SQUARES = 2 * 100.0**2
_USUAL_SPREAD_ITEMS = 15  # a benchmark's usual spread counts for as much as this many items
_NEGLIGIBLE_VARIANCE = 1e-18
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
    """Returns the weighted mean score. Exact sums make it the same in any order."""
    weighted_total = math.fsum(score * weight for score, weight in sample)
    return weighted_total / _total_weight(sample)


def merged(sample: Sequence[Observation]) -> Observation:
    """Returns one observation that has the same share in a pooled score as all of these."""
    if len(sample) == 1:
        return sample[0]
    return Observation(pooled(sample), _total_weight(sample))


def merged_by_name(named: Iterable[tuple[str, Observation]]) -> list[Observation]:
    """Returns one observation for each name, so that copies of an item count once."""
    by_name = defaultdict(list)
    for name, observation in named:
        by_name[name].append(observation)
    return [merged(copies) for copies in by_name.values()]


def mean_interval(sample: Sequence[Observation]) -> Estimate:
    """Returns the pooled score with Student's t interval, for scores that cannot exceed 100."""
    estimate = _t_interval(pooled(sample), residuals(sample))
    ceiling = max(100.0, estimate.value)
    return estimate._replace(high=min(estimate.high, ceiling))


def rate_interval(sample: Sequence[Observation]) -> Estimate:
    """Returns the pooled score with Wilson's interval, for scores that are win rates."""
    score = pooled(sample)
    rate = score / 100
    correction = t_critical(_degrees(len(sample))) ** 2 / _effective_trials(sample, rate)
    centre = (rate + correction / 2) / (1 + correction)
    margin = math.sqrt(correction * rate * (1 - rate) + correction**2 / 4) / (1 + correction)
    low = 100 * (centre - margin) if rate > 0 else 0.0
    high = 100 * (centre + margin) if rate < 1 else 100.0
    return Estimate(score, low, high)


def pass_rate_interval(sample: Sequence[Observation]) -> Estimate:
    """Returns the pass rate with the exact interval of Clopper and Pearson.

    Scores between 0 and 100, such as the means of repeats, vary less than passes and failures do.
    They count as more trials by that much, as Korn and Graubard propose.
    """
    score = pooled(sample)
    rate = score / 100
    weights = [weight for _, weight in sample]
    count = math.fsum(weights) ** 2 / _sum_of_squares(weights)
    variance = pooled([Observation((each / 100 - rate) ** 2, weight) for each, weight in sample])
    # Adding 1 to both keeps a few nearly perfect scores from being taken for many trials.
    trials = count * (count * rate * (1 - rate) + 1) / (count * variance + 1)
    passes, failures = trials * rate, trials * (1 - rate)
    low = 100 * beta_quantile(0.025, passes, failures + 1) if passes > 0 else 0.0
    high = 100 * beta_quantile(0.975, passes + 1, failures) if failures > 0 else 100.0
    return Estimate(score, low, high)


def paired_change(
    before: Sequence[Observation], after: Sequence[Observation], pass_fail: bool = False
) -> Estimate:
    """Returns the change in the pooled score between two runs of the same items."""
    pairs = zip(residuals(before), residuals(after), strict=True)
    differences = [new - old for old, new in pairs]
    change = pooled(after) - pooled(before)
    if not pass_fail:
        return _t_interval(change, differences)
    margin = Z * math.sqrt(_sum_of_squares(differences) + _PASS_FAIL_PRIOR_SQUARES) / len(before)
    return Estimate(change, change - margin, change + margin)


def detectable_drop(estimate: Estimate, count: int) -> float:
    """Returns the drop that a paired test as precise as `estimate` catches four times in five."""
    t = t_critical(_degrees(count))
    margin = estimate.value - estimate.low
    return (t + Z_POWER) * margin / t


def chance_of_fall(estimate: Estimate, count: int) -> float:
    """Returns a paired change's one-sided p-value: how often noise alone gives one this low."""
    degrees = _degrees(count)
    standard_error = (estimate.value - estimate.low) / t_critical(degrees)
    return t_below(estimate.value / standard_error, degrees)


def widened(estimate: Estimate, count: int, tail: float) -> Estimate:
    """Turns a paired change's 95% interval into one that leaves out `tail` at each end."""
    degrees = _degrees(count)
    margin = (estimate.value - estimate.low) * t_with_tail(tail, degrees) / t_critical(degrees)
    return Estimate(estimate.value, estimate.value - margin, estimate.value + margin)


def significant_by_holm(chances: Mapping[str, float], level: float) -> set[str]:
    """Returns the names of the p-values that are significant by Holm's method.

    The chance of any false alarm among them is at most `level`.
    """
    significant: set[str] = set()
    for name in sorted(chances, key=lambda name: chances[name]):
        tests_left = len(chances) - len(significant)
        if chances[name] > level / tests_left:
            break
        significant.add(name)
    return significant


def power_of(sample: Sequence[Observation], drop: float, usual_spread: float) -> tuple[float, int]:
    """Returns the drop that this sample can detect, and the items that it takes to detect `drop`.

    Two runs' item scores correlate at about a half, so their differences spread as one run does.
    A few items say little about that spread, so it is drawn towards the benchmark's usual one.
    """
    count = len(sample)
    squares = _sum_of_squares(residuals(sample)) + _USUAL_SPREAD_ITEMS * usual_spread**2
    spread = math.sqrt(squares / (count - 1 + _USUAL_SPREAD_ITEMS))
    detectable = (t_critical(_degrees(count)) + Z_POWER) * spread / math.sqrt(count)
    needed = math.ceil((_Z_DETECT * spread / drop) ** 2) + 2  # two more make up for t's tails
    return detectable, needed


def sign_test(worse: int, better: int) -> float:
    """Returns the chance of at least `worse` changes for the worse, if either way is as likely."""
    total = worse + better
    ways = 1  # in which exactly `improved` of the changes can be for the better
    ways_in_tail = 0
    for improved in range(better + 1):
        ways_in_tail += ways
        ways = ways * (total - improved) // (improved + 1)
    all_ways = 1 << total  # 2 to the power of `total`
    return ways_in_tail / all_ways


def fisher_test(passes_before: int, tries_before: int, passes: int, tries: int) -> float:
    """Returns the chance of so few passes or fewer, if both sets of tries are as likely to pass."""
    all_passes = passes_before + passes
    ways_in_tail = sum(
        math.comb(tries, fewer) * math.comb(tries_before, all_passes - fewer)
        for fewer in range(passes + 1)
    )
    return ways_in_tail / math.comb(tries_before + tries, all_passes)


def residuals(sample: Sequence[Observation]) -> list[float]:
    """Returns each item's distance from the pooled score, scaled by its relative weight.

    This is the delta method for a ratio.
    """
    pooled_score = pooled(sample)
    mean_weight = _total_weight(sample) / len(sample)
    return [(score - pooled_score) * weight / mean_weight for score, weight in sample]


def _effective_trials(sample: Sequence[Observation], rate: float) -> float:
    """Returns how many independent trials would make the rate as precise as these items do."""
    count = len(sample)
    squares = _sum_of_squares(residuals(sample)) / 100**2  # from scores to rates
    variance = squares / (count * _degrees(count))
    if variance > _NEGLIGIBLE_VARIANCE:
        # An item holds two games, so it is worth two trials at most, however alike the items are.
        return min(rate * (1 - rate) / variance, 2 * count)
    return count


def _t_interval(value: float, item_residuals: Sequence[float]) -> Estimate:
    count = len(item_residuals)
    degrees = _degrees(count)
    squares = _sum_of_squares(item_residuals) + _PRIOR_SPREAD**2
    standard_error = math.sqrt(squares / degrees / count)
    margin = t_critical(degrees) * standard_error
    return Estimate(value, value - margin, value + margin)


def _total_weight(sample: Sequence[Observation]) -> float:
    return math.fsum(weight for _, weight in sample)


def _sum_of_squares(numbers: Sequence[float]) -> float:
    return math.fsum(number * number for number in numbers)


def _degrees(count: int) -> int:
    """Returns the degrees of freedom for a mean of `count` items."""
    return max(count - 1, 1)
