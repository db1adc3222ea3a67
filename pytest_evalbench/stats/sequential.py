"""An anytime-valid test of what a whole run would score, from its first items in random order.

It is a betting confidence sequence for sampling without replacement (Waudby-Smith and Ramdas,
arXiv 2010.09686). For each candidate score, one gambler bets that the whole run ends above it and
another that it ends below. If the candidate is right, each has a 2.5% chance of ever multiplying
their wealth by 40; once one does, the candidate is ruled out.
"""

import math

import numpy as np

from pytest_evalbench.stats.intervals import Observation

_CONVINCED = math.log(40)
_LARGEST_STAKE = 0.75  # of a gambler's wealth, on the worst item possible
_SIDES = np.array([[1.0], [-1.0]])  # above, below


class ConfidenceSequence:
    def __init__(self, threshold: float, total: int, max_weight: float) -> None:
        self._rates = np.append(np.linspace(0, 1, 1001), threshold / 100)
        self._left = total
        self._seen = 0
        self._max_weight = max_weight
        self._worst = -max_weight * np.stack([self._rates, 1 - self._rates]).clip(min=0)
        self._sum = np.zeros_like(self._worst)
        self._squares = np.zeros_like(self._worst)
        self._log_wealth = np.zeros_like(self._worst)
        self._ruled_out = np.zeros_like(self._worst, dtype=bool)

    def add(self, observation: Observation) -> None:
        """Takes the next item. One without a score has the weight 0."""
        score, weight = observation
        gain = _SIDES * weight * (score / 100 - self._rates)
        fair = -self._sum / self._left  # the mean gain of the items left, if the candidate is right
        room = fair - self._worst
        self._ruled_out |= room < 0  # even the worst items could not bring the run back
        self._log_wealth += np.log1p(self._stake(fair, room) * (gain - fair))
        self._ruled_out |= self._log_wealth >= _CONVINCED
        self._sum += gain
        self._squares += gain**2
        self._seen += 1
        self._left -= 1

    @property
    def holds(self) -> bool | None:
        """Whether the whole run would reach the threshold; `None` while that is open."""
        above, below = self._ruled_out[:, -1]
        return bool(above) if above != below else None

    @property
    def interval(self) -> tuple[float, float]:
        above, below = self._ruled_out
        low, high = self._rates[above].max(initial=0), self._rates[below].min(initial=1)
        return 100 * float(min(low, 1)), 100 * float(max(high, 0))

    def _stake(self, fair: np.ndarray, room: np.ndarray) -> np.ndarray:
        """Close to the Kelly bet, judged from the items so far and one imagined even item."""
        mean = self._sum / (self._seen + 1)
        variance = (self._squares + (self._max_weight / 4) ** 2) / (self._seen + 1) - mean**2
        edge = mean - fair
        largest = np.divide(_LARGEST_STAKE, room, out=np.zeros_like(room), where=room > 1e-9)
        stake: np.ndarray = np.clip(edge / (variance + edge**2), 0, largest)
        return stake
