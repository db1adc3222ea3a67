"""Student's t distribution, which is all that the intervals would need SciPy for."""

import math
from functools import cache

Z = 1.959963984540054  # 95% of the normal distribution lies between -Z and Z

_SERIES_DEGREES = 300  # above this, the series about the normal distribution is exact to 1e-7
_ABOVE_ANY_CRITICAL_T = 13.0  # the largest, for one degree of freedom, is 12.7
_BISECTIONS = 40


@cache
def t_critical(degrees: int) -> float:
    """Returns the t for which 95% of the distribution lies between -t and t."""
    if degrees > _SERIES_DEGREES:
        first_term = (Z**3 + Z) / (4 * degrees)
        second_term = (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * degrees**2)
        return Z + first_term + second_term

    low = Z
    high = _ABOVE_ANY_CRITICAL_T
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if _mass_within(middle, degrees) < 0.95:
            low = middle
        else:
            high = middle
    return low


@cache
def t_with_tail(tail: float, degrees: int) -> float:
    """Returns the t above which this share of the distribution lies."""
    low, high = 0.0, math.pi / 2  # as angles, so that any t lies between them
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if t_below(-math.tan(middle), degrees) > tail:
            low = middle
        else:
            high = middle
    return math.tan(high)


def t_below(t: float, degrees: int) -> float:
    """Returns the share of the distribution that lies below `t`."""
    mass = _mass_within(abs(t), degrees)
    return (1 + math.copysign(mass, t)) / 2


def _mass_within(t: float, degrees: int) -> float:
    """Returns the share of the distribution that lies between -t and t.

    This is the closed form for whole degrees of freedom: a finite series in an angle's cosine.
    """
    angle = math.atan(t / math.sqrt(degrees))
    if degrees % 2 == 0:
        return _cosine_series(angle, 0, degrees) * math.sin(angle)
    series = _cosine_series(angle, 1, degrees) * math.sin(angle)
    return 2 / math.pi * (angle + series)


def _cosine_series(angle: float, first_power: int, degrees: int) -> float:
    cosine = math.cos(angle)
    term = cosine**first_power
    series = 0.0
    for power in range(first_power, degrees - 1, 2):
        series += term
        term *= cosine**2 * (power + 1) / (power + 2)
    return series
