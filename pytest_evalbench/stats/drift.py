"""Tests whether the scores of successive runs rise or fall by more than their noise."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, linear_regression, median
from typing import Literal

from pytest_evalbench.stats.intervals import Observation, pooled, residuals
from pytest_evalbench.stats.student import t_below

Drift = Literal["falling", "rising", "none"]
FEWEST_RUNS = 4
# Both sides together. The floor on the noise makes real false alarms rarer, and so leaves room
# under 5% for those of steps.py.
_FALSE_ALARMS = 0.04
_NOISE_FLOOR = 1e-6  # so that scores on an exact line do not divide by zero


def levels(runs: Sequence[Mapping[str, Observation]]) -> tuple[list[float], float]:
    """Returns each run's level, and the median of the levels' standard errors.

    A level is how far a run's items score above their own means over all runs. Items that are in
    only one run do not count, and a run that has no other items gets no level.
    """
    scores_by_run = [_unweighted_scores(run) for run in runs]
    means = _means_of_repeated_items(scores_by_run)
    if not means:
        return [], 0.0

    run_levels = []
    standard_errors = []
    for scores in scores_by_run:
        gaps = [score - means[item] for item, score in scores.items() if item in means]
        if not gaps:
            continue
        level = fmean(gaps)
        deviations = [gap - level for gap in gaps]
        run_levels.append(level)
        standard_errors.append(math.hypot(*deviations) / len(gaps))
    return run_levels, median(standard_errors)


def drift(scores: Sequence[float], least_noise: float = 0.0) -> Drift:
    """Returns the direction in which the scores move, by Student's t test on their slope.

    The noise is the runs' scatter about the fitted line. That covers noise which a whole run
    shares, such as a judge that is harsher for a day. `least_noise` is the standard error that the
    items alone give a run, so that a few runs that happen to line up prove nothing.
    """
    count = len(scores)
    if count < FEWEST_RUNS:
        return "none"

    positions = range(count)
    slope, intercept = linear_regression(positions, scores)
    misfits = [score - intercept - slope * position for position, score in enumerate(scores)]
    scatter = math.fsum(misfit**2 for misfit in misfits)
    degrees = count - 2
    noise = max(math.sqrt(scatter / degrees), least_noise, _NOISE_FLOOR)

    middle = fmean(positions)
    position_squares = sum((position - middle) ** 2 for position in positions)
    t = slope * math.sqrt(position_squares) / noise
    p_value = 2 * t_below(-abs(t), degrees)
    if p_value > _FALSE_ALARMS:
        return "none"
    return "falling" if slope < 0 else "rising"


def _unweighted_scores(run: Mapping[str, Observation]) -> dict[str, float]:
    """Returns a score for each item, such that their plain mean is the run's pooled score."""
    sample = list(run.values())
    score = pooled(sample)
    return {item: score + residual for item, residual in zip(run, residuals(sample), strict=True)}


def _means_of_repeated_items(scores_by_run: Sequence[Mapping[str, float]]) -> dict[str, float]:
    scores_by_item = defaultdict(list)
    for run in scores_by_run:
        for item, score in run.items():
            scores_by_item[item].append(score)
    return {item: fmean(scores) for item, scores in scores_by_item.items() if len(scores) > 1}
