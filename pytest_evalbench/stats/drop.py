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
_Terms = tuple[float, float, float, float]  # score x weight, and weight: before, and after

# Damage to a few items, with the rest identical, looks like no change at first. So nothing is
# decided on fewer items than this, and some imagined large differences join every spread.
FEWEST_ITEMS = 28
_IMAGINED = 10
_IMAGINED_SIZE = 1.25  # of each one, in usual spreads of item scores
_LEAST_SPREAD = 25.0  # of the differences, while such damage could lie in the items not seen
# Bounds on the log of the likelihood ratio. The first narrows over the last items, as less is
# gained by waiting.
_CLEARS, _CLEARS_AT_END, _LAST_ITEMS = 3.45, 0.8, 150
# The second is strict at first, as a few items misjudge a heavy-tailed spread.
_ALARMS, _ALARMS_AT_START = -2.5, -400
# A set is ample if the drop is this many standard errors of it. A smaller one would clear on thin
# evidence, so its bound narrows as if it were ample, and its decisions must hold further out.
_AMPLE, _Z_SMALL = 4.8, 2.15


class DropTest:
    """Each pair takes constant time: every figure comes from the sums of its terms' products."""

    def __init__(
        self, drop: float, usual_spread: float, total: int, known: Sequence[Observation] = ()
    ) -> None:
        """Of the `total` items that there are, an earlier run may have given the scores `known`."""
        self.count = 0
        self._drop, self._total, self._known = drop, total, len(known)
        ample = (_AMPLE * usual_spread / drop) ** 2
        self._end = max(total, ample)
        self._z = Z if total >= ample else _Z_SMALL
        self._known_score = pooled(known) if known else 0.0
        self._imagined = _IMAGINED * (usual_spread * _IMAGINED_SIZE) ** 2
        self._sums = [0.0] * 4
        self._products = [[0.0] * 4 for _ in range(4)]

    def add(self, before: Observation, after: Observation, times: int = 1) -> None:
        """Takes the next pair or, with `times` at -1, takes one back."""
        terms = (before[0] * before[1], before[1], after[0] * after[1], after[1])
        self.count += times
        for index, term in enumerate(terms):
            self._sums[index] += times * term
            row = self._products[index]
            row[:] = [old + times * term * other for old, other in zip(row, terms, strict=True)]

    def decision(self, last: bool) -> Decision:
        """`last` says that no item will follow. A decision always agrees with the interval."""
        if not self.count or not (last or self.count >= FEWEST_ITEMS):
            return "undecided"
        change, variance = self._change()
        reach = self._reach(variance)
        cleared, worse = change - reach > -self._drop, change + reach < 0
        if not last:
            variance = max(variance, _LEAST_SPREAD**2 / self.count)
            evidence = self._drop * (change + self._drop / 2) / variance
            left = min((self._end - self.count) / _LAST_ITEMS, 1)
            cleared &= evidence >= _CLEARS_AT_END + (_CLEARS - _CLEARS_AT_END) * left
            worse &= evidence <= min(_ALARMS, _ALARMS_AT_START / self.count)
        return "cleared" if cleared else "regressed" if worse else "undecided"

    def estimate(self) -> Estimate:
        change, variance = self._change()
        return Estimate(change, change - Z * math.sqrt(variance), change + Z * math.sqrt(variance))

    def ruled_out(self) -> float:
        """The smallest drop that the last look would rule out."""
        change, variance = self._change()
        return max(self._reach(variance) - change, 0.0)

    def items_needed(self) -> int:
        """About how many items in all would decide it, if the change stays what it is."""
        change, variance = self._change()
        distance = max(change + self._drop, -change)  # from the nearer of the two decisions
        return max(math.ceil(self.count * (self._reach(variance) / distance) ** 2), self.count + 1)

    def _reach(self, variance: float) -> float:
        """How far to either side of the change a decision must hold."""
        least = _LEAST_SPREAD**2 / self.count if 2 * self.count < self._total else 0
        return self._z * math.sqrt(max(variance, least))

    def _change(self) -> tuple[float, float]:
        """The change in the pooled score, and its variance."""
        count = self.count
        old_total, old_weight, new_total, new_weight = self._sums
        old, new = old_total / old_weight, new_total / new_weight
        # An item's pull on the change, by the delta method.
        old_scale, new_scale = count / old_weight, count / new_weight
        pull = (-old_scale, old * old_scale, new_scale, -new * new_scale)
        squares = max(self._scatter(pull, pull), 0.0)
        spread = (squares + self._imagined) / (count - 1 + _IMAGINED)
        level = (1.0, -self._known_score, 0.0, 0.0)  # its mean over all known items is 0
        level_squares = self._scatter(level, level)
        if count >= self._known or count < FEWEST_ITEMS or level_squares < 1e-3:
            return new - old, spread / count
        slope = self._scatter(pull, level) / level_squares
        unexplained = max(squares - slope**2 * level_squares, 0.0)
        residual = (unexplained + self._imagined) / (count - 2 + _IMAGINED)
        luck = (old_total - self._known_score * old_weight) / count
        variance = residual * (1 / count - 1 / self._known) + spread / self._known
        return new - old - slope * luck, variance

    def _scatter(self, first: _Terms, second: _Terms) -> float:
        """The centred sum of products of two linear combinations of the terms."""
        sums, count = self._sums, self.count
        return sum(
            a * b * (self._products[i][j] - sums[i] * sums[j] / count)
            for i, a in enumerate(first)
            if a
            for j, b in enumerate(second)
            if b
        )


def items_to_clear(drop: float, usual_spread: float) -> int:
    """The items that must be there for an equally good model to be cleared four times in five."""
    return math.ceil(((_Z_SMALL + Z_POWER) * usual_spread / drop) ** 2)


def usual_items(drop: float, usual_spread: float) -> int:
    """About how many an equally good model takes: Wald's mean sample size."""
    return max(math.ceil(2 * _CLEARS * (usual_spread / drop) ** 2), FEWEST_ITEMS)
