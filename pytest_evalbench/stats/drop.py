"""A sequential test of whether a run is worse than another by a given drop, or as good.

It is Wald's test on paired items in random order. Where the other run's scores are known for all
items, the differences are regressed on them, which needs fewer items than plain pairs do.
"""

import math
from collections.abc import Sequence
from typing import Literal

from pytest_evalbench.stats.intervals import Z_POWER, Estimate, Observation, pooled
from pytest_evalbench.stats.student import Z

Decision = Literal["cleared", "regressed", "undecided"]

# A pair of items has four terms: old score x weight, old weight, new score x weight, new weight.
# A combination gives a coefficient for each, and so defines one number for every pair.
_Combination = tuple[float, float, float, float]
_TERM_COUNT = 4

# Damage to a few items, with the rest identical, looks like no change at first. So nothing is
# decided on fewer items than this, and some imagined large differences join every spread.
FEWEST_ITEMS = 28
_PRIOR_ITEMS = 10
_PRIOR_DIFFERENCE = 1.25  # the size of each one, in usual spreads of item scores
_LEAST_SPREAD = 25.0  # of the differences, while such damage could lie in the items not seen

# The evidence is the log of the likelihood ratio of "no change" to "worse by the drop".
# The bound for clearing narrows over the last items, as less is gained by waiting.
_CLEAR_BOUND = 3.45
_CLEAR_BOUND_AT_END = 0.8
_NARROWING_ITEMS = 150
# The bound for a regression is strict at first, as a few items misjudge a heavy-tailed spread.
_REGRESSION_BOUND = -2.5
_EARLY_REGRESSION_BOUND = -400  # divided by the number of items so far

# A set is ample if the drop is this many standard errors of it. A smaller one would clear on thin
# evidence, so its bound narrows as if it were ample, and its decisions need a wider margin.
_AMPLE_STANDARD_ERRORS = 4.8
_Z_SMALL_SET = 2.15

_LEAST_SQUARES_TO_REGRESS = 1e-3  # below this, the old scores are all alike and predict nothing


class DropTest:
    """Takes pairs of old and new scores, and says when they rule a drop out or show a regression.

    Each pair takes constant time, since every figure comes from running sums of the pairs' terms
    and of their products.
    """

    def __init__(
        self, drop: float, usual_spread: float, total: int, known: Sequence[Observation] = ()
    ) -> None:
        """`total` is the number of items in the set. `known` holds an earlier run's scores."""
        self.count = 0
        self._drop = drop
        self._total = total
        self._known_count = len(known)
        self._known_score = pooled(known) if known else 0.0
        ample_count = (_AMPLE_STANDARD_ERRORS * usual_spread / drop) ** 2
        self._narrowing_end = max(total, ample_count)
        self._z = Z if total >= ample_count else _Z_SMALL_SET
        self._prior_squares = _PRIOR_ITEMS * (usual_spread * _PRIOR_DIFFERENCE) ** 2
        self._sums = [0.0] * _TERM_COUNT
        self._products = [[0.0] * _TERM_COUNT for _ in range(_TERM_COUNT)]

    def add(self, before: Observation, after: Observation, times: int = 1) -> None:
        """Adds the next pair or, with `times` at -1, removes one."""
        old_score, old_weight = before
        new_score, new_weight = after
        terms = (old_score * old_weight, old_weight, new_score * new_weight, new_weight)
        self.count += times
        for row, term in enumerate(terms):
            self._sums[row] += times * term
            products = self._products[row]
            for column, other_term in enumerate(terms):
                products[column] += times * term * other_term

    def decision(self, last: bool) -> Decision:
        """Returns what the pairs so far show. `last` says that no pair will follow.

        A decision always agrees with the interval.
        """
        if self.count == 0:
            return "undecided"
        if self.count < FEWEST_ITEMS and not last:
            return "undecided"

        change, variance = self._change_and_variance()
        margin = self._margin(variance)
        cleared = change - margin > -self._drop
        regressed = change + margin < 0
        if not last:
            evidence = self._evidence(change, variance)
            cleared = cleared and evidence >= self._clear_bound()
            regressed = regressed and evidence <= self._regression_bound()

        if cleared:
            return "cleared"
        if regressed:
            return "regressed"
        return "undecided"

    def estimate(self) -> Estimate:
        """Returns the change in the score, with its 95% interval."""
        change, variance = self._change_and_variance()
        margin = Z * math.sqrt(variance)
        return Estimate(change, change - margin, change + margin)

    def ruled_out(self) -> float:
        """Returns the smallest drop that would be ruled out if no more pairs followed."""
        change, variance = self._change_and_variance()
        return max(self._margin(variance) - change, 0.0)

    def items_needed(self) -> int:
        """Returns about how many items in all would decide it, if the change stays what it is."""
        change, variance = self._change_and_variance()
        # The widest margin at which one of the two decisions would hold.
        deciding_margin = max(change + self._drop, -change)
        needed = math.ceil(self.count * (self._margin(variance) / deciding_margin) ** 2)
        return max(needed, self.count + 1)

    def _evidence(self, change: float, variance: float) -> float:
        variance = max(variance, self._least_variance())
        return self._drop * (change + self._drop / 2) / variance

    def _clear_bound(self) -> float:
        share_left = min((self._narrowing_end - self.count) / _NARROWING_ITEMS, 1)
        return _CLEAR_BOUND_AT_END + (_CLEAR_BOUND - _CLEAR_BOUND_AT_END) * share_left

    def _regression_bound(self) -> float:
        return min(_REGRESSION_BOUND, _EARLY_REGRESSION_BOUND / self.count)

    def _least_variance(self) -> float:
        return _LEAST_SPREAD**2 / self.count

    def _margin(self, variance: float) -> float:
        """Returns how far to either side of the change a decision must hold."""
        most_are_unseen = 2 * self.count < self._total
        if most_are_unseen:
            variance = max(variance, self._least_variance())
        return self._z * math.sqrt(variance)

    def _change_and_variance(self) -> tuple[float, float]:
        """Returns the change in the pooled score, and the variance of that estimate."""
        count = self.count
        old_total, old_weight, new_total, new_weight = self._sums
        old_score = old_total / old_weight
        new_score = new_total / new_weight
        change = new_score - old_score

        # A pair's influence on the change, by the delta method.
        old_scale = count / old_weight
        new_scale = count / new_weight
        influence = (-old_scale, old_score * old_scale, new_scale, -new_score * new_scale)
        squares = max(self._centred_products(influence, influence), 0.0)
        pair_variance = (squares + self._prior_squares) / (count - 1 + _PRIOR_ITEMS)

        # How far a pair's old score is above the known score. Its mean over all known items is 0.
        old_excess = (1.0, -self._known_score, 0.0, 0.0)
        excess_squares = self._centred_products(old_excess, old_excess)
        can_regress = FEWEST_ITEMS <= count < self._known_count
        if not can_regress or excess_squares < _LEAST_SQUARES_TO_REGRESS:
            return change, pair_variance / count

        # Correct for having drawn items that scored unusually well or badly in the old run.
        slope = self._centred_products(influence, old_excess) / excess_squares
        mean_excess = (old_total - self._known_score * old_weight) / count
        unexplained_squares = max(squares - slope**2 * excess_squares, 0.0)
        residual_variance = (unexplained_squares + self._prior_squares) / (count - 2 + _PRIOR_ITEMS)
        sampling_variance = residual_variance * (1 / count - 1 / self._known_count)
        variance = sampling_variance + pair_variance / self._known_count
        return change - slope * mean_excess, variance

    def _centred_products(self, first: _Combination, second: _Combination) -> float:
        """Returns the sum over all pairs of two combinations' product, each less its mean."""
        sums = self._sums
        parts = []
        for row, first_coefficient in enumerate(first):
            if not first_coefficient:
                continue
            for column, second_coefficient in enumerate(second):
                if second_coefficient:
                    centred = self._products[row][column] - sums[row] * sums[column] / self.count
                    parts.append(first_coefficient * second_coefficient * centred)
        return sum(parts)


def items_to_clear(drop: float, usual_spread: float) -> int:
    """Returns how many items a set needs to clear an equally good model four times in five."""
    return math.ceil(((_Z_SMALL_SET + Z_POWER) * usual_spread / drop) ** 2)


def usual_items(drop: float, usual_spread: float) -> int:
    """Returns about how many items an equally good model takes: Wald's mean sample size."""
    mean_count = math.ceil(2 * _CLEAR_BOUND * (usual_spread / drop) ** 2)
    return max(mean_count, FEWEST_ITEMS)
