"""A chart's axis, which starts and ends on round numbers."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

_TICKS = 5  # about this many steps
_STEP_TOLERANCE = 0.7  # a round step may be this fraction of the exact one
_TOP_SCORE = 100
_MARGIN = 25  # on either side of values that are all above the usual scale


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    step: float

    @classmethod
    def around(cls, values: Iterable[float | None]) -> "Axis":
        """Returns an axis from 0 to 100, widened to hold the values.

        Values that are all above 100, such as Elo ratings, get an axis around their own range.
        """
        low, high = _finite_range(values)
        if low > _TOP_SCORE:
            return cls._rounded(low - _MARGIN, high + _MARGIN)
        return cls._rounded(min(low, 0), max(high, _TOP_SCORE))

    @classmethod
    def close_to(cls, values: Iterable[float | None]) -> "Axis":
        """Returns an axis that just holds the values, and is at least one point long."""
        low, high = _finite_range(values)
        if high - low < 1:
            return cls._rounded(low - 1, high + 1)
        return cls._rounded(low, high)

    @classmethod
    def _rounded(cls, low: float, high: float) -> "Axis":
        step = _round_step((high - low) / _TICKS)
        return cls(math.floor(low / step) * step, math.ceil(high / step) * step, step)

    def at(self, value: float) -> float:
        """Returns a value's position in percent of the axis. One outside it is put at the end."""
        clamped = min(max(value, self.low), self.high)
        return round(100 * (clamped - self.low) / (self.high - self.low), 2)

    def ticks(self) -> list[float]:
        count = round((self.high - self.low) / self.step)
        return [round(self.low + index * self.step, 6) for index in range(count + 1)]


def _round_step(exact_step: float) -> float:
    """Returns a step near the exact one that is 1, 2 or 5 times a power of ten."""
    magnitude: float = 10 ** math.floor(math.log10(exact_step))
    for factor in (1, 2, 5):
        if factor * magnitude >= exact_step * _STEP_TOLERANCE:
            return factor * magnitude
    return 10 * magnitude


def _finite_range(values: Iterable[float | None]) -> tuple[float, float]:
    finite = [value for value in values if value is not None and math.isfinite(value)]
    if not finite:
        return 0, 0
    return min(finite), max(finite)
