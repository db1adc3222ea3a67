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

FEWEST_ITEMS = 30  # nothing is cleared on fewer

# Damage to a few items, with the rest identical, looks like no change until one of them is drawn.
# So the variance is never taken to be less than if three items had changed by 100 points, or
# five in a decision to stop early.
_LEAST_SQUARES = 3 * 100.0**2
_LEAST_SQUARES_TO_STOP = 5 * 100.0**2

# The evidence is the log of the likelihood ratio of "no change" to "worse by the drop".
_CLEAR_BOUND = 4.35
_REGRESSION_BOUND = -3.0
# The last item clears by a 97% interval, since the earlier looks have used up some of the risk.
_Z_TO_CLEAR = 2.17

_OVERSHOOT = 15  # the items that simulated runs take beyond Wald's approximation
_LARGEST_RATIO = 1e6  # keeps a count of items finite, however small the drop
_LEAST_SQUARES_TO_REGRESS = 1e-3  # below this, the old scores are all alike and predict nothing


class DropTest:
    """Takes pairs of old and new scores, and says when they rule a drop out or show a regression.

    Each pair takes constant time, since every figure comes from running sums of the pairs' terms
    and of their products.
    """

    def __init__(self, drop: float, known: Sequence[Observation] = ()) -> None:
        """`known` holds an earlier run's scores for all the items, if there is such a run."""
        self.count = 0
        self._drop = drop
        self._known_count = len(known)
        self._known_score = pooled(known) if known else 0.0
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
        least_squares = _LEAST_SQUARES if last else _LEAST_SQUARES_TO_STOP
        change, variance = self._change_and_variance(least_squares)
        standard_error = math.sqrt(variance)
        has_enough_items = self.count >= FEWEST_ITEMS
        cleared = has_enough_items and change - _Z_TO_CLEAR * standard_error > -self._drop
        regressed = change + Z * standard_error < 0
        if not last:
            evidence = self._drop * (change + self._drop / 2) / variance
            cleared = cleared and evidence >= _CLEAR_BOUND
            regressed = regressed and has_enough_items and evidence <= _REGRESSION_BOUND
        if cleared:
            return "cleared"
        if regressed:
            return "regressed"
        return "undecided"

    def estimate(self) -> Estimate:
        """Returns the change in the score, with its 95% interval."""
        change, variance = self._change_and_variance(_LEAST_SQUARES)
        margin = Z * math.sqrt(variance)
        return Estimate(change, change - margin, change + margin)

    def ruled_out(self) -> float:
        """Returns the smallest drop that would be ruled out if no more pairs followed."""
        change, variance = self._change_and_variance(_LEAST_SQUARES)
        return max(_Z_TO_CLEAR * math.sqrt(variance) - change, 0.0)

    def items_needed(self) -> int:
        """Returns about how many items in all would decide it, if the change stays what it is."""
        change, variance = self._change_and_variance(least_squares=0)
        # The widest margin at which one of the two decisions would hold.
        deciding_margin = max(change + self._drop, -change)
        margin = _Z_TO_CLEAR * math.sqrt(variance)
        for_the_spread = self.count * _squared_ratio(margin, deciding_margin)
        for_the_floor = 1 + math.sqrt(_LEAST_SQUARES * _squared_ratio(_Z_TO_CLEAR, deciding_margin))
        return math.ceil(max(for_the_spread, for_the_floor, self.count + 1, FEWEST_ITEMS))

    def _change_and_variance(self, least_squares: float) -> tuple[float, float]:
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
        squares = self._centred_products(influence, influence)
        pair_variance = max(squares, least_squares) / max(count - 1, 1)

        # How far a pair's old score is above the known score. Its mean over all known items is 0.
        old_excess = (1.0, -self._known_score, 0.0, 0.0)
        excess_squares = self._centred_products(old_excess, old_excess)
        can_regress = FEWEST_ITEMS <= count < self._known_count
        if not can_regress or excess_squares < _LEAST_SQUARES_TO_REGRESS:
            return change, pair_variance / count

        # Correct for having drawn items that scored unusually well or badly in the old run.
        slope = self._centred_products(influence, old_excess) / excess_squares
        mean_excess = (old_total - self._known_score * old_weight) / count
        unexplained_squares = squares - slope**2 * excess_squares
        residual_variance = max(unexplained_squares, least_squares) / (count - 2)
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


def next_look(count: int) -> int:
    """A look goes over all items so far. Ever rarer looks keep the whole time linear."""
    return count + max(1, count // 50)


def items_to_clear(drop: float, spread: float) -> int:
    """Returns how many items a set needs to clear an equally good model four times in five."""
    return max(math.ceil((_Z_TO_CLEAR + Z_POWER) ** 2 * _squared_ratio(spread, drop)), FEWEST_ITEMS)


def usual_items(drop: float, spread: float) -> int:
    """Returns about how many items an equally good model takes: Wald's mean sample size."""
    mean_count = 2 * _CLEAR_BOUND * _squared_ratio(spread, drop) + _OVERSHOOT
    # Under the floor on the variance, even identical answers take this many.
    least_count = math.sqrt(2 * _CLEAR_BOUND * _LEAST_SQUARES_TO_STOP * _squared_ratio(1, drop))
    return math.ceil(max(mean_count, least_count, FEWEST_ITEMS))


def _squared_ratio(numerator: float, denominator: float) -> float:
    return min(numerator / denominator, _LARGEST_RATIO) ** 2
