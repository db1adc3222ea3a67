"""Scores four ratings against their reference, with 100 for a perfect match."""

import math
from collections.abc import Mapping

Ratings = Mapping[str, float]
_CHANCE_SCALE = 0.7477  # puts random ratings at 0


def full_scale_score(ratings: Ratings, reference: Ratings) -> float:
    """Version 2. It can be negative."""
    penalty = sum(_penalty(abs(ratings[emotion] - reference[emotion])) for emotion in reference)
    return 10 * (10 - _CHANCE_SCALE * penalty)


def normalised_score(ratings: Ratings, reference: Ratings) -> float | None:
    """Version 1, which compares shares of 10. All zeros have no shares, and no score."""
    total = sum(ratings.values())
    if not total:
        return None
    distance = sum(abs(10 * ratings[emotion] / total - reference[emotion]) for emotion in reference)
    return 10 * (10 - distance)


def _penalty(distance: float) -> float:
    if 0 < distance <= 5:
        return 6.5 / (1 + math.exp(-1.2 * (distance - 4)))
    return distance
