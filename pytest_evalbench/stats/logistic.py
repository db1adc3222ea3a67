"""A logistic regression's intercept, with an interval that is clustered by item."""

from collections.abc import Sequence

import numpy as np

from pytest_evalbench.stats.intervals import Estimate, Observation
from pytest_evalbench.stats.student import t_critical

# Keeps the slopes finite when a feature alone explains every battle. Real data outweigh it.
_RIDGE = 1.0


def rate_at_zero(
    sample: Sequence[Observation], features: Sequence[Sequence[float]]
) -> Estimate | None:
    """The rate, 0-100, that the fit gives where every feature is 0; `None` if it does not settle.

    Each observation is one item's battles: the share won, and their number.
    """
    scores, battles = np.array(sample).T
    table = np.array(features)
    spread = table.std(axis=0)
    varies = spread > 1e-12
    design = np.column_stack([np.ones(len(table)), table[:, varies] / spread[varies]])
    penalty = np.diag([0.0] + [_RIDGE] * int(varies.sum()))
    fit = np.zeros(design.shape[1])
    for _ in range(100):
        chance = _logistic(design @ fit)
        pulls = design * (battles * (scores / 100 - chance))[:, None]
        curvature = (design.T * battles * chance * (1 - chance)) @ design + penalty
        inverse = np.linalg.pinv(curvature)
        step = inverse @ (pulls.sum(axis=0) - penalty @ fit)
        if (length := np.abs(step).max()) < 1e-10:
            break
        fit += step / max(1.0, length / 2)  # Newton's full step can overshoot from far away
    else:
        return None
    degrees = len(table) - len(fit)
    # The sandwich, with the ridge's share of the uncertainty so that equal items get a width.
    meat = pulls.T @ pulls * len(table) / degrees + np.eye(len(fit)) * _RIDGE
    reach = t_critical(degrees) * np.sqrt((inverse @ meat @ inverse)[0, 0])
    return Estimate(*(100 * _logistic(fit[0] + np.array([0, -reach, reach]))).tolist())


def _logistic(logit: np.ndarray) -> np.ndarray:
    chance: np.ndarray = (1 + np.tanh(logit / 2)) / 2
    return chance
