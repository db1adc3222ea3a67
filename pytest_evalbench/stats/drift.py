"""Whether the scores of runs in order rise or fall by more than their noise."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, linear_regression, median
from typing import Literal

from pytest_evalbench.stats.intervals import Observation, pooled, residuals
from pytest_evalbench.stats.student import t_below

Drift = Literal["falling", "rising", "none"]
FEWEST_RUNS = 4
_FALSE_ALARMS = 0.04  # both sides together; under 5%, since scores are not quite normal


def levels(runs: Sequence[Mapping[str, Observation]]) -> tuple[list[float], float]:
    """Each run's score less its items' means over all runs, and a usual run's standard error."""
    linear = []
    for run in runs:
        sample = list(run.values())
        score = pooled(sample)
        linear.append(
            {item: score + pull for item, pull in zip(run, residuals(sample), strict=True)}
        )
    by_item = defaultdict(list)
    for scores in linear:
        for item, score in scores.items():
            by_item[item].append(score)
    means = {item: fmean(seen) for item, seen in by_item.items() if len(seen) > 1}
    found, errors = [], [0.0] * (not means)
    for scores in linear:
        if gaps := [score - means[item] for item, score in scores.items() if item in means]:
            found.append(level := fmean(gaps))
            errors.append(math.hypot(*(gap - level for gap in gaps)) / len(gaps))
    return found, median(errors)


def drift(scores: Sequence[float], least_noise: float = 0.0) -> Drift:
    """Student's t on the slope. The runs' scatter about the line is the noise.

    That covers noise which a whole run shares, such as a judge's bad night. `least_noise` is the
    standard error that the items alone give a run, so that a few runs in a neat row prove nothing.
    """
    count = len(scores)
    if count < FEWEST_RUNS:
        return "none"
    slope, start = linear_regression(range(count), scores)
    scatter = math.fsum((each - start - slope * n) ** 2 for n, each in enumerate(scores))
    noise = max(math.sqrt(scatter / (count - 2)), least_noise, 1e-6)
    middle = fmean(range(count))
    t = slope * math.sqrt(sum((n - middle) ** 2 for n in range(count))) / noise
    if 2 * t_below(-abs(t), count - 2) > _FALSE_ALARMS:
        return "none"
    return "falling" if slope < 0 else "rising"
