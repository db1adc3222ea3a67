"""A logistic regression's intercept, with an interval that is clustered by item."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pytest_evalbench.stats.intervals import Estimate, Observation
from pytest_evalbench.stats.student import t_critical

# Keeps the slopes finite when a feature alone explains every battle. Real data outweigh it.
_RIDGE = 1.0
_NEGLIGIBLE_SPREAD = 1e-12
_NEGLIGIBLE_STEP = 1e-10
_LARGEST_STEP = 2  # Newton's full step can overshoot from far away
_MAX_STEPS = 100


class _Fit(NamedTuple):
    coefficients: np.ndarray  # the intercept comes first
    gradients: np.ndarray  # of the log-likelihood, with a row for each item
    inverse_curvature: np.ndarray


def rate_at_zero(
    sample: Sequence[Observation], features: Sequence[Sequence[float]]
) -> Estimate | None:
    """Returns the fitted rate, 0-100, where every feature is 0, or `None` if the fit fails.

    Each observation is one item's battles: the share won, and their number.
    """
    scores, battles = np.array(sample).T
    fit = _fit(_design_matrix(features), scores / 100, battles)
    if fit is None:
        return None
    margin = _intercept_margin(fit)
    logits = fit.coefficients[0] + np.array([0, -margin, margin])
    rate, low, high = (100 * _logistic(logits)).tolist()
    return Estimate(rate, low, high)


def _design_matrix(features: Sequence[Sequence[float]]) -> np.ndarray:
    """Returns a column of ones, and then each feature that varies, scaled to a spread of 1."""
    table = np.array(features)
    spread = table.std(axis=0)
    varies = spread > _NEGLIGIBLE_SPREAD
    scaled = table[:, varies] / spread[varies]
    return np.column_stack([np.ones(len(table)), scaled])


def _fit(design: np.ndarray, shares_won: np.ndarray, battles: np.ndarray) -> _Fit | None:
    """Fits the regression by Newton's method. Returns `None` if that does not converge."""
    coefficients = np.zeros(design.shape[1])
    penalty = np.eye(len(coefficients)) * _RIDGE
    penalty[0, 0] = 0.0  # the intercept is free
    for _ in range(_MAX_STEPS):
        chance = _logistic(design @ coefficients)
        unexpected_wins = battles * (shares_won - chance)
        gradients = design * unexpected_wins[:, None]
        curvature = (design.T * battles * chance * (1 - chance)) @ design + penalty
        inverse_curvature = np.linalg.pinv(curvature)
        step = inverse_curvature @ (gradients.sum(axis=0) - penalty @ coefficients)
        step_size = np.abs(step).max()
        if step_size < _NEGLIGIBLE_STEP:
            return _Fit(coefficients, gradients, inverse_curvature)
        coefficients += step / max(1.0, step_size / _LARGEST_STEP)
    return None


def _intercept_margin(fit: _Fit) -> float:
    """Returns half the width of the intercept's 95% interval, by the sandwich estimator."""
    item_count, coefficient_count = fit.gradients.shape
    degrees = item_count - coefficient_count
    item_scatter = fit.gradients.T @ fit.gradients * item_count / degrees
    # The ridge adds its share of the uncertainty, so that equal items get a width.
    scatter = item_scatter + np.eye(coefficient_count) * _RIDGE
    covariance = fit.inverse_curvature @ scatter @ fit.inverse_curvature
    return float(t_critical(degrees) * np.sqrt(covariance[0, 0]))


def _logistic(logit: np.ndarray) -> np.ndarray:
    chance: np.ndarray = (1 + np.tanh(logit / 2)) / 2
    return chance
