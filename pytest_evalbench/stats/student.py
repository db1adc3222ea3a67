"""Student's t, which is all that the intervals would need SciPy for."""

import math
from functools import cache

Z = 1.959963984540054


@cache
def t_critical(degrees: int) -> float:
    """The t with 95% of the distribution between -t and t."""
    if degrees > 300:  # the first terms of the series about the normal are exact to 1e-7 here
        return Z + (Z**3 + Z) / (4 * degrees) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * degrees**2)
    low, high = Z, 13.0
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if _mass_within(middle, degrees) < 0.95 else (low, middle)
    return low


def t_below(t: float, degrees: int) -> float:
    """The share of the distribution that lies below `t`."""
    return (1 + math.copysign(_mass_within(abs(t), degrees), t)) / 2


def _mass_within(t: float, degrees: int) -> float:
    """The closed form for whole degrees of freedom: a finite series in the angle's cosine."""
    angle = math.atan(t / math.sqrt(degrees))
    odd = degrees % 2
    term, series = math.cos(angle) ** odd, 0.0
    for power in range(odd, degrees - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    series *= math.sin(angle)
    return 2 / math.pi * (angle + series) if odd else series
