"""An anytime-valid test of what a whole run would score, from its first items in random order.

It is a betting confidence sequence for sampling without replacement (Waudby-Smith and Ramdas,
arXiv 2010.09686). For each candidate score, one gambler bets that the whole run ends above it and
another that it ends below. If the candidate is right, each has a 2.5% chance of ever multiplying
their wealth by 40; once one does, the candidate is ruled out.
"""

import math

import numpy as np

from pytest_evalbench.stats.intervals import Observation

_LOG_WEALTH_TO_RULE_OUT = math.log(40)
_LARGEST_LOSS = 0.75  # the share of a gambler's wealth that the worst possible item may cost
_NEGLIGIBLE_LOSS = 1e-9
_GRID_POINTS = 1001  # a candidate for every tenth of a point
_SIDES = np.array([[1.0], [-1.0]])  # the sign of a gain for the bet on above, and on below


class ConfidenceSequence:
    """Takes a run's items one by one, and narrows down what the whole run will score.

    Its tables have a row for each of the two gamblers, and a column for each candidate. The
    candidates are rates from 0 to 1, and the last one is the threshold.
    """

    def __init__(self, threshold: float, total: int, max_weight: float) -> None:
        self._candidates = np.append(np.linspace(0, 1, _GRID_POINTS), threshold / 100)
        self._items_left = total
        self._items_seen = 0
        self._max_weight = max_weight
        largest_misses = np.stack([self._candidates, 1 - self._candidates]).clip(min=0)
        self._worst_gain = -max_weight * largest_misses
        self._gain_sum = np.zeros_like(self._worst_gain)
        self._gain_squares = np.zeros_like(self._worst_gain)
        self._log_wealth = np.zeros_like(self._worst_gain)
        self._ruled_out = np.zeros_like(self._worst_gain, dtype=bool)

    def add(self, observation: Observation) -> None:
        """Adds the next item. One without a score has the weight 0."""
        score, weight = observation
        gain = _SIDES * weight * (score / 100 - self._candidates)
        # The mean gain of the items left, if the candidate is right.
        fair_gain = -self._gain_sum / self._items_left
        worst_loss = fair_gain - self._worst_gain
        self._ruled_out |= worst_loss < 0  # even the worst items could not bring the run back

        stake = self._stake(fair_gain, worst_loss)
        self._log_wealth += np.log1p(stake * (gain - fair_gain))
        self._ruled_out |= self._log_wealth >= _LOG_WEALTH_TO_RULE_OUT

        self._gain_sum += gain
        self._gain_squares += gain**2
        self._items_seen += 1
        self._items_left -= 1

    @property
    def holds(self) -> bool | None:
        """Whether the whole run would reach the threshold, or `None` while that is undecided."""
        ends_above, ends_below = self._ruled_out[:, -1]
        if ends_above == ends_below:
            return None
        return bool(ends_above)

    @property
    def interval(self) -> tuple[float, float]:
        """The lowest and the highest score, 0-100, that the whole run could plausibly have."""
        too_low, too_high = self._ruled_out
        low = self._candidates[too_low].max(initial=0)
        high = self._candidates[too_high].min(initial=1)
        return 100 * float(min(low, 1)), 100 * float(max(high, 0))

    def _stake(self, fair_gain: np.ndarray, worst_loss: np.ndarray) -> np.ndarray:
        """Returns about the Kelly bet, judged from the items so far and one imagined even item."""
        count = self._items_seen + 1
        imagined_square = (self._max_weight / 4) ** 2
        mean = self._gain_sum / count
        variance = (self._gain_squares + imagined_square) / count - mean**2
        edge = mean - fair_gain
        kelly_stake = edge / (variance + edge**2)

        largest_stake = np.zeros_like(worst_loss)
        np.divide(_LARGEST_LOSS, worst_loss, out=largest_stake, where=worst_loss > _NEGLIGIBLE_LOSS)
        stake: np.ndarray = np.clip(kelly_stake, 0, largest_stake)
        return stake
