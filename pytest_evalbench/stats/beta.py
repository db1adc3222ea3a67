"""The beta distribution, which gives the exact interval of a pass rate."""

import math

_BISECTIONS = 50
_MOST_TERMS = 2000  # it takes about the square root of the larger parameter
_TOLERANCE = 1e-13


def beta_quantile(share: float, a: float, b: float) -> float:
    """Returns the x below which this share of the distribution Beta(a, b) lies."""
    low, high = 0.0, 1.0
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if _share_below(middle, a, b) < share:
            low = middle
        else:
            high = middle
    return (low + high) / 2


def _share_below(x: float, a: float, b: float) -> float:
    """Returns the regularised incomplete beta function, by its continued fraction."""
    if x > (a + 1) / (a + b + 2):  # beyond this point the fraction converges slowly
        return 1 - _share_below(1 - x, b, a)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    factor = math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / a

    # Lentz's method updates 1 + d1 / (1 + d2 / (1 + ...)) by two ratios for each further term.
    fraction = 1.0
    numerator_ratio = 1.0
    denominator_ratio = 0.0
    for index in range(1, _MOST_TERMS):
        m = index // 2
        if index % 2:
            term = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        else:
            term = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        numerator_ratio = 1 + term / numerator_ratio
        denominator_ratio = 1 / (1 + term * denominator_ratio)
        step = numerator_ratio * denominator_ratio
        fraction *= step
        if abs(step - 1) < _TOLERANCE:
            break
    return factor / fraction
